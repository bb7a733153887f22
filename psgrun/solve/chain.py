"""The way down from a task to a solver. Each layer undoes its own change on the way back."""

from functools import partial

from psgrun.evaluation import recheck
from psgrun.result import Status
from psgrun.solve.convex.direct import fit_directly
from psgrun.solve.convex.strategies import solve_convex
from psgrun.solve.nonconvex.search import search
from psgrun.solve.reductions.quasiconvex import solve_with_levels
from psgrun.solve.reductions.splines import solve_in_basis
from psgrun.solve.task import Outcome, Task, is_feasible


def optimize(task: Task, settle_ties: bool = True) -> Outcome:
    return solve_in_basis(task, partial(solve_with_levels, solve=_solve, settle_ties=settle_ties))


def _solve(task: Task, settle_ties: bool) -> Outcome:
    if not (task.lower <= task.upper).all():
        return Outcome(Status.INFEASIBLE)
    if (task.lower == task.upper).all():
        at = task.at(task.lower + 0.0)
        if is_feasible(task, at):
            return Outcome(Status.OPTIMAL, at, recheck.total(task.objective, at))
        return Outcome(Status.INFEASIBLE)
    if any(call.function.discrete for call in task.calls):
        return search(task)
    return fit_directly(task) or solve_convex(task, settle_ties)
