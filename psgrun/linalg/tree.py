"""Summaries of fixed blocks of rows, combined to give that of any runs of rows."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from psgrun.common.arrays import Floats, Runs

GRAIN = 256  # rows in the smallest block
_SMALL_CELLS = 1 << 19  # the room for blocks that are too short to be kept for good


class BlockTree:
    """Blocks have a power of two for their length, and start at a multiple of it.

    Which blocks make up an answer depends on the runs alone, and nothing is ever subtracted. So
    the cache cannot change a bit, and a huge row that is left out cannot cost any digits.
    """

    def __init__(
        self,
        summarise: Callable[[Runs], Floats],
        combine: Callable[[Iterable[Floats]], Floats],
        cells: int,
        cells_per_row: float,
    ) -> None:
        self._summarise, self._combine = summarise, combine
        # Blocks of this length and more take at most an eighth of the matrix's memory.
        self._long = max(1 << int(16 * cells / cells_per_row).bit_length(), 8 * GRAIN)
        self._kept: dict[tuple[int, int], Floats] = {}
        self._recent = lru_cache(max(_SMALL_CELLS // cells, 2))(summarise)

    def over(self, runs: Runs) -> Floats:
        return self._combine(self._parts(runs))

    def _parts(self, runs: Runs) -> Iterator[Floats]:
        edges = []
        for start, stop in runs:
            first, last = -(-start // GRAIN) * GRAIN, stop // GRAIN * GRAIN
            if first >= last:
                edges.append((start, stop))
                continue
            edges += [run for run in ((start, first), (last, stop)) if run[0] < run[1]]
            while first < last:
                length = 1 << ((last - first).bit_length() - 1)
                length = min(length, first & -first or length)
                yield self._block(first, length)
                first += length
        if edges:
            yield self._summarise(tuple(edges))

    def _block(self, start: int, length: int) -> Floats:
        runs = ((start, start + length),)
        if length < self._long:
            return self._recent(runs)
        if (start, length) not in self._kept:
            half = length // 2
            self._kept[start, length] = (
                self._summarise(runs)
                if length == self._long
                else self._combine([self._block(start, half), self._block(start + half, half)])
            )
        return self._kept[start, length]
