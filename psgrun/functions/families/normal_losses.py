"""Several normal losses at once: a row of means each, and its variances or its covariance."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.common.errors import InputError
from psgrun.data.fold import Fold
from psgrun.functions.families.quadratic import form, most_rows
from psgrun.functions.kernels import Taylor
from psgrun.functions.record import Call, Curvature, Magnitude
from psgrun.functions.tables import require_all, require_rows


def check_normals(call: Call, means: Fold, spread: Fold, dependent: bool = False) -> None:
    if odd := sorted(set(means.columns) ^ set(spread.columns)):
        message = f"only one of {means.label} and {spread.label} has the variable '{odd[0]}'"
        raise InputError(message, call.span)
    if not dependent:
        variances = require_rows(call, spread, means.row_count, means.row_count)
        require_all(call, spread, variances.min(axis=0) >= 0, "a variance of 0 or more")
        if (spread.benchmark() < 0).any():
            raise InputError(f"the benchmark of {spread.label} is negative", call.span)
    else:
        require_rows(call, spread, most_rows(spread), most_rows(spread))
        if form(spread)[0].curvature is not Curvature.CONVEX:
            message = f"{spread.label} is not positive semidefinite, so it is no covariance"
            raise InputError(message, call.span)


class Partials(NamedTuple):
    """A function of each loss's m and s, with its first and second derivatives."""

    value: Floats
    m: Floats
    s: Floats
    mm: Floats
    ms: Floats
    ss: Floats


@dataclass(frozen=True)
class NormalLosses:
    """x is in the order of the columns of the means."""

    means: Fold
    spread: Fold
    sign: int = 1  # of the means: -1 for gains, 0 when centred
    dependent: bool = False  # then all rows share the covariance

    @cached_property
    def _order(self) -> list[int]:
        places = {name: place for place, name in enumerate(self.spread.columns)}
        return [places[name] for name in self.means.columns]

    @cached_property
    def slopes(self) -> Floats:
        return -self.sign * self.means.dense()

    @cached_property
    def variances(self) -> Floats:
        """Of the variables, in each row."""
        if self.dependent:
            return np.diag(self._covariance)[None, :-1]
        return self.spread.dense()[:, self._order]

    @cached_property
    def _covariance(self) -> Floats:
        order = [*self._order, len(self._order)]
        return form(self.spread)[0].values[np.ix_(order, order)]

    def at(self, x: Floats) -> tuple[Floats, Floats]:
        """m and s of each loss."""
        m = self.slopes @ x + self.sign * self.means.benchmark()
        if self.dependent:
            y = np.append(x, -1)
            return m, np.full(len(m), np.sqrt(max(y @ self._covariance @ y, 0)))
        return m, np.sqrt(self.variances @ (x * x) + self.spread.benchmark())

    def spread_slopes(self, x: Floats, s: Floats) -> Floats:
        halves = (
            (self._covariance @ np.append(x, -1))[:-1] if self.dependent else self.variances * x
        )
        return halves * reciprocal(s)[:, None]

    def expansion(self, x: Floats, s: Floats, parts: Partials) -> Taylor:
        """The sum of the parts as a function of x, by the chain rule."""
        a, b, p = self.slopes, self.spread_slopes(x, s), self.means.probability()
        bend = p * parts.s * reciprocal(s)  # the Hessian of s is (covariance - b b') / s

        def hessian(chosen: Indices) -> Floats:
            u, v = a[:, chosen].T, b[:, chosen].T
            left = [p * (u * parts.mm + v * parts.ms), p * (u * parts.ms + v * parts.ss) - v * bend]
            block = np.hstack(left) @ np.hstack([u, v]).T
            if self.dependent:
                return block + bend.sum() * self._covariance[np.ix_(chosen, chosen)]
            return block + np.diag(bend @ self.variances[:, chosen])

        slopes = (p * parts.m) @ a + (p * parts.s) @ b
        return Taylor.of_variables(float(p @ parts.value), slopes, hessian)

    def magnitude(self, shift: float, degree: float) -> Magnitude:
        p, nothing = self.means.probability(), np.zeros(len(self.means.columns))
        m, s = self.at(nothing)
        slopes = p @ (np.abs(self.slopes) + np.sqrt(self.variances))
        return Magnitude(self.means.columns, slopes, float(p @ (np.abs(m) + s)) + shift, degree)


def reciprocal(s: Floats) -> Floats:
    """0 where s is 0. A function has a corner there at most, which no curvature describes."""
    return 1 / np.where(s > 0, s, np.inf)
