"""How large a task's variables are likely to be, from its data and bounds alone."""

from functools import partial

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.problem import Constraint
from psgrun.solve import tolerances as tol
from psgrun.solve.scaling.scaled_rows import ScaledRow, linear_rows, typical
from psgrun.solve.task import Task


def expected_sizes(task: Task, sections: list[ScaledRow]) -> Floats:
    sizes = np.where(task.lower == task.upper, np.abs(task.origin), np.inf)
    unknown = np.isinf(sizes)
    for rule in _RULES:
        while np.count_nonzero(unknown):
            found = rule(task, sections, np.where(unknown, 0, sizes))
            if not np.count_nonzero(news := unknown & np.isfinite(found)):
                break
            sizes[news] = np.minimum(np.maximum(found, np.abs(task.origin)), task.reach)[news]
            unknown ^= news
    sizes[unknown] = 1
    return sizes


def _from_limits(extreme: float, task: Task, sections: list[ScaledRow], known: Floats) -> Floats:
    """As far as a benchmark or a bound pushes a variable, or else as far as a limit lets it go."""
    pushed = np.abs(task.origin)
    pushed[pushed <= 1 / extreme] = 0
    allowed, most = np.full((2, len(known)), np.inf)
    for section in sections:
        for where, steps in section.steps(0.0, None):
            np.maximum.at(pushed, where, steps / len(where))
        for where, steps in section.steps(section.bound, None) if section.bound else ():
            count, kept = len(where), (steps > 1 / extreme) & (section.pushes | (steps < extreme))
            where, steps = where[kept], steps[kept]
            np.minimum.at(allowed, where, steps / count)
            if section.pushes:
                np.maximum.at(pushed, where, steps / count)
            if section.pins:
                np.minimum.at(most, where, steps)
    return np.minimum(np.where(pushed > 0, pushed, allowed), most)


def _beside_known(task: Task, sections: list[ScaledRow], known: Floats) -> Floats:
    """As large as it takes to matter beside the variables whose sizes are known."""
    sizes = np.full(len(known), np.inf)
    for section in sections:
        for where, steps in section.steps(section.magnitude(known), known):
            np.minimum.at(sizes, where, steps / len(where))
    for constraint in task.constraints:
        if constraint.is_per_row:
            sizes = np.minimum(sizes, _balancing(task, constraint, known))
    return sizes


def _from_box(extreme: float, task: Task, sections: list[ScaledRow], known: Floats) -> Floats:
    """The nearer bound, unless that is so far beyond its neighbours' as to mean none at all."""
    bounds = np.abs([task.lower, task.upper])
    box = np.where((bounds > 1 / extreme) & (bounds < extreme), bounds, np.inf).min(axis=0)
    sizes = box.copy()
    for _, extent, where in (part for section in sections for part in section.parts):
        weights = np.sort(extent.slopes * box[where])
        weights = weights[(weights > 0) & (weights < np.inf)]
        if len(weights):
            usual = weights[(len(weights) - 1) // 2] / extent.slopes
            sizes[where] = np.where(
                np.isinf(box[where]), np.inf, np.minimum(sizes[where], tol.LARGE * usual)
            )
    return sizes


def _from_slopes(task: Task, sections: list[ScaledRow], known: Floats) -> Floats:
    sizes = np.full(len(known), np.inf)
    for where, steps in (found for section in sections for found in section.steps(1.0, None)):
        np.minimum.at(sizes, where, steps / len(where))
    return sizes


def _balancing(task: Task, constraint: Constraint, known: Floats) -> Floats:
    """The size at which each variable weighs as much as the known ones in its rows."""
    columns, entries, _, _ = linear_rows(task, constraint)
    weights = abs(entries) @ known[columns]
    sizes = np.full(len(known), np.inf)
    slopes = typical(entries, np.where(weights > 0, weights, np.nan))
    sizes[columns] = np.nan_to_num(1 / slopes, nan=np.inf)
    return sizes


# Each is a weaker hint than the one before, and fills only what is still unknown.
_RULES = (
    partial(_from_limits, tol.EXTREME),
    _beside_known,
    partial(_from_box, tol.EXTREME),
    _beside_known,
    partial(_from_limits, np.inf),
    partial(_from_box, np.inf),
    _beside_known,
    _from_slopes,
)
