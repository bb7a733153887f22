"""Tasks with VaR, probabilities or counts: a heuristic, then a mixed-integer model as its proof."""

import math
from dataclasses import replace

import numpy as np

from psgrun.functions import variables_of
from psgrun.result import Status
from psgrun.solve import recheck
from psgrun.solve.call_model import Approach
from psgrun.solve.choices import OpenRangeError, Plan
from psgrun.solve.convex import TIME_NOTE, solve_convex
from psgrun.solve.descent import Descent, descend
from psgrun.solve.frame import Guess
from psgrun.solve.heuristics import Heuristic
from psgrun.solve.integers import descend_with_integers
from psgrun.solve.relaxation import Relaxation, most_scenarios
from psgrun.solve.scaling import scale_for
from psgrun.solve.solvers.answer import Answer, Stop
from psgrun.solve.task import Outcome, Task
from psgrun.solve.tightening import ranges_of
from psgrun.solve.wording import listed

# The budget of work per stage, in entries of the model: the most for which the mixed-integer
# solver is started at all, and the most summed over its nodes.
_ENTRIES_PER_STAGE = 5_000
_NODE_ENTRIES_PER_STAGE = 3_000_000
_ENTRIES_PER_BINARY = 30


def search(task: Task) -> Outcome:
    convex = tuple(constraint for constraint in task.constraints if not constraint.is_discrete)
    loose = solve_convex(replace(task, objective=(), constraints=convex), settle_ties=False)
    if not loose.status.succeeded:
        return loose
    heuristic = Heuristic(task, scale_for(task))
    heuristic.run()
    if far := heuristic.unbounded:
        return Outcome(Status.UNBOUNDED, task.at(far.x), runaway=far.descent.runaway)
    if not task.stages and heuristic.best and not heuristic.best.score[0]:
        return _outcome(task, heuristic, None, ())
    try:
        relaxation, descent, notes = _prove(task, heuristic)
    except OpenRangeError as error:
        names = listed([task.variables.names[column] for column in np.unique(error.args[0])])
        return _outcome(
            task, heuristic, None, (f"a proof needs finite bounds in the Box on {names}",)
        )
    if descent.answer.w is not None:
        heuristic.settle(relaxation.point(descent.answer.w), elastic=False)
    if not relaxation.is_exact:
        note = (
            "with unequal probabilities, VaR is bounded by its step quantile, which proves nothing"
        )
        return _outcome(task, heuristic, None, (note,))
    if descent.stop is Stop.INFEASIBLE and not (heuristic.best and not heuristic.best.score[0]):
        return Outcome(Status.INFEASIBLE, solver=descent.answer.solver)
    usable = descent.stop in (Stop.SOLVED, Stop.LIMIT) and math.isfinite(descent.answer.bound)
    bound = descent.answer.bound * relaxation.unit if usable else None
    outcome = _outcome(task, heuristic, bound, notes, 1e-9 * relaxation.unit * relaxation.weight)
    return replace(outcome, solver=descent.answer.solver or outcome.solver)


def _prove(task: Task, heuristic: Heuristic) -> tuple[Relaxation, Descent, tuple[str, ...]]:
    """Solve the mixed-integer model as far as the budget allows, or at least its relaxation."""
    discrete = [call for call in task.calls if call.function.discrete]
    names = dict.fromkeys(name for call in discrete for name in variables_of(call))
    ranges = ranges_of(task, heuristic.scale, task.variables.positions(tuple(names)))
    best = heuristic.best
    x = best.x if best and not best.score[0] else None
    guess = Guess(best.x, 3.0) if best and most_scenarios(task) > 400 else Guess(task.origin)
    tails = replace(
        task, objective=tuple(t for t in task.terms if t.call in discrete), constraints=()
    )
    rows = most_scenarios(tails)
    entries = rows * (len(names) + _ENTRIES_PER_BINARY)
    budget = _ENTRIES_PER_STAGE * task.stages
    timed = task.deadline < math.inf
    only_bound = entries > (budget * 1000 if timed else budget)
    plan = Plan(x, ranges=ranges, only_bound=only_bound)
    relaxation = Relaxation(task, Approach(heuristic.scale, guess, plan=plan, far_bounds=True))
    form = relaxation.form()
    entries = form.matrix.nnz + _ENTRIES_PER_BINARY * int((form.integer & (form.upper > 0)).sum())
    more = "the search used its budget of work; raise stages, or set timelimit, to search longer"
    if only_bound or (entries > budget and not timed):
        descent = descend(relaxation, restrict=lambda form: form)
        return (
            relaxation,
            replace(
                descent,
                answer=Answer(descent.stop, descent.answer.solver, bound=descent.answer.bound),
            ),
            (more,),
        )
    start = None
    if x is not None:
        start = np.full(len(form.cost), np.nan)
        start[list(plan.start)] = list(plan.start.values())
        start[np.flatnonzero(task.integer)] = x[task.integer]
    nodes = None if timed else _NODE_ENTRIES_PER_STAGE * task.stages // max(entries, 1)
    descent = descend_with_integers(relaxation, nodes=nodes, start=start)
    return relaxation, descent, (descent.note or (TIME_NOTE if timed else more),)


def _outcome(
    task: Task,
    heuristic: Heuristic,
    bound: float | None,
    notes: tuple[str, ...],
    noise: float = 0.0,
) -> Outcome:
    """The notes say why there is no proof, so a proved point has none."""
    best = heuristic.best
    if best is None or best.score[0]:
        return Outcome(Status.FAILED, notes=("no feasible point was found", *notes), is_final=True)
    at, solver = task.at(best.x), best.descent.answer.solver
    if not task.objective:
        return Outcome(Status.OPTIMAL, at, 0.0, solver=solver)
    if bound is not None and recheck.meets(task, at, bound, noise):
        return Outcome(Status.OPTIMAL, at, bound, solver=solver)
    bound = bound if bound is not None and bound < best.score[1] else None
    return Outcome(Status.FEASIBLE, at, bound, notes=notes, solver=solver)
