"""Sums of hinges on one loss, which the program knows by a few cuts until they turn out to matter.

For any set S of rows, `E (y - c)+ >= sum over S of p_j (y_j - c)`, with equality for the rows above
c. Such cuts find the neighbourhood of the optimum quickly but the optimum itself slowly, so a sum
that keeps asking for them gets a band of rows there.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.cutting_planes import Cuts, bound_by
from psgrun.solve.model.pieces import Pieces
from psgrun.solve.model.ranking import Ranking
from psgrun.solve.model.screening import Hinges, Threshold

_FEWEST_CUTS = 4  # before a sum counts as one that matters
_COST_OF_A_CHANGE = 64  # of a row that still changes sides, in rounds times free variables


class PooledHinge(NamedTuple):
    scaling: CallScaling
    threshold: Threshold
    column: int  # stands for its value


@dataclass(eq=False)
class _Sum:
    """The hinges that stand in one row of the program, and share their cuts."""

    members: Indices
    cuts: Cuts
    bands: list[Hinges] = field(default_factory=list)


class _Visit(NamedTuple):
    x: Floats
    ranking: Ranking
    tails: Floats  # per hinge, the one whose cut is exact here
    kinks: Floats


class AggregateCuts:
    """All hinges on one loss. Its arrays have an entry per hinge, or else per sum."""

    def __init__(
        self, pieces: Pieces, p: Floats, hinges: list[PooledHinge], rows: Indices, slopes: Floats
    ) -> None:
        """Per column of the program, `rows` has the one row that it stands in, with its slope."""
        self.pieces, self.p, self.hinges, self.scaling = pieces, p, hinges, hinges[0].scaling
        self.columns = np.array([hinge.column for hinge in hinges])
        self.sizes = np.array([hinge.scaling.size for hinge in hinges])
        thresholds = [hinge.threshold for hinge in hinges]
        self.kinks, self.tails = np.array([(t.guess, t.tail) for t in thresholds]).T
        self.kink_columns = np.array([-1 if t.column is None else t.column for t in thresholds])
        self.moves = self.kink_columns >= 0
        own, beside = slopes[self.columns], slopes[self.kink_columns]
        # As in a CVaR: nothing else depends on the kink, and the tail's quantile is best for it.
        self.is_free = self.moves & (rows[self.kink_columns] == rows[self.columns])
        self.is_free &= np.abs(beside - own * self.tails) <= tol.SOLVER * np.abs(beside)
        self.rows, self.sum_of = np.unique(rows[self.columns], return_inverse=True)
        self.units = np.bincount(self.sum_of, np.abs(own) * np.where(self.moves, self.tails, 1))
        self.shares = np.abs(own) / self.units[self.sum_of]
        self.sums = [
            _Sum(np.flatnonzero(self.sum_of == number), Cuts(self.scaling.program))
            for number in range(len(self.rows))
        ]
        self.visits: list[_Visit] = []  # the last two

    def start(self, number: int) -> None:
        """A first cut, at the guess, which keeps the sum's kinks from running away."""
        tail, kink = self.tails.max(where=self.moves, initial=0), self._least(self.kinks)
        ranking = Ranking(self.pieces, self.p, self.scaling.guess, tail, kink)
        tails = np.where(self.moves, self.tails, ranking.tails_above(self.kinks))
        self.sums[number].cuts.add(self._cut(self.sums[number].members, ranking, tails))

    def visit(self, place: Floats, true: Floats) -> tuple[Floats, Floats]:
        """By how much the place understates each sum, and the weight of the rows that make it up.

        The hinges' columns in `true` get the values that would not understate them.
        """
        kinks = np.where(self.moves, place[self.kink_columns] * self.sizes, self.kinks)
        x, tail = self.scaling.x(place), self.tails.max(where=self.is_free, initial=0)
        ranking = Ranking(self.pieces, self.p, x, tail, self._least(kinks))
        tails = np.where(self.is_free, self.tails, ranking.tails_above(kinks))
        true[self.columns] = ranking.hinges(tails, kinks) / self.sizes
        self.visits = [*self.visits[-1:], _Visit(x, ranking, tails, kinks)]
        return self._per_sum((true - place)[self.columns]), self._per_sum(tails)

    def cut_off(self, number: int, w: Floats, rough: bool) -> bool:
        """Refuse the solution w by a sum's bands, or else by its cut from the last visit."""
        own, (_, ranking, tails, _) = self.sums[number], self.visits[-1]
        if own.bands:
            return sum(band.refine(w, rough) for band in own.bands) > 0
        return own.cuts.add_if_broken(self._cut(own.members, ranking, tails), w, tol.ROUNDING)

    def give_bands(self, number: int, freedom: int, rounds: float) -> bool:
        """Around the last visit, if that is cheaper than so many further rounds of cuts.

        `freedom` counts the variables off their bounds.
        """
        own, (x, ranking, tails, kinks) = self.sums[number], self.visits[-1]
        if own.bands or len(own.cuts) < _FEWEST_CUTS:
            return False
        changes = 1 + ranking.changes(self.visits[0].ranking, tails[own.members])
        if _COST_OF_A_CHANGE * changes.sum() * len(changes) > freedom * rounds:
            return False
        kinks = np.where(self.is_free, ranking.y[ranking.places(tails)], kinks)
        for member, misplaced in zip(own.members, changes, strict=True):
            scaling, threshold, column = self.hinges[member]
            scaling = replace(scaling, guess=x, freedom=freedom)
            band = Hinges(scaling, self.pieces, self.p, replace(threshold, guess=kinks[member]))
            bound_by(scaling, column, band.bind(None, 2 * misplaced))
            own.bands.append(band)
        return True

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        for band in (band for own in self.sums for band in own.bands):
            band.freeze(column_duals, row_duals)

    def _per_sum(self, values: Floats) -> Any:
        return np.bincount(self.sum_of, self.shares * values)

    def _least(self, kinks: Floats) -> float:
        return kinks.min(where=~self.is_free, initial=np.inf)

    def _cut(self, members: Indices, ranking: Ranking, tails: Floats) -> Linear:
        shares, tails, moves = self.shares[members], tails[members], self.moves[members]
        total = ranking.sum_of(tails, shares / self.sizes[members])
        fixed = np.where(moves, 0, self.kinks[members] / self.sizes[members])
        columns = self.scaling.columns, self.columns[members], self.kink_columns[members][moves]
        slopes = total.slopes * self.scaling.steps, -shares, -(shares * tails)[moves]
        constant = total.constant - shares * tails @ fixed
        return Linear(np.concatenate(columns), np.concatenate(slopes), constant)
