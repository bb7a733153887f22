"""Any set of rows of a shared matrix, used without copying the matrix."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices, Runs
from psgrun.data.dates import Dates
from psgrun.data.objects import Matrix


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows `start:stop` of each run, counted along `order` where a split has one.

    The rows always come in file order. A fold holds nothing of the matrix's size, since a
    statement may have 100,000 of them.
    """

    matrix: Matrix
    runs: Runs  # rising, disjoint, none empty
    label: str  # text that selects these rows: "cutout(2,5,matrix_r)"
    order: Indices | None = None  # a permutation of all rows, one object for all folds of a split
    # The folds whose rows these are, where operations changed them: (label, its matrix's name)
    made_from: tuple[tuple[str, str], ...] = ()

    row_count: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "row_count", sum([stop - start for start, stop in self.runs]))

    @classmethod
    def whole(cls, matrix: Matrix) -> "Fold":
        return cls(matrix, ((0, matrix.row_count),), matrix.name)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.matrix.columns

    @property
    def is_whole(self) -> bool:
        return self.row_count == self.matrix.row_count

    @property
    def is_most(self) -> bool:
        """Whether it is a training part: not all rows, but about half of them or more."""
        return self.matrix.row_count / 2 <= self.row_count + 1 <= self.matrix.row_count

    @property
    def lineage(self) -> tuple[tuple[str, str], ...]:
        """`made_from` of a fold that is made from this one."""
        return ((self.label, self.matrix.name), *self.made_from)

    def indices(self) -> Indices:
        """The matrix's rows that the fold holds, from 0."""
        if self.order is None:
            return np.concatenate([np.arange(start, stop) for start, stop in self.runs])
        if 16 * self.row_count < self.matrix.row_count:  # sorting few is quicker than marking all
            return np.sort(np.concatenate([self.order[start:stop] for start, stop in self.runs]))
        chosen = np.zeros(self.matrix.row_count, bool)
        for start, stop in self.runs:
            chosen[self.order[start:stop]] = True
        return np.flatnonzero(chosen)

    def pick(self, per_row: Any) -> Any:
        """The fold's part of an array that has an entry per matrix row."""
        if self.order is None and len(self.runs) == 1:
            return per_row[slice(*self.runs[0])]
        if self.order is None and isinstance(per_row, np.ndarray):
            return np.concatenate([per_row[start:stop] for start, stop in self.runs])
        return per_row[self.indices()]

    def benchmark(self) -> Floats:
        given = self.matrix.benchmark
        return np.zeros(self.row_count) if given is None else self.pick(given)

    def probability(self) -> Floats:
        if self.matrix.probability is None:
            return _equal_shares(self.row_count)
        kept = self.pick(self.matrix.probability)
        return kept / kept.sum()

    def column(self, name: str) -> Floats:
        values, index = self.matrix.values, self.columns.index(name)
        dense = isinstance(values, np.ndarray)
        return self.pick(values[:, index] if dense else values[:, [index]].toarray().ravel())

    def dates(self) -> Dates | None:
        dates = self.matrix.dates
        return dates if dates is None or self.is_whole else dates.take(self.indices())

    def row_names(self) -> np.ndarray | None:
        names = self.matrix.row_names
        return None if names is None else self.pick(names)

    def row_labels(self) -> np.ndarray | None:
        """What results call the rows: their dates, or else their names."""
        dates = self.matrix.dates
        return self.row_names() if dates is None else self.pick(dates.labels)

    def dense(self) -> Floats:
        """The fold's values as a plain array. Meant for small matrices."""
        values = self.pick(self.matrix.values)
        return values if isinstance(values, np.ndarray) else values.toarray()


@lru_cache(maxsize=2)  # the folds of a split have two sizes
def _equal_shares(count: int) -> Floats:
    shares = np.full(count, 1 / count)
    shares.flags.writeable = False
    return shares
