"""A hinge whose kinks are rounded off over a width, so that Newton steps can descend it.

The largest of a row's pieces is taken one piece at a time, as `y + (piece - y)+`, and the hinge's
own kink comes last. Each of these links is a parabola within the width of its kink. Only the rows
within the width bend, and only they are read for the Hessian.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.functions.distribution import Sample
from psgrun.functions.rows import dense
from psgrun.solve import tolerances as tol
from psgrun.solve.model.composite import Hinge

_BATCH_ENTRIES = 200_000  # of dense rows that stay in the processor's cache
_ROWS_PER_VARIABLE, _FEWEST_ROWS = 6, 1000  # that stand for all dense rows in a Hessian
_MOST_ROOT_STEPS = 30
_MOST_STUCK = 2  # narrowings in a row that shed no rows


class _Narrowing(NamedTuple):
    bent: float  # how many rows bent before it
    shares: Floats  # likewise
    reach: float  # how far it moves the shares in all, if the point stays


@dataclass(eq=False)
class _Link:
    shares: Floats  # per row, the slope of the rounded kink
    bent: Flags
    has_tail: bool  # whether the kink moves, so that the shares add up to a tail

    @classmethod
    def at(cls, excess: Floats, width: float, has_tail: bool = False) -> tuple["_Link", Floats]:
        """With the rounded `excess+`."""
        shares = _shares(excess, width)
        value = shares * (excess + width * (1 - shares))
        return cls(shares, np.abs(excess) < width, has_tail), value


class RoundedHinge:
    """A term of a descent. Its `z` has a row of losses for each piece."""

    def __init__(self, row: int, hinge: Hinge, width: float) -> None:
        self.row = row  # the sum that it belongs to
        self.weight, self.designs, self.p, self.tail, self.has_kink, _ = hinge
        self.width, self._least = width, tol.ALMOST * width
        self._slopes: Floats = np.zeros((len(self.designs), len(self.p)))  # those in the gradient
        self._gradient = np.zeros(self.designs[0].count)
        self._bias = 0.0  # what is taken off its value
        self._last, self._stuck = _Narrowing(np.inf, np.zeros(1), 0.0), 0

    def losses(self, x: Floats) -> Floats:
        return np.array([design.values(x) for design in self.designs])

    def move_to(self, z: Floats) -> None:
        self.z, self._links, y, t = z, [], z[0], 0.0
        for piece in z[1:]:
            link, excess = _Link.at(piece - y, self.width)
            self._links.append(link)
            y = y + excess
        if self.has_kink:
            t = _threshold(self.width, self.tail, y, self.p) if self.tail else 0.0
            link, y = _Link.at(y - t, self.width, self.tail > 0)
            self._links.append(link)
        self.value = self.weight * (float(self.p @ y) + self.tail * t) - self._bias

    def level(self) -> None:
        """Take off what the rounding adds here, if that is the most so far at this width.

        It would put a limit out of reach. An amount that also fell would make the steps swing.
        """
        y = self.z.max(axis=0)
        t = Sample.of(y, self.p).quantile(1 - self.tail) if self.tail else 0.0
        excess = np.maximum(y - t, 0) if self.has_kink else y
        true = self.weight * (self.p @ excess + self.tail * t)
        if (self.value - true) * self.weight > 0:
            self._bias, self.value = self._bias + self.value - true, true

    def narrow(self, factor: float) -> bool:
        """Unless the bent rows seem to be on their kinks, where no width would shed them.

        The next step counts on the same rows bending further.
        """
        links, count, reach = self._links, self.bends()[0], 0.0
        shares, last = np.array([link.shares for link in links]), self._last
        # Rows that are merely well within the width stay too, but their shares move on.
        is_still = np.abs(shares - last.shares).sum() <= last.reach / 2
        self._stuck = self._stuck + 1 if is_still and count > 0.9 * last.bent else 0
        if self.width < self._least or self._stuck >= _MOST_STUCK:
            return False
        self.width, self._bias = self.width / factor, 0.0
        self.move_to(self.z)
        for link in links:
            mass = self.p @ link.bent
            middle = self.p @ (link.shares * link.bent) / mass if link.has_tail and mass else 0.5
            change = (factor - 1) * (link.shares - middle) * link.bent
            link.shares += change
            reach += np.abs(change).sum()
        self._links, self._last = links, _Narrowing(count, shares, reach)
        return True

    def bends(self) -> tuple[int, float]:
        """How many rows bend, and what the rounding costs on them."""
        count, cost = 0, 0.0
        for link, weights in zip(self._links, self._chain()[1], strict=True):
            count += int(np.count_nonzero(link.bent & (weights > 0)))
            cost += weights @ np.minimum(link.shares, 1 - link.shares) ** 2
        return count, abs(self.weight) * self.width * cost

    def _chain(self) -> tuple[Floats, list[Floats]]:
        """Per row, the slope in each piece, and the slope in each link's value."""
        slopes, weights = np.empty(self.z.shape), [self.p] * self.has_kink
        slopes[0] = self.p * self._links[-1].shares if self.has_kink else self.p
        for piece in range(len(slopes) - 1, 0, -1):
            weights.insert(0, np.maximum(slopes[0], 0))
            slopes[piece] = slopes[0] * self._links[piece - 1].shares
            slopes[0] -= slopes[piece]
        return slopes, weights

    def gradient(self) -> Floats:
        """In all variables. Only the rows whose slopes have changed are read."""
        slopes = self._chain()[0]
        for design, change in zip(self.designs, slopes - self._slopes, strict=True):
            self._gradient += design.slopes(change)
        self._slopes = slopes
        return self.weight * self._gradient

    def hessian(self, variables: Indices) -> Floats:
        """Of the term, or of its negative if it is concave."""
        hessian = np.zeros((len(variables),) * 2)
        mixed: Floats = np.ones((1, len(self.p)))  # the pieces' shares in the largest so far
        most = _ROWS_PER_VARIABLE * len(variables) + _FEWEST_ROWS
        for link, weights in zip(self._links, self._chain()[1], strict=True):
            factors = mixed  # of the pieces, in the excess over this link's kink
            if len(mixed) < len(self.designs):
                factors = np.vstack([-mixed, np.ones(len(self.p))])
                mixed = np.vstack([mixed * (1 - link.shares), link.shares])
            rows = np.flatnonzero(link.bent & (weights > 0))
            total = weights[rows].sum() * abs(self.weight) / (2 * self.width)
            if len(rows) > most and not self.designs[0].is_sparse:
                rows = rows[np.arange(most) * len(rows) // most]
            if len(rows):
                roots = np.sqrt(weights[rows] * (total / weights[rows].sum()))
                hessian += self._gram(variables, rows, factors[:, rows], roots, link.has_tail)
        return hessian

    def _gram(
        self, variables: Indices, rows: Indices, factors: Floats, roots: Floats, has_tail: bool
    ) -> Floats:
        """Of these sums of the pieces' rows. Means come off last, so that sparse rows stay so."""
        count, designs, factors = len(variables), self.designs[: len(factors)], factors * roots
        beside = np.vstack([factors, roots])
        gram, crossed = np.zeros((count, count)), np.zeros((len(beside), count))
        size = len(rows) if designs[0].is_sparse else max(_BATCH_ENTRIES // count, count)
        for part in (slice(start, start + size) for start in range(0, len(rows), size)):
            block = designs[0].rows(rows[part], variables, factors[0, part])
            for design, own in zip(designs[1:], factors[1:], strict=True):
                block = block + design.rows(rows[part], variables, own[part])
            gram += dense(block.T @ block)
            crossed += beside[:, part] @ block
        if (means := np.array([design.centre[variables] for design in designs])).any():
            shifts = beside @ factors.T @ means
            lost = means.T @ (crossed - shifts / 2)[:-1]
            gram -= lost + lost.T
            crossed -= shifts
        if has_tail:  # the kink follows the bent rows' mean
            gram -= np.outer(crossed[-1], crossed[-1] / (roots @ roots))
        return gram


def _shares(excess: Floats, width: float) -> Floats:
    return np.clip(excess / (2 * width) + 0.5, 0, 1)


def _threshold(width: float, tail: float, z: Floats, p: Floats) -> float:
    """Where the rows' shares add up to the tail. That is within the width of the quantile."""
    quantile = Sample.of(z, p).quantile(1 - tail)
    above, below = z > quantile + 3 * width, z < quantile - 3 * width
    near, rest = np.flatnonzero(~(above | below)), tail - p @ above
    z, p = z[near] - quantile, p[near]
    t, low, high = 0.0, -2 * width, 2 * width
    for _ in range(_MOST_ROOT_STEPS):  # Newton's, within a bracket; the sum is piecewise linear
        surplus, bent = p @ _shares(z - t, width) - rest, p @ (np.abs(z - t) < width)
        if abs(surplus) <= tol.SOLVER * tail:
            break
        low, high = (t, high) if surplus > 0 else (low, t)
        t += 2 * width * surplus / bent if bent else np.inf
        t = t if low < t < high else (low + high) / 2
    return float(quantile + t)
