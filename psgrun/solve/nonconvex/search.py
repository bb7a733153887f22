"""Tasks with VaR, probabilities or counts: first a point, then as much of a proof as can be had."""

import math
from dataclasses import replace

import numpy as np

from psgrun.functions.record import Term
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.convex.attempt import Attempt
from psgrun.solve.convex.certify import INEXACT_NOTE
from psgrun.solve.convex.strategies import pursue, solve_convex
from psgrun.solve.convex.warm_start import needs_warm_start, warm_start
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.nonconvex import counts, tails
from psgrun.solve.nonconvex.branching import branch
from psgrun.solve.nonconvex.proof import WIDE_NOTE, Proof, prove, stop_note
from psgrun.solve.nonconvex.trials import Trials, posed
from psgrun.solve.scaling.scale import Scale, rescaled, scale_for
from psgrun.solve.task import Outcome, Task, lone_level_set, meets

_FEW_POSITIONS_PER_STAGE = 2.5  # branching comes first up to so many, and last up to twice that


def search(task: Task) -> Outcome:
    """A probability as the objective gets a point, but no proof."""
    first = Formulation(scale_for(posed(task, None)), WarmStart(task.origin), far_bounds=True)

    def attempt(_: Task, formulation: Formulation, may_rescale: bool) -> Attempt:
        start = task.start if formulation.scale is first.scale else formulation.guess.x
        trials = Trials(replace(task, start=start), replace(formulation, far_bounds=True))
        _find_point(trials)
        if not trials.feasible and not (loose := _without_limits(task, ())).status.succeeded:
            return Attempt(task, formulation, replace(loose, is_final=True))
        proof = Proof(WIDE_NOTE) if _fitting_scale(trials) else _finish(trials)
        if scale := _fitting_scale(trials):
            proof = Proof(WIDE_NOTE)
        outcome, scale = _outcome(trials, proof), scale if may_rescale else None
        is_hidden = 0 < outcome.unseen_slope < tol.ROUGH and formulation.boost == 1
        outcome = replace(outcome, is_final=not (scale or is_hidden))
        return Attempt(task, formulation, outcome, trials.best.x if trials.best else None, scale)

    return pursue(task, first, attempt).best


def _without_limits(task: Task, objective: tuple[Term, ...]) -> Outcome:
    convex = tuple(constraint for constraint in task.constraints if not constraint.is_discrete)
    return solve_convex(replace(task, objective=objective, constraints=convex), settle_ties=False)


def _find_point(trials: Trials) -> None:
    task, states = trials.task, counts.all_open(trials)
    trial = None if task.start is None else tails.settle(trials, task.start)
    if trials.has_tails and not (trials.feasible and task.stages == 0):
        start = tails.rough_start(trials) if task.start is None else task.start
        trial = tails.improve(trials, start, states, thoroughly=not trials.switches)
    elif trial is None:
        trial = trials.solve(Fixing(), warm_start(task, Fixing()))
    if trial and trials.switches:
        counts.dive(trials, trial, states)


def _improve_point(trials: Trials) -> None:
    if trials.switches:
        counts.improve(trials)
        if trials.has_tails and (best := trials.best):
            tails.improve(trials, best.x, trials.states(best.x), thoroughly=True)
    if trials.has_tails and (best := trials.best) and (trials.is_jagged or not trials.feasible):
        tails.shrink_tails(trials, best.x, trials.states(best.x))


def _fitting_scale(trials: Trials) -> Scale | None:
    """Another scale, if the best point is far from the expected size. No proof holds then."""
    if trials.best is None or trials.unbounded:
        return None
    sizes = np.abs(trials.best.x)
    for switches in trials.switches.values():  # a point may be 0, but its thresholds are not
        columns = trials.task.variables.positions(switches.columns)
        np.maximum.at(sizes, columns, np.abs(switches.start))
    return rescaled(posed(trials.task, None), trials.scale, sizes)


def _finish(trials: Trials) -> Proof:
    task = trials.task
    if task.objective and not (trials.feasible or trials.unbounded):
        # Without the objective's rows, the model is quicker to give a point or to rule one out.
        alone = Trials(replace(task, objective=()), trials.formulation)
        proof = _proof(alone)
        if found := alone.feasible:
            trials.adopt(found.run, found.x.copy())
        elif proof.bound == math.inf:
            return proof
    if trials.unbounded or (trials.feasible and not (task.stages and task.objective)):
        return Proof()
    if lone_level_set(task.objective):
        _improve_point(trials)
        return Proof(stop_note(task))
    if task.is_timed:  # the proof may take all the time there is
        _improve_point(trials)
    proof = _proof(trials)
    is_convex = task.objective and not any(t.call.function.discrete for t in task.objective)
    if proof.bound == -math.inf and is_convex:
        loose = _without_limits(task, task.objective)
        proof = proof if loose.bound is None else replace(proof, bound=loose.bound)
    if not (task.is_timed or trials.is_closed(proof.bound, proof.noise)):
        _improve_point(trials)
    return proof


def _proof(trials: Trials) -> Proof:
    """By the mixed-integer model or by branching, or by both if the first leaves a gap."""
    task = trials.task
    positions = len({name for s in trials.switches.values() for name in s.columns})
    few = _FEW_POSITIONS_PER_STAGE * max(task.stages, 1)
    if trials.has_tails or task.integer.any() or positions > 2 * few:
        return prove(trials)
    first, second = (
        (branch, prove) if positions <= few and needs_warm_start(task) else (prove, branch)
    )
    proof = first(trials)
    if trials.is_closed(proof.bound, proof.noise):
        return proof
    return max(proof, second(trials), key=lambda found: found.bound)


def _outcome(trials: Trials, proof: Proof) -> Outcome:
    task, best, bound = trials.task, trials.feasible, proof.bound
    notes = (proof.note,) if proof.note else ()
    if far := trials.unbounded:
        return Outcome(Status.UNBOUNDED, task.at(far.x), ray=far.run.ray)
    if best is None and bound == math.inf:
        return Outcome(Status.INFEASIBLE, solver=proof.solver)
    if best is None:
        return Outcome(Status.FAILED, notes=("no feasible point was found", *notes))
    at, solver = task.at(best.x), proof.solver or best.run.answer.solver
    found = Outcome(
        Status.OPTIMAL, at, bound, prices=best.prices / trials.scale.columns, solver=solver
    )
    if not task.objective:
        return replace(found, bound=0.0)
    if math.isfinite(bound) and meets(task, at, bound, proof.noise):
        return found
    return replace(
        found,
        status=Status.FEASIBLE,
        bound=bound if -math.inf < bound < best.score[1] else None,
        notes=notes or (INEXACT_NOTE,),
        unseen_slope=proof.unseen_slope,
    )
