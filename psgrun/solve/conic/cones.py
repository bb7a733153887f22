"""The cones that cvxpy compiles to, and the shape of their boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.solve import tolerances as tol


class ConeKind(IntEnum):
    """In the order that conic solvers want them."""

    SECOND_ORDER = 0  # s_0 >= |s_1, ...|
    EXPONENTIAL = 1  # s_1 exp(s_0 / s_1) <= s_2
    POWER = 2  # s_0^a s_1^(1 - a) >= |s_2|


@dataclass(frozen=True, eq=False)
class Cone:
    kind: ConeKind
    columns: Indices
    exponent: float = 0.0


class Cones:
    """All cones of a program side by side. A member is one column of one cone."""

    def __init__(self, cones: Sequence[Cone]) -> None:
        self.kinds = np.array([cone.kind for cone in cones], int)
        self.exponents = np.array([cone.exponent for cone in cones])
        self.columns = np.concatenate([np.zeros(0, int), *(cone.columns for cone in cones)])
        counts = np.array([len(cone.columns) for cone in cones], int)
        self.heads = np.cumsum(counts) - counts  # each cone's first member
        self.owners = np.repeat(np.arange(len(cones)), counts)

    def lengths(self, members: Floats) -> Floats:
        return np.sqrt(np.bincount(self.owners, members * members, len(self.heads)))

    def largest(self, members: Floats) -> Floats:
        return np.maximum.reduceat(np.abs(members), self.heads)

    def radii(self, members: Floats) -> Floats:
        """The lengths without the first members."""
        rest = members.copy()
        rest[self.heads] = 0
        return self.lengths(rest)


class Boundaries:
    """Per cone, a function that is 0 on its boundary and negative inside, with its derivatives.

    For a second-order cone that is the difference of squares, whose Hessian is diagonal. It is
    divided by twice a radius: the point's own, or the given one.
    """

    def __init__(self, cones: Cones, w: Floats, radii: Floats | None = None) -> None:
        self.cones, s = cones, w[cones.columns]
        self.own_radii, head = cones.radii(s), s[cones.heads]
        self.is_smooth = self.own_radii > 0  # if not, there is a corner nearby
        units = self.own_radii if radii is None else radii
        units = np.where(units > 0, units, 1.0)
        self.values = (self.own_radii - head) * (self.own_radii + head) / (2 * units)
        self._diagonal = 1 / units[cones.owners]
        self._diagonal[cones.heads] *= -1
        self.gradients = self._diagonal * s  # per member
        self.depths = (head - self.own_radii) / np.sqrt(1 + self.is_smooth)  # about how far inside
        self._of_three(s, np.flatnonzero(cones.kinds != ConeKind.SECOND_ORDER))

    def _of_three(self, s: Floats, chosen: Indices) -> None:
        """Exponential and power cones bend in the ratio of two members alone."""
        cones, members = self.cones, self.cones.heads[chosen] + np.arange(3)[:, None]
        is_power, a, s = cones.kinds[chosen] == ConeKind.POWER, cones.exponents[chosen], s[members]
        pair = np.where(is_power, s[:2], s[1:])
        is_smooth = pair.min(axis=0) > tol.ROUNDING * np.abs(s).max(axis=0)
        first, second = np.where(is_smooth, pair, 1.0)
        log, mean = np.log(second / first), first**a * second ** (1 - a)
        values = np.where(is_power, np.abs(s[2]) - mean, s[0] - first * log)
        gradients = np.where(
            is_power,
            [-a * mean / first, (a - 1) * mean / second, np.sign(s[2])],
            [np.ones(len(a)), 1 - log, -first / second],
        )
        self.is_smooth[chosen], self.values[chosen] = is_smooth, values
        self.gradients[members], self._diagonal[members] = gradients, 0
        self.depths[chosen] = is_smooth * -values / np.linalg.norm(gradients, axis=0)
        self._pairs = np.where(is_power, members[:2], members[1:])
        self._roots = np.sqrt(np.where(is_power, a * (1 - a) * mean, first)) / [first, -second]

    def hessian(self, weights: Floats) -> tuple[Indices, Indices, Floats]:
        """The rows, columns and entries of their weighted sum's."""
        everything, pairs, roots = np.arange(len(self._diagonal)), self._pairs, self._roots
        rows = np.append(everything, pairs[[0, 0, 1, 1]])
        columns = np.append(everything, pairs[[0, 1, 0, 1]])
        entries = np.append(self._diagonal, roots[[0, 0, 1, 1]] * roots[[0, 1, 0, 1]])
        entries *= weights[self.cones.owners[rows]]
        kept, places = entries != 0, self.cones.columns
        return places[rows[kept]], places[columns[kept]], entries[kept]
