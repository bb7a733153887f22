"""What a state emits. The parameters are a table with a row per state."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.record import UndefinedError

# Of the observations' own. The likelihood has no maximum, as a state can shrink onto one value.
_LEAST_DEVIATION = 1e-4


@dataclass(frozen=True)
class Normals:
    """A mean and a standard deviation."""

    observed: Floats
    are_probabilities = False

    def names(self, state: int) -> list[str]:
        return [f"mu{state}", f"si{state}"]

    def logs(self, table: Floats) -> Floats:
        means, deviations = table.T[:, :, None]
        if (deviations <= 0).any():
            raise UndefinedError(f"si{deviations.argmin() + 1} must be positive")
        scores = (self.observed - means) / deviations
        return -0.5 * scores * scores - np.log(np.sqrt(2 * np.pi) * deviations)

    def fitted(self, weights: Floats) -> Floats:
        """The likeliest table, for weights of the observations that sum to 1 in each state."""
        means = weights @ self.observed
        variances = np.einsum("it,it->i", weights, (self.observed - means[:, None]) ** 2)
        return np.column_stack([means, np.maximum(np.sqrt(variances), self._least)])

    @cached_property
    def _least(self) -> float:
        return _LEAST_DEVIATION * float(self.observed.std() or abs(self.observed[0]) or 1)

    def features(self) -> Iterator[Floats]:
        """Numbers per observation in which states may differ."""
        yield self.observed
        yield np.abs(self.observed - np.median(self.observed))


@dataclass(frozen=True)
class Symbols:
    """A probability for each distinct value, in rising order."""

    observed: Floats
    are_probabilities = True

    @cached_property
    def _codes(self) -> Indices:
        return np.unique(self.observed, return_inverse=True)[1]

    def names(self, state: int) -> list[str]:
        return [f"b{state}_{symbol + 1}" for symbol in range(self._codes.max() + 1)]

    def logs(self, table: Floats) -> Floats:
        return np.log(table).take(self._codes, axis=1)

    def fitted(self, weights: Floats) -> Floats:
        return np.array([np.bincount(self._codes, row) for row in weights])

    def features(self) -> Iterator[Floats]:
        """The code, and what tends to follow it: the main direction of the counts of pairs."""
        codes, counts = self._codes, np.bincount(self._codes)
        yield codes.astype(float)
        direction = np.cos(np.arange(len(counts)) ** 2.0)
        for _ in range(20):
            along = direction[codes] - direction[codes].mean()
            neighbours = np.roll(along, 1) + np.roll(along, -1)
            direction = np.bincount(codes, neighbours) / counts
            direction /= np.abs(direction).max() or 1
        yield direction[codes]


Emissions = Normals | Symbols
