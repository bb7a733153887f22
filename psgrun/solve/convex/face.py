"""The face of optimal points, and whether it is more than one point."""

from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.active import Active, entries_of, least_dual
from psgrun.solve.conic.kkt import Entries, kkt_solver
from psgrun.solve.conic.program import ConicProgram
from psgrun.solve.convex.row_generation import Run
from psgrun.solve.model.relaxation import Relaxation

_LARGEST_QUICK_PROOF = 300


def open_direction(relaxation: Relaxation, run: Run, count: int) -> Floats | None:
    """A move of the first columns that may keep the optimum. The program is left on the face."""
    active = Active.of(run.form, run.answer)
    if run.answer.is_vertex and _has_no_free_edge(run.form, run, active):
        return None
    _restrict_to_face(relaxation, run, active)
    return _open_direction(relaxation.program.form(), count)


def _has_no_free_edge(form: ConicProgram, run: Run, active: Active) -> bool:
    """Whether every constraint that defines the vertex has a dual, so that every edge is uphill."""
    least = least_dual(run.answer)
    rows = np.count_nonzero((active.rows != 0) & (np.abs(run.answer.row_duals) > least))
    columns = np.count_nonzero((active.columns != 0) & (np.abs(run.answer.column_duals) > least))
    return bool(rows + columns == len(form.cost))


def _restrict_to_face(relaxation: Relaxation, run: Run, active: Active) -> None:
    form, answer = run.form, run.answer
    w, values = answer.w, form.matrix @ answer.w
    fixed, held = active.fixed(), active.rows != 0
    for rows, _, _ in relaxation.program.squares:  # each is a sum of squares of its columns
        fixed[rows] = True
    lower, upper = np.minimum(form.lower, w), np.maximum(form.upper, w)
    pivots, others, leaders = _rays(active, w)
    lower[pivots[w[pivots] > 0]] = upper[pivots[w[pivots] <= 0]] = 0
    loose = ~(active.on_boundary | active.at_corner)
    face = replace(
        form,
        lower=np.where(fixed, w, lower),
        upper=np.where(fixed, w, upper),
        row_lower=np.where(held, values, np.minimum(form.row_lower, values)),
        row_upper=np.where(held, values, np.maximum(form.row_upper, values)),
        cones=tuple(cone for cone, free in zip(form.cones, loose, strict=True) if free),
    )
    program = relaxation.program
    program.reset_to(face)
    if len(others):  # a pressed cone leaves only its ray
        entries = np.column_stack([np.ones(len(others)), -w[others] / w[leaders]])
        program.add_rows([(np.column_stack([others, leaders]), entries)], 0.0, 0.0)
    for screen, _ in relaxation.screens:
        screen.freeze(answer.column_duals, answer.row_duals)
    for part in relaxation.sums:
        if part.frozen:
            level = part.bends @ w[part.scaling.columns]
            program.add_rows([(part.scaling.columns, part.bends)], level, level)


def _rays(active: Active, w: Floats) -> tuple[Indices, Indices, Indices]:
    """Of the pressed cones: each one's largest column, the others, and the largest for each."""
    cones = active.cones
    pressed = active.on_boundary[cones.owners]
    largest = cones.columns[np.lexsort((-np.abs(w[cones.columns]), cones.owners))[cones.heads]]
    follows = pressed & (cones.columns != largest[cones.owners])
    return largest[active.on_boundary], cones.columns[follows], largest[cones.owners[follows]]


def _open_direction(face: ConicProgram, count: int) -> Floats | None:
    """A move of the first columns that keeps the face's equations, if they leave one."""
    free, equal = face.lower < face.upper, face.row_lower == face.row_upper
    if not free[:count].any():
        return None
    rows, columns, values = entries_of(face.matrix, equal)
    equations = int(equal.sum())
    lengths = np.sqrt(np.bincount(rows, values**2, equations))
    values = values / lengths[rows]
    if _pins(free, count, (rows, columns, values), equations):
        return None
    everything = np.arange(len(free))
    free &= (everything < count) | (np.bincount(columns, minlength=len(free)) > 0)
    identity = everything, everything, np.ones(len(free))
    project = kkt_solver([identity], (rows, columns, values), equations, free, 10 * tol.EPSILON)
    # A fixed direction in general position: its shadow on the face is 0 only if that is a point.
    direction = np.where(everything < count, np.cos(everything * everything + 1.0) + 0.1, 0)
    for _ in range(4 if project else 0):
        assert project is not None
        direction = project(direction, np.zeros(equations))[0]
    direction = np.nan_to_num(direction[:count], nan=1.0)
    size = np.abs(direction).max()
    return direction * (np.abs(direction) > tol.TIGHT * size) / size if size > tol.SOLVER else None


def _pins(free: Flags, count: int, entries: Entries, equations: int) -> bool:
    """A quick proof: the equations over the first columns alone have full rank there."""
    rows, columns, values = (part[free[entries[1]]] for part in entries)
    alone = np.bincount(rows, columns >= count, equations) == 0
    width, kept = int(free[:count].sum()), alone[rows]
    if not width <= alone.sum() <= _LARGEST_QUICK_PROOF:
        return False
    dense = np.zeros((alone.sum(), width))
    dense[(np.cumsum(alone) - 1)[rows[kept]], (np.cumsum(free) - 1)[columns[kept]]] = values[kept]
    return bool(np.linalg.eigvalsh(dense.T @ dense)[0] > tol.TIGHT)
