"""The costs that positions switch on, which is what counts and fixed charges are."""

from dataclasses import dataclass

import numpy as np

from psgrun.common.arrays import Flags, Floats

# Optima sit exactly on the thresholds, so a position this close to one, relatively, is on it.
_ON_THRESHOLD = 1e-7


@dataclass(frozen=True, eq=False)
class Switches:
    """Switch i costs `cost[i]` while `start[i] < sign[i] * x[columns[i]] < end[i]`."""

    columns: tuple[str, ...]
    sign: Floats
    target: Floats  # the position from which the threshold is counted
    start: Floats
    end: Floats  # infinite, but for buy-in
    cost: Floats

    def beyond_start(self, positions: Floats) -> Flags:
        rounding = np.minimum(_ON_THRESHOLD * np.abs(self.start), self.start - self.target)
        return positions > self.start + rounding

    def before_end(self, positions: Floats) -> Flags:
        return positions < self.end * (1 - _ON_THRESHOLD)

    def snapped(self, positions: Floats, noise: Floats) -> Floats:
        """With those that only noise leaves in the charged range put on its nearer end."""
        off, large = ~self.beyond_start(positions - noise), ~self.before_end(positions + noise)
        positions = np.where(large, np.maximum(positions, self.end), positions)
        return np.where(off, np.minimum(positions, self.start), positions)
