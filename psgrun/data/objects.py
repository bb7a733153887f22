"""The three kinds of data object that a statement names. All names are lower case."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.common.errors import InputError
from psgrun.data.dates import Dates
from psgrun.data.source import Origin


@dataclass(frozen=True, eq=False)
class Missing:
    """The cells of a matrix that have no value. The matrix holds 0 in them."""

    flags: Flags  # a column per variable, then one for the benchmark and one for the probability
    # By column: the source's row of its first missing cell, and what stands there.
    firsts: Mapping[str, tuple[int, str]] = field(default_factory=dict)
    # The rows and the column that the benchmark was taken from, if an operation chose it.
    benchmark_from: tuple[Origin, str] | None = None

    def on_rows(self, rows: Indices, flags: Flags) -> "Missing | None":
        """For a matrix of those rows, which has these flags."""
        taken = self.benchmark_from
        taken = (taken[0].take(rows), taken[1]) if taken else None
        return Missing(flags, self.firsts, taken) if flags.any() else None


@dataclass(frozen=True, eq=False)
class Matrix:
    name: str
    columns: tuple[str, ...]  # the variables; special and label columns are not among them
    values: Any  # float64, finite: a C- or F-contiguous array, or a SciPy csr_array
    benchmark: Floats | None = None
    probability: Floats | None = None  # not negative, with sum 1
    # The source's set-aside columns, with all of its rows. `label` gives this matrix's.
    labels: Mapping[str, Any] = field(default_factory=dict)
    dates: Dates | None = None
    row_names: np.ndarray | None = None  # text, or the whole numbers of an index
    spelling: Mapping[str, str] = field(default_factory=dict)  # of names, if not in lower case
    missing: Missing | None = None
    # By column: why it cannot be used. That is no error while the column is set aside.
    faults: Mapping[str, InputError] = field(default_factory=dict)
    origin: Origin | None = None  # None for a matrix that no table stands behind
    is_listed: bool = False  # a missing cell means that the variable is not on the market
    has_added_intercept: bool = False
    is_membership: bool = False  # it sorts variables into groups, and may know more than are used
    # Work that problems share, such as factors. An entry depends on its key and the data alone.
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def row_count(self) -> int:
        return int(self.values.shape[0])

    def label(self, column: str) -> np.ndarray:
        cells = np.asarray(self.labels[column])
        return cells if self.origin is None or self.origin.rows is None else cells[self.origin.rows]

    def spelled(self, name: str) -> str:
        return self.spelling.get(name, name)

    def row_error(self, row: int, message: str, hint: str = "") -> InputError:
        """An error at the line that a row, from 0, was read from."""
        if self.origin is None:
            return InputError(f"row {row + 1} of {self.name}: {message}", hint=hint)
        return self.origin.error(row, message, hint)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "memo": {}}


@dataclass(frozen=True, eq=False)
class Point:
    name: str
    components: tuple[str, ...]
    values: Floats  # may hold infinities

    def entries(self, names: tuple[str, ...], default: float = 0.0) -> Floats:
        """A new array, with `default` for the names that the point lacks."""
        if names == self.components:
            return self.values.astype(float)
        given = dict(zip(self.components, self.values.tolist(), strict=True))
        return np.array([given.get(name, default) for name in names], float)


@dataclass(frozen=True, eq=False)
class Vector:
    name: str
    values: Floats  # may hold infinities
    dates: Dates | None = None
    row_names: np.ndarray | None = None
    ids: Indices | None = None  # the whole numbers under 'id'
