"""The choices of the primitives that are not convex, and the model of a count of switches.

A fixing either makes the choices, which leaves a convex model, or leaves them to binaries.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.record import Call
from psgrun.functions.switches import Switches
from psgrun.solve.conic.program import Linear, ProgramBuilder
from psgrun.solve.model.ranges import OpenRangeError, Ranges
from psgrun.solve.model.smooth_quantiles import SmoothQuantile


class State(IntEnum):
    OPEN = 0  # undecided: anywhere, and not charged
    OFF = 1
    ON = 2
    LARGE = 3  # beyond a buy-in level


@dataclass(frozen=True, eq=False)
class Fixing:
    """Without a reference, a list to fill or ranges, a quantile is bounded by its CVaR."""

    reference: Floats | None = None  # a point whose largest losses are given up
    states: Mapping[Call, Any] = field(default_factory=dict)  # of each call's switches
    share: float = 1.0  # how much of each tail is given up; a CVaR bounds the rest
    keeps_order: bool = False  # with unequal probabilities, those losses stay the largest
    smoothed: list[SmoothQuantile] | None = None  # given this, quantiles are smoothed and join it
    ranges: Ranges | None = None  # given these, binaries choose, and `reference` is a start
    only_bound: bool = False  # with ranges: a quantile is just its lowest value
    start: dict[int, float] = field(default_factory=dict)  # the binaries at the reference


def states_at(switches: Switches, x: Floats) -> Any:
    positions = switches.sign * x
    paying = np.where(switches.before_end(positions), State.ON, State.LARGE)
    return np.where(switches.beyond_start(positions), paying, State.OFF)


def count(
    fixing: Fixing,
    call: Call,
    program: ProgramBuilder,
    columns: Indices,
    steps: Floats,
    unit: float,
) -> Linear:
    """`columns` and `steps` have an entry per switch."""
    assert call.function.switches is not None
    switches = call.function.switches(call)
    start, end, cost = switches.start / steps, switches.end / steps, switches.cost / unit
    position = columns[:, None], switches.sign[:, None]
    if fixing.ranges is None:
        states = fixing.states.get(call, np.full(len(cost), State.OPEN))
        off, large = states == State.OFF, states == State.LARGE
        held = off | large
        bounds = np.where(large, end, -np.inf)[held], np.where(off, start, np.inf)[held]
        program.add_rows([(position[0][held], position[1][held])], *bounds)
        return Linear(np.zeros(0, int), np.zeros(0), cost @ (states == State.ON))
    ends = switches.sign * np.array([fixing.ranges.lower[columns], fixing.ranges.upper[columns]])
    low, high = ends.min(axis=0), ends.max(axis=0)
    possible = (high > start) & (cost > 0)
    buy_in = possible & (high >= end)
    buy_in &= np.isfinite(end)
    if (unbounded := (possible & np.isinf(high)) | (buy_in & np.isinf(low))).any():
        raise OpenRangeError(columns[unbounded])
    # position <= start + (high - start) (on + large), position >= low + (end - low) large
    on = program.add_columns(len(cost), 0.0, possible, integer=True)
    large = program.add_columns(len(cost), 0.0, buy_in, integer=True)
    both = np.column_stack([on, large])
    room = np.column_stack([start - high, (start - high) * buy_in])
    for chosen, extra, lower, upper in (
        (possible, (both, room), -np.inf, start[possible]),
        (buy_in, (large[:, None], (low - end)[:, None]), low[buy_in], np.inf),
    ):
        parts = [(where[chosen], values[chosen]) for where, values in (position, extra)]
        program.add_rows(parts, lower, upper)
    program.add_rows([(both[buy_in], np.ones((buy_in.sum(), 2)))], -np.inf, 1.0)
    if fixing.reference is not None:
        states = states_at(switches, fixing.reference[columns])
        fixing.start.update(
            zip(on.tolist(), (possible & (states == State.ON)).tolist(), strict=True)
        )
        fixing.start.update(
            zip(large.tolist(), (buy_in & (states == State.LARGE)).tolist(), strict=True)
        )
    return Linear(on, cost)
