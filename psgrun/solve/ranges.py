"""How far linear functions can go within a task's box and linear constraints.

Every big-M comes from here. A range that the task leaves open stays infinite.
"""

from dataclasses import dataclass

import numpy as np

from psgrun.arrays import Floats, Indices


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
