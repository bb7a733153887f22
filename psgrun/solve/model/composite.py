"""A task as sums of a few kinds of term, whose values and slopes NumPy gives without a solver.

Most convex tasks are such sums. Working sets of columns and the smooth first guess rest on this.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.data.fold import Fold
from psgrun.functions import rows as fold_rows
from psgrun.functions.kernels import Kernel, Taylor, norm


@dataclass(frozen=True, eq=False)
class Design:
    """The losses `factor * (b - A x) + shift`, with `b - A x` less its mean if `centred`."""

    fold: Fold
    places: Indices  # of the fold's columns among the task's variables
    count: int  # of those variables
    p: Floats
    factor: float = 1.0
    shift: float = 0.0
    centred: bool = False
    benchmarked: bool = True

    @cached_property
    def column_of(self) -> Indices:
        """Per variable, its column in the fold, or -1."""
        columns = np.full(self.count, -1)
        columns[self.places] = np.arange(len(self.places))
        return columns

    def values(self, x: Floats) -> Floats:
        own = x[self.places]
        z = self.fold.benchmark() * self.benchmarked
        if own.any():
            z -= fold_rows.product(self.fold, own)
        return self.factor * (z - self.p @ z if self.centred else z) + self.shift

    def slopes(self, weights: Floats) -> Floats:
        """Of the weighted sum of the losses, in every variable. It takes one product."""
        if self.centred:
            weights = weights - weights.sum() * self.p
        slopes = np.zeros(self.count)
        if weights.any():
            slopes[self.places] = fold_rows.weighted_sum(self.fold, -self.factor * weights)
        return slopes

    def columns(self, variables: Indices) -> Floats:
        """A row per variable, with the slope of each loss in it."""
        values, own = self.fold.matrix.values, self.column_of[variables]
        block = fold_rows.dense(self.fold.pick(values[:, own])).T
        if self.centred:
            block -= (block @ self.p)[:, None]
        block *= np.where(own < 0, 0, -self.factor)[:, None]
        return block


def _mean_square(z: Floats, p: Floats) -> Taylor:
    return Taylor(float(p @ (z * z)), 2 * p * z, 2 * p)


MEAN_SQUARE, ROOT_MEAN_SQUARE = Kernel(_mean_square), norm(2)


class Smooth(NamedTuple):
    """`weight * kernel(losses)`."""

    weight: float
    design: Design
    kernel: Kernel

    @property
    def bends_evenly(self) -> bool:
        """Whether its curvatures are always the probabilities, times one number."""
        return self.kernel in (MEAN_SQUARE, ROOT_MEAN_SQUARE)


class Hinge(NamedTuple):
    """`weight * E (losses)+`. With a tail, the least `weight * (tail * t + E (losses - t)+)`."""

    weight: float
    design: Design
    tail: float | None


class Distances(NamedTuple):
    """`weights . |x - centres|`."""

    weights: Floats
    centres: Floats


@dataclass(eq=False)
class Sum:
    """The objective, or one row of a constraint."""

    slopes: Floats
    constant: float = 0.0
    smooth: list[Smooth] = field(default_factory=list)
    hinges: list[Hinge] = field(default_factory=list)
    distances: list[Distances] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Composite:
    """Minimize the first sum, with each of the others between its bounds."""

    sums: list[Sum]
    lower: Floats
    upper: Floats
    rows: dict[str, int | slice]  # each constraint's, among the bounds
