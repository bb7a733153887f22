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
from psgrun.solve.model.smooth_quantiles import SmoothQuantile
from psgrun.solve.nonconvex.descent import Descent, descend
from psgrun.solve.nonconvex.multistart import Neighbourhood
from psgrun.solve.nonconvex.trials import States, Trial, Trials, posed
from psgrun.solve.task import lone_level_set

_SAMPLE_ROWS = 300
_FEW_SETTLINGS, _MOST_SETTLINGS = 2, 30
_SHARES_KEPT = (0.0, 0.5, 0.75, 0.9)  # of a tail, which stay given up as it is shrunk anew
_ROWS_PER_STAGE = 10_000  # summed over the populations, each of which ends in an exact solve
_POPULATIONS_PER_STAGE = 2.6  # where a tail has no more rows than there are variables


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
    return _settled(trials, trials.solve_fixed(x, states), states, _MOST_SETTLINGS)


def improve(trials: Trials, x: Floats, states: States, thoroughly: bool) -> Trial | None:
    """The best trial that follows from descending from x, and if `thoroughly` from more starts."""
    descent = descend(trials, x, states)
    if descent is None:
        return _shrink(trials, x, states, 0.0, 0.5)
    if descent.run and all(q.pairing and q.cost for q in descent.quantiles):
        # Among so many pairs, an exact solve would gain only a few.
        trial = trials.offer(descent.run, descent.relaxation.point(descent.w))
        if trial and not (trial.score[0] or trials.task.integer.any()):
            return trial
    best = _scatter(trials, descent, states) if thoroughly else None
    if best is None or best.score[0]:
        best = _better(best, trials.solve_fixed(descent.x, states))
    trials.is_jagged |= any(map(_is_jagged, descent.quantiles))
    return _settled(trials, best, states, _FEW_SETTLINGS)


def shrink_tails(trials: Trials, x: Floats, states: States) -> None:
    """By exact solves alone: from the CVaR, then many times with part of the tail taken back."""
    best, passes = _shrink(trials, x, states, 0.0, 0.5), 3 * trials.task.stages
    for number in range(passes):
        pace = 0.6 + 0.3 * number / passes
        share = 1 - (1 - _SHARES_KEPT[number % len(_SHARES_KEPT)]) * pace
        best = best and _better(best, _shrink(trials, best.x, states, share, pace))


def _better(old: Trial | None, new: Trial | None) -> Trial | None:
    return new if new and new.beats(old) else old


def _settled(trials: Trials, trial: Trial | None, states: States | None, most: int) -> Trial | None:
    if trial is None or not trials.has_tails:
        return trial
    for _ in range(most):
        if trial.run.stop is Stop.UNBOUNDED:  # every further step would only go further out
            break
        again = trials.solve_fixed(trial.x, states)
        if not (again and again.beats(trial)):
            break
        trial = again
    return _better(trial, trials.solve_in_order(trial.x, states))


def _populations(trials: Trials, descent: Descent) -> int:
    """The fewer rows a tail has for each variable, the more local optima there are."""
    listed = [quantile for quantile in descent.quantiles if not quantile.pairing]
    if not listed:
        return 0
    roughness = min(math.sqrt(len(descent.w) / max(q.tail_rows for q in listed)), 1.0)
    most = max(_ROWS_PER_STAGE / max(q.count / q.copies for q in listed), 1 / 3)
    wanted = trials.task.stages * min(_POPULATIONS_PER_STAGE * roughness, most)
    has_limit = any(quantile.cost is None for quantile in listed)
    return (round(wanted) or math.ceil(wanted)) * (1 + has_limit)


def _scatter(trials: Trials, descent: Descent, states: States) -> Trial | None:
    term = lone_level_set(trials.task.objective)
    aim, rng = term.call.parameter if term else None, np.random.default_rng(0)
    best: Trial | None = None
    for number in range(_populations(trials, descent)):
        if not trials.task.seconds_left():
            break
        centre = best.x if best and number % 2 else descent.x
        x = Neighbourhood(descent, centre, aim, trades=number % 4 in (0, 3)).best(rng)
        best = _better(best, trials.solve_fixed(x, states))
    return best


def _is_jagged(quantile: SmoothQuantile) -> bool:
    """Whether the best points are far from any smoothed optimum.

    So it is where losses take few values, as with defaults, and near or below the median, where a
    quantile no longer rewards spreading a portfolio.
    """
    return not quantile.pairing and (quantile.takes_few_values or quantile.level < 0.7)


def _shrink(trials: Trials, x: Floats, states: States, share: float, pace: float) -> Trial | None:
    """Give up more and more of the worst rows, and minimize the CVaR of the remaining tail."""
    rows = max(trials.task.most_scenarios, len(x))
    while (1 - share) * rows > 10 and share < 0.998:
        trial = trials.solve(Fixing(x, states, share), WarmStart(x, 0.5))
        x, share = trial.x if trial else x, 1 - (1 - share) * pace
    return settle(trials, x, states)
