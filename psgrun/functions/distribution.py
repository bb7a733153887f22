"""The distribution of a loss at a point, in the terms that the measures are written in."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices

# Cumulative probabilities carry rounding, which must not move a quantile to the next row.
LEVEL_ROUNDING = 1e-14


class Sides(NamedTuple):
    """The scenarios of positive probability on both sides of a threshold."""

    below: float  # the largest value up to it, or -inf
    above: float  # the least value beyond it, or inf
    first: float  # the probability of the first row with that value
    tail: float  # the probability of all beyond it


def worst_rows(values: Floats, p: Floats, tail: float, floor: float = math.inf) -> Indices:
    """In falling order of value, enough rows to fill the tail, and all those above the floor."""
    count = int(tail * len(values)) + 2
    while count < len(values) // 2:
        least = np.partition(values, -count)[-count]
        rows = np.flatnonzero(values >= min(least, floor))
        if p[rows].sum() > tail:
            return rows[np.argsort(-values[rows])]
        count *= 2
    return np.argsort(-values)


@dataclass(frozen=True, eq=False)
class Sample:
    """A value per scenario."""

    values: Floats
    weights: Floats | None = None  # None if all are equally likely
    find_noise: Callable[[], float] = float  # few measures ask for it

    @classmethod
    def of(cls, values: Floats, p: Floats) -> "Sample":
        """Equal probabilities are left out, which makes quantiles quicker."""
        return cls(values, None if p.min() == p.max() else p)

    @property
    def noise(self) -> float:
        """The size of the terms that each value was summed from."""
        return self.find_noise()

    @property
    def probability(self) -> Floats:
        count = len(self.values)
        return np.full(count, 1 / count) if self.weights is None else self.weights

    def expectation(self, per_row: Floats) -> float:
        return float(
            per_row.sum() / len(per_row) if self.weights is None else self.weights @ per_row
        )

    def listed(self) -> "Sample":
        return self

    def moved(self, factor: float, shift: float = 0.0) -> "Sample":
        return Sample(factor * self.values + shift, self.weights, self.find_noise)

    def absolute(self) -> "Sample":
        return Sample(np.abs(self.values), self.weights, self.find_noise)

    def mean(self) -> float:
        return self.expectation(self.values)

    def mean_square(self) -> float:
        return self.expectation(self.values**2)

    def maximum(self) -> float:
        return float(self.values.max())

    def hinge(self, threshold: float, power: int = 1) -> float:
        excess = self.values - threshold
        np.maximum(excess, 0, out=excess)
        return self.expectation(excess if power == 1 else excess**power)

    def quantile(self, level: float) -> float:
        """The least possible value whose cumulative probability reaches the level."""
        if self.weights is None:
            rank = max(math.ceil((level - LEVEL_ROUNDING) * len(self.values)) - 1, 0)
            return float(np.partition(self.values, rank)[rank])
        order, beyond = self._descending
        allowed = 1 - level + LEVEL_ROUNDING if level < 1 else 0
        rank = min(int(np.searchsorted(beyond, allowed, side="right")), len(order) - 1)
        return float(self.values[order[rank]])

    @cached_property
    def _descending(self) -> tuple[Indices, Floats]:
        # Summed from the top, so that a thin tail keeps its digits.
        order = np.argsort(-self.values)
        order = order[self.probability[order] > 0]
        return order, np.cumsum(self.probability[order])

    def split(self, threshold: float) -> Sides:
        p = self.probability
        beyond = self.values > threshold
        above = np.where(beyond & (p > 0), self.values, np.inf)
        first = int(above.argmin())
        below = np.where(~beyond & (p > 0), self.values, -np.inf).max()
        return Sides(float(below), float(above[first]), float(p[first]), float(p @ beyond))


@dataclass(frozen=True, eq=False)
class PairSums:
    """The sum of two independent samples, evaluated by sorting and not pair by pair."""

    first: Sample
    second: Sample

    @property
    def noise(self) -> float:
        return self.first.noise + self.second.noise

    def listed(self) -> Sample:
        sums = np.add.outer(self.first.values, self.second.values).ravel()
        if self.first.weights is None and self.second.weights is None:
            return Sample(sums, None, lambda: self.noise)
        return Sample(
            sums,
            np.outer(self.first.probability, self.second.probability).ravel(),
            lambda: self.noise,
        )

    def moved(self, factor: float, shift: float = 0.0) -> "PairSums":
        return PairSums(self.first.moved(factor, shift), self.second.moved(factor))

    def mean(self) -> float:
        return self.first.mean() + self.second.mean()

    def mean_square(self) -> float:
        parts = (self.first, self.second)
        return self.mean() ** 2 + sum(part.moved(1, -part.mean()).mean_square() for part in parts)

    def maximum(self) -> float:
        return self.first.maximum() + self.second.maximum()

    @cached_property
    def _sorted(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Possible values and probabilities of both: the second rising and centred."""
        (a, p), (b, q) = (
            (part.values[part.probability > 0], part.probability[part.probability > 0])
            for part in (self.first, self.second)
        )
        order = np.argsort(b, kind="stable")
        middle = b[order[len(b) // 2]]
        return a + middle, p, b[order] - middle, q[order]

    def _tail_sums(self, cut: Indices, power: int) -> Floats:
        _, _, b, q = self._sorted
        return np.append(np.cumsum((q * b**power)[::-1])[::-1], 0)[cut]

    def hinge(self, threshold: float, power: int = 1) -> float:
        a, p, b, _ = self._sorted
        cut = np.searchsorted(b, threshold - a, side="right")
        binomial = (
            math.comb(power, k) * (a - threshold) ** (power - k) * self._tail_sums(cut, k)
            for k in range(power + 1)
        )
        return max(float(p @ sum(binomial, np.zeros(len(a)))), 0.0)

    def split(self, threshold: float) -> Sides:
        a, p, b, q = self._sorted
        cut = np.searchsorted(b, threshold - a, side="right")
        above = a + np.append(b, np.inf)[cut]
        below = a + np.append(b, -np.inf)[cut - 1]
        row = int(above.argmin())
        first = p[row] * q[min(cut[row], len(q) - 1)]
        return Sides(
            float(below.max()), float(above[row]), first, float(p @ self._tail_sums(cut, 0))
        )

    def quantile(self, level: float) -> float:
        a, _, b, _ = self._sorted
        low, high = a.min() + b[0], a.max() + b[-1]
        allowed = 1 - level + LEVEL_ROUNDING if level < 1 else 0
        rounding = 4 * np.spacing(np.abs(a).max() + np.abs(b).max())
        # Each step moves an end onto a sum that occurs, so the search ends on one.
        while high - low > 2 * rounding:
            split = self.split((low + high) / 2)
            low, high = (low, split.below) if split.tail <= allowed else (split.above, high)
        return float(high)


Distribution = Sample | PairSums


def largest(losses: Sequence[Distribution]) -> Sample:
    """The largest loss of each row, with the first one's probabilities."""
    return replace(losses[0].listed(), values=np.max([z.listed().values for z in losses], axis=0))
