"""Weights by rank on equally likely losses, as a sum over the levels k of the k largest losses.

Around a good guess only a few neighbours change places, so each level is like a hinge. Tangents of
the whole function would need thousands of rounds to tell those places apart.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.kernels import Spectrum
from psgrun.functions.rows import dense
from psgrun.solve import tolerances as tol
from psgrun.solve.model.affine import Affine, AffineRows


class _Order(NamedTuple):
    """Level k counts as `before[k] S(k - 1) + own[k] S(k)`, where S adds up the first rows."""

    rows: Indices
    before: Floats
    own: Floats


@dataclass(eq=False)
class TailSums:
    """A level stands for a scenario. A piece is an order of the rows, numbered as they are met."""

    loss: Affine
    spectrum: Spectrum
    count: int
    _orders: list[_Order] = field(default_factory=list, init=False)
    is_affine = False

    @cached_property
    def weights(self) -> Floats:
        """Of the levels. Only the last, which is linear, can have a negative one."""
        return np.add(*self.spectrum.by_level(np.ones(self.count)))

    def base(self, x: Floats) -> Floats:
        return self.loss.values(x)

    def _met(self, base: Floats, rows: Indices) -> int:
        units = np.where(self.weights, self.weights, np.inf)
        self._orders.append(_Order(rows, *(self.spectrum.by_level(base[rows]) / units)))
        return len(self._orders) - 1

    def top(self, base: Floats) -> tuple[Floats, Indices]:
        number = self._met(base, np.argsort(-base, kind="stable"))
        return self._values(base, number), np.full(self.count, number)

    def rival(self, base: Floats, piece: Indices) -> Indices:
        """The level's last row changes places with the next."""
        levels, numbers = np.arange(self.count), []
        for first in (0, 1):
            rows, swapped = self._orders[piece[0]].rows.copy(), levels[first:-1:2]
            rows[swapped], rows[swapped + 1] = rows[swapped + 1], rows[swapped]
            numbers.append(self._met(base, rows))
        is_bent = (levels < self.count - 1) & (self._orders[piece[0]].own != 0)
        return np.where(is_bent, np.array(numbers)[levels % 2], piece)

    def lifted(self, base: Floats, rise: float) -> tuple[Indices, Indices]:
        """The levels whose factors would change if all losses rose by so much, and their pieces."""
        number = self._met(base + rise, self._orders[0].rows)
        levels = np.flatnonzero(self._orders[number].own != self._orders[0].own)
        return levels, np.full(len(levels), number)

    def vanishing_sum(self, base: Floats) -> AffineRows | None:
        """If the factors end where the sum of the largest losses falls to 0, their mean there."""
        rows = np.argsort(-base)
        before = np.cumsum(base[rows]) - base[rows]
        shares = np.empty(self.count)
        shares[rows] = np.where(base[rows] < 0, np.clip(before / -base[rows], 0, 1), 1)
        has_end = self.spectrum.levels and 1 < shares.sum() < self.count - 1
        return self.loss.total(shares / shares.sum()) if has_end else None

    def at(self, base: Floats, index: Indices, piece: Indices) -> Floats:
        values = np.empty(len(index))
        for number in np.unique(piece):
            values[piece == number] = self._values(base, number)[index[piece == number]]
        return values

    def _values(self, base: Floats, number: int) -> Floats:
        """Only their differences matter, and the sums themselves would cost those their digits.

        So they count from the first order, in which each level has the loss of its last row.
        """
        first, order = self._orders[0], self._orders[number]
        z = base[first.rows]
        sums, gains = (np.append(0, np.cumsum(part)) for part in (z, base[order.rows] - z))
        z += order.before * gains[:-1] + order.own * gains[1:]
        return z + (order.before - first.before) * sums[:-1] + (order.own - first.own) * sums[1:]

    def rows(self, index: Indices, piece: Indices) -> AffineRows:
        """Less those of the first order. What is left of a sparse matrix is sparse."""
        table = np.zeros((len(index), self.loss.rows(index[:1]).slopes.shape[1] + 1))
        for number in np.unique(piece[piece > 0]):
            new, old = (self._table(index[piece == number], k) for k in (number, 0))
            new -= old
            table[piece == number] = new * (np.abs(new) > tol.NOISE * np.abs(old).max(axis=0))
        return AffineRows(table[:, :-1], table[:, -1])

    def _table(self, levels: Indices, number: int) -> Floats:
        """The levels' slopes, and then their constants."""
        rows, before, own = self._orders[number]
        ends, places = np.unique(np.append(levels, levels + 1), return_inverse=True)
        stretches = sparse.csr_array((np.ones(ends[-1]), np.arange(ends[-1]), np.append(0, ends)))
        parts = [dense(stretches @ part) for part in self.loss.rows(rows[: ends[-1]])]
        shorter, longer = np.split(np.column_stack(parts).cumsum(axis=0)[places], 2)
        return before[levels, None] * shorter + own[levels, None] * longer

    def total(self, weights: Floats, piece: Indices) -> AffineRows:
        """All levels have the same piece."""
        rows, before, own = self._orders[piece[0]]
        on_sums, by_row = weights * own + np.append((weights * before)[1:], 0), np.empty(self.count)
        by_row[rows] = np.cumsum(on_sums[::-1])[::-1]
        return self.loss.total(by_row)
