"""One pass and one sort of a loss at a point, from which all its tails follow."""

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.distribution import worst_rows
from psgrun.solve.model.affine import AffineRows
from psgrun.solve.model.pieces import Pieces

_GATHER_COST = 12  # of copying a row out of a matrix, against multiplying it in place


class Ranking:
    """The rows in falling order of loss. A tail is the first rows, given by their probability."""

    def __init__(self, pieces: Pieces, p: Floats, x: Floats, tail: float, kink: float) -> None:
        """It knows tails up to this one, and kinks down to this one."""
        self.pieces = pieces
        y, self.piece = pieces.top(pieces.base(x))
        self.order = worst_rows(y, p, tail, kink)
        self.y, self.p = y.take(self.order), p.take(self.order)
        self.mass, self.total = np.zeros((2, len(self.y) + 1))  # of the rows before each place
        np.cumsum(self.p, out=self.mass[1:])
        np.cumsum(self.p * self.y, out=self.total[1:])

    def tails_above(self, kinks: Floats) -> Floats:
        return self.mass[len(self.y) - np.searchsorted(self.y[::-1], kinks, side="right")]

    def places(self, tails: Floats) -> Indices:
        """Of the row in which each tail ends."""
        return np.searchsorted(self.mass[1:-1], tails)

    def hinges(self, tails: Floats, kinks: Floats) -> Floats:
        """The sum of `p_j (y_j - kink)` over each tail."""
        last = self.places(tails)
        return self.total[last] + (tails - self.mass[last]) * self.y[last] - tails * kinks

    def changes(self, other: "Ranking", tails: Floats) -> Indices:
        """How many rows of each tail lie beyond its end in another ranking."""
        place = np.full(len(self.piece), len(self.piece))
        place[other.order] = np.arange(len(other.order))
        place = place[self.order]
        return np.array([np.count_nonzero(place[: end + 1] > end) for end in self.places(tails)])

    def sum_of(self, tails: Floats, factors: Floats) -> AffineRows:
        """The sum of `p_j y_j` over each tail, times its factor, as a function of the point."""
        last = self.places(tails)
        rising = np.argsort(last)
        # A row counts in full for the tails that end after it.
        beyond = np.append(np.cumsum(factors[rising][::-1])[::-1], 0)
        weights = np.repeat(beyond, np.diff(last[rising], prepend=0, append=last.max() + 1))
        weights *= self.p[: len(weights)]
        np.add.at(weights, last, factors * (tails - self.mass[last]))
        return weighted_total(self.pieces, self.order[: len(weights)], weights, self.piece)


def weighted_total(pieces: Pieces, index: Indices, weights: Floats, piece: Indices) -> AffineRows:
    """The weighted sum of some rows. `piece` has an entry for every row."""
    if len(index) * _GATHER_COST < len(piece):
        rows = pieces.rows(index, piece[index])
        return AffineRows(weights @ rows.slopes, weights @ rows.constant)
    spread = np.zeros(len(piece))
    spread[index] = weights
    return pieces.total(spread, piece)
