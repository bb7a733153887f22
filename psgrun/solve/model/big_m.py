"""The two primitives that are not convex: an order statistic and a count of switches.

A plan either makes their choices, which leaves a convex model, or leaves them to binaries.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.functions import rows as fold_rows
from psgrun.functions.distribution import Sample
from psgrun.functions.families.tails import cvar_model
from psgrun.functions.record import Call
from psgrun.functions.switches import Switches
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear, ProgramBuilder, single
from psgrun.solve.model.losses import PieceLoss
from psgrun.solve.model.pieces import Largest


@dataclass(frozen=True, eq=False)
class Ranges:
    """In scaled units."""

    lower: Floats
    upper: Floats
    budget: tuple[Floats, float] | None  # the equality with most variables: slopes, right side

    def highest(self, columns: Indices, slopes: Floats) -> Floats:
        """An upper bound on each row of `slopes @ w[columns]`."""
        if self.budget is None or not np.isfinite([self.lower, self.upper]).all():
            return _over_box(slopes, self.lower[columns], self.upper[columns])
        # A continuous knapsack: the bound holds for any price of the budget, and the price at
        # which the budget runs out makes it exact.
        weights, right = self.budget
        wide = np.zeros((len(slopes), len(weights)))
        wide[:, columns] = slopes
        paid = np.flatnonzero(weights)
        ratios = wide[:, paid] / weights[paid]
        order = np.argsort(-ratios, axis=1)
        room = (np.abs(weights) * (self.upper - self.lower))[paid]
        least = -_over_box(-weights[None], self.lower, self.upper)[0]
        last = np.minimum(
            (np.cumsum(room[order], axis=1) < right - least).sum(axis=1), len(paid) - 1
        )
        rows = np.arange(len(slopes))
        price = ratios[rows, order[rows, last]]
        return price * right + _over_box(wide - price[:, None] * weights, self.lower, self.upper)


def _over_box(slopes: Floats, lower: Floats, upper: Floats) -> Floats:
    return np.where(slopes == 0, 0, slopes * np.where(slopes > 0, upper, lower)).sum(axis=1)


_CHUNK_ROWS = 20_000


class State(IntEnum):
    OPEN = 0  # undecided: anywhere, and not charged
    OFF = 1
    ON = 2
    LARGE = 3  # beyond a buy-in level


class OpenRangeError(Exception):
    """No big-M can be derived. The argument holds the variables that lack a bound."""


@dataclass(frozen=True, eq=False)
class Fixing:
    reference: Floats | None = None  # a point whose largest losses are given up
    share: float = 0.0  # how much of each tail is given up; a CVaR bounds the rest
    states: Mapping[Call, Any] = field(default_factory=dict)  # of each call's switches
    ranges: Ranges | None = None  # given these, binaries choose, and `reference` is a start
    only_bound: bool = False  # with ranges: an order statistic is just its lowest value
    start: dict[int, float] = field(default_factory=dict)  # the binaries at the reference


def states_at(switches: Switches, x: Floats) -> Any:
    positions = switches.sign * x
    paying = np.where(switches.before_end(positions), State.ON, State.LARGE)
    return np.where(switches.beyond_start(positions), paying, State.OFF)


def _given_up(losses: Floats, p: Floats, mass: float) -> Flags:
    """The largest losses, as many as have no more than this probability."""
    order = np.argsort(-losses, kind="stable")
    chosen = np.zeros(len(p), bool)
    chosen[order[np.cumsum(p[order]) <= mass * (1 + tol.SOLVER)]] = True
    return chosen


def order_statistic(fixing: Fixing, loss: PieceLoss, tail: float) -> Any:
    if fixing.ranges is not None:
        return loss.model.placeholder((), lambda _: _with_binaries(fixing, loss, tail))
    p = loss.probability
    if fixing.reference is not None:
        losses = loss.values(fixing.reference[loss.model.scaling.columns])
        p = np.where(_given_up(losses, p, fixing.share * tail), 0, p)
    left = 0.0 if fixing.share == 1 else max(tail - (1 - p.sum()), 0.0)
    return cvar_model(loss.reweighted(p / p.sum()), 1 - left / p.sum())


def _with_binaries(fixing: Fixing, loss: PieceLoss, tail: float) -> Linear:
    """Z_j <= t + B_j y_j for every row, with the y_j of probability `tail` at most."""
    scaling, program, ranges, p = (
        loss.model.scaling,
        loss.model.scaling.program,
        fixing.ranges,
        loss.probability,
    )
    assert ranges is not None and isinstance(loss.pieces, Largest)
    pieces = loss.pieces.parts

    def highest(sign: float) -> Floats:
        ends = []
        for part in pieces:
            for start in range(0, len(p), _CHUNK_ROWS):
                rows = scaling.scaled(part.rows(np.arange(start, min(start + _CHUNK_ROWS, len(p)))))
                slopes = sign * fold_rows.dense(rows.slopes)
                ends.append(ranges.highest(scaling.columns, slopes) + sign * rows.constant)
        return np.concatenate(ends).reshape(-1, len(p))

    floor = Sample((-highest(-1.0)).max(axis=0), p).quantile(1 - tail)
    if fixing.only_bound:
        return single(program.add_column(floor))
    heights = highest(1.0) - floor
    if not np.isfinite(heights).all():
        raise OpenRangeError(
            scaling.columns[np.isinf(ranges.upper - ranges.lower)[scaling.columns]]
        )
    column = program.add_column(floor)
    rows = np.flatnonzero((heights.max(axis=0) > 0) & (p > 0))
    binaries = program.add_columns(len(rows), 0.0, 1.0, integer=True)
    for part, height in zip(pieces, heights[:, rows], strict=True):
        value = scaling.scaled(part.rows(rows))
        parts = [
            (value.columns, value.slopes),
            (np.array([column]), -np.ones((len(rows), 1))),
            (binaries[:, None], -np.maximum(height, 0)[:, None]),
        ]
        program.add_rows(parts, -np.inf, -value.constant)
    program.add_row(
        Linear(binaries, p[rows] / p.max()), -np.inf, tail / p.max() * (1 + tol.ROUNDING)
    )
    if fixing.reference is not None:
        chosen = _given_up(loss.values(fixing.reference[scaling.columns]), p, tail)
        fixing.start.update(zip(binaries.tolist(), chosen[rows].tolist(), strict=True))
    return single(column)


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
