"""What a solver's answer is worth on the user's own data."""

from dataclasses import replace
from functools import partial

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.evaluation import recheck
from psgrun.functions import variables_of
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.scenarios import Scenarios
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.conic import certificates
from psgrun.solve.conic.answer import Answer, Stop
from psgrun.solve.conic.program import ConicProgram
from psgrun.solve.convex.refutation import conflict_of
from psgrun.solve.convex.row_generation import Run
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.task import Outcome, Task, is_feasible, meets

INEXACT_NOTE = "no solver was accurate enough to prove this point optimal"
TIME_NOTE = "the time limit ended the search"
_SNAPS = tol.ROUNDING, 0.0, tol.SOLVER, tol.PROMISE  # how near a bound, or 0, is on it


def certify(relaxation: Relaxation, run: Run, checks_duals: bool = True) -> Outcome:
    """Duals that have passed once need no second check at another point."""
    task, answer = relaxation.task, run.answer
    notes = (run.note,) if run.note else (TIME_NOTE,) if run.stop is Stop.LIMIT else ()
    outcome = partial(Outcome, notes=notes, solver=answer.solver, is_final=bool(notes))
    # The simplex method may also just fail on a program that is barely infeasible.
    is_suspect = run.stop is Stop.FAILED and answer.w is None and not run.form.is_scaled
    if run.stop is Stop.INFEASIBLE or (is_suspect and not task.integer.any()):
        conflict = conflict_of(relaxation, run)
        is_earned = conflict or run.form.integer.any()  # a search has only its word to give
        return (
            outcome(Status.INFEASIBLE, conflict=conflict) if is_earned else outcome(Status.FAILED)
        )
    if answer.w is None:
        return outcome(Status.FAILED)
    if run.stop is Stop.UNBOUNDED:
        if relaxation.omits_bounds or run.ray is None:
            return outcome(Status.FAILED)
        far = task.at(relaxation.point(answer.w))
        return outcome(Status.UNBOUNDED, far, ray=run.ray)
    if relaxation.excess and run.stop is Stop.SOLVED:
        excess = answer.bound - run.doubt - _oversight(relaxation, run).gain
        if excess > tol.INTERIOR * tol.ELASTIC_COST * relaxation.weight:  # the limits gave way
            return outcome(Status.INFEASIBLE, conflict=conflict_of(relaxation, run))
    noise = relaxation.noise((answer.is_vertex or answer.is_polished) and not task.integer.any())
    at, is_met = _point_of(relaxation, answer, noise)
    if at is None:
        return outcome(Status.FAILED)
    found, value = partial(outcome, Status.FEASIBLE, at), recheck.total(task.objective, at)
    if run.ray is not None and _is_open(task, run.ray):
        return found(ray=run.ray)
    overlooked = (
        _oversight(relaxation, run) if task.objective and checks_duals else certificates.Oversight()
    )
    if overlooked.gain and not meets(task, at, value - overlooked.gain * relaxation.unit):
        return found(notes=notes or (INEXACT_NOTE,), unseen_slope=overlooked.slope)
    bound = relaxation.objective(answer.bound - overlooked.gain - run.doubt)
    if run.stop is not Stop.SOLVED or not (is_met or run.ray is not None):
        is_bound = -np.inf < bound < value and (task.integer.any() or not relaxation.sums)
        return found(bound=bound if is_bound else None, notes=notes or (INEXACT_NOTE,))
    duals = {} if task.integer.any() else relaxation.duals(answer.row_duals)
    return outcome(Status.OPTIMAL, at, bound, duals)


def _point_of(
    relaxation: Relaxation, answer: Answer, noise: float
) -> tuple[Evaluator | None, bool]:
    """The first reading of the answer that is feasible and meets its bound, or else is feasible."""
    task, feasible = relaxation.task, None
    for at in (task.at(relaxation.point(answer.w, snap)) for snap in _SNAPS):
        if is_feasible(task, at):
            if meets(task, at, relaxation.objective(answer.bound), noise):
                return at, True
            feasible = feasible or at
    return feasible, False


def proved_bound(relaxation: Relaxation, run: Run) -> tuple[float, float]:
    """What no point of the program can beat, in the task's units, and the largest unseen cost."""
    answer, is_search = run.answer, run.form.integer.any()
    if run.stop is Stop.INFEASIBLE:
        return np.inf if is_search or conflict_of(relaxation, run) else -np.inf, 0.0
    if not (run.stop is Stop.SOLVED or (is_search and (run.stop is Stop.LIMIT or run.note))):
        return -np.inf, 0.0
    if answer.w is None:
        run = replace(run, answer=replace(answer, w=run.form.start))
    overlooked = _oversight(relaxation, run)
    return relaxation.objective(answer.bound - overlooked.gain - run.doubt), overlooked.slope


def _oversight(relaxation: Relaxation, run: Run) -> certificates.Oversight:
    form, least = run.form, 0.0
    if not form.is_scaled:  # in the user's units, 0.1 + 0.2 - 0.3 beside ordinary costs is none
        least = tol.EPSILON * min(np.abs(form.cost).max(), tol.LARGE / relaxation.unit)
    if form.integer.any():
        return certificates.small_costs(form, run.answer.w, _least_slopes(relaxation, form, least))
    found = certificates.reduced_costs(form, run.answer, least)
    if not found.gain:
        return found
    return certificates.reduced_costs(form, run.answer, _least_slopes(relaxation, form, least))


def _least_slopes(relaxation: Relaxation, form: ConicProgram, least: float) -> Floats:
    """Sums over scenarios that cancel, as for an intercept in `L(a) - L(b)`, leave rounding."""
    task, slopes = relaxation.task, np.full(len(form.cost), least)
    for call in task.calls if form.is_scaled else ():
        if any(isinstance(argument, Scenarios) for argument in call.arguments):
            rounding = tol.ROUNDING * relaxation.weight * relaxation.formulation.boost
            slopes[task.variables.positions(variables_of(call))] = rounding
    return slopes


def _is_open(task: Task, direction: Floats) -> bool:
    moves = np.abs(direction) > tol.NOTICEABLE * np.abs(direction).max()
    return bool(np.isinf(np.where(direction > 0, task.upper, task.lower)[moves]).all())
