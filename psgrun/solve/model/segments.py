"""The part of a composite task that is linear between kinks: slopes, distances and the Box."""

from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.solve.model.composite import Composite


class Segment(NamedTuple):
    """Ranges of some variables, within which each sum is linear."""

    lower: Floats
    upper: Floats
    slopes: Floats  # a row per sum


class Segments:
    def __init__(self, composite: Composite, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper = lower, upper
        self.slopes = np.array([each.slopes for each in composite.sums])
        self.constants = np.array([each.constant for each in composite.sums])
        self.distances = [
            (row, *part) for row, each in enumerate(composite.sums) for part in each.distances
        ]

    def rest(self) -> Floats:
        """Where most variables are expected to stay: on a kink, or else as near 0 as they can."""
        x = np.zeros(len(self.lower))
        for _, weights, centres in self.distances:
            x = np.where((weights != 0) & (x == 0), centres, x)
        return np.clip(x, self.lower, self.upper)

    def is_resting(self, x: Floats) -> Flags:
        """Per variable, whether it is on a bound or a kink."""
        resting = (x == self.lower) | (x == self.upper)
        for _, weights, centres in self.distances:
            resting |= (x == centres) & (weights != 0)
        return resting

    def values(self, x: Floats) -> tuple[Floats, Floats]:
        """Each sum's part, and the size of the terms that this is summed from."""
        values = self.slopes @ x + self.constants
        sizes = np.abs(self.slopes) @ np.abs(x) + np.abs(self.constants)
        for row, weights, centres in self.distances:
            values[row] += weights @ np.abs(x - centres)
            sizes[row] += np.abs(weights) @ (np.abs(x) + np.abs(centres))
        return values, sizes

    def pulls(self, x: Floats, gradients: Floats, multipliers: Floats) -> tuple[Floats, Flags]:
        """How fast the Lagrangian falls as each variable goes its better way, and if that is up."""
        slopes, kinks = multipliers @ gradients, np.zeros(len(x))
        for row, weights, centres in self.distances:
            slopes += multipliers[row] * weights * np.sign(x - centres)
            kinks += multipliers[row] * weights * (x == centres)
        up = np.where(x < self.upper, -slopes, -np.inf)
        down = np.where(x > self.lower, slopes, -np.inf)
        return np.maximum(up, down) - kinks, up >= down

    def around(self, x: Floats, gradients: Floats, variables: Indices, rises: Flags) -> Segment:
        """A variable on a kink takes the side above it if it `rises`."""
        x, rises = x[variables], rises[variables]
        lower, upper = self.lower[variables], self.upper[variables]
        slopes = gradients[:, variables]
        for row, all_weights, all_centres in self.distances:
            weights, centres = all_weights[variables], all_centres[variables]
            above = np.where(x == centres, rises, x > centres)
            slopes[row] += np.where(above, weights, -weights)
            lower = np.where(above & (weights != 0), np.maximum(lower, centres), lower)
            upper = np.where(~above & (weights != 0), np.minimum(upper, centres), upper)
        return Segment(lower, upper, slopes)
