"""The optimum of a convex task: scale, screen and solve; then settle ties and recheck."""

from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.evaluation import recheck
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.certify import better, certify, settled, steepest_ray
from psgrun.solve.convex.outer_approximation import outer_approximation
from psgrun.solve.convex.row_generation import Run, generate_rows
from psgrun.solve.convex.warm_start import warm_start
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.scaling.scale import enlarge_small_columns, rescaled, scale_for, zoomed
from psgrun.solve.task import Outcome, Task, meets

# Changes to the approach, and how many of the suitable solvers to pass over.
_ATTEMPTS: list[tuple[dict[str, Any], int]] = [
    ({}, 0),
    ({"cones_only": True}, 0),
    ({}, 1),
    ({}, 2),
    ({}, 3),
]
_MOST_PASSES = 5


def solve_convex(task: Task, settle_ties: bool = True) -> Outcome:
    """Integer variables are allowed."""
    formulation = Formulation(scale_for(task, task.sizes), warm_start(task))
    if task.integer.any() and task.objective:
        formulation = _for_integers(task, formulation)
    attempts = _Attempts(task, formulation, settle_ties)
    outcome = attempts.outcome()
    if outcome.status is not Status.OPTIMAL or outcome.at is None:
        return outcome
    if (bolder := enlarge_small_columns(task, attempts.formulation.scale)) is None:
        return outcome
    second = _Attempts(task, Formulation(bolder, formulation.guess), settle_ties).outcome()
    if second.status.succeeded and second.at:
        is_as_good = meets(task, outcome.at, recheck.total(task.objective, second.at))
        return outcome if is_as_good else better(task, outcome, second)
    return second if second.status is Status.UNBOUNDED else outcome


def _for_integers(task: Task, formulation: Formulation) -> Formulation:
    """A search is too dear to repeat in another scale, so the continuous optimum sets it."""
    real = replace(task, integer=np.zeros_like(task.integer))
    attempts = _Attempts(real, replace(formulation, scale=scale_for(real, task.sizes)), True)
    found = attempts.outcome()
    if not found.status.succeeded or found.at is None:
        return formulation
    scale = scale_for(task, np.maximum(attempts.formulation.scale.sizes, task.integer))
    scale = zoomed(task, scale, recheck.closeness(task.objective, found.at))
    guess = WarmStart(found.x, 1.0 if formulation.guess.roughness < np.inf else np.inf)
    return Formulation(scale, guess, far_bounds=scale.zoom < 1)


class _Attempts:
    """Other scales, models and solvers, until an outcome earns its status."""

    def __init__(self, task: Task, formulation: Formulation, settle_ties: bool) -> None:
        self.task, self.formulation = task, formulation
        self.settle_ties = settle_ties and not task.integer.any()
        self.first_steps = formulation.scale.columns
        self.best = Outcome(Status.FAILED, notes=("no solver gave a usable point",))

    def outcome(self) -> Outcome:
        for changes, skipped_solvers in _ATTEMPTS:
            self.formulation = replace(self.formulation, **changes)
            outcome = self._attempt(skipped_solvers)
            is_open = outcome.status in (Status.FEASIBLE, Status.FAILED) and outcome.ray is None
            if outcome.is_final or not is_open:
                return outcome
            if outcome.status.succeeded:
                self.best = better(self.task, outcome, self.best)
        return self.best

    def _attempt(self, skipped_solvers: int) -> Outcome:
        """Solve, and again for as long as the solution asks for another scale."""
        task = self.task
        for passes_left in reversed(range(_MOST_PASSES)):
            relaxation = Relaxation(task, self.formulation)
            loop = outer_approximation if task.integer.any() else generate_rows
            run = loop(relaxation, skipped_solvers)
            outcome = certify(relaxation, run)
            if run.stop is Stop.LIMIT or run.note:
                return replace(better(task, outcome, self.best), is_final=True)
            adjusted = _adjusted(relaxation, run, outcome)
            if self.settle_ties and outcome.status is Status.OPTIMAL:
                # Among many optima a solver may pick a far one, which says nothing of the scale.
                is_far = np.abs(run.answer.w).max() > tol.LARGE
                if adjusted is None or is_far or not passes_left:
                    run, outcome = settled(relaxation, run, outcome)
                    adjusted = _adjusted(relaxation, run, outcome) if outcome.tied else adjusted
            if outcome.at and np.abs(outcome.x / self.first_steps).max() > tol.RUN_AWAY:
                # A logarithm flattens, so each pass stops further out, and none finds a ray.
                return Outcome(Status.UNBOUNDED, outcome.at, ray=outcome.x / self.first_steps)
            if adjusted is None or not passes_left:
                break
            if outcome.status.succeeded:  # in the wrong scale, its proof is worth nothing
                found = Outcome(Status.FEASIBLE, outcome.at, solver=outcome.solver)
                self.best = better(task, self.best, found)
            self.formulation = adjusted
        if outcome.status is Status.UNBOUNDED:
            return replace(outcome, ray=steepest_ray(relaxation, run))
        has_no_point = outcome.status is Status.FAILED and not self.best.status.succeeded
        if has_no_point and relaxation.sums and _cannot_hold(task, self.formulation):
            return Outcome(Status.INFEASIBLE, solver=outcome.solver)
        return outcome


def _adjusted(relaxation: Relaxation, run: Run, outcome: Outcome) -> Formulation | None:
    """An approach from the solution, if its scale was wrong or it is not accurate enough."""
    task, formulation = relaxation.task, relaxation.formulation
    if run.stop is Stop.UNBOUNDED and relaxation.omits_bounds and run.answer.w is not None:
        far = np.abs(relaxation.point(run.answer.w))
        return replace(formulation, scale=scale_for(task, far), far_bounds=True)
    if run.stop is not Stop.SOLVED or run.ray is not None or run.answer.w is None:
        return None
    w = run.answer.w[: len(task.lower)]
    x = relaxation.point(w, snap=tol.NOISE * np.abs(w).max() if run.answer.is_vertex else tol.TIGHT)
    guess = WarmStart(x, 1.0 if formulation.guess.roughness < np.inf else 100.0)
    if scale := rescaled(task, formulation.scale, np.abs(x)):
        return replace(formulation, scale=scale, guess=guess, far_bounds=False)
    if outcome.status is Status.FAILED and relaxation.omits_bounds:
        return replace(formulation, far_bounds=True)
    is_short = outcome.status is Status.FEASIBLE and run.answer.is_vertex
    return replace(formulation, guess=guess) if is_short and not task.integer.any() else None


def _cannot_hold(task: Task, formulation: Formulation) -> bool:
    """Newton steps only diverge on smooth limits that cannot be met, so minimize their excess."""
    elastic = [constraint for constraint in task.constraints if constraint.is_screened]
    loose = replace(task, objective=(), integer=np.zeros_like(task.integer))
    relaxation = Relaxation(loose, replace(formulation, elastic=elastic))
    found = generate_rows(relaxation)
    excess = found.answer.bound / (tol.ELASTIC_COST * relaxation.weight)
    return found.stop is Stop.INFEASIBLE or (found.stop is Stop.SOLVED and excess > tol.INTERIOR)
