"""Convex functions of all scenarios at once, which the program knows by their tangents."""

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.functions import rows as fold_rows
from psgrun.functions.kernels import Kernel, Taylor
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear, single
from psgrun.solve.model.affine import Affine
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.cutting_planes import bound_by
from psgrun.solve.model.screening import smallest

_CHUNK_ENTRIES = 65_536  # a block of rows that stays in the processor's cache


def _bending_up(hessian: Floats, lost: Floats | float) -> Floats:
    """The difference can lose every digit, and must not end up bending downwards."""
    rounding = 10 * tol.EPSILON * abs(np.trace(hessian))
    eigenvalues, vectors = np.linalg.eigh(hessian - lost)
    return (vectors * (eigenvalues * (eigenvalues > rounding))) @ vectors.T


class SmoothSum:
    """A kernel of the losses, as its tangent at a centre and its Hessian there.

    The tangent is a row, and so a relaxation. The Hessian, times the tangent's multiplier, goes
    into the objective, which makes each solve a Newton step (sequential quadratic programming).
    """

    def __init__(self, scaling: CallScaling, loss: Affine, p: Floats, kernel: Kernel) -> None:
        self.scaling, self.loss, self.p, self.kernel = scaling, loss, p, kernel
        self.rows: list[int] = []
        self.frozen = False
        self._curvatures: Floats | None = None

    def bind(self, cost: float | None) -> Linear:
        self.column = self.scaling.program.add_column(self.kernel.floor)
        self.cost = cost
        self.multiplier = cost or 1.0
        centre = self.scaling.guess / self.scaling.steps
        z = self.losses(centre)
        self.move(centre, z, self.kernel.expand(z, self.p))
        return single(self.column)

    def losses(self, place: Floats) -> Floats:
        z = self.loss.values(place * self.scaling.steps)
        z /= self.scaling.size
        return z

    def move(self, centre: Floats, z: Floats, expansion: Taylor) -> None:
        self.centre, self.z, self.expansion = centre, z, expansion
        self.gradient = self.scaling.scaled(self.loss.total(expansion.slopes)).slopes
        tangent = Linear(
            self.scaling.columns, self.gradient, expansion.value - self.gradient @ centre
        )
        self.rows.append(bound_by(self.scaling, self.column, tangent))

    def sharpen(self, z: Floats) -> bool:
        """Go over to a truer kernel, if these losses need one."""
        kernel = self.kernel.sharpened(z, self.p)
        self.kernel = kernel or self.kernel
        return kernel is not None

    def forget_old_tangents(self) -> None:
        self.scaling.program.release(self.rows[:-1])
        del self.rows[:-1]

    def hessian(self, exact: bool = False) -> Floats:
        """At the centre. The costly part is kept while the curvatures stay nearly the same."""
        curvatures, known = self.expansion.curvatures, self._curvatures
        if hessian := self.expansion.hessian:
            if known is not curvatures:
                whole = hessian(np.arange(len(self.scaling.columns)))
                self._hessian, self._curvatures = _bending_up(whole, 0.0), curvatures
            return self._hessian
        if exact and self.kernel.flat_below_zero:
            curvatures = curvatures * (self.z > tol.SOLVER)
        allowed = 0.0 if exact or len(self.z) < 5000 else 0.03 * curvatures.sum()
        if known is None or (
            known is not curvatures and np.abs(curvatures - known).sum() > allowed
        ):
            self._hessian, self._curvatures = self._gram(curvatures), curvatures
            if coupling := self.expansion.coupling:
                lost = coupling * np.outer(self.gradient, self.gradient)
                if self.expansion.flat is not None:
                    flat = self.scaling.scaled(self.loss.total(self.expansion.flat)).slopes
                    lost += np.outer(flat, flat)
                self._hessian = _bending_up(self._hessian, lost)
        return self._hessian

    def _gram(self, curvatures: Floats) -> Floats:
        width = len(self.scaling.columns)
        gram, bent = np.zeros((width, width)), np.flatnonzero(curvatures)
        chunk = max(_CHUNK_ENTRIES // max(width, 1), 512)
        for start in range(0, len(bent), chunk):
            index = bent[start : start + chunk]
            rows = self.loss.rows(index).slopes * np.sqrt(curvatures[index])[:, None]
            gram += fold_rows.dense(rows.T @ rows)
        steps = self.scaling.steps / self.scaling.size
        return gram * np.outer(steps, steps)

    def refine(self, w: Floats, rough: bool) -> bool:
        """Without Newton steps: add the tangent at the point, if the point needs it."""
        place = w[self.scaling.columns]
        z = self.losses(place)
        if self.frozen:
            return self._keep_flat(z)
        is_known = not self.sharpen(z) and np.array_equal(place, self.centre)
        expansion = self.kernel.expand(z, self.p)
        if is_known or expansion.value <= w[self.column] + tol.SOLVER:
            return False
        self.move(place, z, expansion)
        return True

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        """On the optimal face, a function that matters cannot move where it bends."""
        is_on_floor = column_duals[self.column] < -tol.ROUNDING  # where all its losses are 0
        self.frozen = is_on_floor or row_duals[self.rows].sum() > tol.ROUNDING
        if self.frozen:
            bend = self._gram(self.p) if is_on_floor else self.hessian(self.kernel.flat_below_zero)
            eigenvalues, vectors = np.linalg.eigh(bend)
            self.bends = vectors[:, eigenvalues > tol.NOISE * eigenvalues.max(initial=0)].T
            self._free = (self.z <= tol.SOLVER) & (self.p > 0) & self.kernel.flat_below_zero

    def _keep_flat(self, z: Floats) -> bool:
        wrong = self._free & (z > np.maximum(self.z, 0) + tol.TIGHT)
        index = smallest(np.where(wrong, -z, np.inf), len(self.scaling.columns) + 20)
        self._free[index] = False
        value = self.scaling.scaled(self.loss.rows(index))
        upper = np.maximum(self.z[index], 0) - value.constant
        self.scaling.program.add_rows([(value.columns, value.slopes)], -np.inf, upper)
        return bool(len(index))
