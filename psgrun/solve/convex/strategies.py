"""The one ordered list of fallbacks, and the loop that tries them until a status is earned.

Each strategy looks at the trail of attempts so far, and proposes the next one if it applies.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from psgrun.evaluation import recheck
from psgrun.result import Status
from psgrun.solve.convex.attempt import Attempt, attempt
from psgrun.solve.convex.trail import Trail
from psgrun.solve.convex.warm_start import warm_start
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.scaling.scale import enlarge_small_columns, scale_for, zoomed
from psgrun.solve.task import Outcome, Task

_log = logging.getLogger(__name__)
_MOST_ATTEMPTS = 16

Proposal = tuple[Task, Formulation] | None


def _scale_of_the_solution(trail: Trail) -> Proposal:
    """The solution is far from the expected size, where no proof holds."""
    last = trail.last
    if last.scale is None:
        return None
    if last.x is None:  # it ran past a bound that was left out
        return last.task, replace(last.formulation, scale=last.scale, far_bounds=True)
    return last.task, replace(
        last.formulation, scale=last.scale, guess=_near(last), far_bounds=False
    )


def _far_bounds(trail: Trail) -> Proposal:
    """The point breaks a bound that was left out for being far away."""
    last = trail.last
    applies = last.omits_bounds and last.x is not None and last.outcome.status is Status.FAILED
    return (last.task, replace(last.formulation, far_bounds=True)) if applies else None


def _from_the_vertex(trail: Trail) -> Proposal:
    """A vertex that is just short of a proof gains digits when counted from itself."""
    last = trail.last
    applies = last.is_vertex and last.x is not None and last.outcome.status is Status.FEASIBLE
    return (last.task, replace(last.formulation, guess=_near(last))) if applies else None


def _longer_steps(trail: Trail) -> Proposal:
    """An optimum in which some costs were too small for the solver to see."""
    main = trail.main
    if main.outcome.status is not Status.OPTIMAL:
        return None
    scale = enlarge_small_columns(main.task, main.formulation.scale)
    return (main.task, replace(trail.first, scale=scale)) if scale else None


def _constraints_alone(trail: Trail) -> Proposal:
    """No point yet: the constraints have a scale of their own. Smooth ones may give way."""
    task, main = trail.task, trail.main
    if (
        trail.best.status.succeeded
        or not task.constraints
        or not (task.objective or main.is_smooth)
    ):
        return None
    alone = replace(task, objective=())
    elastic = [c for c in task.constraints if c.is_screened and main.is_smooth]
    return alone, Formulation(scale_for(alone), warm_start(alone), elastic=elastic)


def _scale_of_a_feasible_point(trail: Trail) -> Proposal:
    """The constraints alone have a point, where the whole task found none."""
    task, last = trail.task, trail.last
    if not trail.is_open or last.task is task or not last.outcome.status.succeeded:
        return None
    return task, replace(trail.first, scale=scale_for(task, np.abs(last.outcome.x)))


def _cone_per_row(trail: Trail) -> Proposal:
    """Newton's method did not converge."""
    applies = trail.is_open and trail.main.is_smooth
    return (trail.task, replace(trail.main.formulation, cones_only=True)) if applies else None


def _next_solver(trail: Trail) -> Proposal:
    """The solver failed, or its point did."""
    formulation = trail.main.formulation
    applies = trail.is_open and trail.main.has_next_solver
    return (trail.task, replace(formulation, rank=(formulation.rank or 0) + 1)) if applies else None


class Strategy(NamedTuple):
    name: str
    propose: Callable[[Trail], Proposal]
    most: int = 1  # times for one task


RESCALING = Strategy("the scale of the solution", _scale_of_the_solution, 6)
STRATEGIES = (
    RESCALING,
    Strategy("the far bounds too", _far_bounds, 2),
    Strategy("from the last vertex", _from_the_vertex, 2),
    Strategy("longer steps for small costs", _longer_steps),
    Strategy("the constraints alone", _constraints_alone),
    Strategy("the scale of a feasible point", _scale_of_a_feasible_point),
    Strategy("a cone per row", _cone_per_row),
    Strategy("the next solver", _next_solver, 4),
)


def pursue(
    task: Task, first: Formulation, solve: Callable[[Task, Formulation, bool], Attempt]
) -> Trail:
    """`solve` makes one attempt, and is told whether another scale may still follow."""
    trail, names = Trail(task, first), ["the expected scale"]
    proposal: Proposal = task, first
    while proposal and len(names) <= _MOST_ATTEMPTS:
        _log.debug("strategy: %s", names[-1])
        trail.add(solve(*proposal, names.count(RESCALING.name) < RESCALING.most))
        _log.debug("verdict: %s", trail.last.outcome.status)
        proposal = None
        for strategy in () if trail.best.is_final else STRATEGIES:
            if names.count(strategy.name) < strategy.most:
                proposal = strategy.propose(trail)
                if proposal and trail.is_new(*proposal):
                    names.append(strategy.name)
                    break
                proposal = None
    return trail


def solve_convex(task: Task, settle_ties: bool = True) -> Outcome:
    """Integer variables are allowed."""
    first = Formulation(scale_for(task), warm_start(task), rank=0)
    if task.integer.any() and task.objective:
        first = _for_integers(task, first)

    def solve(posed: Task, formulation: Formulation, may_rescale: bool) -> Attempt:
        return attempt(posed, formulation, may_rescale, settle_ties and posed is task)

    return pursue(task, first, solve).best


def _for_integers(task: Task, first: Formulation) -> Formulation:
    """A search is too dear to repeat in another scale, so the continuous optimum sets it."""
    real = replace(task, integer=np.zeros_like(task.integer))
    trail = pursue(real, replace(first, scale=scale_for(real)), partial(attempt, settle_ties=True))
    found = trail.best
    if not found.status.succeeded or found.at is None:
        return first
    scale = scale_for(task, np.maximum(trail.winner.scale.sizes, task.integer))
    scale = zoomed(task, scale, recheck.closeness(task.objective, found.at))
    guess = WarmStart(found.x, 1.0 if first.guess.roughness < np.inf else np.inf)
    return Formulation(scale, guess, far_bounds=scale.zoom < 1, rank=0)


def _near(last: Attempt) -> WarmStart:
    assert last.x is not None
    return WarmStart(last.x, 1.0 if last.formulation.guess.roughness < np.inf else 100.0)
