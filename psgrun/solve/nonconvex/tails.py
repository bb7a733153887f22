"""Good points for tasks with quantiles: descend, scatter, and solve exactly for the rows chosen."""

import math
from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.row_generation import generate_rows
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.nonconvex.descent import Descent, descend
from psgrun.solve.nonconvex.multistart import Neighbourhood
from psgrun.solve.nonconvex.trials import States, Trial, Trials, posed
from psgrun.solve.task import lone_level_set

_SAMPLE_ROWS = 300
_MOST_SETTLINGS = 3
_POPULATIONS_PER_STAGE = 3  # where a tail has no more rows than there are variables


def rough_start(trials: Trials) -> Floats:
    """The optimum on a sample of the rows, with each quantile's CVaR in its place."""
    task = posed(trials.task, None)
    elastic = [c for c in task.constraints if c.is_screened or c.is_discrete]
    rows = max(_SAMPLE_ROWS, 3 * len(task.lower))
    choices = replace(trials.formulation, most_rows=rows, fixing=Fixing(), elastic=elastic)
    relaxation = Relaxation(task, replace(choices, guess=WarmStart(task.origin)))
    w = generate_rows(relaxation, rough=True).answer.w
    return task.origin if w is None else relaxation.point(w)


def settle(trials: Trials, x: Floats, states: States | None = None) -> Trial | None:
    """Give up the rows that are worst at x and solve, for as long as that gains."""
    return _settled(trials, trials.solve_fixed(x, states), states)


def _settled(trials: Trials, trial: Trial | None, states: States | None) -> Trial | None:
    for _ in range(_MOST_SETTLINGS):
        if (
            trial is None or not trials.has_tails or trial.run.stop is Stop.UNBOUNDED
        ):  # more would only go further out
            break
        again = trials.solve_fixed(trial.x, states)
        if not (again and again.beats(trial)):
            break
        trial = again
    ordered = trial and trials.solve_in_order(trial.x, states)
    return ordered if ordered and ordered.beats(trial) else trial


def improve(trials: Trials, x: Floats, states: States, thoroughly: bool) -> Trial | None:
    """The best trial that follows from descending from x, and if `thoroughly` from scattering."""
    descent = descend(trials, x, states)
    if descent is None:
        return settle(trials, x, states)
    if descent.run and all(q.pairing and q.cost for q in descent.quantiles):
        # Among so many pairs, an exact solve would gain only a few.
        trial = trials.offer(descent.run, descent.relaxation.point(descent.w))
        if trial and not (trial.score[0] or trials.task.integer.any()):
            return trial
    term = lone_level_set(trials.task.objective)
    aim = term.call.parameter if term else None
    best, rng = None, np.random.default_rng(0)
    for number in range(_populations(trials, descent) * thoroughly):
        if not trials.task.seconds_left():
            break
        centre = best.x if best and number % 2 else descent.x
        trial = trials.solve_fixed(
            Neighbourhood(descent, centre, aim, number % 4 in (0, 3)).best(rng), states
        )
        best = trial if trial and trial.beats(best) else best
    if best is None or best.score[0]:
        trial = trials.solve_fixed(descent.x, states)
        best = trial if trial and trial.beats(best) else best
    return _settled(trials, best, states)


def _populations(trials: Trials, descent: Descent) -> int:
    """The fewer rows a tail has for each variable, the more local optima there are."""
    rows = max((q.tail_rows for q in descent.quantiles if not q.pairing), default=math.inf)
    roughness = min(math.sqrt(len(descent.w) / rows), 1.0)
    has_limit = any(q.cost is None for q in descent.quantiles)  # then other terms move in turns
    return math.ceil(_POPULATIONS_PER_STAGE * trials.task.stages * roughness) * (1 + has_limit)
