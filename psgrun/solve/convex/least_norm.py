"""Whether an optimum is unique, and if not, the optimal point of least norm.

The optimal points are the feasible ones on which every constraint with a dual stays tight. That
face is explored as a program of its own, so a unique optimum is never moved.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from psgrun.common.arrays import Flags, Floats
from psgrun.evaluation import recheck
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.session import Session
from psgrun.solve.conic.answer import Stop
from psgrun.solve.conic.program import ConicProgram
from psgrun.solve.convex.certify import certify
from psgrun.solve.convex.face import open_direction
from psgrun.solve.convex.row_generation import Run, boxed
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.task import Outcome, meets

_MOST_ROUNDS = 500
_WIDE = 30  # variables, which is as many as a note names


def with_least_norm(relaxation: Relaxation, run: Run, outcome: Outcome) -> tuple[Run, Outcome]:
    """The optimum of least norm, where there are several."""
    task, w = relaxation.task, run.answer.w
    count = len(relaxation.steps) - task.hidden
    direction = open_direction(relaxation, run, count) if task.seconds_left() else np.ones(count)
    if direction is None:
        return run, outcome
    movable = direction != 0
    find_nearest = cache(partial(_nearest_zero, relaxation, w, movable))
    # Probes tell whether there is a tie, and which variables share in it. A wide tie shows anyway.
    moves = np.zeros(count)
    if movable.sum() > _WIDE and (nearest := find_nearest()) is not None:
        moves = np.abs(nearest[:count] - w[:count])
    if np.count_nonzero(moves > tol.ROUGH) <= _WIDE:
        moves = np.zeros(count)
        for sign in (1, -1):
            if (end := _farthest(relaxation, w, sign * direction)) is None:
                return run, _unsettled(relaxation, outcome, "may not be")
            moves = np.maximum(moves, np.abs(end[:count] - w[:count]))
    if moves.max() <= tol.PROMISE:
        return run, outcome
    nearest = find_nearest()
    least = replace(run, answer=replace(run.answer, w=w if nearest is None else nearest))
    moved = certify(relaxation, least, checks_duals=False)
    if nearest is None or moved.at is None or outcome.at is None:
        return run, _unsettled(relaxation, outcome, "is not")
    # Around a very flat optimum the solver's duals vanish, though the objective does rise.
    before, after = (recheck.total(task.objective, at) for at in (outcome.at, moved.at))
    if after < before and moved.status is Status.FEASIBLE:  # which refutes the proof
        return least, moved
    rises = after > before and not meets(task, moved.at, before, relaxation.noise(True))
    if rises or moved.status is not Status.OPTIMAL:
        return run, outcome
    movable = np.maximum(moves, np.abs(nearest[:count] - w[:count])) > tol.NOTICEABLE * tol.PROMISE
    return least, replace(
        moved, tied=tuple(task.variables.names[k] for k in np.flatnonzero(movable))
    )


def _unsettled(relaxation: Relaxation, outcome: Outcome, verb: str) -> Outcome:
    cause = (
        "no solver found"
        if relaxation.task.seconds_left()
        else "the time limit ended the search for"
    )
    note = f"this optimum {verb} the only one, and {cause} the one of least norm"
    return replace(outcome, notes=(*outcome.notes, note))


def _farthest(relaxation: Relaxation, w: Floats, direction: Floats) -> Floats | None:
    """Where the face ends in the direction, near w."""

    def probe(face: ConicProgram) -> ConicProgram:
        face.cost[: len(direction)] = -direction
        return boxed(face, w[: len(relaxation.steps)], tol.NOTICEABLE)

    return _solve_on_face(relaxation, w, direction != 0, probe)


def _nearest_zero(relaxation: Relaxation, w: Floats, movable: Flags) -> Floats | None:
    """Variables in far smaller units do not show in the norm, so they are settled afterwards."""
    steps, found = relaxation.steps[: len(movable)], None
    while movable.any():
        weights = np.where(movable, steps / steps[movable].max(), 0)
        columns = np.flatnonzero(movable)
        reach = 2 ** np.round(np.log2(max(np.abs(weights * w[: len(movable)]).max(), tol.ALMOST)))
        relaxation.program.squares[:] = [(columns, columns, weights[columns] ** 2 / reach)]
        nearer = _solve_on_face(relaxation, w, movable, lambda face: face, max(float(reach), 1.0))
        if nearer is None:
            break
        w = found = nearer
        movable = movable & (weights <= tol.NOTICEABLE)
    relaxation.program.squares.clear()
    return found


def _solve_on_face(
    relaxation: Relaxation,
    w: Floats,
    movable: Flags,
    aim: Callable[[ConicProgram], ConicProgram],
    size: float = 1.0,
) -> Floats | None:
    """The solver gets only what can move, counted from w, which it then knows to be feasible."""
    for _ in range(_MOST_ROUNDS):
        form = aim(relaxation.program.form())
        free, origin = form.lower < form.upper, np.pad(w, (0, len(form.cost) - len(w)))
        free[: len(movable)] &= movable
        for cone in form.cones:
            free[cone.columns], origin[cone.columns] = True, 0
        small = form.restricted(free, origin).without_idle_rows()
        equal = small.row_lower == small.row_upper
        if not form.cones:  # w meets the equations, whatever rounding has made of them
            small.row_lower[equal] = small.row_upper[equal] = 0
        sides = (1 * (small.upper == 0) - (small.lower == 0))[: free[: len(movable)].sum()]
        session = Session(relaxation.task, sides=None if small.is_linear else sides)
        answer = session.solve(replace(small.shrunk(size), is_scaled=False))
        if answer.stop is not Stop.SOLVED:
            return None
        origin[free] += size * answer.w
        if not relaxation.refine(origin, tangents=True):
            return origin
    return None
