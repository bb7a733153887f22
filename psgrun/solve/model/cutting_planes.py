"""Convex functions of all scenarios at once, which the program knows by tangents alone."""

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
    """A function of the losses y, with too many pieces to list or with corners that stop Newton.

    `support(y, p)` gives the weights and the constant of its tangent at y.
    """

    def __init__(
        self,
        scaling: CallScaling,
        pieces: Pieces,
        p: Floats,
        support: Callable[[Floats, Floats], tuple[Floats, float]],
    ) -> None:
        self.scaling, self.pieces, self.p, self.support = scaling, pieces, p, support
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
        weights, constant = self.support(y, self.p)
        total = self.pieces.total(weights, piece)
        return self.scaling.scaled(total._replace(constant=total.constant + constant))

    def _add(self, tangent: Linear) -> None:
        self.tangents.append(tangent)
        bound_by(self.scaling, self.column, tangent)
