"""Tasks with VaR, probabilities or counts: a heuristic, then a mixed-integer model as its proof."""

import math
from dataclasses import dataclass, replace

import numpy as np

from psgrun.common.wording import joined
from psgrun.functions import variables_of
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.attempt import Attempt
from psgrun.solve.convex.certify import INEXACT_NOTE, TIME_NOTE
from psgrun.solve.convex.outer_approximation import outer_approximation
from psgrun.solve.convex.row_generation import Run, generate_rows
from psgrun.solve.convex.strategies import pursue, solve_convex
from psgrun.solve.convex.warm_start import needs_warm_start
from psgrun.solve.model.big_m import Fixing, OpenRangeError
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import Relaxation, most_scenarios
from psgrun.solve.nonconvex.bound_tightening import ranges_of
from psgrun.solve.nonconvex.heuristics import find_point, improve_point
from psgrun.solve.nonconvex.trials import Trials
from psgrun.solve.scaling.scale import Scale, rescaled, scale_for
from psgrun.solve.task import Outcome, Task, meets

# The budget of work per stage, in entries of the model: the most for which the mixed-integer
# solver is started at all, and the most summed over its nodes.
_ENTRIES_PER_STAGE = 5_000
_NODE_ENTRIES_PER_STAGE = 3_000_000
_ENTRIES_PER_BINARY = 30
_MOST_ENTRIES = 30_000_000  # even with a time limit
_WIDE_NOTE = "the solver is too inexact here for a proof; a tighter Box would help"
_BUDGET_NOTE = "the search used its budget of work; raise stages, or set timelimit, to go on"
_STEP_NOTE = "with unequal probabilities, VaR is bounded by its step quantile, which proves nothing"


@dataclass(frozen=True)
class _Proof:
    """What the mixed-integer model showed."""

    note: str = ""  # why that may not be enough
    bound: float | None = None  # infinite if there is no feasible point
    noise: float = 0.0
    solver: str = ""


def search(task: Task) -> Outcome:
    convex = tuple(constraint for constraint in task.constraints if not constraint.is_discrete)
    loose = solve_convex(replace(task, objective=(), constraints=convex), settle_ties=False)
    if not loose.status.succeeded:
        return loose
    first = Formulation(scale_for(task), WarmStart(task.origin))

    def attempt(_: Task, formulation: Formulation, may_rescale: bool) -> Attempt:
        start = task.start if formulation is first else formulation.guess.x
        trials = Trials(replace(task, start=start), formulation.scale)
        find_point(trials)
        outcome = None if _fitting_scale(trials) else _finish(trials, convex)
        scale = _fitting_scale(trials)
        if outcome is None or scale:
            outcome = _outcome(trials, _Proof(_WIDE_NOTE))
        scale, x = scale if may_rescale else None, trials.best.x if trials.best else None
        return Attempt(task, formulation, replace(outcome, is_final=scale is None), x, scale)

    return pursue(task, first, attempt).best


def _fitting_scale(trials: Trials) -> Scale | None:
    """Another scale, if the best point is far from the expected size. No proof holds then."""
    if trials.best is None or trials.unbounded:
        return None
    sizes = np.abs(trials.best.x)
    for switches in trials.switches.values():  # a point may be 0, but its thresholds are not
        columns = trials.task.variables.positions(switches.columns)
        np.maximum.at(sizes, columns, np.abs(switches.start))
    return rescaled(trials.task, trials.scale, sizes)


def _finish(trials: Trials, convex: tuple[Constraint, ...]) -> Outcome:
    task = trials.task
    if trials.unbounded or (trials.feasible and not (task.stages and task.objective)):
        return _outcome(trials, _Proof())
    timed = task.deadline < math.inf
    if timed:  # the proof may take all the time there is
        improve_point(trials)
    try:
        proof = _prove(trials, timed)
    except OpenRangeError as error:
        names = joined([task.variables.names[column] for column in np.unique(error.args[0])])
        note = f"a proof needs bounds on {names} in the Box, not far beyond their sizes"
        proof = _Proof(note if task.seconds_left() else TIME_NOTE)
    if proof.bound is None and not any(term.call.function.discrete for term in task.objective):
        loose = solve_convex(replace(task, constraints=convex), settle_ties=False)
        proof = replace(proof, bound=loose.bound)  # without the limits, no point is better
    if not timed and _outcome(trials, proof).status in (Status.FEASIBLE, Status.FAILED):
        improve_point(trials)
    return _outcome(trials, proof)


