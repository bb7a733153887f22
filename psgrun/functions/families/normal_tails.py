"""Tails of normal losses and of their mixtures, with the derivatives that Newton's method needs."""

import math
from collections.abc import Callable

import numpy as np
import scipy  # loads `optimize`, which is slow to import, at its first use
from scipy.special import ndtr, ndtri

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.families.normal_losses import NormalLosses, Partials, reciprocal
from psgrun.functions.kernels import Taylor

_FAR = 40.0  # so many standard deviations out, the density is 0 in floating point


def _density(d: Floats) -> Floats:
    return np.exp(-d * d / 2) / math.sqrt(2 * math.pi)


def scores(excess: Floats, s: Floats) -> Floats:
    sure = np.where(excess > 0, _FAR, -_FAR)
    return np.where(s > 0, np.clip(excess * reciprocal(s), -_FAR, _FAR), sure)


def partial_moment(excess: Floats, s: Floats, d: Floats | None = None) -> Partials:
    """E (excess + s N)+ for a standard normal N."""
    d = scores(excess, s) if d is None else d
    chance, density = ndtr(d), _density(d)
    bend = density * reciprocal(s)
    return Partials(excess * chance + s * density, chance, density, bend, -bend * d, bend * d * d)


def partial_square(excess: Floats, s: Floats) -> Partials:
    first = partial_moment(excess, s)
    chance, density = first.m, first.s
    slopes = 2 * first.value, 2 * s * chance
    bends = 2 * chance, 2 * density, 2 * (chance - scores(excess, s) * density)
    return Partials(excess * first.value + s * s * chance, *slopes, *bends)


def mean_absolute(m: Floats, s: Floats) -> Partials:
    twice = Partials(*(2 * part for part in partial_moment(m, s)))
    return twice._replace(value=twice.value - m, m=twice.m - 1)


def mixture_quantile(m: Floats, s: Floats, p: Floats, tail: float) -> tuple[float, float]:
    """Where the mixture has this weight above it, and by how much that may be off."""
    size = float((np.abs(m) + s).max()) or 1.0

    def surplus(c: float) -> float:
        return float(p @ ndtr(scores(m - c * size, s))) - tail

    far = 2 * _FAR
    return size * (
        scipy.optimize.brentq(surplus, -far, far, xtol=1e-16) if surplus(-far) > 0 else -far
    ), size * 1e-13


def mixture_mean(parts: Callable[[Floats, Floats], Partials]) -> Callable[..., Taylor]:
    def expand(losses: NormalLosses, x: Floats, w: float) -> Taylor:
        m, s = losses.at(x)
        return losses.expansion(x, s, parts(m - np.nan_to_num(w), s))

    return expand


def mixture_cvar(losses: NormalLosses, x: Floats, level: float) -> Taylor:
    (m, s), p, tail = losses.at(x), losses.means.probability(), 1 - level
    c, error = mixture_quantile(m, s, p, tail)
    # A component without spread may lie on c. The tail then takes the share of it that it needs.
    most, least = (ndtr(scores(m - c + side, s)) for side in (error, -error))
    share = np.clip((tail - p @ least) / (p @ (most - least) or 1), 0, 1)
    parts = partial_moment(m - c, s, np.clip(ndtri(least + share * (most - least)), -_FAR, _FAR))
    value, slopes, *_, at_fixed_c = losses.expansion(x, s, parts)
    along = (p * parts.mm) @ losses.slopes + (p * parts.ms) @ losses.spread_slopes(x, s)

    def hessian(chosen: Indices) -> Floats:
        assert at_fixed_c is not None
        lost = np.outer(along[chosen], along[chosen]) / (p @ parts.mm or 1)  # since c follows x
        return (at_fixed_c(chosen) - lost) / tail

    return Taylor.of_variables(c + value / tail, slopes / tail, hessian)
