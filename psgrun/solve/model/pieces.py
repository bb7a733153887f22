"""A loss per scenario that is the largest of some affine pieces.

`base` does the one pass over the matrix that a point needs. The other methods work from that.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.rows import dense
from psgrun.solve.model.affine import Affine, AffineRows, Listed, Moved, shared_values, stacked
from psgrun.solve.model.two_stage import StageCosts

_ROWS_PER_PEAK = 100


@dataclass(frozen=True, eq=False)
class Largest:
    """The largest of one or more affine losses. A piece is the number of one of them."""

    parts: tuple[Affine, ...]
    _last: dict[bytes, Floats] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_affine(self) -> bool:
        return len(self.parts) == 1

    def base(self, x: Floats) -> Floats:
        """Kept for the last point, where every term on this loss asks for it."""
        if (key := x.tobytes()) not in self._last:
            values = [shared_values(part, x) for part in self.parts]
            self._last.clear()
            self._last[key] = values[0][None] if self.is_affine else np.stack(values)
        return self._last[key]

    def top(self, base: Floats) -> tuple[Floats, Indices]:
        """Each row's loss, and the piece that gives it."""
        if self.is_affine:
            return base[0], _zeros(base.shape[1])
        return base.max(axis=0), base.argmax(axis=0)

    def rival(self, base: Floats, piece: Indices) -> Indices:
        """The piece that is most likely to take over from each row's own."""
        others = base.copy()
        others[piece, np.arange(len(piece))] = -np.inf
        return others.argmax(axis=0)

    def at(self, base: Floats, index: Indices, piece: Indices) -> Floats:
        return base[piece, index]

    def rows(self, index: Indices, piece: Indices) -> AffineRows:
        if self.is_affine:
            return self.parts[0].rows(index)
        order = np.argsort(piece, kind="stable")
        grouped = stacked(*(part.rows(index[piece == k]) for k, part in enumerate(self.parts)))
        return Listed(grouped).rows(np.argsort(order))

    def total(self, weights: Floats, piece: Indices) -> AffineRows:
        if self.is_affine:
            return self.parts[0].total(weights)
        totals = [part.total(weights * (piece == k)) for k, part in enumerate(self.parts)]
        return Listed(stacked(*totals)).total(np.ones(len(totals)))

    def thinned(self, index: Indices) -> "Largest":
        return Largest(tuple(_thinned(part, index) for part in self.parts))


@lru_cache
def _zeros(count: int) -> Indices:
    return np.broadcast_to(0, count)


def _thinned(loss: Affine, index: Indices) -> Affine:
    if isinstance(loss, Moved):  # its shift stays apart, where it fills no sparse row
        return replace(loss, inner=_thinned(loss.inner, index))
    return Listed(loss.rows(index))


@dataclass(frozen=True, eq=False)
class Drawdowns:
    """The largest cumulative loss since an earlier row of the path. A piece is that row."""

    totals: Listed  # cumulative losses, path after path
    length: int  # of each path
    kept: Indices  # the rows whose drawdowns count; any row may be a peak
    is_affine = False

    @classmethod
    def of(cls, paths: list[Affine], length: int) -> "Drawdowns":
        losses = [path.rows(np.arange(length)) for path in paths]
        totals = [AffineRows(*(np.cumsum(dense(part), axis=0) for part in rows)) for rows in losses]
        joined = totals[0] if len(totals) == 1 else stacked(*totals)
        return cls(Listed(joined), length, np.arange(len(paths) * length))

    def base(self, x: Floats) -> Floats:
        return self.totals.values(x)

    def _peaks(self, base: Floats) -> Indices:
        lowest = np.minimum.accumulate(base.reshape(-1, self.length), axis=1).ravel()
        return np.maximum.accumulate(np.where(base == lowest, np.arange(len(base)), 0))

    def top(self, base: Floats) -> tuple[Floats, Indices]:
        peak = self._peaks(base)[self.kept]
        return base[self.kept] - base[peak], peak

    def has_few_peaks(self, x: Floats) -> bool:
        """As on a path that keeps losing. All rows then change their piece at once."""
        peaks = self.top(self.base(x))[1]
        return bool(_ROWS_PER_PEAK * (np.count_nonzero(np.diff(peaks)) + len(x)) < len(peaks))

    def rival(self, base: Floats, piece: Indices) -> Indices:
        """The row itself, or for a row that is a peak, the peak before it."""
        has_earlier = (piece == self.kept) & (self.kept % self.length > 0)
        return np.where(has_earlier, self._peaks(base)[self.kept - 1], self.kept)

    def at(self, base: Floats, index: Indices, piece: Indices) -> Floats:
        return base[self.kept[index]] - base[piece]

    def rows(self, index: Indices, piece: Indices) -> AffineRows:
        return self.totals.rows(self.kept[index]).plus(self.totals.rows(piece), -1)

    def total(self, weights: Floats, piece: Indices) -> AffineRows:
        spread: Any = -np.bincount(piece, weights, len(self.totals.all.constant))
        spread[self.kept] += weights
        return self.totals.total(spread)

    def thinned(self, index: Indices) -> "Drawdowns":
        return replace(self, kept=self.kept[index])


Pieces = Largest | Drawdowns | StageCosts


def apart_from_shifts(pieces: Pieces) -> tuple[Pieces, list[AffineRows]]:
    """Sparse rows without the dense part that each piece's share, such as a mean, and the parts."""
    plain, shifts = [], []
    for loss in pieces.parts if isinstance(pieces, Largest) else ():
        if not isinstance(loss, Moved) or loss.shift is None:
            return pieces, []
        if not sparse.issparse(loss.inner.rows(np.zeros(1, int)).slopes):
            return pieces, []
        plain.append(replace(loss, shift=None))
        shifts.append(loss.shift)
    return Largest(tuple(plain)) if plain else pieces, shifts
