"""A loss per scenario that is the largest of some affine pieces.

`base` does the one pass over the matrix that a point needs. The other methods work from that.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from psgrun.arrays import Floats, Indices
from psgrun.solve.affine import Affine, Listed, Rows, stacked


@dataclass(frozen=True, eq=False)
class Largest:
    """The largest of one or more affine losses. A piece is the number of one of them."""

    parts: tuple[Affine, ...]

    @property
    def is_affine(self) -> bool:
        return len(self.parts) == 1

    def base(self, x: Floats) -> Floats:
        if self.is_affine:
            return self.parts[0].values(x)[None]
        return np.stack([part.values(x) for part in self.parts])

    def top(self, base: Floats) -> tuple[Floats, Indices]:
        """Each row's loss, and the piece that gives it."""
        if self.is_affine:
            return base[0], np.broadcast_to(0, base.shape[1])
        return base.max(axis=0), base.argmax(axis=0)

    def rival(self, base: Floats, piece: Indices) -> Indices:
        """The piece that is most likely to take over from each row's own."""
        others = base.copy()
        others[piece, np.arange(len(piece))] = -np.inf
        return others.argmax(axis=0)

    def at(self, base: Floats, index: Indices, piece: Indices) -> Floats:
        return base[piece, index]

    def rows(self, index: Indices, piece: Indices) -> Rows:
        if self.is_affine:
            return self.parts[0].rows(index)
        order = np.argsort(piece, kind="stable")
        grouped = stacked(*(part.rows(index[piece == k]) for k, part in enumerate(self.parts)))
        return Listed(grouped).rows(np.argsort(order))

    def total(self, weights: Floats, piece: Indices) -> Rows:
        if self.is_affine:
            return self.parts[0].total(weights)
        totals = [part.total(weights * (piece == k)) for k, part in enumerate(self.parts)]
        return Listed(stacked(*totals)).total(np.ones(len(totals)))

    def thinned(self, index: Indices) -> "Largest":
        return Largest(tuple(Listed(part.rows(index)) for part in self.parts))


@dataclass(frozen=True, eq=False)
class Drawdowns:
    """The largest cumulative loss since an earlier row of the path. A piece is that row."""

    totals: Listed  # cumulative losses, path after path
    starts: Indices  # of each path but the first
    is_affine = False

    @classmethod
    def of(cls, paths: list[Affine], length: int) -> "Drawdowns":
        every_row = np.arange(length)
        losses = (stacked(path.rows(every_row)) for path in paths)
        totals = [Rows(*(np.cumsum(part, axis=0, out=part) for part in rows)) for rows in losses]
        joined = totals[0] if len(totals) == 1 else stacked(*totals)
        return cls(Listed(joined), np.arange(1, len(paths)) * length)

    def base(self, x: Floats) -> Floats:
        return self.totals.values(x)

    def top(self, base: Floats) -> tuple[Floats, Indices]:
        lowest = np.concatenate([np.minimum.accumulate(p) for p in np.split(base, self.starts)])
        peak = np.maximum.accumulate(np.where(base == lowest, np.arange(len(base)), 0))
        return base - lowest, peak

    def rival(self, base: Floats, piece: Indices) -> Any:
        """The row itself, or for a row that is a peak, the peak before it."""
        own = np.arange(len(base))
        rival = np.where(piece == own, np.append(0, piece[:-1]), own)
        rival[self.starts] = self.starts
        return rival

    def at(self, base: Floats, index: Indices, piece: Indices) -> Floats:
        return base[index] - base[piece]

    def rows(self, index: Indices, piece: Indices) -> Rows:
        return self.totals.rows(index).plus(self.totals.rows(piece), -1)

    def total(self, weights: Floats, piece: Indices) -> Rows:
        return self.totals.total(weights - np.bincount(piece, weights, len(weights)))

    def thinned(self, index: Indices) -> "Drawdowns":
        starts = np.unique(np.searchsorted(index, self.starts))
        return Drawdowns(
            Listed(self.totals.rows(index)), starts[(starts > 0) & (starts < len(index))]
        )


Pieces = Largest | Drawdowns
