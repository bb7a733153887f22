"""The objective and the constraints, as far as they tell how large the variables are."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.evaluator import unit_of
from psgrun.functions.record import Magnitude, Term
from psgrun.problem import Constraint
from psgrun.solve import tolerances as tol
from psgrun.solve.task import Task


@dataclass(frozen=True, eq=False)
class ScaledRow:
    parts: list[tuple[float, Magnitude, Indices]]  # with the coefficient's size and the variables
    bound: float = 0.0
    pushes: bool = False  # its bound keeps the variables away from 0
    pins: bool = False  # an equality

    @property
    def width(self) -> int:
        return sum(int(np.count_nonzero(extent.slopes)) for _, extent, _ in self.parts)

    def magnitude(self, sizes: Floats) -> float:
        total = 0.0
        for coefficient, extent, where in self.parts:
            size = extent.offset + float(extent.slopes.dot(sizes[where]))
            total += coefficient * unit_of(extent, size)
        return max(self.bound, total)

    def steps(self, target: float, sizes: Floats | None) -> Iterator[tuple[Indices, Floats]]:
        """How far each variable alone must go to make its term as large as the target."""
        for coefficient, extent, where in self.parts:
            inner = extent.offset
            if extent.degree > 0:
                inner = max(inner, (target / coefficient / extent.weight) ** (1 / extent.degree))
            elif sizes is not None:
                inner += float(extent.slopes @ sizes[where])
            if inner > 0 and len(moves := extent.slopes.nonzero()[0]):
                yield where[moves], inner / extent.slopes[moves]


def scaled_rows_of(task: Task) -> list[ScaledRow]:
    return [_section(task, task.objective), *(_bounded(task, c) for c in task.constraints)]


def _section(task: Task, terms: tuple[Term, ...], *bounds: Any) -> ScaledRow:
    parts = [
        (abs(term.coefficient), extent, task.variables.positions(extent.columns))
        for term in terms
        for extent in task.variables.extents(term.call)
    ]
    return ScaledRow(parts, *bounds)


def _bounded(task: Task, constraint: Constraint) -> ScaledRow:
    if not constraint.is_per_row:
        constant = task.variables.constant(constraint.terms)
        low, high = float(constraint.lower) - constant, float(constraint.upper) - constant
        bound = min((abs(side) for side in (low, high) if 0 < abs(side) < np.inf), default=0.0)
        return _section(task, constraint.terms, bound, low > 0 or high < 0, low == high)
    # Rows have units of their own, so each is measured against its own bound.
    columns, entries, lower, upper = linear_rows(task, constraint)
    bounds = np.minimum(np.abs(lower), np.abs(upper))
    bounds = np.where(np.isfinite(bounds) & (bounds > 0), bounds, np.nan)
    sizes = bounds / (abs(entries) @ np.ones(len(columns)))
    if (ordinary := (sizes > 1 / tol.EXTREME) & (sizes < tol.EXTREME)).any():
        bounds[~ordinary] = np.nan
    slopes = np.nan_to_num(typical(entries, bounds))
    extent = Magnitude(constraint.terms[0].call.arguments[0].columns, slopes)
    pushes = bool((((lower > 0) | (upper < 0)) & np.isfinite(bounds)).any())
    return ScaledRow([(1.0, extent, columns)], float(slopes.any()), pushes)


def typical(entries: sparse.csr_array, per_row: Floats) -> Floats:
    """Each column's geometric mean of |entry| / per_row, leaving out rows marked NaN."""
    logs = np.log(np.abs(entries.data) / np.repeat(per_row, np.diff(entries.indptr)))
    used, count = np.isfinite(logs), entries.shape[1]
    where = entries.indices[used]
    return np.exp(np.bincount(where, logs[used], count) / np.bincount(where, minlength=count))


def linear_rows(task: Task, constraint: Constraint) -> tuple[Indices, Any, Floats, Floats]:
    """A `linearmulti` constraint as `lower <= entries @ x[columns] <= upper`."""
    (term,) = constraint.terms
    fold = term.call.arguments[0]
    entries = term.coefficient * sparse.csr_array(fold.pick(fold.matrix.values))
    shift = term.coefficient * fold.benchmark()
    columns = task.variables.positions(fold.columns)
    return columns, entries, constraint.lower - shift, constraint.upper - shift
