"""Small dense quadratic programs on DAQP, a dual active-set solver."""

from typing import NamedTuple

import daqp
import numpy as np
from scipy.linalg import lapack

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Answer, Limits, Stop

NAME = "DAQP"
_STOPS = {1: Stop.SOLVED, -1: Stop.INFEASIBLE, -3: Stop.UNBOUNDED, -7: Stop.LIMIT}
_EQUALITY = 5
_NO_BOUND = 1e30
_STEPS_PER_LINE = 10
_FEWEST_WHITENED = 100  # columns


class DenseProgram(NamedTuple):
    """Minimize `cost . w + w' hessian w / 2`. The columns' bounds come first, then the rows'."""

    hessian: Floats
    cost: Floats
    matrix: Floats
    lower: Floats
    upper: Floats


def solve_dense(program: DenseProgram, limits: Limits) -> Answer:
    """Columns with a dual lie exactly on their bounds. `infeasible` comes without a proof."""
    hessian, cost, matrix, lower, upper = map(np.ascontiguousarray, program)
    count, parts = len(cost), (hessian, cost, matrix)
    if (basis := _whitening(hessian)) is not None:
        parts = np.eye(count), cost @ basis, np.vstack([basis, matrix @ basis])
    w, value, flag, details = daqp.solve(
        *(*parts, np.minimum(upper, _NO_BOUND), np.maximum(lower, -_NO_BOUND)),
        np.where(lower == upper, _EQUALITY, 0).astype(np.intc),
        primal_tol=tol.NOISE,
        iter_limit=_STEPS_PER_LINE * (len(lower) + 100),
        time_limit=min(max(limits.seconds, tol.SOLVER), _NO_BOUND),  # 0 would mean none
    )
    if (stop := _STOPS.get(flag, Stop.FAILED)) is not Stop.SOLVED:
        return Answer(stop, NAME)
    w, duals = w if basis is None else basis @ w, details["lam"]
    least, most, pressed = lower[:count], upper[:count], duals[:count]
    w = np.clip(np.where(pressed > 0, most, np.where(pressed < 0, least, w)), least, most)
    return Answer(stop, NAME, w, value, duals[count:], pressed)


def _whitening(hessian: Floats) -> Floats | None:
    """Directions in which a large Hessian is the identity, if it is clearly definite.

    DAQP would find the same ones itself, at a fifth of LAPACK's speed.
    """
    if len(hessian) < _FEWEST_WHITENED:
        return None
    factor, has_failed = lapack.dpotrf(hessian.T, lower=True)
    pivots = factor.diagonal()
    if has_failed or not pivots.min() > tol.NOTICEABLE * pivots.max():
        return None
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T
