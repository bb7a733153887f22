"""Whether an optimum is unique, and if not, the optimal point of least norm.

The optimal points are the feasible ones on which every constraint with a dual stays tight. That
face is explored as a program of its own, so a unique optimum is never moved.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Flags, Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.session import Session
from psgrun.solve.conic.active import Active, Entries, entries_of, kkt_solver, least_dual
from psgrun.solve.conic.answer import Stop
from psgrun.solve.conic.program import ConicProgram
from psgrun.solve.convex.row_generation import Run, boxed
from psgrun.solve.model.relaxation import Relaxation

_MOST_ROUNDS = 500
_LARGEST_QUICK_PROOF = 2000


def least_norm(relaxation: Relaxation, run: Run) -> Floats | None:
    """The optimal w of least norm in the user's units, or None if the optimum is unique."""
    form, answer = run.form, run.answer
    active = Active.of(form, answer)
    if answer.is_vertex and _has_no_free_edge(form, run, active):
        return None
    count = len(relaxation.steps) - relaxation.task.hidden
    _restrict_to_face(relaxation, run, active)
    direction = _open_direction(relaxation.program.form(), count)
    if direction is None:
        return None
    w = answer.w
    ends = (_farthest(relaxation, w, sign * direction) for sign in (1, -1))
    if all(end is None or np.abs(end[:count] - w[:count]).max() <= tol.PROMISE for end in ends):
        return None
    return _nearest_zero(relaxation, w, np.abs(direction) > tol.SOLVER)


def _has_no_free_edge(form: ConicProgram, run: Run, active: Active) -> bool:
    """Whether every constraint that defines the vertex has a dual, so that every edge is uphill."""
    least = least_dual(run.answer)
    rows = np.count_nonzero((active.rows != 0) & (np.abs(run.answer.row_duals) > least))
    columns = np.count_nonzero((active.columns != 0) & (np.abs(run.answer.column_duals) > least))
    return bool(rows + columns == len(form.cost))


def _restrict_to_face(relaxation: Relaxation, run: Run, active: Active) -> None:
    form, answer = run.form, run.answer
    w, values = answer.w, form.matrix @ answer.w
    fixed, held = active.fixed(form), active.rows != 0
    for rows, _, _ in relaxation.program.squares:  # each is a sum of squares of its columns
        fixed[rows] = True
    lower, upper = np.minimum(form.lower, w), np.maximum(form.upper, w)
    rays = [cone for cone, on in zip(form.cones, active.on_boundary, strict=True) if on]
    pivots = [cone.columns[np.abs(w[cone.columns]).argmax()] for cone in rays]
    for pivot in pivots:
        (lower if w[pivot] > 0 else upper)[pivot] = 0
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
    for cone, pivot in zip(rays, pivots, strict=True):  # a pressed cone leaves only its ray
        others = cone.columns[cone.columns != pivot]
        parts = [
            (others[:, None], np.ones((len(others), 1))),
            (np.array([pivot]), -w[others, None] / w[pivot]),
        ]
        program.add_rows(parts, 0.0, 0.0)
    for screen, _ in relaxation.screens:
        screen.freeze(answer.column_duals, answer.row_duals)
    for part in relaxation.sums:
        if part.frozen:
            level = part.bends @ w[part.scaling.columns]
            program.add_rows([(part.scaling.columns, part.bends)], level, level)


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
    identity = everything, everything, np.ones(len(free))
    project = kkt_solver([identity], (rows, columns, values), equations, free, 10 * tol.EPSILON)
    # A fixed direction in general position: its shadow on the face is 0 only if that is a point.
    direction = np.where(everything < count, np.cos(everything * everything + 1.0) + 0.1, 0)
    for _ in range(4 if project else 0):
        assert project is not None
        direction = project(direction, np.zeros(equations))[0]
    direction = np.nan_to_num(direction[:count], nan=1.0)
    size = np.abs(direction).max()
    return direction / size if size > tol.SOLVER else None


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


def _farthest(relaxation: Relaxation, w: Floats, direction: Floats) -> Floats | None:
    """Where the face ends in the direction, near w."""
    count = len(relaxation.steps)

    def probe(face: ConicProgram) -> ConicProgram:
        face.cost[: len(direction)] = -direction
        return boxed(face, w[:count], tol.NOTICEABLE)

    return _solve_on_face(relaxation, probe)


def _nearest_zero(relaxation: Relaxation, w: Floats, movable: Flags) -> Floats:
    """Variables in far smaller units do not show in the norm, so they are settled afterwards."""
    steps = relaxation.steps[: len(movable)]
    while movable.any():
        weights = np.where(movable, steps / steps[movable].max(), 0)
        columns = np.flatnonzero(movable)
        reach = max(np.abs(weights * w[: len(movable)]).max(), tol.ALMOST)
        relaxation.program.squares[:] = [(columns, columns, weights[columns] ** 2 / min(reach, 1))]
        found = _solve_on_face(relaxation, lambda face: face)
        if found is None:
            break
        w, settled = found, np.flatnonzero(weights > tol.NOTICEABLE)
        own = settled[:, None], np.ones((len(settled), 1))
        relaxation.program.add_rows([own], w[settled], w[settled])
        movable = movable & (weights <= tol.NOTICEABLE)
    return w


def _solve_on_face(
    relaxation: Relaxation, aim: Callable[[ConicProgram], ConicProgram]
) -> Floats | None:
    session = Session(relaxation.task)
    for _ in range(_MOST_ROUNDS):
        answer = session.solve(aim(relaxation.program.form()))
        if answer.stop is not Stop.SOLVED:
            return None
        if not relaxation.refine(answer.w, tangents=True):
            return answer.w
    return None
