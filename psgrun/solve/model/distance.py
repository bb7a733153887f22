"""A weighted L1 distance in a program: |d| = s d + 2 max(-s d, 0), for the guess's side s."""

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.solve.conic.program import Linear, ProgramBuilder, summed
from psgrun.solve.scaling.scale import Scale
from psgrun.solve.task import Task


def add_distance(
    program: ProgramBuilder,
    cost: float | None,
    task: Task,
    scale: Scale,
    guess: Floats,
    places: Indices,
    weights: Floats,
    centres: Floats,
) -> Linear:
    """Only a variable that the Box lets cross its centre needs a row, and a column that pays."""
    lower, upper, steps = task.lower[places], task.upper[places], scale.columns[places]
    sides = np.where((centres <= lower) | ((guess[places] >= centres) & (centres < upper)), 1, -1)
    value = Linear(places, sides * weights * steps, -(sides * weights) @ centres)
    crosses = (lower < centres) & (centres < upper) & (weights > 0)
    if not crosses.any():
        return value
    prices, sides = 2 * (weights * steps)[crosses], sides[crosses]
    if cost is None:
        excess = program.add_columns(len(prices), 0.0)
        value = summed([value, Linear(excess, prices)])
    else:
        excess = program.add_excess(cost * prices)
    entries = -np.column_stack([sides, np.ones(len(sides))])
    parts = [(np.column_stack([places[crosses], excess]), entries)]
    program.add_rows(parts, -np.inf, -sides * (centres / steps)[crosses])
    return value
