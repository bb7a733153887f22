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

_OFF_SCALE = 1e4


@dataclass(frozen=True, eq=False)
class Scale:
    sizes: Floats  # how large each variable is expected to be
    columns: Floats  # x = columns * w, where solvers see w
    sections: list["_Section"]  # the objective first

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

    @property
    def width(self) -> int:
        return sum(int(np.count_nonzero(extent.slopes)) for _, extent, _ in self.parts)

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
    sections = _sections(task)
    reach = np.maximum(np.abs(task.lower), np.abs(task.upper))
    expected = _expected_sizes(task, sections, reach)
    columns = _steps(sections, expected, expected)
    if sizes is not None:
        columns = _steps(sections, sizes, np.maximum(columns, sizes))
    columns = np.minimum(columns, np.where(reach > 0, reach, np.inf))
    columns = np.where(task.integer | (columns == 0), 1.0, columns)
    return Scale(expected if sizes is None else sizes, columns, sections)


def rescaled(task: Task, scale: Scale, sizes: Floats) -> Scale | None:
    """A new scale, if a solution of these sizes shows that this one was far off."""
    objective, *others = (_ratio(section, sizes, scale) for section in scale.sections)
    too_large = max(objective, (sizes / scale.columns)[~task.integer].max(initial=0)) > _OFF_SCALE
    too_small = any(0 < ratio < 1 / _OFF_SCALE for ratio in (objective, *others))
    return scale_for(task, sizes) if too_large or too_small else None


def _ratio(section: _Section, sizes: Floats, scale: Scale) -> float:
    """The section's size at a solution, against the one that it was scaled for."""
    expected = section.magnitude(scale.sizes) or section.magnitude(scale.columns)
    return section.magnitude(sizes) / expected if expected else 0.0


def _sections(task: Task) -> list[_Section]:
    return [_section(task, task.objective), *(_bounded(task, c) for c in task.constraints)]


def _steps(sections: list[_Section], sizes: Floats, otherwise: Floats) -> Floats:
    """Too large a step shows in the recheck, while too small a one would hide a better point.

    So only the objective and real limits on several variables may shrink it.
    """
    firm, loose = np.full((2, len(sizes)), np.inf)
    for section in sections:
        is_limit = (section.pins or section.bound > 0) and section.width > 1
        for where, steps in section.steps(section.magnitude(sizes), sizes):
            np.minimum.at(firm if section is sections[0] or is_limit else loose, where, steps)
    return np.where(np.isfinite(firm), firm, np.where(np.isfinite(loose), loose, otherwise))


def _expected_sizes(task: Task, sections: list[_Section], reach: Floats) -> Floats:
    pushed, allowed, most = np.abs(task.origin), np.where(reach > 0, np.inf, 0), reach.copy()
    for section in sections:
        # A benchmark pushes the variables as far as it is large. A bound may only be a limit.
        for where, steps in section.steps(section.bound * section.pushes, None):
            np.maximum.at(pushed, where, steps / len(where))
        for where, steps in section.steps(section.bound, None):
            np.minimum.at(allowed, where, steps / len(where))
            if section.pins and section.bound:
                np.minimum.at(most, where, steps)
    sizes = np.where(pushed > 0, pushed, allowed)
    sizes = np.where(np.isinf(sizes), np.inf, np.minimum(sizes, most))
    # Each of these rules is a weaker hint than the one before, and fills only what is unknown.
    for rule in (_beside_known, _from_box, _beside_known, _from_slopes):
        while (unknown := np.isinf(sizes)).any():
            found = rule(task, sections, np.where(unknown, 0, sizes))
            sizes = np.where(unknown & np.isfinite(found), np.minimum(found, most), sizes)
            if np.isinf(sizes).sum() == unknown.sum():
                break
    return np.where(np.isinf(sizes), 1.0, sizes)


def _beside_known(task: Task, sections: list[_Section], known: Floats) -> Floats:
    """As large as it takes to matter beside the variables whose sizes are known."""
    sizes = np.full(len(known), np.inf)
    for section in sections:
        for where, steps in section.steps(section.magnitude(known), known):
            np.minimum.at(sizes, where, steps / len(where))
    for constraint in task.constraints:
        if constraint.is_per_row:
            sizes = np.minimum(sizes, _balancing(task, constraint, known))
    return sizes


def _from_box(task: Task, sections: list[_Section], known: Floats) -> Floats:
    """The nearer bound, unless that is so far beyond its neighbours' as to mean none at all."""
    bounds = np.abs([task.lower, task.upper])
    box = np.where(bounds > 0, bounds, np.inf).min(axis=0)
    sizes = box.copy()
    for _, extent, where in (part for section in sections for part in section.parts):
        weights = np.sort(extent.slopes * box[where])
        weights = weights[(weights > 0) & (weights < np.inf)]
        if len(weights):
            typical = weights[(len(weights) - 1) // 2] / extent.slopes
            sizes[where] = np.where(
                np.isinf(box[where]), np.inf, np.minimum(sizes[where], 100 * typical)
            )
    return sizes


def _from_slopes(task: Task, sections: list[_Section], known: Floats) -> Floats:
    sizes = np.full(len(known), np.inf)
    for where, steps in (found for section in sections for found in section.steps(1.0, None)):
        np.minimum.at(sizes, where, steps / len(where))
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
        constant = task.variables.constant(constraint.terms)
        low, high = float(constraint.lower) - constant, float(constraint.upper) - constant
        bound = min((abs(side) for side in (low, high) if 0 < abs(side) < np.inf), default=0.0)
        return _section(task, constraint.terms, bound, low > 0 or high < 0, low == high)
    # Rows have units of their own, so each is measured against its own bound.
    columns, entries, lower, upper = linear_rows(task, constraint)
    bounds = np.minimum(np.abs(lower), np.abs(upper))
    bounds = np.where(np.isfinite(bounds) & (bounds > 0), bounds, np.nan)
    slopes = np.nan_to_num(_typical(entries, bounds))
    extent = Extent(constraint.terms[0].call.arguments[0].columns, slopes)
    pushes = bool((lower > 0).any() or (upper < 0).any())
    return _Section([(1.0, extent, columns)], float(slopes.any()), pushes)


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
