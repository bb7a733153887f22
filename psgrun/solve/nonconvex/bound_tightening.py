"""The range of each variable within a task's box and its convex constraints."""

from dataclasses import replace
from functools import partial

import numpy as np

from psgrun.common.arrays import Flags, Floats
from psgrun.functions import variables_of
from psgrun.functions.record import Curvature, Term
from psgrun.functions.usage import curvature_of
from psgrun.problem import Constraint
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.session import Session
from psgrun.solve.conic.answer import Stop
from psgrun.solve.conic.program import ConicProgram
from psgrun.solve.convex.row_generation import generate_rows
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.ranges import Ranges
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.nonconvex.trials import Trials, has_quantile

_MOST_TIGHTENED = 300  # beyond so many sides, only open ones are worth a program, if linear
_SIGNS = np.array([[1.0], [-1.0]])  # of the cost that finds a lower bound, and an upper one


def ranges_of(trials: Trials, roughly: bool = False) -> Ranges:
    """They hold every point that is as good as the best one. If `roughly`, with few solves."""
    task = trials.task
    linear = [
        constraint
        for constraint in task.constraints
        if all(curvature_of(term.call) is Curvature.LINEAR for term in constraint.terms)
    ]
    form, count = _relaxation(trials, linear).form(), len(task.lower)
    budget = _budget(form) if len(form.cost) == count else None
    bounds, wanted = np.array([form.lower[:count], form.upper[:count]]), _wanted_sides(trials)
    if budget:
        bounds = _within_budget(bounds, *budget)
    if len(form.row_lower) > bool(budget):
        every = not roughly and wanted.sum() <= 2 * _MOST_TIGHTENED
        _by_linear_rows(Session(task), form, bounds, wanted & (every | np.isinf(bounds)))
    convex, loose = _convex_limits(trials), wanted & (np.abs(bounds) > tol.LARGE)
    if not roughly and len(convex) > len(linear) and 0 < loose.sum() <= _MOST_TIGHTENED:
        _by_convex_limits(_relaxation(trials, convex), bounds, loose)
    # A big-M this large would turn the solver's tolerance into a wrong proof.
    lower, upper = np.where(np.abs(bounds) > tol.FAR, -np.inf * _SIGNS, bounds)
    return Ranges(lower, upper, budget)


def _wanted_sides(trials: Trials) -> Flags:
    variables = trials.task.variables
    wanted = np.zeros((2, len(variables.names)), bool)
    for call in trials.task.calls:
        if s := trials.switches.get(call):
            columns, buy_in = variables.positions(s.columns), np.isfinite(s.end)
            wanted[0, columns[(s.sign < 0) | buy_in]] = True
            wanted[1, columns[(s.sign > 0) | buy_in]] = True
        elif call.function.discrete:
            wanted[:, variables.positions(variables_of(call))] = True
    return wanted


def _convex_limits(trials: Trials) -> list[Constraint]:
    """With the objective no worse than it is. Counts are never negative, so they may count as 0."""
    task, limits = trials.task, list(trials.task.constraints)
    if (best := trials.feasible) and task.objective:
        most = best.score[1] + tol.ROUGH * abs(best.score[1])
        limits.append(Constraint("", task.objective, -np.inf, most, task.objective[0].call.span))
    return [c for c in limits if not has_quantile(c.terms) and not all(map(_is_count, c.terms))]


def _is_count(term: Term) -> bool:
    return term.call.function.switches is not None


def _relaxation(trials: Trials, constraints: list[Constraint]) -> Relaxation:
    task = trials.task
    guess = WarmStart(trials.best.x, 3.0) if trials.best else WarmStart(task.origin)
    task = replace(
        task, objective=(), constraints=tuple(constraints), integer=np.zeros_like(task.integer)
    )
    return Relaxation(task, Formulation(trials.scale, guess, fixing=Fixing(), far_bounds=True))


def _budget(form: ConicProgram) -> tuple[Floats, float] | None:
    widths = np.diff(form.matrix.indptr) * (form.row_lower == form.row_upper)
    if not widths.any():
        return None
    row = int(widths.argmax())
    return form.matrix[[row]].toarray()[0], float(form.row_upper[row])


def _within_budget(bounds: Floats, weights: Floats, right: float) -> Floats:
    """Each variable takes what the others leave of one equality. Far bounds count as none."""
    paid, bounds = weights != 0, bounds.copy()
    near = np.where(np.abs(bounds) > tol.FAR, -np.inf * _SIGNS, bounds)
    shares = np.sort(weights[paid] * near[:, paid], axis=0)
    is_open = np.isinf(shares)
    finite = np.where(is_open, 0, shares)
    others = finite.sum(axis=1, keepdims=True) - finite
    others = np.where(is_open.sum(axis=1, keepdims=True) > is_open, -np.inf * _SIGNS, others)
    lower, upper = np.sort((right - others) / weights[paid], axis=0)
    bounds[:, paid] = np.maximum(bounds[0, paid], lower), np.minimum(bounds[1, paid], upper)
    return bounds


def _towards(form: ConicProgram, side: int, variable: int) -> ConicProgram:
    return replace(form, cost=_SIGNS[side] * np.eye(1, len(form.cost), variable)[0])


def _by_linear_rows(session: Session, form: ConicProgram, bounds: Floats, pending: Flags) -> None:
    while pending.any():
        side, variable = np.argwhere(pending)[0]
        answer = session.solve_afresh(_towards(form, side, variable))
        pending[side, variable] = False
        if answer.stop is Stop.SOLVED:
            pending &= answer.w[: bounds.shape[1]] != bounds  # those are known to be reached
            bounds[side, variable] = answer.w[variable]


def _by_convex_limits(relaxation: Relaxation, bounds: Floats, pending: Flags) -> None:
    for side, variable in np.argwhere(pending):
        run = generate_rows(relaxation, True, partial(_towards, side=side, variable=variable))
        if run.stop is Stop.SOLVED:
            least = run.answer.bound - run.doubt
            least -= tol.NOTICEABLE * max(abs(least), 1.0)  # a big-M may well be too large
            bounds[side, variable] = _SIGNS[side, 0] * max(
                least, _SIGNS[side, 0] * bounds[side, variable]
            )
        if abs(bounds[side, variable]) > tol.FAR:  # one open side is enough to prevent a proof
            break
