"""The band of levels for weights by rank."""

from dataclasses import replace
from typing import cast

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.pieces import Pieces
from psgrun.solve.model.screening import Hinges, smallest
from psgrun.solve.model.tail_sums import TailSums

_WIDENING = 4.0  # from one look to the next; the first moves the losses by so many places
_LIFT = 20  # places


class RankBand(Hinges):
    """A level's kink is weak, so it takes many to hold a solution, and early ones overshoot."""

    def __init__(self, scaling: CallScaling, levels: TailSums) -> None:
        super().__init__(
            replace(scaling, roughness=1.0), cast(Pieces, levels), levels.weights, None
        )
        self.levels = levels
        self.last: Floats = scaling.guess / scaling.steps

    def bind(self, cost: float | None, misplaced: float | None = None) -> Linear:
        """Where the levels' own factors change, kinks are far stronger, so those go in at once."""
        value = super().bind(cost, misplaced)
        self.spacing = max(self.base.std(), tol.SOLVER * self.scaling.size) / len(self.base)
        for places in (-_LIFT, _LIFT):
            self._add(*self.levels.lifted(self.base, places * self.spacing))
        return value

    def refine(self, w: Floats, rough: bool) -> bool:
        """Take the first order, on the way from the guess to the point, that cuts the point off."""
        self.last = w[self.scaling.columns]
        levels, z = self.levels, self.levels.base(self.scaling.x(w))
        everything = np.arange(len(z))
        held = levels.at(z, everything, self.anchor)
        np.maximum.at(held, self.index, levels.at(z, self.index, self.piece))
        allowed = self.scaling.rounding(w, np.abs(held).mean())
        share = self.spacing / max(np.abs(z - self.base).mean(), 2 * self.spacing)
        while share < 1:
            share = min(_WIDENING * share, 1)
            piece = levels.top(self.base + share * (z - self.base))[1]
            gaps = levels.at(z, everything, piece) - held
            gains = np.where((gaps > allowed) & (self.p > 0), gaps * self.p, -np.inf)
            if len(index := smallest(-gains, self.scaling.freedom + 50)):
                self._add(index, piece[index])
                return True
        return False

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        """The function bends smoothly where its factors end, so optima cannot differ in that."""
        super().freeze(column_duals, row_duals)
        z = self.levels.base(self.last * self.scaling.steps) if self.frozen else None
        if z is not None and (end := self.levels.vanishing_sum(z)):
            columns, slopes, _ = self.scaling.scaled(end)
            self.scaling.program.add_row(Linear(columns, slopes, -slopes @ self.last), 0.0, 0.0)
