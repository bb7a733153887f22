"""The cones that cvxpy compiles to, and the shape of their boundaries."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.solve import tolerances as tol


class ConeKind(IntEnum):
    """In the order that conic solvers want them."""

    SECOND_ORDER = 0  # s_0 >= |s_1, ...|
    EXPONENTIAL = 1  # s_1 exp(s_0 / s_1) <= s_2
    POWER = 2  # s_0^a s_1^(1 - a) >= |s_2|


class Boundary(NamedTuple):
    """A convex function that is 0 on the boundary and negative inside, with its derivatives."""

    value: float
    gradient: Floats
    hessian: Floats


@dataclass(frozen=True, eq=False)
class Cone:
    kind: ConeKind
    columns: Indices
    exponent: float = 0.0

    def boundary(self, w: Floats) -> Boundary | None:
        """None where the boundary has a corner nearby."""
        s = w[self.columns]
        hessian = np.zeros((len(s), len(s)))
        if self.kind is ConeKind.SECOND_ORDER:
            length = float(np.linalg.norm(s[1:]))
            if length == 0:
                return None
            direction = s[1:] / length
            hessian[1:, 1:] = (np.eye(len(s) - 1) - np.outer(direction, direction)) / length
            return Boundary(length - s[0], np.append(-1, direction), hessian)
        pair = slice(1, 3) if self.kind is ConeKind.EXPONENTIAL else slice(0, 2)
        first, second = s[pair]
        if min(first, second) <= tol.ROUNDING * np.abs(s).max():
            return None
        bend = np.outer([1 / first, -1 / second], [1 / first, -1 / second])
        if self.kind is ConeKind.EXPONENTIAL:
            log = np.log(second / first)
            hessian[pair, pair] = first * bend
            return Boundary(s[0] - first * log, np.array([1, 1 - log, -first / second]), hessian)
        a = self.exponent
        mean = first**a * second ** (1 - a)
        hessian[pair, pair] = a * (1 - a) * mean * bend
        gradient = np.array([-a * mean / first, (a - 1) * mean / second, np.sign(s[2])])
        return Boundary(abs(s[2]) - mean, gradient, hessian)

    def depth(self, w: Floats) -> float:
        """About how far inside the cone the point lies."""
        boundary = self.boundary(w)
        if boundary is None:
            return float(w[self.columns[0]]) if self.kind is ConeKind.SECOND_ORDER else 0.0
        return -boundary.value / float(np.linalg.norm(boundary.gradient))
