"""Convex functions of all scenarios at once, which the program knows by their tangents."""

from collections.abc import Callable

import numpy as np

from psgrun.arrays import Floats
from psgrun.functions import rows as fold_rows
from psgrun.functions.kernels import Expansion, Kernel
from psgrun.solve.affine import Affine
from psgrun.solve.frame import WRONG, Frame
from psgrun.solve.pieces import Pieces
from psgrun.solve.program import Linear, single, summed
from psgrun.solve.screening import smallest

_CHUNK_ENTRIES = 65_536  # a block of rows that stays in the processor's cache


def _bound_by(frame: Frame, column: int, tangent: Linear) -> int:
    below = summed([tangent, Linear(np.array([column]), -np.ones(1))])
    return frame.program.add_row(below, -np.inf, 0.0)


class CuttingPlanes:
    """`weights(y, p) . y`, a piecewise linear function with too many pieces to list."""

    def __init__(
        self, frame: Frame, pieces: Pieces, p: Floats, weights: Callable[[Floats, Floats], Floats]
    ) -> None:
        self.frame, self.pieces, self.p, self.weights = frame, pieces, p, weights
        self.tangents: list[Linear] = []

    def bind(self, _: float | None) -> Linear:
        self.column = self.frame.program.add_column()
        self.inner = self.frame.guess / self.frame.steps
        self._add(self._tangent(self.inner))
        return single(self.column)

    def refine(self, w: Floats, rough: bool) -> bool:
        outer = w[self.frame.columns]
        held = max(w[self.column], *(t.slopes @ outer + t.constant for t in self.tangents[-50:]))
        held += 1e-5 if rough else 1e-10
        # Solutions jump about, so a tangent near their running mean does more good.
        self.inner = 0.8 * self.inner + 0.2 * outer
        for place in (self.inner, outer):
            tangent = self._tangent(place)
            if tangent.slopes @ outer + tangent.constant > held and not self._is_known(tangent):
                self._add(tangent)
                return True
        return False

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        """Its rows have no excess columns, so the face needs nothing of it."""

    def _is_known(self, tangent: Linear) -> bool:
        return any(
            known.constant == tangent.constant
            and known.slopes[:1] == tangent.slopes[:1]
            and np.array_equal(known.slopes, tangent.slopes)
            for known in self.tangents
        )

    def _tangent(self, place: Floats) -> Linear:
        y, piece = self.pieces.top(self.pieces.base(place * self.frame.steps))
        return self.frame.scaled(self.pieces.total(self.weights(y, self.p), piece))

    def _add(self, tangent: Linear) -> None:
        self.tangents.append(tangent)
        _bound_by(self.frame, self.column, tangent)


class SmoothSum:
    """A kernel of the losses, as its tangent at a centre and its Hessian there.

    The tangent is a row, and so a relaxation. The Hessian, times the tangent's multiplier, goes
    into the objective, which makes each solve a Newton step (sequential quadratic programming).
    """

    def __init__(self, frame: Frame, loss: Affine, p: Floats, kernel: Kernel) -> None:
        self.frame, self.loss, self.p, self.kernel = frame, loss, p, kernel
        self.rows: list[int] = []
        self.frozen = False
        self._curvatures: Floats | None = None

    def bind(self, cost: float | None) -> Linear:
        self.column = self.frame.program.add_column(self.kernel.floor)
        self.cost = cost
        self.multiplier = cost or 1.0
        centre = self.frame.guess / self.frame.steps
        z = self.losses(centre)
        self.move(centre, z, self.kernel.expand(z, self.p))
        return single(self.column)

    def losses(self, place: Floats) -> Floats:
        z = self.loss.values(place * self.frame.steps)
        z /= self.frame.size
        return z

    def move(self, centre: Floats, z: Floats, expansion: Expansion) -> None:
        self.centre, self.z, self.expansion = centre, z, expansion
        self.gradient = self.frame.scaled(self.loss.total(expansion.slopes)).slopes
        tangent = Linear(
            self.frame.columns, self.gradient, expansion.value - self.gradient @ centre
        )
        self.rows.append(_bound_by(self.frame, self.column, tangent))

    def sharpen(self, z: Floats) -> bool:
        """Go over to a truer kernel, if these losses need one."""
        kernel = self.kernel.sharpened(z, self.p)
        self.kernel = kernel or self.kernel
        return kernel is not None

    def forget_old_tangents(self) -> None:
        self.frame.program.release(self.rows[:-1])
        del self.rows[:-1]

    def hessian(self, exact: bool = False) -> Floats:
        """At the centre. The costly part is kept while the curvatures stay nearly the same."""
        curvatures, known = self.expansion.curvatures, self._curvatures
        if exact and self.kernel.flat_below_zero:
            curvatures = curvatures * (self.z > 1e-9)
        allowed = 0.0 if exact or len(self.z) < 5000 else 0.03 * curvatures.sum()
        if known is None or (
            known is not curvatures and np.abs(curvatures - known).sum() > allowed
        ):
            self._hessian, self._curvatures = self._gram(curvatures), curvatures
            if coupling := self.expansion.coupling:
                # The difference can lose every digit, and must not end up bending downwards.
                rounding = 1e-14 * np.trace(self._hessian)
                coupled = self._hessian - coupling * np.outer(self.gradient, self.gradient)
                eigenvalues, vectors = np.linalg.eigh(coupled)
                self._hessian = (vectors * (eigenvalues * (eigenvalues > rounding))) @ vectors.T
        return self._hessian

    def _gram(self, curvatures: Floats) -> Floats:
        width = len(self.frame.columns)
        gram, bent = np.zeros((width, width)), np.flatnonzero(curvatures)
        chunk = max(_CHUNK_ENTRIES // max(width, 1), 512)
        for start in range(0, len(bent), chunk):
            index = bent[start : start + chunk]
            rows = self.loss.rows(index).slopes * np.sqrt(curvatures[index])[:, None]
            gram += fold_rows.dense(rows.T @ rows)
        steps = self.frame.steps / self.frame.size
        return gram * np.outer(steps, steps)

    def refine(self, w: Floats, rough: bool) -> bool:
        """Without Newton steps: add the tangent at the point, if the point needs it."""
        place = w[self.frame.columns]
        z = self.losses(place)
        if self.frozen:
            return self._keep_flat(z)
        is_known = not self.sharpen(z) and np.array_equal(place, self.centre)
        expansion = self.kernel.expand(z, self.p)
        if is_known or expansion.value <= w[self.column] + 1e-9:
            return False
        self.move(place, z, expansion)
        return True

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        """On the optimal face, a function that matters cannot move where it bends."""
        self.frozen = row_duals[self.rows].sum() > 1e-12
        if self.frozen:
            eigenvalues, vectors = np.linalg.eigh(self.hessian(exact=self.kernel.flat_below_zero))
            self.bends = vectors[:, eigenvalues > 1e-13 * eigenvalues.max(initial=0)].T
            self._free = (self.z <= 1e-9) & (self.p > 0) & self.kernel.flat_below_zero

    def _keep_flat(self, z: Floats) -> bool:
        wrong = self._free & (z > np.maximum(self.z, 0) + WRONG)
        index = smallest(np.where(wrong, -z, np.inf), len(self.frame.columns) + 20)
        self._free[index] = False
        value = self.frame.scaled(self.loss.rows(index))
        upper = np.maximum(self.z[index], 0) - value.constant
        self.frame.program.add_rows([(value.columns, value.slopes)], -np.inf, upper)
        return bool(len(index))
