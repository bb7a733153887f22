"""The way down from a task to a solver. Each layer undoes its own change on the way back."""

from functools import partial

from psgrun.result import Status
from psgrun.solve import recheck
from psgrun.solve.convex import solve_convex
from psgrun.solve.direct import fit_directly
from psgrun.solve.levels import solve_with_levels
from psgrun.solve.search import search
from psgrun.solve.splines import solve_in_basis
from psgrun.solve.task import Outcome, Task


def optimize(task: Task, settle_ties: bool = True) -> Outcome:
    return solve_in_basis(task, partial(solve_with_levels, solve=_solve, settle_ties=settle_ties))


def _solve(task: Task, settle_ties: bool) -> Outcome:
    if not (task.lower <= task.upper).all():
        return Outcome(Status.INFEASIBLE)
    if (task.lower == task.upper).all():
        at = task.at(task.lower + 0.0)
        if recheck.is_feasible(task, at):
            return Outcome(Status.OPTIMAL, at, recheck.total(task.objective, at))
        return Outcome(Status.INFEASIBLE)
    if any(call.function.discrete for call in task.calls):
        return search(task)
    return fit_directly(task) or solve_convex(task, settle_ties)
