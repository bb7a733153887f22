"""The way from a task to its outcome: the reductions in order, then the choice of algorithm."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from psgrun.evaluation import recheck
from psgrun.result import Status
from psgrun.solve.convex.direct import fit_directly, fit_selected
from psgrun.solve.convex.strategies import solve_convex
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.nonconvex.own_fit import own_fit
from psgrun.solve.nonconvex.search import search
from psgrun.solve.reductions.change_of_basis import ChangeOfBasis
from psgrun.solve.reductions.dust import with_time_for_dust, without_dust
from psgrun.solve.reductions.presolve import Presolve
from psgrun.solve.reductions.quasiconvex import LevelSets, lower_level
from psgrun.solve.reductions.ratios import RatioLimits, best_ratio, difference, lone_ratio
from psgrun.solve.scaling.scale import scale_for
from psgrun.solve.task import Outcome, Task, is_feasible, lone_level_set, surrogate_terms


class Reduction(Protocol):
    def apply(self, task: Task) -> Task: ...

    def invert(self, outcome: Outcome) -> Outcome:
        """From the outcome of the task that `apply` returned to that of the one it was given."""


def optimize(task: Task, settle_ties: bool = True) -> Outcome:
    """Without `settle_ties` any best point will do, whatever its norm or its dust."""
    if not (settle_ties and task.is_discrete):
        return _optimum(task, settle_ties)
    outcome = _optimum(with_time_for_dust(task), True)
    return without_dust(task, outcome, lambda pinned: _optimum(pinned, False))


def _optimum(task: Task, settle_ties: bool) -> Outcome:
    basis = ChangeOfBasis()
    outcome = _through(_reductions(basis), task, settle_ties)
    if basis.left_out and (outcome.tied or outcome.status is Status.UNBOUNDED):
        # The least norm and the ray are those of the user's own variables.
        linked = _through(_reductions(ChangeOfBasis(linked=True)), task, settle_ties)
        if linked.status is outcome.status:
            return replace(linked, tied=linked.tied or outcome.tied)
    return outcome


def _reductions(basis: ChangeOfBasis) -> list[Reduction]:
    return [Presolve(), RatioLimits(), basis, LevelSets()]


def _through(reductions: Sequence[Reduction], task: Task, settle_ties: bool) -> Outcome:
    for reduction in reductions:
        task = reduction.apply(task)
    if term := lone_level_set(task.objective):
        outcome = lower_level(task, term, _solve, settle_ties)
    elif term := lone_ratio(task.objective):
        outcome = best_ratio(task, term, _solve, settle_ties)
    else:
        outcome = _solve(task, settle_ties)
    for reduction in reversed(reductions):
        outcome = reduction.invert(outcome)
    return outcome


def _solve(task: Task, settle_ties: bool) -> Outcome:
    if task.selection:
        return fit_selected(task, task.selection)
    if not (task.lower <= task.upper).all() or any(
        np.count_nonzero(c.upper == -np.inf) for c in task.constraints
    ):
        return Outcome(Status.INFEASIBLE)
    if (task.lower == task.upper).all():
        at = task.at(task.lower + 0.0)
        if is_feasible(task, at):
            return Outcome(Status.OPTIMAL, at, recheck.total(task.objective, at))
        return Outcome(Status.INFEASIBLE)
    if task.objective and task.objective[0].call.function.own:
        return own_fit(task, task.objective[0].call)
    if any(call.function.discrete for call in task.calls):
        return search(task)
    return fit_directly(task) or solve_convex(task, settle_ties)


def sample_relaxation(task: Task) -> Relaxation:
    """The task's model on a few rows, which shows what it asks of a solver."""
    for reduction in _reductions(ChangeOfBasis()):
        task = reduction.apply(task)
    if term := lone_level_set(task.objective):
        task = replace(task, objective=surrogate_terms(term.call, 0.5))
    elif term := lone_ratio(task.objective):
        task = replace(task, objective=difference(term.call, 1.0, np.sign(term.coefficient)))
    elif task.objective and task.objective[0].call.function.own:
        task = replace(task, objective=())
    return Relaxation(
        task, Formulation(scale_for(task), WarmStart(task.origin), 50, fixing=Fixing())
    )
