"""The optimum of a convex task: scale, screen and solve; then settle ties and recheck."""

from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.result import Status
from psgrun.solve import recheck
from psgrun.solve.call_model import Approach
from psgrun.solve.descent import Descent, descend
from psgrun.solve.frame import Guess
from psgrun.solve.guessing import first_guess
from psgrun.solve.integers import descend_with_integers
from psgrun.solve.relaxation import ELASTIC_COST, Relaxation
from psgrun.solve.scaling import emboldened, rescaled, scale_for, zoomed
from psgrun.solve.solvers.answer import Stop
from psgrun.solve.task import Outcome, Task
from psgrun.solve.verdict import better, judge, settled, steepest_ray

# Changes to the approach, and how many of the suitable solvers to pass over.
_ATTEMPTS: list[tuple[dict[str, Any], int]] = [
    ({}, 0),
    ({"cones_only": True}, 0),
    ({}, 1),
    ({}, 2),
    ({}, 3),
]
_MOST_PASSES = 5
_RUN_AWAY = 1e40


def solve_convex(task: Task, settle_ties: bool = True) -> Outcome:
    """Integer variables are allowed."""
    approach = Approach(scale_for(task, task.sizes), first_guess(task))
    if task.integer.any() and task.objective:
        approach = _for_integers(task, approach)
    attempts = _Attempts(task, approach, settle_ties)
    outcome = attempts.outcome()
    if outcome.status is not Status.OPTIMAL or outcome.at is None:
        return outcome
    if (bolder := emboldened(task, attempts.approach.scale)) is None:
        return outcome
    second = _Attempts(task, Approach(bolder, approach.guess), settle_ties).outcome()
    if second.status.succeeded and second.at:
        is_as_good = recheck.meets(task, outcome.at, recheck.total(task.objective, second.at))
        return outcome if is_as_good else better(task, outcome, second)
    return second if second.status is Status.UNBOUNDED else outcome


def _for_integers(task: Task, approach: Approach) -> Approach:
    """A search is too dear to repeat in another scale, so the continuous optimum sets it."""
    real = replace(task, integer=np.zeros_like(task.integer))
    attempts = _Attempts(real, replace(approach, scale=scale_for(real, task.sizes)), True)
    found = attempts.outcome()
    if not found.status.succeeded or found.at is None:
        return approach
    scale = scale_for(task, np.maximum(attempts.approach.scale.sizes, task.integer))
    scale = zoomed(task, scale, recheck.closeness(task.objective, found.at))
    guess = Guess(found.x, 1.0 if approach.guess.roughness < np.inf else np.inf)
    return Approach(scale, guess, far_bounds=scale.zoom < 1)


class _Attempts:
    """Other scales, models and solvers, until an outcome earns its status."""

    def __init__(self, task: Task, approach: Approach, settle_ties: bool) -> None:
        self.task, self.approach = task, approach
        self.settle_ties = settle_ties and not task.integer.any()
        self.first_steps = approach.scale.columns
        self.best = Outcome(Status.FAILED, notes=("no solver gave a usable point",))

    def outcome(self) -> Outcome:
        for changes, skipped_solvers in _ATTEMPTS:
            self.approach = replace(self.approach, **changes)
            outcome = self._attempt(skipped_solvers)
            is_open = outcome.status in (Status.FEASIBLE, Status.FAILED) and outcome.runaway is None
            if outcome.is_final or not is_open:
                return outcome
            if outcome.status.succeeded:
                self.best = better(self.task, outcome, self.best)
        return self.best

    def _attempt(self, skipped_solvers: int) -> Outcome:
        """Solve, and again for as long as the solution asks for another scale."""
        task = self.task
        for passes_left in reversed(range(_MOST_PASSES)):
            relaxation = Relaxation(task, self.approach)
            run = descend_with_integers if task.integer.any() else descend
            descent = run(relaxation, skipped_solvers)
            outcome = judge(relaxation, descent)
            if descent.stop is Stop.LIMIT or descent.note:
                return replace(better(task, outcome, self.best), is_final=True)
            adjusted = _adjusted(relaxation, descent, outcome)
            if self.settle_ties and outcome.status is Status.OPTIMAL:
                # Among many optima a solver may pick a far one, which says nothing of the scale.
                is_far = np.abs(descent.answer.w).max() > 100
                if adjusted is None or is_far or not passes_left:
                    descent, outcome = settled(relaxation, descent, outcome)
                    adjusted = _adjusted(relaxation, descent, outcome) if outcome.tied else adjusted
            if outcome.at and np.abs(outcome.x / self.first_steps).max() > _RUN_AWAY:
                # A logarithm flattens, so each pass stops further out, and none finds a ray.
                return Outcome(Status.UNBOUNDED, outcome.at, runaway=outcome.x / self.first_steps)
            if adjusted is None or not passes_left:
                break
            if outcome.status.succeeded:  # in the wrong scale, its proof is worth nothing
                found = Outcome(Status.FEASIBLE, outcome.at, solver=outcome.solver)
                self.best = better(task, self.best, found)
            self.approach = adjusted
        if outcome.status is Status.UNBOUNDED:
            return replace(outcome, runaway=steepest_ray(relaxation, descent))
        has_no_point = outcome.status is Status.FAILED and not self.best.status.succeeded
        if has_no_point and relaxation.sums and _cannot_hold(task, self.approach):
            return Outcome(Status.INFEASIBLE, solver=outcome.solver)
        return outcome


def _adjusted(relaxation: Relaxation, descent: Descent, outcome: Outcome) -> Approach | None:
    """An approach from the solution, if its scale was wrong or it is not accurate enough."""
    task, approach = relaxation.task, relaxation.approach
    if descent.stop is Stop.UNBOUNDED and relaxation.omits_bounds and descent.answer.w is not None:
        far = np.abs(relaxation.point(descent.answer.w))
        return replace(approach, scale=scale_for(task, far), far_bounds=True)
    if descent.stop is not Stop.SOLVED or descent.runaway is not None or descent.answer.w is None:
        return None
    w = descent.answer.w[: len(task.lower)]
    x = relaxation.point(w, snap=1e-13 * np.abs(w).max() if descent.answer.is_vertex else 1e-11)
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
