"""Sums of hinges over many scenarios, of which the program holds the few that matter.

That is a relaxation, which grows until the solution breaks none of the rows left out, and so exact.
"""

import math
from dataclasses import dataclass

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Block, Linear, fixed, summed
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.pieces import Largest, Pieces, apart_from_shifts

ZERO = -1  # the piece of a hinge that is 0
_FEW_COLUMNS = 15


def smallest(values: Floats, count: int) -> Indices:
    """Where the least finite values are, in rising order of place."""
    if count < len(values):
        limit = np.partition(values, count - 1)[count - 1]
        if limit < np.inf:
            near = (values <= limit).nonzero()[0]
            if len(near) == count:
                return near
            below, ties = near[values[near] < limit], near[values[near] == limit]
            room = count - len(below)  # spread over the ties, which may be sorted in some way
            return np.sort(np.append(below, ties[np.arange(room) * len(ties) // room]))
    return (values < np.inf).nonzero()[0]


@dataclass(frozen=True)
class Threshold:
    """A hinge's kink, in the user's units: a number, or a column with its guessed value."""

    guess: float
    column: int | None = None
    tail: float = 0.5  # the probability that is expected above it

    def at(self, w: Floats, size: float) -> float:
        return self.guess if self.column is None else float(w[self.column]) * size


def shift_columns(scaling: CallScaling, pieces: Pieces) -> tuple[Pieces, list[int]]:
    """The pieces whose rows to write, and for each a column with what they leave out, if any."""
    (plain, shifts), columns = apart_from_shifts(pieces), []
    for value in map(scaling.scaled, shifts):
        start = value.slopes @ (scaling.guess / scaling.steps) + value.constant
        columns.append(scaling.program.add_column(start=start))
        less = Linear(np.array(columns[-1:]), -np.ones(1))
        scaling.program.add_row(summed([value, less]), 0.0, 0.0)
    return plain, columns


def shifted(columns: list[int], piece: Indices, less: Indices | int) -> Block:
    """What rows of these pieces, less other pieces, leave out."""
    entries = np.eye(len(columns) + 1)[:, :-1]  # its last row is for ZERO
    return np.array(columns), entries[piece] - entries[less]


def listed_pieces(scaling: CallScaling, pieces: Pieces) -> range:
    """Those to write for every row at once: without a guess, any may be the largest."""
    if scaling.roughness < np.inf or not isinstance(pieces, Largest) or pieces.is_affine:
        return range(0)
    return range(len(pieces.parts))


class Hinges:
    """The sum of `p_j max(y_j - threshold, 0)`, or without a threshold, of `p_j y_j`.

    Every row counts with the piece that is largest at the guess, which adds up to one linear
    term. A row in the band also pays for the excess of its other pieces over that one.
    """

    def __init__(
        self, scaling: CallScaling, pieces: Pieces, p: Floats, threshold: Threshold | None
    ):
        self.scaling, self.pieces, self.p, self.threshold = scaling, pieces, p, threshold
        self.cost: float | None = None  # set if it does nothing but add to the objective
        self.rest: int | None = None  # a column for the left-out rows' excess
        # Between one row's share and the whole, so that neither the column nor its dual is tiny.
        self.rest_unit = len(p) ** -0.5
        self.frozen = False  # whether the excess of new rows must be 0
        self.index = np.zeros(0, int)  # the band: rows, each with a piece
        self.piece = np.zeros(0, int)
        self.excess = np.zeros(0, int)  # and the column for the row's excess

    def bind(self, cost: float | None, misplaced: float | None = None) -> Linear:
        """`misplaced` is how many rows the guess may have on the wrong side, if that is known."""
        scaling, threshold = self.scaling, self.threshold
        self.base = self.pieces.base(scaling.guess)
        self.written, self.shifts = shift_columns(scaling, self.pieces)
        y, self.anchor = self.pieces.top(self.base)
        self.kink = 0.0 if threshold is None else threshold.guess
        self.above = np.ones(len(y), bool) if threshold is None else self._sides(y, threshold)
        weights = self.p * self.above
        value = scaling.scaled(self.pieces.total(weights, self.anchor))
        parts = [value, self._threshold(-weights.sum())]
        if cost is not None:
            self.cost = cost
        else:
            self.rest = scaling.program.add_column(0.0)
            parts.append(Linear(np.array([self.rest]), np.array([self.rest_unit])))
        self._find_rivals(y)
        if misplaced is None:
            share = np.count_nonzero(self.above) / len(y) if threshold else 0.5
            # A fit to J rows misplaces about sqrt(freedom * J * share * (1 - share)) of them.
            variance = (scaling.freedom + 1) * (len(y) * share * (1 - share) + 1)
            misplaced = scaling.roughness * math.sqrt(variance)
        # A further round costs more than a wider band does, the more so with few variables. But in
        # a limit each row enlarges the basis, and beside cones or squares it slows every step.
        is_few = cost is not None and len(scaling.columns) <= _FEW_COLUMNS
        spare = 3 + 2 * is_few + 1.5 * (cost is not None and scaling.is_lone)
        self._widen(int(min(spare * misplaced + 2 * scaling.freedom + 20, len(y))))
        if threshold and scaling.roughness == 0 and not self.pieces.is_affine:
            self._add_near_ties(y)
        for piece in listed_pieces(scaling, self.pieces):
            is_new = (self.anchor != piece) & (self._rivals(np.arange(len(y))) != piece)
            index = np.flatnonzero(is_new & (self.p > 0))
            self._add(index, np.full(len(index), piece))
        return summed(parts)

    def _sides(self, y: Floats, threshold: Threshold) -> Flags:
        """Which rows count as above the kink. Those on it are dealt out evenly to fill the tail."""
        above, ties = y > self.kink, (y == self.kink).nonzero()[0]
        if len(ties) > 1 and (tied_mass := self.p[ties].sum()):
            share = min(max((threshold.tail - self.p @ above) / tied_mass, 0), 1)
            dealt = np.floor(share * np.arange(len(ties) + 1))
            above[ties] = dealt[1:] > dealt[:-1]
        return above

    def _find_rivals(self, y: Floats) -> None:
        """Note the piece that would take over from each row's own, and how near it is to that."""
        if self.threshold is None:
            self.rival = self.pieces.rival(self.base, self.anchor)
            lead = y - self.pieces.at(self.base, np.arange(len(y)), self.rival)
            self.margin = np.where(self.rival == self.anchor, np.inf, lead)
        else:
            self.margin = y - self.kink
            np.abs(self.margin, out=self.margin)
        self.margin[self.p == 0] = np.inf

    def _rivals(self, index: Indices) -> Indices:
        if self.threshold is None:
            return self.rival[index]
        return np.where(self.above[index], ZERO, self.anchor[index])

    def _add_near_ties(self, y: Floats) -> None:
        """The second pieces above the kink that are as near as the band's rows are to it."""
        rival = self.pieces.rival(self.base, self.anchor)
        lead = y - self.pieces.at(self.base, np.arange(len(y)), rival)
        is_near = self.above & (rival != self.anchor) & (self.p > 0)
        is_near &= lead < np.abs(y[self.index] - self.kink).max(initial=0)
        index = smallest(np.where(is_near, lead, np.inf), len(self.index))
        self._add(index, rival[index])

    def _widen(self, count: int) -> None:
        index = smallest(self.margin, count)
        self._add(index, self._rivals(index))

    def refine(self, w: Floats, rough: bool) -> bool:
        """Take in the pieces that the point needs. If `rough`, a few may stay out."""
        if self.pieces.is_affine and len(self.index) == len(self.p):
            return False
        base = self.pieces.base(self.scaling.x(w))
        y, piece = self.pieces.top(base)
        kink = 0.0 if self.threshold is None else self.threshold.at(w, self.scaling.size)
        if self.pieces.is_affine:
            index = ((y > kink) != self.above).nonzero()[0]
            index = index[self.margin[index] < np.inf]
            gap = np.abs(y[index] - kink)
        else:
            held = self._values(
                base, kink, np.arange(len(y)), np.where(self.above, self.anchor, ZERO)
            )
            np.maximum.at(held, self.index, self._values(base, kink, self.index, self.piece))
            gap = (np.maximum(y - kink, 0) if self.threshold else y) - held
            index = np.flatnonzero((gap > 0) & (self.p > 0))
            gap = gap[index]
        if not len(index):
            return False
        wrong = gap > self.scaling.rounding(w, np.abs(y[:: len(y) // 64 + 1] - kink).mean())
        index, gap = index[wrong], gap[wrong]
        if len(index) <= (len(self.index) // 20 if rough else 0):
            return False
        piece = np.where((y[index] <= kink) & (self.threshold is not None), ZERO, piece[index])
        budget = max(len(self.index) // 2, 50)
        overshot = len(index) > budget
        if overshot:  # take the rows that cross first on the way from the guess
            own = np.where(self.above[index], self.anchor[index], ZERO)
            lead = self._values(self.base, self.kink, index, own)
            lead -= self._values(self.base, self.kink, index, piece)
            first = smallest(lead / gap, budget)
            index, piece = index[first], piece[first]
        self._add(index, piece)
        if overshot:
            self._widen(budget)
        return True

    def widen(self) -> bool:
        """Double the band, where there is no point to tell which rows it lacks."""
        count = len(self.index)
        self._widen(max(count, 50))
        return len(self.index) > count

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        """From now on keep to the face that the duals describe."""
        self.frozen = self.rest is None or column_duals[self.rest] < -tol.ROUNDING

    def _values(self, base: Floats, kink: float, index: Indices, piece: Indices) -> Floats:
        return np.where(piece == ZERO, 0, self.pieces.at(base, index, np.maximum(piece, 0)) - kink)

    def _threshold(self, slope: float) -> Linear:
        threshold = self.threshold or Threshold(0.0)
        if threshold.column is None:
            return fixed(slope * threshold.guess / self.scaling.size)
        return Linear(np.array([threshold.column]), np.array([slope]))

    def _add(self, index: Indices, piece: Indices) -> None:
        """Add the rows `piece - own piece <= excess`."""
        if not len(index):
            return
        excess = self._excess_columns(index)
        self.index = np.concatenate([self.index, index])
        self.piece = np.concatenate([self.piece, piece])
        self.excess = np.concatenate([self.excess, excess])
        new, own = (piece != ZERO) * 1.0, self.above[index] * 1.0
        signs = new - own
        self.margin[index[piece == self._rivals(index)]] = np.inf
        if self.pieces.is_affine:
            rows = self.written.rows(index, piece).times(signs)
        else:
            rows = self.written.rows(index, np.where(new, piece, self.anchor[index])).times(new)
            rows = rows.plus(self.written.rows(index, self.anchor[index]).times(own), -1)
        value, kink = self.scaling.scaled(rows), self._threshold(1.0)
        parts = [(value.columns, value.slopes), (kink.columns, -signs[:, None] * kink.slopes)]
        if self.shifts:
            parts.append(shifted(self.shifts, piece, np.where(own, self.anchor[index], ZERO)))
        parts.append((excess[:, None], np.full((len(index), 1), -1.0)))
        self.scaling.program.add_rows(parts, -np.inf, signs * kink.constant - value.constant)

    def _excess_columns(self, index: Indices) -> Indices:
        program, columns = self.scaling.program, np.full(len(index), -1)
        if len(self.index) and not self.pieces.is_affine:  # a row may be there with another piece
            known = np.full(len(self.p), -1)
            known[self.index] = self.excess
            columns = known[index]
        fresh = columns < 0
        p = self.p[index[fresh]]
        if self.cost is not None and not self.frozen:
            columns[fresh] = program.add_excess(self.cost * p)
            return columns
        columns[fresh] = program.add_columns(len(p), 0.0, 0.0 if self.frozen else np.inf)
        if len(p) and not self.frozen:
            # The old rest pays for the new rows and a new rest, so no earlier row changes.
            rest, self.rest = self.rest, program.add_column(0.0)
            shares = np.append(p / self.rest_unit, [1, -1])
            paid = Linear(np.append(columns[fresh], [self.rest, rest]), shares)
            program.add_row(paid, -np.inf, 0.0)
        return columns
