"""The three kinds of data object that a statement names. All names are lower case."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from psgrun.common.arrays import Floats


@dataclass(frozen=True, eq=False)
class Matrix:
    name: str
    columns: tuple[str, ...]  # the variables; special and label columns are not among them
    values: Any  # float64, finite: a C- or F-contiguous array, or a SciPy csr_array
    benchmark: Floats | None = None
    probability: Floats | None = None  # not negative, with sum 1
    labels: Mapping[str, Any] = field(default_factory=dict)  # set-aside columns, an array each
    # Work that problems share, such as factors. An entry depends on its key and the data alone.
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def row_count(self) -> int:
        return int(self.values.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "memo": {}}


@dataclass(frozen=True, eq=False)
class Point:
    name: str
    components: tuple[str, ...]
    values: Floats  # may hold infinities


@dataclass(frozen=True, eq=False)
class Vector:
    name: str
    values: Floats  # may hold infinities
