"""Units in which a task's variables and functions are all of order 1.

Every rule here is a ratio of the data's own sizes, so other units give the same scaled problem.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.arrays import Floats, Indices
from psgrun.functions.location import unit_of
from psgrun.functions.record import Call, Extent, Term
from psgrun.problem import Constraint
from psgrun.solve.task import Task


@dataclass(frozen=True, eq=False)
class Scale:
    sizes: Floats  # how large each variable is expected to be
    columns: Floats  # x = columns * w, where solvers see w

    def of_call(self, task: Task, call: Call) -> tuple[float, float]:
        """The call's inner size and the unit of its value."""
        variables, best = task.variables, (0.0, 0.0)
        for extent in variables.extents(call):
            steps = extent.slopes * self.columns[variables.positions(extent.columns)]
            size = max(variables.inner_size(extent, self.sizes), steps.max(initial=0))
            best = max(best, (unit_of(extent, size), size))
        return best[1] or 1.0, best[0] or 1.0


@dataclass(frozen=True, eq=False)
class _Section:
    """The objective or a constraint, as far as it tells how large variables are."""

    parts: list[tuple[float, Extent, Indices]]  # with the coefficient's size and the variables
    bound: float = 0.0
    pushes: bool = False  # its bound keeps the variables away from 0
    pins: bool = False  # an equality

    def magnitude(self, sizes: Floats) -> float:
        inner = ((c, e, e.offset + float(e.slopes @ sizes[where])) for c, e, where in self.parts)
        return max(self.bound, sum(c * unit_of(extent, size) for c, extent, size in inner))

    def steps(self, target: float, sizes: Floats | None) -> Iterator[tuple[Indices, Floats]]:
        """How far each variable alone must go to make its term as large as the target."""
        for coefficient, extent, where in self.parts:
            inner = extent.offset
            if extent.degree > 0:
                inner = max(inner, (target / coefficient / extent.weight) ** (1 / extent.degree))
            elif sizes is not None:
                inner += float(extent.slopes @ sizes[where])
            moves = extent.slopes > 0
            if inner > 0 and moves.any():
                yield where[moves], inner / extent.slopes[moves]


def scale_for(task: Task, sizes: Floats | None = None) -> Scale:
    """A scale for variables of the given sizes, or of those that the data suggest."""
    sections = [_section(task, task.objective), *(_bounded(task, c) for c in task.constraints)]
    reach = np.maximum(np.abs(task.lower), np.abs(task.upper))
    if sizes is None:
        sizes = _expected_sizes(task, sections, reach)
    # Too large a step shows in the recheck, while too small a one would hide a better point.
    # So only the objective and real limits on several variables may shrink it.
    firm, loose = np.full(len(sizes), np.inf), np.full(len(sizes), np.inf)
    for section in sections:
        several = sum(len(where) for _, _, where in section.parts) > 1
        is_firm = section is sections[0] or (several and (section.pins or section.bound > 0))
        for where, steps in section.steps(section.magnitude(sizes), sizes):
            np.minimum.at(firm if is_firm else loose, where, steps)
    columns = np.where(np.isfinite(firm), firm, np.where(np.isfinite(loose), loose, sizes))
    columns = np.minimum(columns, np.where(reach > 0, reach, np.inf))
    return Scale(sizes, np.where(task.integer | (columns == 0), 1.0, columns))


def _expected_sizes(task: Task, sections: list[_Section], reach: Floats) -> Floats:
    pushed, allowed, most = np.abs(task.origin), reach.copy(), reach.copy()
    for section in sections:
        pushes = section.pushes or any(extent.offset for _, extent, _ in section.parts)
        for where, steps in section.steps(section.bound, None):
            if pushes:
                np.maximum.at(pushed, where, steps / len(where))
            np.minimum.at(allowed, where, steps / len(where))
            if section.pins and section.bound:
                np.minimum.at(most, where, steps)
    sizes = np.where(pushed > 0, np.minimum(pushed, most), allowed)
    # A variable with no limit of its own is as large as it takes to matter beside the others.
    while (unknown := np.isinf(sizes)).any():
        known = np.where(unknown, 0, sizes)
        for section in sections:
            for where, steps in section.steps(section.magnitude(known), known):
                np.minimum.at(sizes, where, np.where(unknown[where], steps / len(where), np.inf))
        for constraint in task.constraints:
            if constraint.is_per_row:
                sizes = np.where(np.isinf(sizes), _balancing(task, constraint, known), sizes)
        if np.isinf(sizes).sum() == unknown.sum():
            for where, steps in (found for s in sections for found in s.steps(1.0, None)):
                sizes[where] = np.where(np.isinf(sizes[where]), steps / len(where), sizes[where])
            sizes[np.isinf(sizes)] = 1.0
    return sizes


def _section(task: Task, terms: tuple[Term, ...], *bounds: Any) -> _Section:
    parts = [
        (abs(term.coefficient), extent, task.variables.positions(extent.columns))
        for term in terms
        for extent in task.variables.extents(term.call)
    ]
    return _Section(parts, *bounds)


def _bounded(task: Task, constraint: Constraint) -> _Section:
    if not constraint.is_per_row:
        low, high = float(constraint.lower), float(constraint.upper)
        bound = min((abs(side) for side in (low, high) if 0 < abs(side) < np.inf), default=0.0)
        return _section(task, constraint.terms, bound, low > 0 or high < 0, low == high)
    # Rows have units of their own, so each is measured against its own bound.
    columns, entries, lower, upper = linear_rows(task, constraint)
    bounds = np.minimum(np.abs(lower), np.abs(upper))
    bounds = np.where(np.isfinite(bounds) & (bounds > 0), bounds, np.nan)
    slopes = np.nan_to_num(_typical(entries, bounds))
    extent = Extent(constraint.terms[0].call.arguments[0].columns, slopes)
    pushes = bool((lower > 0).any() or (upper < 0).any())
    return _Section([(1.0, extent, columns)], 1.0, pushes)


def _balancing(task: Task, constraint: Constraint, known: Floats) -> Floats:
    """The size at which each variable weighs as much as the known ones in its rows."""
    columns, entries, _, _ = linear_rows(task, constraint)
    weights = abs(entries) @ known[columns]
    sizes = np.full(len(known), np.inf)
    typical = _typical(entries, np.where(weights > 0, weights, np.nan))
    sizes[columns] = np.nan_to_num(1 / typical, nan=np.inf)
    return sizes


def _typical(entries: sparse.csr_array, per_row: Floats) -> Floats:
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
