"""The optimum of a convex task: scale, screen and solve; then settle ties and recheck."""

from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.arrays import Floats
from psgrun.result import Status
from psgrun.solve import recheck, ties
from psgrun.solve.call_model import Approach
from psgrun.solve.descent import Descent, descend
from psgrun.solve.frame import Guess
from psgrun.solve.guessing import first_guess
from psgrun.solve.integers import descend_with_integers
from psgrun.solve.relaxation import ELASTIC_COST, Relaxation
from psgrun.solve.scaling import Scale, emboldened, rescaled, scale_for, zoomed
from psgrun.solve.solvers.answer import Stop
from psgrun.solve.task import Outcome, Task

# Changes to the approach, and how many of the suitable solvers to pass over.
_ATTEMPTS: list[tuple[dict[str, Any], int]] = [
    ({}, 0),
    ({"cones_only": True}, 0),
    ({}, 1),
    ({}, 2),
]
_MOST_PASSES = 5
_RUN_AWAY = 1e40
TIME_NOTE = "the time limit ended the search"


def solve_convex(task: Task, settle_ties: bool = True) -> Outcome:
    """Integer variables are allowed."""
    guess = first_guess(task)
    approach = Approach(scale_for(task, task.sizes), guess)
    if task.integer.any() and task.objective:
        approach = _for_integers(task, approach)
    outcome, scale = _solve(task, approach, settle_ties)
    if outcome.status is not Status.OPTIMAL or (bolder := emboldened(task, scale)) is None:
        return outcome
    second, _ = _solve(task, Approach(bolder, guess), settle_ties)
    if second.status is Status.UNBOUNDED:
        return second
    if second.status.succeeded and second.at and outcome.at:
        value = recheck.total(task.objective, second.at)
        if value < recheck.total(task.objective, outcome.at) and not recheck.meets(
            task, outcome.at, value
        ):
            return second
    return outcome


def _for_integers(task: Task, approach: Approach) -> Approach:
    """A search is too dear to repeat in another scale, so the continuous optimum sets it."""
    real = replace(task, integer=np.zeros_like(task.integer))
    found, scale = _solve(real, replace(approach, scale=scale_for(real, task.sizes)), True)
    if not found.status.succeeded or found.at is None:
        return approach
    scale = scale_for(task, np.maximum(scale.sizes, task.integer))
    scale = zoomed(task, scale, recheck.closeness(task.objective, found.at))
    guess = Guess(found.x, 1.0 if approach.guess.roughness < np.inf else np.inf)
    return Approach(scale, guess, far_bounds=scale.zoom < 1)


def _solve(task: Task, approach: Approach, settle_ties: bool) -> tuple[Outcome, Scale]:
    """The outcome of the first attempt that earns its status, and the scale that it ended in."""
    best = Outcome(Status.FAILED, notes=("no solver gave a usable point",))
    first_steps = approach.scale.columns
    for changes, skipped_solvers in _ATTEMPTS:
        approach = replace(approach, **changes)
        for passes_left in range(_MOST_PASSES - 1, -1, -1):
            relaxation = Relaxation(task, approach)
            run = descend_with_integers if task.integer.any() else descend
            descent = run(relaxation, skipped_solvers)
            outcome = _judge(relaxation, descent)
            if descent.stop is Stop.LIMIT or descent.note:
                return replace(_better(task, outcome, best), is_final=True), approach.scale
            adjusted = _adjusted(relaxation, descent, outcome)
            # Among many optima a solver may pick a far one, which says nothing of the scale.
            is_far = descent.answer.w is not None and np.abs(descent.answer.w).max() > 100
            may_tie = settle_ties and outcome.status is Status.OPTIMAL and not task.integer.any()
            if may_tie and (adjusted is None or is_far or not passes_left):
                descent, outcome = _settled(relaxation, descent, outcome)
                adjusted = _adjusted(relaxation, descent, outcome) if outcome.tied else adjusted
            if outcome.at and np.abs(outcome.x / first_steps).max() > _RUN_AWAY:
                # A logarithm flattens, so each pass stops further out, and none finds a ray.
                return Outcome(
                    Status.UNBOUNDED, outcome.at, runaway=outcome.x / first_steps
                ), approach.scale
            if adjusted is None or not passes_left:
                break
            if outcome.status.succeeded:  # in the wrong scale, its proof is worth nothing
                found = Outcome(Status.FEASIBLE, outcome.at, solver=outcome.solver)
                best = _better(task, best, found)
            approach = adjusted
        if outcome.status is Status.UNBOUNDED:
            return replace(outcome, runaway=_steepest_ray(relaxation, descent)), approach.scale
        if outcome.status in (Status.OPTIMAL, Status.INFEASIBLE) or outcome.runaway is not None:
            return outcome, approach.scale
        if relaxation.sums and not best.status.succeeded and _cannot_hold(task, approach):
            return Outcome(Status.INFEASIBLE, solver=outcome.solver), approach.scale
        best = _better(task, outcome, best) if outcome.status.succeeded else best
    return best, approach.scale


