"""Units in which a task's variables and functions are all of order 1.

They are ratios of the data's own sizes, so other units give the same scaled problem.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats
from psgrun.functions.evaluator import unit_of
from psgrun.functions.record import Call
from psgrun.solve import tolerances as tol
from psgrun.solve.scaling.scaled_rows import ScaledRow, scaled_rows_of
from psgrun.solve.scaling.sizes import expected_sizes
from psgrun.solve.task import Task


@dataclass(frozen=True, eq=False)
class Scale:
    sizes: Floats  # how large each variable is expected to be
    columns: Floats  # x = columns * w, where solvers see w
    sections: list[ScaledRow]  # the objective first
    zoom: float = 1.0  # the share of their sizes in which losses and real variables are counted
    is_stated: bool = False  # the user's own units, but for factors of a million on whole rows

    def of_rows(self, entries: sparse.csr_array) -> Floats:
        """The unit of each row, or 0 for an empty one."""
        rows, sizes = (
            np.repeat(np.arange(entries.shape[0]), np.diff(entries.indptr)),
            np.abs(entries.data),
        )
        units = np.zeros(entries.shape[0])
        if not self.is_stated:
            np.maximum.at(units, rows, sizes)
            return units
        counts = np.bincount(rows, sizes > 0, len(units))
        logs = np.bincount(rows, np.log(np.where(sizes > 0, sizes, 1)), len(units))
        return np.where(counts > 0, _coarse(np.exp(logs / counts), 30), 0)

    def of_call(self, task: Task, call: Call) -> tuple[float, float]:
        """The call's inner size and the unit of its value."""
        variables, best = task.variables, (0.0, 0.0)
        for extent in variables.extents(call):
            steps = extent.slopes * self.columns[variables.positions(extent.columns)]
            size = max(self.zoom * variables.inner_size(extent, self.sizes), steps.max(initial=0))
            if self.is_stated and steps.any():
                logs = np.log(steps[steps > 0])  # one ordinary slope keeps all as they are
                size = float(_coarse(max(np.exp(logs[np.abs(logs).argmin()]), extent.offset)))
            best = max(best, (unit_of(extent, size), size))
        return best[1] or 1.0, best[0] or 1.0


def _coarse(size: Any, bits: int = 20) -> Any:
    """1 for sizes within half as many bits of it, and so on: powers of 2 change no digit."""
    return 2.0 ** (bits * np.round(np.log2(size) / bits))


def as_stated(task: Task) -> Scale:
    return Scale(np.ones(len(task.lower)), np.ones(len(task.lower)), [], is_stated=True)


def scale_for(task: Task, sizes: Floats | None = None) -> Scale:
    """A scale for variables of the given sizes, or of those that the data suggest."""
    sections = scaled_rows_of(task)
    expected = expected_sizes(task, sections)
    columns = _steps(sections, expected, expected)
    if sizes is not None:
        columns = _steps(sections, sizes, np.maximum(columns, sizes))
    reach = task.reach
    np.minimum(columns, reach, out=columns, where=reach > 0)
    columns[task.integer | (columns == 0)] = 1
    return Scale(expected if sizes is None else sizes, columns, sections)


def zoomed(task: Task, scale: Scale, closeness: float) -> Scale:
    """Smaller units for a close fit with large integers, so that a step of 1 shows in it.

    `closeness` is the size of the fit's errors against that of its data.
    """
    natural = _steps(scale.sections[:1], scale.sizes, scale.columns)[task.integer]
    zoom = max(closeness, 1 / max(natural.min(), 1.0), tol.SOLVER)
    if zoom > 0.03:
        return scale
    return replace(scale, columns=np.where(task.integer, 1.0, zoom * scale.columns), zoom=zoom)


def rescaled(task: Task, scale: Scale, sizes: Floats) -> Scale | None:
    """A new scale, if a solution of these sizes shows that this one was far off."""
    objective, *others = (_ratio(section, sizes, scale) for section in scale.sections)
    too_large = (
        max(objective, (scale.zoom * sizes / scale.columns)[~task.integer].max(initial=0))
        > tol.OFF_SCALE
    )
    too_small = any(0 < ratio < 1 / tol.OFF_SCALE for ratio in (objective, *others))
    return scale_for(task, sizes) if too_large or too_small else None


def _ratio(section: ScaledRow, sizes: Floats, scale: Scale) -> float:
    """The section's size at a solution, against the one that it was scaled for."""
    expected = section.magnitude(scale.sizes) or section.magnitude(scale.columns)
    return section.magnitude(sizes) / expected if expected else 0.0


def _steps(sections: list[ScaledRow], sizes: Floats, otherwise: Floats) -> Floats:
    """Too large a step shows in the recheck, while too small a one would hide a better point.

    So only the objective and real limits on several variables may shrink it.
    """
    firm, loose = np.full((2, len(sizes)), np.inf)
    for section in sections:
        is_limit = (section.pins or section.bound > 0) and section.width > 1
        for where, steps in section.steps(section.magnitude(sizes), sizes):
            np.minimum.at(firm if section is sections[0] or is_limit else loose, where, steps)
    return np.where(np.isfinite(firm), firm, np.where(np.isfinite(loose), loose, otherwise))
