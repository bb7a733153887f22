"""Good points for tasks with counts: close switches until the limits hold, then swap positions."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.evaluation import recheck
from psgrun.functions.record import Call
from psgrun.solve import tolerances as tol
from psgrun.solve.model.big_m import State, states_at
from psgrun.solve.nonconvex.descent import descend
from psgrun.solve.nonconvex.trials import States, Trial, Trials

_SWAP_SOLVES = 160  # after each dive
_ENTERING = 20  # variables tried before a point counts as the best nearby
_LEAVING = 3  # for each of those


class Change(NamedTuple):
    """One switch in another state."""

    call: Call
    number: int
    state: State


def all_open(trials: Trials) -> States:
    return {call: np.full(len(s.cost), State.OPEN) for call, s in trials.switches.items()}


def changed(states: States, *changes: Change) -> States:
    states = {call: given.copy() for call, given in states.items()}
    for call, number, state in changes:
        states[call][number] = state
    return states


def closings(trials: Trials, x: Floats, states: States, calls: Collection[Call]) -> list[Change]:
    """For each open switch of these calls that costs something at x, what frees it: least first."""
    found = []
    for call in calls:
        s, columns = trials.switches[call], trials.columns[call]
        down, up = s.sign * x[columns] - s.start, s.end - s.sign * x[columns]
        distance = np.minimum(down, up) / trials.scale.columns[columns] / s.cost
        pays = (states[call] == State.OPEN) & (states_at(s, x[columns]) == State.ON)
        for number in np.flatnonzero(pays & (s.cost > 0)).tolist():
            state = State.OFF if down[number] <= up[number] else State.LARGE
            found.append((distance[number], Change(call, number, state)))
    return [change for _, change in sorted(found, key=lambda item: item[0])]


def is_buy_in(trials: Trials, change: Change) -> bool:
    return bool(np.isfinite(trials.switches[change.call].end[change.number]))


def dive(trials: Trials, trial: Trial, states: States) -> Trial | None:
    """Close the open switches that are nearest to costing nothing, a batch at a time."""
    best, batch_share = trial, 0.25
    while moves := _most_urgent(trials, trial.x, states):
        if moves[0].call not in trials.limited_alone:  # its other terms may make room for it
            charged = _refit(trials, trial.x, trials.states(trial.x))
            best = charged if charged and charged.beats(best) else best
            if not (best.score[0] or trials.charged):
                break
        batch = moves[: max(int(batch_share * len(moves)), 1)]
        tried = changed(states, *batch)
        closed = _refit(trials, trial.x, tried)
        if not closed and len(batch) > 1:
            batch_share /= 2
            continue
        if not closed and is_buy_in(trials, batch[0]):  # it can also be closed the other way
            other = State.LARGE if batch[0].state is State.OFF else State.OFF
            tried = changed(states, batch[0]._replace(state=other))
            closed = _refit(trials, trial.x, tried)
        trial = closed or trial
        states = tried if closed else changed(states, batch[0]._replace(state=State.ON))
        best = trial if trial.beats(best) else best
    return trials.solve_fixed(best.x)


def improve(trials: Trials) -> None:
    """Leave the best point's local optimum in several ways, as many as the stages allow."""
    for stage in range(trials.task.stages):
        best = trials.best
        if best and stage:  # do without two of its positions, and build the rest anew
            calls = min(_by_urgency(trials), default=(0, trials.charged), key=lambda e: e[0])[1]
            held = closings(trials, best.x, all_open(trials), calls)
            barred = changed(all_open(trials), *held[2 * stage - 2 : 2 * stage])
            start = _refit(trials, best.x, barred) if len(held) > 2 * stage - 2 else None
            best = dive(trials, start, barred) if start else None
        last = trials.solves + _SWAP_SOLVES
        while best and trials.solves < last:
            best = _swap(trials, best)


def _refit(trials: Trials, x: Floats, states: States) -> Trial | None:
    """The best point with these switches. Other positions have other worst rows, too."""
    descent = descend(trials, x, states, is_rough=True) if trials.has_tails else None
    return trials.solve_fixed(descent.x if descent else x, states)


def _by_urgency(trials: Trials, x: Floats | None = None) -> Iterator[tuple[int, list[Call]]]:
    """The counts of each limit, or of each that x breaks, with a rank.

    Which positions are held comes first, then their buy-in levels, and what trades cost last.
    """
    at = None if x is None else trials.task.at(x)
    for constraint in trials.task.constraints:
        calls = [term.call for term in constraint.terms if term.call in trials.switches]
        if calls and (at is None or recheck.excess(constraint, at) > tol.PROMISE):
            has_levels = any(np.isfinite(trials.switches[call].end).any() for call in calls)
            yield has_levels + 2 * (len(calls) < len(constraint.terms)), calls


def _most_urgent(trials: Trials, x: Floats, states: States) -> list[Change]:
    """The closings that help the first of the broken limits, or else the objective."""
    groups = [calls for _, calls in sorted(_by_urgency(trials, x), key=lambda entry: entry[0])]
    found = (closings(trials, x, states, calls) for calls in (*groups, trials.charged))
    return next(filter(None, found), [])


def _swap(trials: Trials, trial: Trial) -> Trial | None:
    """A better point with one position freed, one closed, or both, if there is one."""
    held = trials.states(trial.x)
    for variable in [-1, *_promising(trials, trial, held)[:_ENTERING]]:
        freed = {c: np.where(trials.columns[c] == variable, State.OPEN, s) for c, s in held.items()}
        wider = _refit(trials, trial.x, freed) if variable >= 0 else trial
        if wider is None:
            continue
        if wider.beats(trial):
            return trials.solve_fixed(wider.x) or wider
        x = wider.x
        for change in closings(trials, x, freed, trials.switches):
            if is_buy_in(trials, change):  # on to its other end
                was_large = held[change.call][change.number] == State.LARGE
                x = _moved(
                    trials, x, change._replace(state=State.OFF if was_large else State.LARGE)
                )
        others = {c: np.where(s == State.OPEN, State.ON, State.OPEN) for c, s in freed.items()}
        leaving = _most_urgent(trials, x, others)[:_LEAVING]
        tries = [_moved(trials, x, change) for change in leaving]
        is_news = variable >= 0 and not (leaving and leaving[0].call in trials.limited_alone)
        for point in [x] * is_news + tries:
            swapped = _refit(trials, point, trials.states(point))
            if swapped and swapped.beats(trial):
                return swapped
    return None


def _moved(trials: Trials, x: Floats, change: Change) -> Floats:
    """With the switch's variable at the end that closes it, which sets its other switches too."""
    s, number, x = trials.switches[change.call], change.number, x.copy()
    end = s.end if change.state is State.LARGE else s.target
    x[trials.columns[change.call][number]] = s.sign[number] * end[number]
    return x


def _promising(trials: Trials, trial: Trial, states: States) -> list[int]:
    """The variables that press against a closed switch, hardest first."""
    gains = np.zeros(len(trial.x))
    for call, s in trials.switches.items():
        own = s.sign * trial.prices[trials.columns[call]] * (states[call] != State.ON)
        np.maximum.at(gains, trials.columns[call], np.where(states[call] == State.LARGE, -own, own))
    order = np.argsort(-gains, kind="stable")
    return order[gains[order] > tol.SOLVER].tolist()
