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
from psgrun.functions.record import Curvature
from psgrun.functions.scenarios import Scenarios, recourses_in
from psgrun.functions.usage import curvature_of
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.convex.attempt import Attempt, attempt
from psgrun.solve.convex.trail import Trail
from psgrun.solve.convex.warm_start import warm_start
from psgrun.solve.convex.working_set import solve_on_working_set
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.scaling.scale import Scale, as_stated, scale_for, zoomed
from psgrun.solve.task import Outcome, Task

_log = logging.getLogger(__name__)
_MOST_ATTEMPTS = 16
_MOST_DIAGNOSTIC_CONES = 2000  # more take seconds, for one line of a message

Proposal = tuple[Task, Formulation] | None


def _scale_of_the_solution(trail: Trail) -> Proposal:
    """The solution is far from the expected size, where no proof holds."""
    last = trail.last
    if last.scale is None:
        return None
    if last.x is None:  # it ran past a bound that was left out
        return last.task, replace(last.formulation, scale=last.scale, far_bounds=True)
    return last.task, replace(
        last.formulation, scale=last.scale, guess=_near(last), far_bounds=False, boost=1.0
    )


def _far_bounds(trail: Trail) -> Proposal:
    """The point breaks a bound that was left out for being far away."""
    last = trail.last
    applies = last.omits_bounds and last.outcome.status is Status.FAILED
    return (last.task, replace(last.formulation, far_bounds=True)) if applies else None


def _from_the_vertex(trail: Trail) -> Proposal:
    """A vertex that is just short of a proof gains digits when counted from itself."""
    last = trail.last
    applies = last.is_vertex and last.x is not None and last.outcome.status is Status.FEASIBLE
    return (last.task, replace(last.formulation, guess=_near(last))) if applies else None


def _larger_costs(trail: Trail) -> Proposal:
    """Some costs were too small for the solver to see, so the whole objective is enlarged."""
    last = trail.last
    if not 0 < last.outcome.unseen_slope < tol.ROUGH:
        return None
    factor = 2.0 ** np.ceil(np.log2(tol.NOTICEABLE / last.outcome.unseen_slope))
    return last.task, replace(
        last.formulation, boost=last.formulation.boost * min(factor, 1 / tol.NOISE)
    )


def _expected_scale(trail: Trail) -> Proposal:
    """The user's units gave no proof, or are too odd to tell ties in."""
    applies = (trail.is_open or trail.is_in_doubt) and trail.first.scale.is_stated
    return (
        (trail.task, replace(trail.first, scale=scale_for(trail.task), boost=1.0))
        if applies
        else None
    )


def _as_stated(trail: Trail) -> Proposal:
    """Our own scale gave no proof."""
    applies = trail.is_open or trail.is_in_doubt
    return (
        (trail.task, replace(trail.first, scale=as_stated(trail.task), boost=1.0))
        if applies
        else None
    )


def _constraints_alone(trail: Trail) -> Proposal:
    """No point yet: the constraints have a scale of their own."""
    task, main = trail.task, trail.main
    if (
        trail.best.status.succeeded
        or not task.constraints
        or not (task.objective or main.is_smooth)
    ):
        return None
    if trail.best.conflict and recourses_in(term.call for term in task.objective):
        return None  # second stages must be feasible, just as constraints must
    # Unless it is linear, the objective may have had a part in a conflict, through its domain.
    has_domain = any(curvature_of(term.call) is not Curvature.LINEAR for term in task.objective)
    if trail.best.conflict and trail.best.conflict.is_edge and not has_domain:
        return None
    alone = replace(task, objective=())
    return alone, _first(alone, elastic=True)


def _scale_of_a_feasible_point(trail: Trail) -> Proposal:
    """The constraints alone have a point, or an earlier attempt's point has refuted a proof."""
    task, found = trail.task, trail.best.at or trail.last.outcome.at
    is_news = trail.last.task is not task or trail.last.outcome.status is Status.OPTIMAL
    if not (trail.is_open and found and is_news):
        return None
    return task, replace(trail.first, scale=scale_for(task, np.abs(found.x)))


