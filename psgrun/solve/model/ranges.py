"""How far variables, and rows over them, can go. Every big-M comes from here."""

from dataclasses import dataclass, replace

import numpy as np

from psgrun.common.arrays import Floats, Indices


class OpenRangeError(Exception):
    """No big-M can be derived. The argument holds the variables that lack a bound, if any do."""


@dataclass(frozen=True, eq=False)
class Ranges:
    """In scaled units."""

    lower: Floats
    upper: Floats
    budget: tuple[Floats, float] | None  # the equality with most variables: slopes, right side

    def within(self, centre: Floats, radius: float) -> "Ranges":
        lower, upper = (np.clip(centre + d, self.lower, self.upper) for d in (-radius, radius))
        return replace(self, lower=lower, upper=upper)

    def highest(self, columns: Indices, slopes: Floats) -> Floats:
        """An upper bound on each row of `slopes @ w[columns]`."""
        lower, upper = self.lower[columns], self.upper[columns]
        if self.budget is None or not np.isfinite([lower, upper]).all():
            return _over_box(slopes, lower, upper)
        weights, right = self.budget
        others = np.flatnonzero(~np.isin(np.arange(len(weights)), columns) & (weights != 0))
        places = np.append(columns, others)
        weights, lower, upper = weights[places], self.lower[places], self.upper[places]
        if not (weights.any() and np.isfinite([lower, upper]).all()):
            return _over_box(slopes, lower[: len(columns)], upper[: len(columns)])
        slopes = np.pad(slopes, ((0, 0), (0, len(others)))) if len(others) else slopes
        price = _price(slopes, weights, upper - lower, right + _over_box(-weights, lower, upper))
        return price * right + _over_box(slopes - price[:, None] * weights, lower, upper)


def _price(slopes: Floats, weights: Floats, widths: Floats, free: Floats) -> Floats:
    """A continuous knapsack's bound holds for any price of the budget.

    It is exact for the price at which the free part of the budget runs out.
    """
    paid = np.flatnonzero(weights)
    ratios, room = slopes.T[paid] / weights[paid, None], (np.abs(weights) * widths)[paid]
    if room.min() >= 0.999 * free:  # any one variable can take it all
        return ratios.max(axis=0)
    order = np.argsort(-ratios, axis=0)
    last = np.minimum((np.cumsum(room[order], axis=0) < free).sum(axis=0), len(paid) - 1)
    rows = np.arange(len(slopes))
    return ratios[order[last, rows], rows]


def _over_box(slopes: Floats, lower: Floats, upper: Floats) -> Floats:
    if np.isfinite([lower, upper]).all():
        return slopes @ lower + np.maximum(slopes, 0) @ (upper - lower)
    return np.where(slopes == 0, 0, slopes * np.where(slopes > 0, upper, lower)).sum(axis=-1)
