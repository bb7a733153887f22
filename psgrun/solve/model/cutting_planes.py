"""Piecewise linear functions of all scenarios at once, which the program knows by tangents."""

from collections.abc import Callable

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear, single, summed
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.pieces import Pieces


def bound_by(scaling: CallScaling, column: int, tangent: Linear) -> int:
    below = summed([tangent, Linear(np.array([column]), -np.ones(1))])
    return scaling.program.add_row(below, -np.inf, 0.0)


class CuttingPlanes:
    """`weights(y, p) . y`, a piecewise linear function with too many pieces to list."""

    def __init__(
        self,
        scaling: CallScaling,
        pieces: Pieces,
        p: Floats,
        weights: Callable[[Floats, Floats], Floats],
    ) -> None:
        self.scaling, self.pieces, self.p, self.weights = scaling, pieces, p, weights
        self.tangents: list[Linear] = []

    def bind(self, _: float | None) -> Linear:
        self.column = self.scaling.program.add_column()
        self.inner = self.scaling.guess / self.scaling.steps
        self._add(self._tangent(self.inner))
        return single(self.column)

    def refine(self, w: Floats, rough: bool) -> bool:
        outer = w[self.scaling.columns]
        held = max(w[self.column], *(t.slopes @ outer + t.constant for t in self.tangents[-50:]))
        held += tol.ROUGH if rough else tol.CONVERGED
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
        y, piece = self.pieces.top(self.pieces.base(place * self.scaling.steps))
        return self.scaling.scaled(self.pieces.total(self.weights(y, self.p), piece))

    def _add(self, tangent: Linear) -> None:
        self.tangents.append(tangent)
        bound_by(self.scaling, self.column, tangent)
