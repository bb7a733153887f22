"""Smooth convex functions of a loss per scenario, with what Newton's method needs of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy  # loads `optimize`, which is slow to import, at its first use

from psgrun.common.arrays import Floats, Indices

_LEAST_GAIN = 1e-12
_CACHED_ROWS = 8192  # so many fit in the processor's cache with their temporaries


class Taylor(NamedTuple):
    """The Hessian in z is `diag(curvatures) - coupling * slopes slopes' - flat flat'`.

    A function of the variables themselves has `hessian` instead, which gives it in some of them.
    """

    value: float
    slopes: Floats
    curvatures: Floats
    coupling: float = 0.0
    flat: Floats | None = None
    hessian: Callable[[Indices], Floats] | None = None

    @classmethod
    def of_variables(
        cls, value: float, slopes: Floats, hessian: Callable[[Indices], Floats]
    ) -> "Taylor":
        return cls(value, slopes, np.zeros(0), hessian=hessian)


@dataclass(frozen=True)
class Kernel:
    expand: Callable[[Floats, Floats], Taylor]  # of losses and probabilities
    # The same function in cvxpy, with a cone per row. It is also given `Primitives.require`.
    cone: Callable[[Any, Floats, Callable[[Any], None]], Any] = lambda z, p, require: None
    has_corners: bool = False  # where Newton's method fails, tangents then do better than cones
    flat_below_zero: bool = False
    is_gentle: bool = False  # a small change of the losses barely changes its curvatures
    # For one that stands in for a function with a domain: a truer one, if these losses need it.
    sharpened: Callable[[Floats, Floats], "Kernel | None"] = lambda z, p: None
    floor: float = -np.inf  # a least value, where it has a corner that Newton steps must stop at


@dataclass(frozen=True)
class Spectrum:
    """The convex function `weights(z, p) . z`, whose weights are its own slopes."""

    weights: Callable[[Floats, Floats], Floats]
    # If they depend on more than the ranks: what `by_level` gives.
    levels: Callable[[Floats], Floats] | None = None

    def by_level(self, z: Floats) -> Floats:
        """For equally likely losses in falling order, a tangent that is valid level by level.

        With S(k) the sum of the first k, its two rows are the factors of S(k - 1) and S(k).
        """
        if self.levels:
            return self.levels(z)
        by_rank = self.weights(np.arange(len(z), 0.0, -1), np.full(len(z), 1 / len(z)))
        return np.array([0 * z, -np.diff(by_rank, append=0)])


def _squared_hinge(z: Floats, p: Floats) -> Taylor:
    excess = np.maximum(z, 0)
    weighted = p * excess
    return Taylor(float(weighted @ excess), 2 * weighted, 2 * p * (z > 0))


def _log_mean_exp(z: Floats, p: Floats) -> Taylor:
    top = z[p > 0].max()
    terms = p * np.exp(np.minimum(z - top, 0))
    shares = terms / terms.sum()
    return Taylor(float(top + np.log(terms.sum())), shares, shares, 1.0)


SQUARED_HINGE = Kernel(
    _squared_hinge, lambda z, p, _: p @ cp.square(cp.pos(z)), flat_below_zero=True
)
LOG_MEAN_EXP = Kernel(
    _log_mean_exp, lambda z, p, _: cp.log_sum_exp(z[p > 0] + np.log(p[p > 0])), is_gentle=True
)


def logistic(labels: Floats) -> Kernel:
    """E [ln(1 + exp(z)) - label z]."""

    def expand(z: Floats, p: Floats) -> Taylor:
        value, (slopes, curvatures) = 0.0, np.empty((2, len(z)))
        for start in range(0, len(z), _CACHED_ROWS):
            part = slice(start, start + _CACHED_ROWS)
            odds, step = np.exp(-np.abs(z[part])), (z[part] > 0) - labels[part]
            value += float(p[part] @ (np.log1p(odds) + step * z[part]))
            likely = 1 / (1 + odds)
            unlikely = odds * likely  # this keeps its digits, which 1 - likely would not
            slopes[part] = p[part] * (step - np.copysign(unlikely, z[part] - 1e-300))
            curvatures[part] = p[part] * likely * unlikely
        return Taylor(value, slopes, curvatures)

    return Kernel(expand, lambda z, p, _: p @ cp.logistic(z) - (p * labels) @ z, is_gentle=True)


def norm(q: float) -> Kernel:
    """(E |z|^q)^(1/q), for q > 1."""

    def expand(z: Floats, p: Floats) -> Taylor:
        top = np.abs(z[p > 0]).max()
        if top == 0:
            return Taylor(0.0, 0 * p, p)
        value = top * (p @ np.minimum(np.abs(z) / top, 1) ** q) ** (1 / q)
        ratio = np.where(p > 0, np.abs(z) / value, 0)
        # For q < 2 the curvature is infinite at 0, so it is capped there.
        curvatures = (q - 1) / value * p * np.maximum(ratio, 1e-9) ** (q - 2)
        return Taylor(value, p * np.sign(z) * ratio ** (q - 1), curvatures, (q - 1) / value)

    return Kernel(
        expand, lambda z, p, _: cp.pnorm(cp.multiply(p ** (1 / q), z), q, approx=False), floor=0
    )


def entropic(level: float) -> Kernel:
    """EVaR, as the largest mean of z under probabilities q with E_q ln(q / p) <= -ln(1 - level).

    Those are p tilted by exp(rate z), at the rate that uses up the limit (Ahmadi-Javid, 2012).
    """
    limit = -np.log1p(-level)

    def expand(z: Floats, p: Floats) -> Taylor:
        top = z[p > 0].max()
        below = np.minimum(z - top, 0)
        worst = p * (below == 0)
        if worst.sum() >= (1 - level) * (1 - 1e-12):  # the largest loss fills the tail
            return Taylor(float(top), worst / worst.sum(), 0 * p)

        def excess(log_rate: float) -> float:
            terms = p * np.exp(np.exp(log_rate) * below)
            return np.exp(log_rate) * (terms @ below) / terms.sum() - np.log(terms.sum()) - limit

        low = high = np.log(np.sqrt(limit) / -(p @ below))
        while excess(low) > 0:
            low, high = low - 2, low
        while excess(high) <= 0:
            low, high = high, high + 2
        rate = np.exp(scipy.optimize.brentq(excess, low, high, xtol=1e-14))
        q = p * np.exp(rate * below)
        q /= q.sum()
        spread = below - q @ below
        flat = q * spread * np.sqrt(rate / (q @ spread**2))
        return Taylor(float(top + q @ below), q, rate * q, rate, flat)

    def cone(z: Any, p: Floats, require: Callable[[Any], None]) -> Any:
        z, p = z[p > 0], p[p > 0]
        base, scale, terms = cp.Variable(), cp.Variable(), cp.Variable(len(p))
        require(z - base + cp.rel_entr(scale * np.ones(len(p)), terms) <= 0)
        require(p @ terms <= scale)
        return base + limit * scale

    return Kernel(expand, cone, has_corners=True)


def disutility(r: float, least: float = 0.0) -> Kernel:
    """-r E g^r of the gain g = -z, for r < 1; for r = 0, -E ln g.

    Below the least gain it goes on as its Taylor parabola, which underestimates it, so that
    Newton's method can start outside the domain.
    """
    slope, shrinking = r * r or 1.0, 0.1 ** (1 / (1 - min(r, 0)))
    least = least or shrinking

    def sharpened(z: Floats, p: Floats) -> Kernel | None:
        needed = least > _LEAST_GAIN and z[p > 0].max() > -least
        return disutility(r, least * shrinking) if needed else None

    def expand(z: Floats, p: Floats) -> Taylor:
        gain = np.maximum(-z, least)
        beyond = z + gain
        first = slope * gain ** (r - 1)
        second = (1 - r) * first / gain
        values = -r * gain**r if r else -np.log(gain)
        values += beyond * (first + beyond * second / 2)
        return Taylor(float(p @ values), p * (first + beyond * second), p * second)

    def cone(z: Any, p: Floats, _: Any) -> Any:
        gains, p = -z[p > 0], p[p > 0]
        return -r * (p @ cp.power(gains, r, approx=False)) if r else -(p @ cp.log(gains))

    return Kernel(expand, cone, sharpened=sharpened)
