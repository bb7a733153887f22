"""The mixed-integer model of a search: a proof where the budget allows, and a source of points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from psgrun.functions import variables_of
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.certify import TIME_NOTE, proved_bound
from psgrun.solve.convex.outer_approximation import outer_approximation
from psgrun.solve.convex.row_generation import Run, generate_rows
from psgrun.solve.convex.warm_start import needs_warm_start
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.ranges import OpenRangeError, Ranges
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.nonconvex.bound_tightening import ranges_of
from psgrun.solve.nonconvex.trials import Trials
from psgrun.solve.task import Task

# The budget of work per stage, in entries of the model: the most for which the mixed-integer
# solver is started at all, and the most summed over its nodes.
_ENTRIES_PER_STAGE = 5_000
_NODE_ENTRIES_PER_STAGE = 3_000_000
_ENTRIES_PER_BINARY = 30
_MOST_ENTRIES = 30_000_000  # even with a time limit
_NARROW_RADII = tol.RADII[0], tol.RADII[0] * tol.LARGE
WIDE_NOTE = "the solver is too inexact here for a proof; a tighter Box would help"
BUDGET_NOTE = "the search used its budget of work; raise stages, or set timelimit, to go on"
_NO_MODEL_NOTE = "a quantile of such losses has no mixed-integer model, so there is no proof"


@dataclass(frozen=True)
class Proof:
    """What was shown of all points."""

    note: str = ""  # why that may not be enough
    bound: float = -math.inf  # infinite if there is no feasible point
    noise: float = 0.0
    solver: str = ""
    unseen_slope: float = 0.0  # as in an `Outcome`

    @property
    def is_cut_short(self) -> bool:
        return self.note in (BUDGET_NOTE, TIME_NOTE)


def _budget(task: Task) -> int:
    return _MOST_ENTRIES if task.is_timed else _ENTRIES_PER_STAGE * max(task.stages, 1)


def is_provable(task: Task) -> bool:
    """Whether the budget allows a binary for each row of the task's quantiles."""
    discrete = tuple(term for term in task.terms if term.call.function.discrete)
    names = {name for term in discrete for name in variables_of(term.call)}
    rows = replace(task, objective=discrete, constraints=()).most_scenarios
    return rows * (len(names) + _ENTRIES_PER_BINARY) <= _budget(task)


def stop_note(task: Task) -> str:
    return BUDGET_NOTE if task.seconds_left() else TIME_NOTE


def prove(trials: Trials) -> Proof:
    task = trials.task
    only_bound = not is_provable(task)
    ranges = ranges_of(trials, roughly=only_bound)
    try:
        proof = _solve(trials, Fixing(ranges=ranges, only_bound=only_bound))
    except OpenRangeError as error:
        if not len(error.args[0]):
            return Proof(_NO_MODEL_NOTE)
        names = task.named(np.unique(error.args[0]))
        note = f"a proof needs bounds on {names} in the Box, not far beyond their sizes"
        proof = Proof(note if task.seconds_left() else TIME_NOTE)
    for fixing in _restrictions(trials, ranges):
        if proof.is_cut_short or trials.is_closed(proof.bound, proof.noise):
            break
        if _solve(trials, fixing).is_cut_short:
            break
    return proof


def _restrictions(trials: Trials, ranges: Ranges) -> Iterator[Fixing]:
    """Models that prove nothing, but have good points where the whole one has none or blurs them.

    Wide ranges are narrowed around the best point, and rows are kept from tying at a quantile.
    """
    keeps_order, widest = trials.has_unequal_tails, (ranges.upper - ranges.lower).max()
    for radius in _NARROW_RADII:
        centre = (trials.best.x if trials.best else trials.task.origin) / trials.scale.columns
        radius = max(radius, np.abs(centre).max())
        if widest < tol.RADII[0] * radius:
            break
        yield Fixing(ranges=ranges.within(centre, radius), keeps_order=keeps_order)
    if keeps_order and widest < np.inf:
        yield Fixing(ranges=ranges, keeps_order=True)


def _solve(trials: Trials, fixing: Fixing) -> Proof:
    """As far as the budget allows, or at least the model's relaxation."""
    task, best = trials.task, trials.feasible
    fixing = replace(fixing, reference=best.x if best else None, start={})
    # Each round of screening costs a whole search here, so the band starts wide.
    is_tall = trials.best and needs_warm_start(task)
    guess = WarmStart(trials.best.x, 3.0) if trials.best and is_tall else WarmStart(task.origin)
    relaxation = trials.relaxation(task, fixing, guess, elastic=False)
    form = relaxation.form()
    entries = form.matrix.nnz + _ENTRIES_PER_BINARY * int((form.integer & (form.upper > 0)).sum())
    if fixing.only_bound or entries > _budget(task):
        run = generate_rows(relaxation, restrict=lambda form: form)
        return _proof(relaxation, run, stop_note(task))
    start = None
    if best and fixing.start:
        start = np.full(len(form.cost), np.nan)
        start[list(fixing.start)] = list(fixing.start.values())
        start[np.flatnonzero(task.integer)] = best.x[task.integer]
    nodes = _NODE_ENTRIES_PER_STAGE * max(task.stages, 1) // (entries + 1)
    run = outer_approximation(relaxation, None if task.is_timed else nodes, start)
    if run.answer.w is not None:
        trials.adopt(run, relaxation.point(run.answer.w))
    return _proof(
        relaxation, run, run.note or (stop_note(task) if run.stop is Stop.LIMIT else WIDE_NOTE)
    )


def _proof(relaxation: Relaxation, run: Run, note: str) -> Proof:
    bound, unseen_slope = proved_bound(relaxation, run)
    return Proof(note, bound, relaxation.noise(is_sharp=False), run.answer.solver, unseen_slope)
