"""A conic program in the form that solvers take, built up by appending."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.solve.conic.cones import Cone

# Entries in the given columns: a dense or sparse matrix whose rows share them, or with a
# two-dimensional array of columns, each row's own.
Block = tuple[Indices, Any]

_NO_COLUMNS, _NO_SLOPES = np.zeros(0, int), np.zeros(0)
_FEW_ENTRIES = 5000  # NumPy sums so many before SciPy has transposed their matrix


class Linear(NamedTuple):
    """`slopes @ w[columns] + constant`: one value, or one per row of `slopes`."""

    columns: Indices
    slopes: Any
    constant: Any = 0.0

    def weighted(self, weights: Floats) -> "Linear":
        """The weighted sum of its values."""
        if self.slopes.ndim == 1:
            return Linear(self.columns, weights[0] * self.slopes, weights[0] * self.constant)
        return Linear(self.columns, weights @ self.slopes, np.sum(weights * self.constant))


class OwnColumn(Linear):
    """A value that is one column, which was added to stand for it."""


def single(column: int) -> OwnColumn:
    return OwnColumn(np.array([column]), np.array([1.0]))


def summed(values: Sequence[Linear]) -> Linear:
    if len(values) == 1:
        return values[0]
    constant = sum([value.constant for value in values])
    filled = [value for value in values if len(value.columns)]
    if not filled:
        return Linear(_NO_COLUMNS, _NO_SLOPES, constant)
    columns = np.concatenate([value.columns for value in filled])
    slopes = np.concatenate([value.slopes for value in filled])
    if not np.count_nonzero(columns[1:] <= columns[:-1]):
        return Linear(columns, slopes, constant)
    order = columns.argsort(kind="stable")
    columns = columns[order]
    firsts = np.concatenate([[True], columns[1:] != columns[:-1]]).nonzero()[0]
    return Linear(columns[firsts], np.add.reduceat(slopes[order], firsts), constant)


def fixed(value: float) -> Linear:
    return Linear(_NO_COLUMNS, _NO_SLOPES, value)


@dataclass(frozen=True, eq=False)
class ConicProgram:
    """Minimize `offset + cost . w + w' hessian w / 2` over bounds, rows and cones."""

    cost: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    # The columns that only pay for exceeding the upper bounds of some rows: each is 0 or more,
    # has a cost, and is the last entry, -1, of those rows.
    excess: Flags
    start: Floats  # a guess, which only saves time
    matrix: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    offset: float = 0.0
    hessian: sparse.csr_array | None = None
    cones: tuple[Cone, ...] = ()
    is_scaled: bool = True  # if not, solvers presolve and equilibrate it in their own way

    @property
    def is_linear(self) -> bool:
        return self.hessian is None and not self.cones

    def gradient(self, w: Floats) -> Floats:
        return self.cost if self.hessian is None else self.cost + self.hessian @ w

    def value(self, w: Floats) -> float:
        return float(self.offset + (self.cost + self.gradient(w)) @ w / 2)

    def summed_rows(self, weights: Floats) -> Floats:
        matrix = self.matrix
        if len(matrix.data) > _FEW_ENTRIES:
            return weights @ matrix
        parts = matrix.data * weights.repeat(matrix.indptr[1:] - matrix.indptr[:-1])
        return np.bincount(matrix.indices, parts, len(self.cost)) + 0.0

    def all_bounds(self) -> tuple[Floats, Floats]:
        """The lower ones and the upper ones: the rows', then the columns'."""
        return np.append(self.row_lower, self.lower), np.append(self.row_upper, self.upper)

    def shifted(self, origin: Floats) -> "ConicProgram":
        """The same problem in w - origin. The origin is 0 in the columns of cones."""
        shift = self.matrix @ origin
        return replace(
            self,
            cost=self.gradient(origin),
            lower=self.lower - origin,
            upper=self.upper - origin,
            start=self.start - origin,
            row_lower=self.row_lower - shift,
            row_upper=self.row_upper - shift,
            offset=self.value(origin),
        )

    def shrunk(self, factor: float) -> "ConicProgram":
        """The same problem in w / factor, with its objective divided likewise."""
        names = "lower", "upper", "start", "row_lower", "row_upper", "offset"
        hessian = None if self.hessian is None else self.hessian * factor
        return replace(
            self, hessian=hessian, **{name: getattr(self, name) / factor for name in names}
        )

    def restricted(self, kept: Flags, w: Floats) -> "ConicProgram":
        """The program in the kept columns' distances from w, where the others stay."""
        form, place = self.shifted(w), np.cumsum(kept) - 1
        per_column = ("cost", "lower", "upper", "integer", "excess", "start")
        return replace(
            form,
            **{name: getattr(form, name)[kept] for name in per_column},
            matrix=form.matrix[:, kept],
            hessian=None if form.hessian is None else form.hessian[kept][:, kept],
            cones=tuple(replace(cone, columns=place[cone.columns]) for cone in form.cones),
        )

    def without_idle_rows(self) -> "ConicProgram":
        used = (np.diff(self.matrix.indptr) > 0) & (
            (self.row_lower > -np.inf) | (self.row_upper < np.inf)
        )
        sides = {name: getattr(self, name)[used] for name in ("matrix", "row_lower", "row_upper")}
        return replace(self, **sides)


Square = tuple[Indices, Indices, Floats]  # a symmetric matrix's rows, columns and entries


