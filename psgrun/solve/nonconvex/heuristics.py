"""Good points for tasks that are not convex, from a fixed sequence of convex problems."""

from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.functions.record import Call
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.warm_start import warm_start
from psgrun.solve.model.big_m import Fixing, State, states_at
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import most_scenarios
from psgrun.solve.nonconvex.trials import States, Trial, Trials

_SWAP_SOLVES = 160  # after each dive
_ENTERING = 20  # switches tried before a point counts as the best nearby
_LEAVING = 3  # for each of those


class _Change(NamedTuple):
    call: Call
    number: int
    state: State


def find_point(trials: Trials) -> None:
    """One quick pass."""
    task = trials.task
    if task.start is not None:
        trial = trials.solve_fixed(task.start)
    else:
        trial = trials.solve(Fixing(), warm_start(task, Fixing()))
    if trial and _has_tails(trials):
        trial = _shrink_tails(trials, trial, {}, 0.0, 0.5)
    if trial and trials.switches:
        _dive(trials, trial, _all_open(trials))


def improve_point(trials: Trials) -> None:
    """Leave the best point's local optimum in several ways, as many as the stages allow."""
    stages = trials.task.stages
    for stage in range(stages if trials.switches else 0):
        best = trials.best
        if best and stage:  # do without two of its positions, and build the rest anew
            held = _paying(trials, best.x, _all_open(trials))
            barred = _changed(_all_open(trials), *held[2 * stage - 2 : 2 * stage])
            start = trials.solve_fixed(best.x, barred) if len(held) > 2 * stage - 2 else None
            best = _dive(trials, start, barred) if start else None
        last = trials.solves + _SWAP_SOLVES
        while best and trials.solves < last:
            best = _swap(trials, best)
    for stage in range(4 * stages if _has_tails(trials) else 0):
        if best := trials.best:  # take part of the tail back in, and give it up again
            share, pace = (0.0, 0.5, 0.75, 0.9)[stage % 4], 0.6 + 0.3 * stage / (4 * stages)
            _shrink_tails(trials, best, trials.states(best.x), share, pace)


def _has_tails(trials: Trials) -> bool:
    return any(c.function.discrete and not c.function.switches for c in trials.task.calls)


def _shrink_tails(trials: Trials, trial: Trial, states: States, share: float, pace: float) -> Trial:
    """Give up more and more of the worst rows, and minimize the CVaR of the remaining tail."""
    rows = max(most_scenarios(trials.task), len(trial.x))
    while (1 - share) * rows > 10 and share < 0.998:
        share = 1 - (1 - share) * pace
        trial = trials.solve(Fixing(trial.x, share, states), WarmStart(trial.x, 0.5)) or trial
    trial = trials.solve_fixed(trial.x, states) or trial
    while (settled := trials.solve_fixed(trial.x, states)) and settled.beats(trial):
        trial = settled
        if trial.run.stop is Stop.UNBOUNDED:  # every further step would only go further out
            break
    return trial


def _all_open(trials: Trials) -> States:
    return {call: np.full(len(s.cost), State.OPEN) for call, s in trials.switches.items()}


def _changed(states: States, *changes: _Change) -> States:
    states = {call: given.copy() for call, given in states.items()}
    for call, number, state in changes:
        states[call][number] = state
    return states


def _is_buy_in(trials: Trials, change: _Change) -> bool:
    return bool(np.isfinite(trials.switches[change.call].end[change.number]))


def _dive(trials: Trials, trial: Trial, states: States) -> Trial | None:
    """Close the open switches that are nearest to costing nothing, a batch at a time."""
    counted = any(term.call in trials.switches for term in trials.task.objective)
    best, batch_share = trial, 0.25
    while (counted or trial.score[0]) and (paying := _paying(trials, trial.x, states)):
        batch = paying[: max(int(batch_share * len(paying)), 1)]
        tried = _changed(states, *batch)
        closed = trials.solve_fixed(trial.x, tried)
        if not closed and len(batch) > 1:
            batch_share /= 2
            continue
        if not closed and _is_buy_in(trials, batch[0]):  # it can also be closed the other way
            other = State.LARGE if batch[0].state is State.OFF else State.OFF
            tried = _changed(states, batch[0]._replace(state=other))
            closed = trials.solve_fixed(trial.x, tried)
        trial = closed or trial
        states = tried if closed else _changed(states, batch[0]._replace(state=State.ON))
        best = trial if trial.beats(best) else best
    return trials.solve_fixed(best.x)


def _paying(trials: Trials, x: Floats, states: States) -> list[_Change]:
    """For each open switch that costs something at x, the move that frees it, least first."""
    at, found = trials.task.at(x), []
    for call, s in trials.switches.items():
        positions = s.sign * at.of(s.columns)
        steps = trials.scale.columns[trials.task.variables.positions(s.columns)]
        down, up = positions - s.start, s.end - positions
        distance = np.minimum(down, up) / steps / s.cost
        paying = (states[call] == State.OPEN) & (states_at(s, at.of(s.columns)) == State.ON)
        for number in np.flatnonzero(paying & (s.cost > 0)).tolist():
            state = State.OFF if down[number] <= up[number] else State.LARGE
            found.append((distance[number], _Change(call, number, state)))
    return [change for _, change in sorted(found, key=lambda item: item[0])]


def _swap(trials: Trials, trial: Trial) -> Trial | None:
    """A better point with one switch more, one less, or one for another, if there is one."""
    held = trials.states(trial.x)
    for entering in [[], *([change] for change in _promising(trials, trial)[:_ENTERING])]:
        states = _changed(held, *entering)
        wider = trials.solve_fixed(trial.x, states) if entering else trial
        if wider is None:
            continue
        if wider.beats(trial):
            return wider
        others = {call: np.where(s == State.ON, State.OPEN, State.OFF) for call, s in held.items()}
        leaving = _paying(trials, wider.x, others)[:_LEAVING]
        for change in (change for change in entering if _is_buy_in(trials, change)):
            was_large = held[change.call][change.number] == State.LARGE
            leaving.append(change._replace(state=State.OFF if was_large else State.LARGE))
        for change in leaving:
            swapped = trials.solve_fixed(wider.x, _changed(states, change))
            if swapped and swapped.beats(trial):
                return swapped
    return None


def _promising(trials: Trials, trial: Trial) -> list[_Change]:
    """Turn on the closed switches that their variables press against, hardest first."""
    found = []
    for call, states in trials.states(trial.x).items():
        s = trials.switches[call]
        gains = s.sign * trial.prices[trials.task.variables.positions(s.columns)]
        gains = np.where(states == State.LARGE, -gains, gains) * (states != State.ON)
        found += [
            (-gains[k], _Change(call, k, State.ON))
            for k in np.flatnonzero(gains > tol.SOLVER).tolist()
        ]
    return [change for _, change in sorted(found, key=lambda item: item[0])]