def _adjusted(relaxation: Relaxation, descent: Descent, outcome: Outcome) -> Approach | None:
    """An approach from the solution, if its scale was wrong or it is not accurate enough."""
    task, approach = relaxation.task, relaxation.approach
    if descent.stop is Stop.UNBOUNDED and relaxation.omits_bounds and descent.answer.w is not None:
        far = np.abs(relaxation.point(descent.answer.w))
        return replace(approach, scale=scale_for(task, far), far_bounds=True)
    if descent.stop is not Stop.SOLVED or descent.runaway is not None or descent.answer.w is None:
        return None
    x = relaxation.point(descent.answer.w, snap=0.0 if descent.answer.is_vertex else 1e-11)
    guess = Guess(x, 1.0 if approach.guess.roughness < np.inf else 100.0)
    if scale := rescaled(task, approach.scale, np.abs(x)):
        return replace(approach, scale=scale, guess=guess, far_bounds=False)
    if outcome.status is Status.FAILED and relaxation.omits_bounds:
        return replace(approach, far_bounds=True)
    is_short = outcome.status is Status.FEASIBLE and descent.answer.is_vertex
    return replace(approach, guess=guess) if is_short and not task.integer.any() else None


def _cannot_hold(task: Task, approach: Approach) -> bool:
    """Newton steps only diverge on smooth limits that cannot be met, so minimize their excess."""
    elastic = [constraint for constraint in task.constraints if constraint.is_screened]
    loose = replace(task, objective=(), integer=np.zeros_like(task.integer))
    relaxation = Relaxation(loose, replace(approach, elastic=elastic))
    found = descend(relaxation)
    excess = found.answer.bound / (ELASTIC_COST * relaxation.weight)
    return found.stop is Stop.INFEASIBLE or (found.stop is Stop.SOLVED and excess > 1e-8)


def _judge(relaxation: Relaxation, descent: Descent) -> Outcome:
    """What the solver's claim is worth on the raw data."""
    task, answer = relaxation.task, descent.answer
    notes = (descent.note,) if descent.note else (TIME_NOTE,) if descent.stop is Stop.LIMIT else ()
    nothing = Outcome(Status.FAILED, notes=notes, solver=answer.solver)
    if descent.stop is Stop.INFEASIBLE:
        return replace(nothing, status=Status.INFEASIBLE)
    if answer.w is None:
        return nothing
    if descent.stop is Stop.UNBOUNDED:
        if relaxation.omits_bounds:
            return nothing
        far = task.at(relaxation.point(answer.w))
        return replace(nothing, status=Status.UNBOUNDED, at=far, runaway=descent.runaway)
    points = (task.at(relaxation.point(answer.w, snap)) for snap in (1e-12, 1e-9, 1e-7))
    at = next((at for at in points if recheck.is_feasible(task, at)), None)
    if at is None:
        return nothing
    found = replace(nothing, status=Status.FEASIBLE, at=at)
    noise = relaxation.noise((answer.is_vertex or answer.is_polished) and not task.integer.any())
    bound = relaxation.objective(answer.bound)
    proved = descent.stop is Stop.SOLVED and (
        descent.runaway is not None or recheck.meets(task, at, bound, noise)
    )
    # A Newton model is no relaxation, so its optimum shows convergence but bounds nothing.
    is_bound = np.isfinite(bound) and (task.integer.any() or not relaxation.sums)
    if is_bound and (proved or bound < recheck.total(task.objective, at)):
        found = replace(found, bound=bound)
    if not proved:
        return found
    if descent.runaway is not None and _is_open(task, descent.runaway):
        return replace(found, runaway=descent.runaway)
    duals = {} if task.integer.any() else relaxation.duals(answer.row_duals)
    return replace(found, status=Status.OPTIMAL, duals=duals)


def _steepest_ray(relaxation: Relaxation, descent: Descent) -> Floats | None:
    """With a small charge on the norm, only the variables that help go far."""
    columns, squares = np.arange(len(relaxation.steps)), relaxation.program.squares
    for charge in (1e-5, 1e-10):
        squares.append((columns, columns, np.full(len(columns), charge * relaxation.weight)))
        found = descend(relaxation, rough=True, restrict=lambda form: form)
        squares.pop()
        if found.stop is Stop.SOLVED and np.abs(found.answer.w[columns]).max() > 100:
            return found.answer.w[columns]
    return descent.runaway


def _is_open(task: Task, direction: Floats) -> bool:
    moves = np.abs(direction) > 1e-3 * np.abs(direction).max()
    return bool(np.isinf(np.where(direction > 0, task.upper, task.lower)[moves]).all())


def _better(task: Task, first: Outcome, second: Outcome) -> Outcome:
    """The outcome with the better point, or else the first. The first one's notes stay."""
    if not second.status.succeeded or second.at is None:
        return first
    if first.status.succeeded and first.at is not None:
        values = [recheck.total(task.objective, at) for at in (first.at, second.at)]
        if values[0] <= values[1]:
            return first
    return replace(second, notes=first.notes if first.notes == (TIME_NOTE,) else second.notes)


def _settled(relaxation: Relaxation, descent: Descent, outcome: Outcome) -> tuple[Descent, Outcome]:
    w = ties.least_norm(relaxation, descent)
    if w is None:
        return descent, outcome
    least = replace(descent, answer=replace(descent.answer, w=w))
    moved, task = _judge(relaxation, least), relaxation.task
    if moved.status is not Status.OPTIMAL or moved.at is None or outcome.at is None:
        return descent, outcome
    # Around a very flat optimum the solver's duals vanish, though the objective does rise.
    before, after = (recheck.total(task.objective, at) for at in (outcome.at, moved.at))
    if after > before and not recheck.meets(task, moved.at, before, relaxation.noise(True)):
        return descent, outcome
    return least, replace(moved, tied=True)
