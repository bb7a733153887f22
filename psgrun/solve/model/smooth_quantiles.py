"""A quantile with its steps smoothed out, which the program knows by one tangent.

It is the t at which E ramp((Z - t) / width) is the tail's probability, where the ramp rises from 0
to 1 between -1 and 1. Its gradient is the mean of the rows on the ramp.
"""

from typing import Any, NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.functions import rows as fold_rows
from psgrun.functions.distribution import Sample
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear, single
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.cutting_planes import bound_by
from psgrun.solve.model.pair_sums import Pairing, PairRamp
from psgrun.solve.model.pieces import Pieces
from psgrun.solve.model.screening import smallest

_FEWEST_ROWS = 8  # that tell how a tail is spread
_SHOWN_ROWS = 60  # that tell whether a matrix takes only a few values
_MOST_CORRECTIONS = 12


class Band(NamedTuple):
    losses: Floats
    p: Floats
    slopes: Floats  # in scaled units
    copies: float  # of each row, on average


class Ramp:
    """Over the losses at one point. Only the rows near the first threshold are looked at again."""

    def __init__(self, pieces: Pieces, p: Floats, x: Floats, width: float, level: float) -> None:
        y, piece = pieces.top(pieces.base(x))
        self.start = Sample.of(y, p).quantile(level)
        self.pieces, self.width = pieces, width
        self.index = np.flatnonzero(np.abs(y - self.start) < 2 * width)
        self.y, self.p, self.piece = y[self.index], p[self.index], piece[self.index]
        self.beyond = float(p @ (y >= self.start + 2 * width))

    def at(self, threshold: float) -> tuple[float, float]:
        """The smoothed probability above the threshold, and the probability on the ramp."""
        u = np.clip((self.y - threshold) / self.width, -1, 1)
        self.weights = 1.5 * self.p * (1 - u * u)
        return self.beyond + float(self.p @ (2 + u * (3 - u * u))) / 4, float(self.weights.sum())

    def slopes(self) -> Floats:
        """The sum of the rows on the last ramp, each times its probability there."""
        on = self.weights > 0
        return self.weights[on] @ self.pieces.rows(self.index[on], self.piece[on]).slopes


class SmoothQuantile:
    """With a `pairing`, the pieces are a sample of its pairs, and only guide the steps."""

    def __init__(
        self, scaling: CallScaling, pieces: Pieces, p: Floats, level: float, pairing: Pairing | None
    ) -> None:
        self.scaling, self.pieces, self.p, self.pairing = scaling, pieces, p, pairing
        count = 1 / float(p @ p)  # of equally likely rows that would say as much
        self.side = min(max(min(level, 1 - level), _FEWEST_ROWS / count), 0.5)  # the thinner one
        if pairing:
            count = 1 / float(pairing.p @ pairing.p * pairing.q @ pairing.q)
        self.level = min(max(level, 0.5 / count), 1 - 0.5 / count)
        self.count, self.copies = count, 1.0  # resampled data hold each row several times
        self.rows: list[int] = []  # its tangents, of which only the last holds

    def bind(self, cost: float | None) -> Linear:
        self.column, self.cost = self.scaling.program.add_column(), cost
        return single(self.column)

    def losses(self, w: Floats) -> tuple[Sample, Indices]:
        y, piece = self.pieces.top(self.pieces.base(self.scaling.x(w)))
        return Sample.of(y, self.p), piece

    @property
    def tail_rows(self) -> float:
        """How many distinct rows the thinner side is worth."""
        return self.side * self.count / self.copies

    def band(self, z: Sample, piece: Indices, middle: float, count: int) -> Band:
        """About so many distinct rows, whose losses are nearest to the middle."""
        distances = np.where(self.p > 0, np.abs(z.values - middle), np.inf)
        index = smallest(distances, int(count * self.copies))
        slopes = fold_rows.dense(self.scaling.scaled(self.pieces.rows(index, piece[index])).slopes)
        marks = z.values[index] + 1j * (slopes * np.sqrt(np.arange(slopes.shape[1]) + 2)).sum(
            axis=1
        )
        _, first, group = np.unique(marks, return_index=True, return_inverse=True)
        p: Any = np.bincount(group, self.p[index])
        return Band(z.values[index[first]], p, slopes[first], len(index) / len(first))

    def measure(self, w: Floats) -> None:
        """Find the tail's mean excess, which is the unit of widths, and how the quantile bends.

        For elliptical losses the Hessian is the covariance of the rows at the quantile, times the
        rate at which their density falls. Unlike the sample's own Hessian, that is never concave.
        """
        z, piece = self.losses(w)
        outward = z if self.level >= 0.5 else z.moved(-1)
        excess = outward.hinge(outward.quantile(1 - self.side)) / self.side
        size = self.scaling.size
        self.spread = excess if excess > tol.ALMOST * size else size
        count = max(min(int(self.side * len(self.p)), 500), 4 * len(self.scaling.columns) + 20)
        top = z.quantile(self.level)
        *_, slopes, self.copies = self.band(z, piece, top, count)
        self.takes_few_values = len(np.unique(slopes[:_SHOWN_ROWS])) < slopes[:_SHOWN_ROWS].size / 3
        centred = slopes - slopes.mean(axis=0)
        hessian = centred.T @ centred
        hessian[np.diag_indices_from(hessian)] += tol.ALMOST * (slopes * slopes).sum(axis=0)
        self.hessian = hessian * (size / self.spread / len(slopes))
        self.gradient, self.value = slopes.mean(axis=0), top / size
        self.centre = w[self.scaling.columns]

    def expand(self, w: Floats, share: float) -> tuple[float, Floats]:
        """The value and gradient in scaled units, for a width of this share of the spread."""
        x, size, width = self.scaling.x(w), self.scaling.size, share * self.spread
        ramp: Ramp | PairRamp
        if self.pairing:
            ramp, threshold = self.pairing.ramp(x, width), self.tangent(w) * size
            low, high = ramp.a[-1] + ramp.b[0] - width, ramp.a[0] + ramp.b[-1] + width
        else:
            ramp = Ramp(self.pieces, self.p, x, width, self.level)
            threshold, low, high = ramp.start, ramp.start - width, ramp.start + width
        for _ in range(_MOST_CORRECTIONS):  # Newton's method, within a bracket
            above, inside = ramp.at(threshold)
            surplus = above - (1 - self.level)
            step = 2 * width * surplus / inside if inside > 0 else np.inf
            if abs(step) < 0.03 * width:
                return (threshold + step) / size, ramp.slopes() * self.scaling.steps / size / inside
            low, high = (threshold, high) if surplus > 0 else (low, threshold)
            threshold = threshold + step if low < threshold + step < high else (low + high) / 2
        return threshold / size, self.gradient

    def tangent(self, w: Floats) -> float:
        return self.value + float(self.gradient @ (w[self.scaling.columns] - self.centre))

    def move(self, w: Floats, value: float, gradient: Floats) -> None:
        """Put the tangent at this point in the place of the last one."""
        self.centre, self.value, self.gradient = w[self.scaling.columns], value, gradient
        self.scaling.program.release(self.rows[-1:])
        tangent = Linear(self.scaling.columns, gradient, value - gradient @ self.centre)
        self.rows.append(bound_by(self.scaling, self.column, tangent))
