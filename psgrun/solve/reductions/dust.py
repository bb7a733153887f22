"""Positions that lie within a count's threshold go exactly on their target, where that is cheap."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.evaluation import recheck
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.record import Term
from psgrun.functions.switches import Switches
from psgrun.solve import tolerances as tol
from psgrun.solve.model.big_m import State, states_at
from psgrun.solve.task import Outcome, Task, is_feasible, meets

_SHARE_OF_TIME = 0.05


def with_time_for_dust(task: Task) -> Task:
    """A search takes all the time that it is given, so it is given a little less."""
    if not (task.is_timed and _counts(task)):
        return task
    return replace(task, deadline=task.deadline - _SHARE_OF_TIME * task.seconds_left())


def without_dust(task: Task, outcome: Outcome, solve: Callable[[Task], Outcome]) -> Outcome:
    """All of it if that is cheap enough, and else the cheapest part. A note tells what is left."""
    if not outcome.status.succeeded or not (dust := _dust(task, outcome.x)).any():
        return outcome
    value = recheck.total(task.objective, task.at(outcome.x))
    costs = dust * (1.0 if outcome.prices is None else np.abs(outcome.prices[: len(dust)]))
    order = np.lexsort((dust, costs))
    order = order[dust[order] > 0]
    count, allowed = len(order), tol.DUST * abs(value)
    while count and task.seconds_left():
        found, cost = solve(_pinned(task, task.at(outcome.x), order[count:])), np.inf
        if found.status.succeeded and is_feasible(task, at := task.at(found.x)):
            cost = recheck.total(task.objective, at) - value
            if cost < allowed or meets(task, at, value):
                outcome = replace(outcome, at=at)
                break
        summed = np.cumsum(costs[order[:count]])
        if cost < np.inf and summed[-1]:  # the prices tell which part to try next
            count = int(np.count_nonzero(summed * cost / summed[-1] < 0.9 * allowed))
        else:
            count //= 2
    return replace(outcome, notes=outcome.notes + _note(_dust(task, outcome.x)))


def _note(dust: Floats) -> tuple[str, ...]:
    if not (count := np.count_nonzero(dust)):
        return ()
    subject = "1 position lies" if count == 1 else f"{count} positions lie"
    return (
        f"{subject} off target but within a count's threshold, by {dust.sum():.6g} in total; "
        "a threshold of 0 allows none",
    )


def _counts(task: Task) -> list[tuple[Switches, Indices]]:
    """Those that have a say, each with the variables of its switches."""
    terms = (*task.objective, *(t for c in task.constraints if c.is_bounded for t in c.terms))
    calls = (term.call for term in terms if term.coefficient)
    found = (call.function.switches(call) for call in calls if call.function.switches)
    return [(switches, task.variables.positions(switches.columns)) for switches in found]


def _dust(task: Task, x: Floats) -> Floats:
    """Per variable, how far it is from the target of a switch that it leaves off."""
    dust = np.zeros(len(x))
    for s, columns in _counts(task):
        is_off = (states_at(s, x[columns]) == State.OFF) & (s.cost > 0)
        np.maximum.at(dust, columns, is_off * (s.sign * x[columns] - s.target))
    return dust


def _pinned(task: Task, at: Evaluator, spared: Indices) -> Task:
    """The task with bounds in the place of its counts, and dust on the spared variables alone."""
    lower, upper = (np.where(task.integer, at.x, bound) for bound in (task.lower, task.upper))
    for s, columns in _counts(task):
        states = np.where(s.cost > 0, states_at(s, at.x[columns]), State.ON)
        edge = np.where(np.isin(columns, spared), s.start, s.target)
        ends = (
            np.where(states == State.LARGE, s.end, -np.inf),
            np.where(states == State.OFF, edge, np.inf),
        )
        least, most = np.sort(s.sign * np.array(ends), axis=0) + 0.0
        np.maximum.at(lower, columns, least)
        np.minimum.at(upper, columns, most)

    def others(terms: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(term for term in terms if not term.call.function.switches)

    constraints = []
    for c in task.constraints:
        if rest := others(c.terms):
            charge = recheck.total([term for term in c.terms if term not in rest], at)
            constraints.append(
                replace(c, terms=rest, lower=c.lower - charge, upper=c.upper - charge)
            )
    return replace(
        task,
        objective=others(task.objective),
        constraints=tuple(constraints),
        lower=lower,
        upper=upper,
        integer=np.zeros_like(task.integer),
        stages=0,
        start=at.x,
    )
