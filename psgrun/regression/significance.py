"""R squared, and the tests of whether a coefficient is 0."""

import math

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.linalg.moments import norms
from psgrun.linalg.solution import Solution

_SPANNED = 1e-12  # the mean square that columns which span a constant leave of the ones
_WORST_CONDITION = 1e8  # of a correlation matrix whose inverse still has eight digits


def r_squared(solution: Solution, mean_square: float, intercept: bool) -> float | None:
    """The share that the fit explains of b's variance or, with no constant, of its mean square."""
    spread = solution.moments.triangle[:, -1]
    total = float(spread.dot(spread))
    if not intercept and not _spans_a_constant(solution):
        total += float(solution.moments.mean[-1]) ** 2
    return max(1 - mean_square / total, 0.0) if total else None


def _spans_a_constant(solution: Solution) -> bool:
    """As a column of ones does, or a full set of dummies."""
    moments = solution.moments
    if moments.mean[:-1][norms(moments.triangle[:, :-1]) == 0].any():
        return True
    projection = moments.mean[solution.basis.columns] @ solution.root[1:, 1:]
    return math.isclose(projection @ projection, 1, rel_tol=_SPANNED)


def r_squared_of_slopes(slopes: Floats, covariance: Floats, freedom: int) -> float | None:
    """From the Wald statistic of all slopes of a fit with an intercept; None if digits would go."""
    deviations = np.sqrt(covariance.diagonal())
    if not deviations.all():
        return None
    correlation, t = covariance / deviations / deviations[:, None], slopes / deviations
    if not np.linalg.cond(correlation) < _WORST_CONDITION:
        return None
    wald = float(t @ np.linalg.solve(correlation, t))
    return wald / (wald + freedom)


def two_sided_p(t: Floats, freedom: int) -> Floats:
    from scipy.special import stdtr

    return 2 * stdtr(freedom, -np.abs(t))
