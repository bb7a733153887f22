"""The three matrices of `recourse`, read as one table with some random entries."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.common.errors import InputError, did_you_mean
from psgrun.data.fold import Fold
from psgrun.functions.record import Magnitude

_BOUNDS = ("lower_bounds", "upper_bounds")
_ENTRY = re.compile(r"(.+?) ?\( ?([0-9]{1,9}) ?\)")
_INFINITE = 1e20


class RandomTable(NamedTuple):
    """The subproblem's rows. Its columns are x, then y, then the rows' lower and upper bounds."""

    base: Floats
    rows: Indices  # where the random entries are
    columns: Indices
    draws: Floats  # their values, with a row per scenario

    def part(self, rows: slice, columns: slice, scenarios: Indices, factors: Any = 1.0) -> Floats:
        """A block of the table per scenario, or one for all where it has no random entry."""
        block = self.base[None, rows, columns] * factors
        top, left = rows.indices(len(self.base))[0], columns.indices(self.base.shape[1])[0]
        row, column = self.rows - top, self.columns - left
        inside = (row >= 0) & (row < block.shape[1]) & (column >= 0) & (column < block.shape[2])
        if inside.any():
            row, column = row[inside], column[inside]
            factors = np.broadcast_to(factors, block.shape[1:])[row, column]
            block = block.repeat(len(scenarios), axis=0)
            block[:, row, column] = self.draws.take(scenarios, axis=0)[:, inside] * factors
        return block

    def sizes(self) -> Floats:
        """Each entry's mean absolute value, in which no bound counts as 0."""
        sizes = np.abs(self.base)
        sizes[self.rows, self.columns] = np.abs(np.nan_to_num(self.draws, posinf=0, neginf=0)).mean(
            0
        )
        return np.where(np.isinf(sizes), 0, sizes)


@dataclass(frozen=True, eq=False)
class Recourse:
    """c . x + min { q . y : lower <= T x + W y <= upper, with y in its bounds }, per scenario."""

    first: Fold  # its header names x
    subproblem: Fold
    data: Fold  # the scenarios

    @property
    def columns(self) -> tuple[str, ...]:
        return self.first.columns

    @cached_property
    def _header(self) -> list[str]:
        known = {*self.columns, *_BOUNDS}
        second = [name for name in self.subproblem.columns if name not in known]
        return [*self.columns, *second, *_BOUNDS]

    @cached_property
    def table(self) -> RandomTable:
        given = {name: place for place, name in enumerate(self.subproblem.columns)}
        base = self.subproblem.dense()[:, [given[name] for name in self._header]]
        rows, columns = np.array(list(self._random_entries()), int).reshape(-1, 2).T
        is_bound = np.zeros(base.shape, bool)
        is_bound[-2:] = is_bound[:, -2:] = True

        def opened(values: Floats, where: np.ndarray) -> Floats:
            return np.where(where & (abs(values) >= _INFINITE), np.copysign(np.inf, values), values)

        draws = opened(np.ascontiguousarray(self.data.dense()), is_bound[rows, columns])
        return RandomTable(opened(base, is_bound), rows, columns, draws)

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        """Factors for the rows and the columns of W, which bring its entries near 1."""
        sizes = self.table.sizes()[1:-2, len(self.columns) : -2]
        logs, filled = np.log(np.where(sizes > 0, sizes, 1)), sizes > 0
        rows, columns = np.zeros(len(sizes)), np.zeros(sizes.shape[1])
        for _ in range(20):
            rows = -((logs + columns) * filled).sum(1) / np.maximum(filled.sum(1), 1)
            columns = -((logs + rows[:, None]) * filled).sum(0) / np.maximum(filled.sum(0), 1)
        return np.exp(rows), np.exp(columns)

    def magnitude(self) -> Magnitude:
        """As if each row had a typical cost of y as its price."""
        sizes, count, (rows, columns) = self.table.sizes(), len(self.columns), self.units
        prices = rows * typical(sizes[0, count:-2] * columns)
        slopes = sizes[0, :count] + prices @ sizes[1:-2, :count]
        bounds = (prices[:, None] * sizes[1:-2, -2:]).ravel()
        return Magnitude(self.columns, slopes, typical(bounds) if bounds.any() else 0.0)

    def scenario(self, position: int) -> str:
        """What messages call the scenario at a position, from 0."""
        return f"scenario {self.data.indices()[position] + 1} of {self.data.matrix.name}"

    def check(self) -> None:
        subproblem = self.subproblem
        if missing := [
            name for name in (*self.columns, *_BOUNDS) if name not in subproblem.columns
        ]:
            hint = f"its columns are those of {self.first.label}, the second-stage variables, "
            message = f"the subproblem {subproblem.label} has no column '{missing[0]}'"
            raise InputError(message, hint=hint + " and ".join(_BOUNDS))
        if subproblem.row_count < 4 or len(self._header) == len(self.columns) + 2:
            raise InputError(
                f"the subproblem {subproblem.label} needs a second-stage variable and 4 rows",
                hint="the costs, the constraints, then the variables' lower and upper bounds",
            )
        everything, y = np.arange(self.data.row_count), slice(len(self.columns), -2)
        of_rows = self.table.part(slice(1, -2), slice(-2, None), everything).swapaxes(1, 2)
        for bounds, names in (
            (of_rows, [f"row {k}" for k in range(2, subproblem.row_count - 1)]),
            (self.table.part(slice(-2, None), y, everything), self._header[y]),
        ):
            lower, upper = bounds[:, 0], bounds[:, 1]
            empty = np.argwhere((lower > upper) | (lower == np.inf) | (upper == -np.inf))
            for position, place in empty[:1]:
                raise InputError(
                    f"the second stage of {self.scenario(position)} is infeasible: "
                    f"no number lies between the bounds of {names[place]}"
                )

    def _random_entries(self) -> Iterator[tuple[int, int]]:
        places = {name: place for place, name in enumerate(self._header)}
        for column in self.data.columns:
            entry, where = _ENTRY.fullmatch(column), f"column '{column}' of {self.data.label}"
            if not entry:
                hint = "x1(2) replaces the entry in column x1 and row 2, where the costs are row 1"
                raise InputError(f"{where} names no entry of the subproblem", hint=hint)
            name, row = entry[1], int(entry[2])
            if name not in places or not 1 <= row <= self.subproblem.row_count:
                lacking = f"row {row}" if name in places else f"column '{name}'"
                hint = "" if name in places else did_you_mean(name, places)
                raise InputError(f"{where}: {self.subproblem.label} has no {lacking}", hint=hint)
            yield row - 1, places[name]


def typical(values: Floats) -> float:
    """The median size of those that are finite and not 0, or else 1."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(sizes)) if len(sizes) else 1.0
