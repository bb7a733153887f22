"""A task as sums of a few kinds of term, whose values and slopes NumPy gives without a solver.

Most convex tasks are such sums. Working sets of columns and the smooth first guess rest on this.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats, Indices
from psgrun.data.fold import Fold
from psgrun.functions import rows as fold_rows
from psgrun.functions.kernels import Kernel, Spectrum, Taylor, norm
from psgrun.functions.record import Call

_GATHER_COST = 6  # of copying a row out of a matrix, against multiplying it in place
_CACHED_ENTRIES = 100_000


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
    threshold: int | None = None  # a variable that is taken off every loss

    @cached_property
    def column_of(self) -> Indices:
        """Per variable, its column in the fold, or -1."""
        columns = np.full(self.count, -1)
        columns[self.places] = np.arange(len(self.places))
        return columns

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.fold.matrix.values))

    def values(self, x: Floats) -> Floats:
        own = x[self.places]
        z = self.fold.benchmark() * self.benchmarked
        if own.any():
            z -= fold_rows.product(self.fold, own)
        shift = self.shift if self.threshold is None else self.shift - x[self.threshold]
        return self.factor * (z - self.p @ z if self.centred else z) + shift

    def slopes(self, weights: Floats) -> Floats:
        """Of the weighted sum of the losses, in every variable. It takes one product."""
        slopes = -weights.sum() * self.centre
        slopes[self.places] -= self.factor * _weighted_sum(self.fold, weights)
        return slopes

    @cached_property
    def centre(self) -> Floats:
        """What centring and the threshold take off each row's slopes."""
        centre = np.zeros(self.count)
        if self.centred:
            centre[self.places] = -self.factor * _weighted_sum(self.fold, self.p)
        if self.threshold is not None:
            centre[self.threshold] = 1
        return centre

    def rows(self, index: Indices, variables: Indices, factors: Floats) -> Any:
        """Their slopes but for the centre, times the factors. They are sparse if the matrix is."""
        values, own = self.fold.matrix.values, self.column_of[variables]
        index, factors = fold_rows.matrix_rows(self.fold, index), -self.factor * factors
        if self.is_sparse:
            block = values[index][:, own]
            block.data *= np.repeat(factors, np.diff(block.indptr)) * (own >= 0)[block.indices]
            return block
        if _GATHER_COST * len(own) < values.shape[1]:
            block = values[np.ix_(index, own)]
        elif np.array_equal(own, np.arange(values.shape[1])):
            block = values[index]
        else:
            block = values[index].take(own, axis=1)
        block[:, own < 0] = 0
        block *= factors[:, None]
        return block

    def columns(self, variables: Indices) -> Floats:
        """A row per variable, with the slope of each loss in it."""
        values, own = self.fold.matrix.values, self.column_of[variables]
        block = fold_rows.dense(self.fold.pick(values[:, own])).T
        if self.centred:
            block -= (block @ self.p)[:, None]
        block *= np.where(own < 0, 0, -self.factor)[:, None]
        return block


def _weighted_sum(fold: Fold, weights: Floats) -> Floats:
    """Where few rows have a weight, only those are read."""
    values, rows = fold.matrix.values, np.flatnonzero(weights)
    if len(rows) and (_GATHER_COST * len(rows) > len(weights) or sparse.issparse(values)):
        return fold_rows.weighted_sum(fold, weights)
    total, where = np.zeros(values.shape[1]), fold_rows.matrix_rows(fold, rows)
    size = _CACHED_ENTRIES // (len(total) + 1) + 1
    for part in (slice(start, start + size) for start in range(0, len(rows), size)):
        total += weights[rows[part]] @ values[where[part]]
    return total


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
    designs: tuple[Design, ...]  # the losses are the largest of theirs, row by row
    p: Floats
    tail: float = 0.0
    has_kink: bool = True  # if not, it is `weight * E losses`
    spectrum: Spectrum | None = None  # or it weighs them by rank, and mostly those in the tail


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
    """Minimize the first sum, with each of the others between its bounds.

    With hinges, free variables of the models' own may follow the task's, each with a row.
    """

    sums: list[Sum]
    lower: Floats
    upper: Floats
    rows: dict[str, int | slice]  # each constraint's, among the bounds
    thresholds: dict[tuple[Call, float], int]  # such variables, by call and level
