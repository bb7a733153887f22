"""Which rows each fold holds. docs/splits.md states the rules, which must never change."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np

from psgrun.common.arrays import Indices, Runs
from psgrun.common.errors import InputError, Span, did_you_mean
from psgrun.data.fold import Fold
from psgrun.data.levels import groups_of

_SEARCH_BUDGET = 20_000_000  # pairs of neighbouring cuts that `even_cuts` may compare
_WIDEST_SEARCH = 500


@dataclass(frozen=True, slots=True)
class Arrangement:
    """How rows are lined up before they are cut into consecutive parts."""

    shuffle: int | None = None
    group: str | None = None


FILE_ORDER = Arrangement()
SPLIT_OPTIONS = ("gap", "shuffle", "group")


def permutation(count: int, seed: int) -> Indices:
    """0 to count - 1, in the order of the outputs of SplitMix64 started at `seed`.

    The generator is Steele, Lea and Flood's. Its outputs are distinct, so there are no ties.
    """
    z = np.uint64(seed) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.argsort(z ^ (z >> np.uint64(31)))


class Lineup:
    """The rows of a matrix, or of a fold of one, in the order in which splits count them."""

    def __init__(self, source: Fold, arrangement: Arrangement, span: Span) -> None:
        self.source = source
        self.count = source.row_count
        self.group_edges: Indices | None = None  # where each group starts, and the last ends
        self._cuts: dict[int, list[int]] = {}
        positions: Indices | None = None
        if arrangement.group is not None:
            ranks = _group_numbers(source, arrangement.group, span)
            if arrangement.shuffle is not None:
                ranks = np.argsort(permutation(int(ranks.max()) + 1, arrangement.shuffle))[ranks]
            self.group_edges = np.concatenate([[0], np.cumsum(np.bincount(ranks))])
            if (np.diff(ranks) < 0).any():
                positions = np.argsort(ranks, kind="stable")
        elif arrangement.shuffle is not None:
            positions = permutation(self.count, arrangement.shuffle)
        self.in_file_order = positions is None

        self._runs, self._order = source.runs, None
        if positions is not None or source.order is not None:
            rows = source.indices()
            others = np.delete(np.arange(source.matrix.row_count), rows)
            self._order = np.concatenate([rows if positions is None else rows[positions], others])
            self._runs = ((0, self.count),)

    def check(self, parts: int, gap: int, span: Span) -> None:
        """Refuse a number of parts, or a gap, that these rows do not allow."""
        units, most = "rows", self.count
        if self.group_edges is not None:
            units, most = "groups", len(self.group_edges) - 1
        if parts > most:
            message = f"{self.source.label} has {most} {units}, too few for {parts} folds"
            raise InputError(message, span)
        if gap and not self.in_file_order:
            message = "gap needs the rows of each group to be next to each other"
            raise InputError(message, span, f"sort {self.source.label} by its groups")

    def part(self, k: int, parts: int) -> tuple[int, int]:
        """Where part k, from 1, starts and stops."""
        if self.group_edges is None:
            size, longer = divmod(self.count, parts)
            return (k - 1) * size + min(k - 1, longer), k * size + min(k, longer)
        if parts not in self._cuts:
            self._cuts[parts] = self.group_edges[even_cuts(self.group_edges, parts)].tolist()
        return self._cuts[parts][k - 1], self._cuts[parts][k]

    def around(self, k: int, parts: int, gap: int) -> Runs:
        """All but part k and `gap` rows on each side of it. A single part is its own rest."""
        if parts == 1 and not gap:
            return ((0, self.count),)
        start, stop = self.part(k, parts)
        return tuple(run for run in ((0, start - gap), (stop + gap, self.count)) if run[0] < run[1])

    def fold(self, runs: Runs, label: str, span: Span) -> Fold:
        """The rows at these places of the line-up."""
        if not runs:
            raise InputError(f"{label} has no rows: the gap takes them all", span)
        runs = _within(runs, self._runs)
        likely = self._likely_rows
        if likely is not None and all(likely[start] == likely[stop] for start, stop in runs):
            raise InputError(f"the rows of {label} have a total probability of 0", span)
        return Fold(self.source.matrix, runs, label, self._order)

    @cached_property
    def _likely_rows(self) -> Indices | None:
        """How many rows before each place have a positive probability, unless all have."""
        probability = self.source.matrix.probability
        if probability is None or probability.all():
            return None
        ordered = probability if self._order is None else probability[self._order]
        return np.concatenate([[0], np.cumsum(ordered > 0)])


@dataclass(frozen=True)
class Walk:
    """The windows of `WalkForward`, as places from 0 with the stop excluded."""

    rows: int
    fit: int
    held_out: int
    gap: int = 0
    expanding: bool = False

    @property
    def count(self) -> int:
        """0 if even the first held-out window would be cut short."""
        left = self.rows - self.fit - self.gap
        return -(-left // self.held_out) if left >= self.held_out else 0

    @property
    def latest(self) -> tuple[int, int]:
        """The training window that ends with the last row."""
        return 0 if self.expanding else self.rows - self.fit, self.rows

    def windows(self, fold: int) -> Runs:
        start = (fold - 1) * self.held_out
        resume = start + self.fit + self.gap
        return (
            (0 if self.expanding else start, start + self.fit),
            (resume, min(resume + self.held_out, self.rows)),
        )


def even_cuts(edges: Indices, parts: int) -> Indices:
    """Indices into `edges` that cut a sequence of groups into parts of nearly equal size.

    The largest part is as small as possible. Subject to that, the sum of the squared sizes is
    least, and on a tie the earlier parts are the larger.
    """
    groups = len(edges) - 1
    largest, guess = _first_cuts(edges.tolist(), parts)
    reach = min(isqrt(_SEARCH_BUDGET // parts) // 2, _WIDEST_SEARCH, groups - parts)
    # Dynamic programming from the end, over the cuts within reach of the first guess.
    later, cost = np.array([groups]), np.zeros(1)
    choices = []
    for k in range(parts - 1, -1, -1):
        here = np.arange(min(guess[k] + reach, groups), max(guess[k] - reach, 0) - 1, -1)
        sizes = (edges[later] - edges[here, None]).astype(float)
        totals = np.where((sizes > 0) & (sizes <= largest), sizes**2 + cost, np.inf)
        choices.append((here[0], later[totals.argmin(axis=1)]))  # falling, so the latest wins
        later, cost = here, totals.min(axis=1)
    cuts = [0]
    for highest, following in reversed(choices):
        cuts.append(following[highest - cuts[-1]])
    return np.array(cuts)


def _first_cuts(edges: list[int], parts: int) -> tuple[int, list[int]]:
    """The least possible size of the largest part, and fairly even cuts that keep to it."""
    groups, rows = len(edges) - 1, edges[-1]

    def earliest(largest: int) -> list[int]:
        """From the end: the first cut from which the remaining parts can hold the rest."""
        cuts = [groups]
        for _ in range(parts):
            cuts.append(bisect_left(edges, edges[cuts[-1]] - largest))
        return cuts[::-1]

    largest = bisect_left(range(rows + 1), True, key=lambda size: earliest(size)[0] == 0)
    cuts = [0]
    for k, first in enumerate(earliest(largest)[1:], 1):
        start = edges[cuts[-1]]
        fair = bisect_left(edges, start + -(-(rows - start) // (parts - k + 1)))
        last = min(bisect_right(edges, start + largest) - 1, groups - (parts - k))
        cuts.append(min(max(fair, first), last))
    return largest, cuts


def _group_numbers(source: Fold, column: str, span: Span) -> Indices:
    """Each row's group, numbered in order of first appearance."""
    matrix = source.matrix
    if column not in matrix.labels:
        hint = did_you_mean(column, [*matrix.labels, *matrix.columns])
        raise InputError(f"{matrix.name} has no column '{column}' to group by", span, hint)
    return groups_of(matrix, column, source.indices())[0]


def _within(runs: Runs, outer: Runs) -> Runs:
    """Runs that count along the rows of `outer`, counted as `outer` itself is."""
    found, passed = [], 0
    for first, last in outer:
        shift = first - passed
        for start, stop in runs:
            start, stop = max(start + shift, first), min(stop + shift, last)
            if start < stop:
                found.append((start, stop))
        passed += last - first
    return tuple(found)
