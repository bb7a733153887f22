"""A proof for a few switches that decides them one by one, the largest position first.

Each bound is a convex program's, with its certificate. So this needs neither a big-M nor an integer
solver, and a tall matrix is screened anew for each program.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.functions.record import Call
from psgrun.solve import tolerances as tol
from psgrun.solve.convex.certify import INEXACT_NOTE, proved_bound
from psgrun.solve.convex.row_generation import generate_rows
from psgrun.solve.model.big_m import Fixing, State
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.nonconvex.counts import Change, all_open, changed, closings, is_buy_in
from psgrun.solve.nonconvex.proof import Proof, stop_note
from psgrun.solve.nonconvex.trials import States, Trials

_SOLVES_PER_STAGE = 60


class _Node(NamedTuple):
    states: States
    bound: float
    x: Floats  # its parent's optimum, or if it `is_solved`, its own
    is_solved: bool = False


def branch(trials: Trials) -> Proof:
    task = trials.task
    start = trials.best.x if trials.best else task.origin
    nodes = [_Node(_propagated(trials, all_open(trials)), -math.inf, start)]
    last = trials.solves + _SOLVES_PER_STAGE * max(task.stages, 1)
    bound, noise, solver, slope = math.inf, 0.0, "", 0.0
    while nodes and trials.solves < last and task.seconds_left():
        node = nodes.pop()
        if not (node.is_solved or trials.is_closed(node.bound)):
            guess = WarmStart(node.x, 3.0)
            relaxation = trials.relaxation(task, Fixing(states=node.states), guess, elastic=False)
            best = trials.feasible
            run = generate_rows(relaxation, cutoff=best.score[1] if best else math.inf)
            own, unseen = proved_bound(relaxation, run)
            node, noise = node._replace(bound=max(own, node.bound)), relaxation.noise(False)
            solver, slope = run.answer.solver, max(slope, unseen)
            if run.answer.w is not None:
                node = node._replace(x=relaxation.point(run.answer.w), is_solved=True)
                trials.offer(run, node.x)
        is_open = node.is_solved and not trials.is_closed(node.bound)
        if is_open and (moves := closings(trials, node.x, node.states, trials.switches)):
            nodes += _children(trials, node, moves[-1])
        else:
            bound = min(bound, node.bound)
    bound = min([bound, *(node.bound for node in nodes)])
    return Proof(stop_note(task) if nodes else INEXACT_NOTE, bound, noise, solver, slope)


def _children(trials: Trials, node: _Node, change: Change) -> Iterator[_Node]:
    for state in (State.OFF, *[State.LARGE] * is_buy_in(trials, change), State.ON):
        decided = changed(node.states, change._replace(state=state))
        if all(room >= 0 for room in _rooms(trials, decided).values()):
            states = _propagated(trials, decided)
            # While a limit on counts alone has room, one more switch in it changes no optimum.
            is_solved = state is State.ON and change.call in trials.limited_alone
            is_solved &= all((states[call] == decided[call]).all() for call in states)
            yield _Node(states, node.bound, node.x, is_solved)


def _rooms(trials: Trials, states: States) -> dict[Call, float]:
    """For each count in a limit on counts alone, how much more it may cost."""
    rooms = {}
    for call, constraint in trials.limited_alone.items():
        most = float(min(constraint.upper, -constraint.lower))
        weights = {term.call: abs(term.coefficient) for term in constraint.terms}
        on = {c: trials.switches[c].cost[states[c] == State.ON].sum() for c in weights}
        used = sum(weights[c] * on[c] for c in weights)
        rooms[call] = (most + tol.PROMISE * abs(most) - used) / weights[call]
    return rooms


def _propagated(trials: Trials, states: States) -> States:
    """With the switches turned off that no limit has room for. A buy-in has two ways to be off."""
    states = changed(states)
    for call, room in _rooms(trials, states).items():
        s, own = trials.switches[call], states[call]
        own[(own == State.OPEN) & np.isinf(s.end) & (s.cost > max(room, 0))] = State.OFF
    return states
