"""Weights by rank, rounded off so that Newton steps can descend them.

They are a mixture of the sums of the k largest losses. Each sum is rounded as a CVaR is, over a
window of rows around its threshold, and one sort with running sums serves all of them.
"""

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.functions.rows import dense
from psgrun.solve import tolerances as tol
from psgrun.solve.model.composite import Hinge


class RoundedRanks:
    """A term of a descent, as `RoundedHinge` is. Its arrays are in falling order of loss."""

    def __init__(self, row: int, hinge: Hinge, width: float) -> None:
        assert hinge.spectrum is not None
        self.row, self.weight, self.spectrum = row, hinge.weight, hinge.spectrum
        (self.design,) = hinge.designs
        self.width, self._least, self._bias = width, tol.CONVERGED * width, 0.0

    def losses(self, x: Floats) -> Floats:
        return self.design.values(x)

    def _mixture(self, falling: Floats) -> Floats:
        before, own = self.spectrum.by_level(falling)
        return own + np.append(before[1:], 0)

    def move_to(self, z: Floats) -> None:
        self.z, self._order, width = z, np.argsort(-z), self.width
        self._falling = z[self._order]
        self._thresholds, self._sums = _rounded_sums(self._falling, width)
        self._starts, self._stops = np.searchsorted(
            -self._falling, [-width - self._thresholds, width - self._thresholds]
        )
        self._lift_by(0.0)
        value = float(self._factors @ self._sums)
        if not self._factors.any():  # steps would crawl where it is flat, so a slope leads back
            value, self._factors[-1] = -self._rounded[0], -1 / len(z)
        self.value = self.weight * value - self._bias

    def _lift_by(self, lift: float) -> None:
        """Take the levels' factors from losses that are higher by so much."""
        self._lift, self._rounded = lift, np.diff(self._sums, prepend=0) + lift
        self._factors = self._mixture(self._rounded)
        self._bends = np.append(self._factors[:-1], 0) / (2 * self.width)  # the last is linear

    def _true_value(self) -> float:
        return self.weight * float(self._mixture(self._falling) @ np.cumsum(self._falling))

    def _in_windows(self, per_level: Floats) -> Floats:
        """Per row, the sum over the levels whose windows hold it."""
        count = len(per_level) + 1
        changes = np.bincount(self._starts, per_level, count) - np.bincount(
            self._stops, per_level, count
        )
        return np.cumsum(changes[:-1])

    def level(self) -> None:
        """Take off what the rounding adds here, if that is the most so far at this width."""
        if (self.value - (true := self._true_value())) * self.weight > 0:
            self._bias, self.value = self._bias + self.value - true, true

    def narrow(self, factor: float) -> bool:
        """All sums fall, so the next step counts on a rise that keeps the levels' factors."""
        if self.width < self._least:
            return False
        before, count = self._sums, int(np.count_nonzero(self._factors)) or 1
        self.width, self._bias = self.width / factor, 0.0
        self.move_to(self.z)
        self._lift_by((before - self._sums)[count - 1] / count)
        return True

    def bends(self) -> tuple[int, float]:
        """All rows count as bent, until the rounding costs about as little as one swap of rows."""
        cost, count = abs(self.value + self._bias - (true := self._true_value())), len(self.z)
        return 10 * count * (cost > abs(true) * max(tol.PROMISE, count**-2.0)), cost

    def _bent(self) -> Flags:
        return (self._stops - self._starts > 1) & (self._bends > 0)

    def _growth(self) -> Floats:
        """How fast the rows' weights grow as all losses rise, if they depend on more than ranks."""
        rise = self._rounded.std() / 10
        change = self._mixture(self._rounded + rise) - self._mixture(self._rounded - rise)
        return np.cumsum(change[::-1])[::-1] / (2 * rise)

    def gradient(self) -> Floats:
        bends, count = self._bends, len(self.z)
        above = (
            2
            * self.width
            * (bends.sum() - np.cumsum(np.bincount(self._starts, bends, count + 1))[:-1])
        )
        within = self._falling * self._in_windows(bends) + self._in_windows(
            bends * (self.width - self._thresholds)
        )
        return self.weight * self._slopes(
            self._factors[-1] + above + within - (self._lift and self._lift * self._growth())
        )

    def _slopes(self, by_rank: Floats) -> Floats:
        by_row = np.empty(len(by_rank))
        by_row[self._order] = by_rank
        return self.design.slopes(by_row)

    def hessian(self, variables: Indices) -> Floats:
        """Of the term, or of its negative if it is concave. Rows bend about their window's mean."""
        if not self._bends.any():  # the bend ahead must limit the step
            self._lift_by(-self._rounded[len(self.z) // 10])
        sizes, bent = self._stops - self._starts, self._bent()
        places = np.flatnonzero(self._in_windows(1.0 * bent))
        rows = dense(self.design.rows(self._order[places], variables, np.ones(len(places))))
        totals = np.zeros((len(rows) + 1, len(variables)))
        np.cumsum(rows, axis=0, out=totals[1:])
        starts = np.searchsorted(places, self._starts[bent])
        means = totals[starts + sizes[bent]] - totals[starts]
        means *= np.sqrt(self._bends[bent] / sizes[bent])[:, None]
        rows *= np.sqrt(np.abs(self._in_windows(self._bends * bent)[places]))[:, None]
        hessian = rows.T @ rows - means.T @ means
        if (growth := self._growth()).any():
            slopes = self._slopes(growth)[variables]
            hessian += np.outer(slopes, slopes / growth.sum())
        return abs(self.weight) * hessian


def _rounded_sums(falling: Floats, width: float) -> tuple[Floats, Floats]:
    """For each k, where the rows' shares add up to k, and the rounded sum of the k largest.

    The shares' sum is linear between the ends of the rows' windows. The rounded sum is the integral
    of the threshold over k.
    """
    ends = np.append(falling + width, falling - width)
    order = np.argsort(-ends, kind="stable")
    ends, inside = ends[order], np.cumsum(np.where(order < len(falling), 1, -1))
    gains = inside[:-1] * -np.diff(ends) / (2 * width)
    counts = np.append(0, np.cumsum(gains))
    integrals = np.append(0, np.cumsum(gains * (ends[:-1] + ends[1:]) / 2))
    levels = np.arange(1, len(falling) + 1)
    thresholds, last = np.interp(levels, counts, ends), np.searchsorted(counts, levels) - 1
    return thresholds, integrals[last] + (levels - counts[last]) * (ends[last] + thresholds) / 2
