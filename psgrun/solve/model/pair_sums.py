"""A loss for every pair of rows of two matrices, handled by sorting and never listed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.distribution import PairSums, Sample
from psgrun.solve.model.affine import Affine, AffineRows, Listed, Moved, PairLoss
from psgrun.solve.model.losses import PieceLoss, SourceLoss
from psgrun.solve.model.pieces import Largest

_MOST_LISTED = 30_000  # up to so many pairs are rows like any others
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False)
class Pairing:
    """`first[i] + second[j]`, with probability `p[i] q[j]`."""

    first: Affine
    second: Affine
    p: Floats
    q: Floats

    @classmethod
    def of(cls, loss: PieceLoss) -> "Pairing | None":
        """None for a loss whose rows are listed."""
        if not (isinstance(loss, SourceLoss) and isinstance(loss.source, PairLoss)):
            return None
        pairs, sign = loss.source, loss.sign
        p, q = pairs.first.probability, pairs.second.probability
        if loss.is_absolute or len(p) * len(q) <= _MOST_LISTED:
            return None
        shift = None if loss.centre is None else loss.centre.times(-sign)
        return cls(Moved(pairs.first, sign, shift), Moved(pairs.second, sign * pairs.sign), p, q)

    def sample(self, count: int) -> tuple[Largest, Floats]:
        """So many pairs that stand for all: a Fibonacci lattice over the two probabilities."""
        places = np.arange(count) + 0.5
        i, j = (
            np.cumsum(p)[:-1].searchsorted(draws, side="right")
            for p, draws in ((self.p, places / count), (self.q, places * _GOLDEN_RATIO % 1))
        )
        rows = self.first.rows(i).plus(self.second.rows(j))
        return Largest((Listed(rows),)), np.full(count, 1 / count)

    def ramp(self, x: Floats, width: float) -> "PairRamp":
        return PairRamp(self, x, width)

    def kept(self, x: Floats, level: float) -> "KeptPairs":
        """The pairs that lie up to their quantile at x."""
        a, b = self.first.values(x), self.second.values(x)
        top = PairSums(Sample(a, self.p), Sample(b, self.q)).quantile(level)
        order = np.argsort(b, kind="stable")
        order = order[self.q[order] > 0]
        rounding = 8 * np.spacing(np.abs(a).max() + np.abs(b).max())
        return KeptPairs(self, order, np.searchsorted(b[order], top + rounding - a, side="right"))


class PairRamp:
    """As `Ramp`, from one sort of each side and running sums."""

    def __init__(self, pairing: Pairing, x: Floats, width: float) -> None:
        self.pairing, self.width = pairing, width
        a, b = pairing.first.values(x), pairing.second.values(x)
        self.orders = np.argsort(-a), np.argsort(b)
        middle = b[self.orders[1][len(b) // 2]]
        self.a, self.b = a[self.orders[0]] + middle, b[self.orders[1]] - middle
        self.p, self.q = pairing.p[self.orders[0]], pairing.q[self.orders[1]]
        self.mass, self.total = np.zeros((2, len(b) + 1))  # of the second side, before each place
        np.cumsum(self.q, out=self.mass[1:])
        np.cumsum(self.q * self.b, out=self.total[1:])

    def at(self, threshold: float) -> tuple[float, float]:
        foot = threshold - self.width - self.a
        self.ends = low, high = (
            self.b.searchsorted(foot),
            self.b.searchsorted(foot + 2 * self.width),
        )
        self.inside = self.mass[high] - self.mass[low]
        rise = (self.total[high] - self.total[low] - foot * self.inside) / (2 * self.width)
        return float(self.p @ (1 - self.mass[high] + rise)), float(self.p @ self.inside)

    def slopes(self) -> Floats:
        count = len(self.b)
        entering, leaving = (np.bincount(end, self.p, count + 1) for end in self.ends)
        first, second = np.empty(len(self.a)), np.empty(count)
        first[self.orders[0]] = self.p * self.inside
        second[self.orders[1]] = self.q * np.cumsum(entering - leaving)[:count]
        return self.pairing.first.total(first).slopes + self.pairing.second.total(second).slopes


@dataclass(frozen=True, eq=False)
class KeptPairs:
    """`Pieces` with a row per first loss: its largest sum with the second losses that it keeps.

    Row i keeps the first `counts[i]` of `order`. A piece is a row of the second matrix.
    """

    pairing: Pairing
    order: Indices
    counts: Indices

    def base(self, x: Floats) -> Any:
        return self.pairing.first.values(x), self.pairing.second.values(x)

    def top(self, base: Any) -> tuple[Floats, Indices]:
        b = base[1][self.order]
        peaks = np.maximum.accumulate(np.where(b == np.maximum.accumulate(b), np.arange(len(b)), 0))
        piece = self.order[peaks[self.counts - 1]]
        return base[0] + base[1][piece], piece

    def at(self, base: Any, index: Indices, piece: Indices) -> Floats:
        return base[0][index] + base[1][piece]

    def rows(self, index: Indices, piece: Indices) -> AffineRows:
        return self.pairing.first.rows(index).plus(self.pairing.second.rows(piece))
