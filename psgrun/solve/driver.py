"""One problem: pose its task, have it solved, and report what came of it in the user's terms."""

import time
from dataclasses import replace

import numpy as np

from psgrun.common.wording import joined
from psgrun.evaluation import recheck
from psgrun.evaluation.box import Points, per_variable
from psgrun.evaluation.origins import with_origins
from psgrun.evaluation.values import evaluate, result_at
from psgrun.functions.record import UndefinedError
from psgrun.functions.scenarios import recourses_in
from psgrun.language.syntax import Sense
from psgrun.problem import Problem
from psgrun.result import Result, Status
from psgrun.solve.chain import optimize
from psgrun.solve.diagnosis import iis
from psgrun.solve.diagnosis.ray import ray_text
from psgrun.solve.diagnosis.scenarios import infeasible_scenario
from psgrun.solve.reductions.ratios import lone_ratio
from psgrun.solve.task import Outcome, task_of

TIE_NOTE = "the optimum is not unique; this is the optimal point of least Euclidean norm"


def solve_problem(problem: Problem, points: Points) -> Result:
    """`points` holds those of the earlier problems that this one needs, as far as they have one."""
    started = time.monotonic()
    with np.errstate(all="ignore"):  # overflow and 0 / 0 show in values that are checked
        if missing := [name for name in problem.needs if name not in points]:
            note = f"it needs the point of {joined(missing)}, which has none"
            result = Result(problem.name, Status.NOT_RUN, notes=(*problem.notes, note))
        elif problem.sense is Sense.CALCULATE:
            x = per_variable(problem, problem.point, points, 0.0)
            result = result_at(problem, points, x)
        else:
            result = _optimized(with_origins(problem, points), points)
    return replace(result, seconds=time.monotonic() - started)


def _optimized(problem: Problem, points: Points) -> Result:
    task = task_of(problem, points)
    try:
        outcome = optimize(task)
    except UndefinedError as error:  # such as a second stage that is unbounded at every point
        outcome = Outcome(Status.FAILED, notes=(str(error),))
    notes = (*problem.notes, *outcome.notes)
    if outcome.at is None or not outcome.status.succeeded:
        reasons: tuple[str, ...] = ()
        if outcome.status is Status.INFEASIBLE and not (reasons := infeasible_scenario(task)):
            conflict = None if recourses_in(task.calls) else outcome.conflict
            reasons, remarks = iis.explain(task, conflict)
            notes += remarks
        elif outcome.status is Status.UNBOUNDED and not lone_ratio(task.objective):
            reasons = (f"the objective improves without end as {ray_text(task, outcome.ray)}",)
        return Result(
            problem.name, outcome.status, notes=notes, conflicts=reasons, solver=outcome.solver
        )

    sign = -1 if problem.sense is Sense.MAXIMIZE else 1
    duals = None
    if outcome.status is Status.OPTIMAL and not task.is_discrete:
        duals = {name: sign * dual for name, dual in outcome.duals.items()}
    result = evaluate(problem, points, outcome.at, duals)
    if result.status is not Status.CALCULATED:
        reasons = result.conflicts + result.notes[len(problem.notes) :]
        return Result(problem.name, Status.FAILED, notes=notes + reasons, solver=outcome.solver)
    notes += result.notes[len(problem.notes) :]
    if outcome.ray is not None:
        notes += (f"no point is optimal: the objective creeps on as {ray_text(task, outcome.ray)}",)
    if outcome.tied:
        movable = np.unique(task.variables.positions(outcome.tied))
        notes += (f"{TIE_NOTE}, and others differ in {task.named(movable)}",)
    gap = None
    if outcome.bound is not None:
        gap = max(float(recheck.total(task.objective, outcome.at) - outcome.bound), 0.0)
    return replace(result, status=outcome.status, gap=gap, notes=notes, solver=outcome.solver)
