"""One problem: pose its task, have it solved, and report what came of it in the user's terms."""

import time
from dataclasses import replace

import numpy as np

from psgrun.common.wording import joined
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.evaluation import recheck
from psgrun.evaluation.box import Points, bounds_of, per_variable
from psgrun.evaluation.values import evaluate, optimized_calls, variables_for
from psgrun.functions import CATALOGUE, variables_of
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.record import Term
from psgrun.language.syntax import Sense
from psgrun.problem import Problem
from psgrun.result import Result, Status
from psgrun.solve.chain import optimize
from psgrun.solve.convex.direct import fit_selected
from psgrun.solve.diagnosis import iis
from psgrun.solve.diagnosis.ray import ray_text
from psgrun.solve.task import Outcome, Task, is_feasible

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
            result = evaluate(problem, points, Evaluator(variables_for(problem), x))
        else:
            result = _optimized(problem, points, started + problem.settings.timelimit)
    return replace(result, seconds=time.monotonic() - started)


def _optimized(problem: Problem, points: Points, deadline: float) -> Result:
    task, notes = _task(problem, points, deadline)
    selection = problem.settings.selection
    outcome = fit_selected(task, selection) if selection else _solved(task)
    notes = (*problem.notes, *notes, *outcome.notes)
    if outcome.at is None or not outcome.status.succeeded:
        reasons: tuple[str, ...] = ()
        if outcome.status is Status.INFEASIBLE:
            reasons = iis.explain(task)
        elif outcome.status is Status.UNBOUNDED:
            reasons = (f"the objective improves without end as {ray_text(task, outcome.ray)}",)
        return Result(
            problem.name, outcome.status, notes=notes, conflicts=reasons, solver=outcome.solver
        )
    sign = -1 if problem.sense is Sense.MAXIMIZE else 1
    exact = not (task.integer.any() or any(call.function.discrete for call in task.calls))
    duals = {name: sign * dual for name, dual in outcome.duals.items()}
    has_duals = exact and outcome.status is Status.OPTIMAL
    result = evaluate(problem, points, outcome.at, duals if has_duals else None)
    if result.status is not Status.CALCULATED:
        reasons = result.conflicts + result.notes[len(problem.notes) :]
        return Result(problem.name, Status.FAILED, notes=notes + reasons, solver=outcome.solver)
    if outcome.ray is not None:
        notes += (f"no point is optimal: the objective creeps on as {ray_text(task, outcome.ray)}",)
    elif outcome.status is Status.FEASIBLE and not outcome.notes:
        notes += ("no solver was accurate enough to prove this point optimal",)
    notes += (TIE_NOTE,) * outcome.tied
    gap = None
    if outcome.bound is not None:
        gap = max(float(recheck.total(task.objective, outcome.at) - outcome.bound), 0.0)
    return replace(result, status=outcome.status, gap=gap, notes=notes, solver=outcome.solver)


def _solved(task: Task) -> Outcome:
    outcome = optimize(task)
    if outcome.status.succeeded or outcome.is_final or not (task.objective and task.constraints):
        return outcome
    # The constraints alone have a scale of their own, which gives a second opinion.
    alone = optimize(replace(task, objective=()), settle_ties=False)
    if alone.status is Status.INFEASIBLE:
        return alone
    if not alone.status.succeeded or outcome.status is Status.UNBOUNDED:
        return outcome
    again = optimize(replace(task, sizes=np.abs(alone.x)))
    if again.status.succeeded or again.status is Status.UNBOUNDED:
        return again
    if not is_feasible(task, task.at(alone.x)):
        note = "no point was found that meets the constraints and gives the objective a value"
        return Outcome(Status.FAILED, notes=(note,))
    note = "no solver could improve on this point, which only satisfies the constraints"
    return Outcome(Status.FEASIBLE, alone.at, notes=(note,), solver=alone.solver)


def _task(problem: Problem, points: Points, deadline: float) -> tuple[Task, tuple[str, ...]]:
    lower, upper = bounds_of(problem, points)
    types = per_variable(problem, problem.box.types, points, 0)
    if types.any():
        lower = np.where(types == 1, np.maximum(lower, 0), lower)
        upper = np.where(types == 1, np.minimum(upper, 1), upper)
        lower, upper = (
            np.where(types, np.ceil(lower), lower),
            np.where(types, np.floor(upper), upper),
        )
    notes: tuple[str, ...] = ()
    used = {name for call in optimized_calls(problem) for name in variables_of(call)}
    if idle := [number for number, name in enumerate(problem.variables) if name not in used]:
        nearest = np.clip(0.0, lower, upper)[idle]
        upper[idle], lower[idle] = (
            np.minimum(upper[idle], nearest),
            np.maximum(lower[idle], nearest),
        )
        names = joined([problem.variables[number] for number in idle])
        notes = (
            f"set as near to 0 as the Box allows, since nothing optimized depends on them: {names}",
        )
    sign = -1 if problem.sense is Sense.MAXIMIZE else 1
    objective = tuple(
        Term(sign * t.coefficient, t.call) for t in problem.objective if t.coefficient
    )
    constraints = tuple(
        replace(
            c, terms=tuple(term for term in c.terms if term.coefficient) or (_nothing(c.terms[0]),)
        )
        for c in problem.constraints
        if c.is_bounded
    )
    parts = objective, constraints, lower, upper, types > 0, deadline, problem.settings.stages
    return Task(variables_for(problem), *parts), notes


def _nothing(term: Term) -> Term:
    """A term that is 0 everywhere, for a constraint whose coefficients are all 0."""
    given = term.call
    rows = given.arguments[0].row_count if given.function.vector else 1
    zeros = Fold.whole(Matrix(given.label, (), np.zeros((rows, 0))))
    function = given.function if given.function.vector else CATALOGUE["linear"]
    return Term(1.0, replace(given, function=function, arguments=(zeros,)))