def _cone_per_row(trail: Trail) -> Proposal:
    """Newton's method did not converge."""
    is_affordable = (
        not trail.task.is_diagnostic or trail.task.most_scenarios <= _MOST_DIAGNOSTIC_CONES
    )
    applies = trail.is_open and trail.main.is_smooth and is_affordable
    return (trail.task, replace(trail.main.formulation, cones_only=True)) if applies else None


def _next_solver(trail: Trail) -> Proposal:
    """The solver failed, or its point did."""
    formulation = trail.main.formulation
    if formulation.scale.is_stated != trail.first.scale.is_stated and not formulation.rank:
        formulation = trail.first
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
    Strategy("larger costs", _larger_costs, 3),
    Strategy("from the last vertex", _from_the_vertex, 2),
    Strategy("the constraints alone", _constraints_alone),
    Strategy("the scale of a feasible point", _scale_of_a_feasible_point, 2),
    Strategy("the expected scale", _expected_scale),
    Strategy("a cone per row", _cone_per_row),
    Strategy("the next solver", _next_solver, 4),
    Strategy("as stated", _as_stated),
)


def pursue(
    task: Task, first: Formulation, solve: Callable[[Task, Formulation, bool], Attempt]
) -> Trail:
    """`solve` makes one attempt, and is told whether another scale may still follow."""
    trail, names = (
        Trail(task, first),
        ["as stated" if first.scale.is_stated else "the expected scale"],
    )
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
    as_program = partial(_solve_as_program, settle_ties=settle_ties)
    return solve_on_working_set(task, as_program) or as_program(task, None)


def _solve_as_program(task: Task, guess: WarmStart | None, settle_ties: bool) -> Outcome:
    first = _first(task, not (task.objective or settle_ties), guess)
    # Solvers are slow to refute a wide program, and quick to tell how far its limits give way.
    if first.guess.gives_up and task.objective:
        alone = _solve_as_program(replace(task, objective=()), None, settle_ties=False)
        if alone.status is Status.INFEASIBLE:
            return alone
    if task.integer.any() and task.objective:
        first = _for_integers(task, first)

    def solve(posed: Task, formulation: Formulation, may_rescale: bool) -> Attempt:
        return attempt(posed, formulation, may_rescale, settle_ties and posed is task)

    return pursue(task, first, solve).best


def _first(task: Task, elastic: bool, guess: WarmStart | None = None) -> Formulation:
    """Solvers tell more surely how far limits on scenarios must give way than whether."""
    loose = [c for c in task.constraints if elastic and c.is_screened and not task.integer.any()]
    return Formulation(_first_scale(task), guess or warm_start(task), rank=0, elastic=loose)


def _first_scale(task: Task) -> Scale:
    """Solvers equilibrate a program themselves. Only rows that they never see need our scale."""
    has_rows = any(isinstance(a, Scenarios) for call in task.calls for a in call.arguments)
    has_rows |= any(call.function.screened and not call.function.discrete for call in task.calls)
    return scale_for(task) if has_rows else as_stated(task)


def _for_integers(task: Task, first: Formulation) -> Formulation:
    """A search is too dear to repeat in another scale, so the continuous optimum sets it."""
    real = replace(task, integer=np.zeros_like(task.integer))
    scale = _first_scale(real)
    trail = pursue(
        real, replace(first, scale=scale), partial(attempt, settle_ties=not scale.is_stated)
    )
    found = trail.best
    if not found.status.succeeded or found.at is None:
        return first
    if trail.winner.scale.is_stated:
        return trail.winner
    scale = scale_for(task, np.maximum(trail.winner.scale.sizes, task.integer))
    scale = zoomed(task, scale, recheck.closeness(task.objective, found.at))
    guess = WarmStart(found.x, 1.0 if first.guess.roughness < np.inf else np.inf)
    return Formulation(scale, guess, far_bounds=scale.zoom < 1, boost=trail.winner.boost, rank=0)


def _near(last: Attempt) -> WarmStart:
    assert last.x is not None
    return WarmStart(last.x, 1.0 if last.formulation.guess.roughness < np.inf else 100.0)