def _prove(trials: Trials, timed: bool) -> _Proof:
    """Solve the mixed-integer model as far as the budget allows, or at least its relaxation."""
    task = trials.task
    discrete = tuple(term for term in task.terms if term.call.function.discrete)
    names = tuple(dict.fromkeys(name for term in discrete for name in variables_of(term.call)))
    ranges = ranges_of(task, trials.scale, task.variables.positions(names))
    budget = _MOST_ENTRIES if timed else _ENTRIES_PER_STAGE * max(task.stages, 1)
    rows = most_scenarios(replace(task, objective=discrete, constraints=()))
    only_bound = rows * (len(names) + _ENTRIES_PER_BINARY) > budget
    fixing = Fixing(
        trials.feasible.x if trials.feasible else None, ranges=ranges, only_bound=only_bound
    )
    # Each round of screening costs a whole search here, so the band starts wide.
    guess = (
        WarmStart(trials.best.x, 3.0)
        if trials.best and needs_warm_start(task)
        else WarmStart(task.origin)
    )
    relaxation = Relaxation(task, Formulation(trials.scale, guess, fixing=fixing, far_bounds=True))
    form = relaxation.form()
    entries = form.matrix.nnz + _ENTRIES_PER_BINARY * int((form.integer & (form.upper > 0)).sum())
    if only_bound or entries > budget:
        return _proof(
            relaxation, generate_rows(relaxation, restrict=lambda form: form), _BUDGET_NOTE
        )
    start = None
    if fixing.reference is not None:
        start = np.full(len(form.cost), np.nan)
        start[list(fixing.start)] = list(fixing.start.values())
        start[np.flatnonzero(task.integer)] = fixing.reference[task.integer]
    nodes = None if timed else _NODE_ENTRIES_PER_STAGE * max(task.stages, 1) // (entries + 1)
    run = outer_approximation(relaxation, nodes=nodes, start=start)
    if run.answer.w is not None:
        trials.offer(run, relaxation.point(run.answer.w))
        trials.solve_fixed(relaxation.point(run.answer.w), elastic=False)
    stopped = TIME_NOTE if timed else _BUDGET_NOTE
    return _proof(
        relaxation,
        run,
        run.note or (stopped if run.stop is Stop.LIMIT else _WIDE_NOTE),
    )


def _proof(relaxation: Relaxation, run: Run, note: str) -> _Proof:
    if not relaxation.is_exact:
        return _Proof(_STEP_NOTE)
    bound = math.inf if run.stop is Stop.INFEASIBLE else relaxation.objective(run.answer.bound)
    is_valid = bound > -math.inf and (run.stop is not Stop.FAILED or run.note)
    is_valid = is_valid and run.stop is not Stop.UNBOUNDED
    noise = relaxation.noise(is_sharp=False)
    return _Proof(note, bound if is_valid else None, noise, run.answer.solver)


def _outcome(trials: Trials, proof: _Proof) -> Outcome:
    task, best, bound = trials.task, trials.feasible, proof.bound
    notes = (proof.note,) if proof.note else ()
    if far := trials.unbounded:
        return Outcome(Status.UNBOUNDED, task.at(far.x), ray=far.run.ray)
    if best is None and bound == math.inf:
        return Outcome(Status.INFEASIBLE, solver=proof.solver)
    if best is None:
        return Outcome(Status.FAILED, notes=("no feasible point was found", *notes))
    at, solver = task.at(best.x), proof.solver or best.run.answer.solver
    if not task.objective:
        return Outcome(Status.OPTIMAL, at, 0.0, solver=solver)
    if bound is not None and meets(task, at, bound, proof.noise):
        return Outcome(Status.OPTIMAL, at, bound, solver=solver)
    bound = bound if bound is not None and bound < best.score[1] else None
    return Outcome(Status.FEASIBLE, at, bound, notes=notes or (INEXACT_NOTE,), solver=solver)