class ProgramBuilder:
    def __init__(self, is_scaled: bool = True) -> None:
        self.is_scaled = is_scaled
        self.column_count = 0
        self.row_count = 0
        self.cones: list[Cone] = []
        self.squares: list[Square] = []
        self._objective: list[Linear] = []
        self._columns: list[tuple[Any, ...]] = []  # lower, upper, integer, excess, start
        nothing, none = _NO_SLOPES, np.zeros(0, np.int32)
        # Entry counts, entry columns, entries, lower, upper
        self._rows: list[tuple[Any, ...]] = [(none, none, nothing, nothing, nothing)]

    def reset_to(self, form: ConicProgram) -> None:
        """Take over the bounds and cones of a form of this program, and drop the objective."""
        self._rows[0] = (*_merged(self._rows)[:3], form.row_lower, form.row_upper)
        self._columns = [(form.lower, form.upper, form.integer, 0 * form.cost, form.start)]
        self.cones, self.squares, self._objective = list(form.cones), [], []

    def add_columns(
        self,
        count: int,
        lower: Any = -math.inf,
        upper: Any = math.inf,
        integer: Any = False,
        excess: bool = False,
        start: Any = 0.0,
    ) -> Indices:
        self._columns.append(_filled(count, lower, upper, integer, excess, start))
        self.column_count += count
        return np.arange(self.column_count - count, self.column_count)

    def add_excess(self, costs: Floats) -> Indices:
        """Columns as `ConicProgram.excess` describes them."""
        columns = self.add_columns(len(costs), 0.0, excess=True)
        self.minimize(Linear(columns, costs))
        return columns

    def add_column(self, lower: float = -math.inf, start: float = 0.0) -> int:
        return int(self.add_columns(1, lower, start=start)[0])

    def add_rows(self, parts: Sequence[Block], lower: Any, upper: Any) -> Indices:
        """Append `lower <= the sum of the parts <= upper`. The parts share no column."""
        count = parts[0][1].shape[0]
        self._rows.append((*_entries(parts, count), *_filled(count, lower, upper)))
        self.row_count += count
        return np.arange(self.row_count - count, self.row_count)

    def add_row(self, value: Linear, lower: float, upper: float) -> int:
        bounds = lower - value.constant, upper - value.constant
        return int(self.add_rows([(value.columns, value.slopes[None])], *bounds)[0])

    def release(self, rows: Sequence[int]) -> None:
        """Lift the upper bound of these rows."""
        *entries, lower, upper = _merged(self._rows)
        upper = upper.copy()
        upper[list(rows)] = np.inf
        self._rows[0] = (*entries, lower, upper)

    def minimize(self, value: Linear) -> None:
        self._objective.append(value)

    def form(self, squares: Sequence[Square] = ()) -> ConicProgram:
        """The program as it stands, with further quadratic terms."""
        count = self.column_count
        cost = np.zeros(count)
        for value in self._objective:
            cost[value.columns] += value.slopes
        counts, columns, entries, row_lower, row_upper = _merged(self._rows)
        starts = np.zeros(self.row_count + 1, np.int32)
        np.add.accumulate(counts, out=starts[1:])
        matrix = sparse.csr_array((entries, columns, starts), shape=(self.row_count, count))
        hessian = None
        if squares := [*self.squares, *squares]:
            rows, places, values = map(np.concatenate, zip(*squares, strict=True))
            hessian = sparse.csr_array((values, (rows, places)), shape=(count, count))
        lower, upper, integer, excess, start = _merged(self._columns)
        offset = float(sum(value.constant for value in self._objective))
        return ConicProgram(
            *(cost, lower, upper, integer > 0, excess > 0, start, matrix, row_lower, row_upper),
            offset=offset,
            hessian=hessian,
            cones=tuple(self.cones),
            is_scaled=self.is_scaled,
        )


def _filled(count: int, *values: Any) -> tuple[Floats, ...]:
    filled = np.empty((len(values), count))
    for row, value in enumerate(values):
        filled[row] = value
    return tuple(filled)


def _merged(chunks: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    if len(chunks) > 1:
        chunks[:] = [tuple(map(np.concatenate, zip(*chunks, strict=True)))]
    return chunks[0]


def _entries(parts: Sequence[Block], count: int) -> tuple[Indices, Indices, Floats]:
    """The number of entries in each row, then all their columns and values, row by row."""
    if all(isinstance(values, np.ndarray) for _, values in parts):
        entries = parts[0][1] if len(parts) == 1 else np.concatenate([v for _, v in parts], 1)
        columns, done = np.empty(entries.shape, np.int32), 0
        for where, values in parts:
            columns[:, done : done + values.shape[1]] = where
            done += values.shape[1]
        filled = entries != 0
        if np.count_nonzero(filled) == filled.size:
            return np.full(count, done), columns.ravel(), entries.flatten()
        return filled.sum(axis=1), columns[filled], entries[filled]
    if len(parts) == 1 and parts[0][1].format == "csr":
        where, given = parts[0]
        return np.diff(given.indptr), where[given.indices].astype(np.int32), given.data
    triples = []
    for where, values in parts:
        given = sparse.coo_array(values)
        rows, places = given.coords
        triples.append(
            (rows, where[places] if where.ndim == 1 else where[rows, places], given.data)
        )
    rows, places, entries = map(np.concatenate, zip(*triples, strict=True))
    order = np.argsort(rows, kind="stable")
    return np.bincount(rows, minlength=count), places[order].astype(np.int32), entries[order]
