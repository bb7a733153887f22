"""Small dense quadratic programs on DAQP, a dual active-set solver."""

from typing import NamedTuple

import daqp
import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Answer, Limits, Stop

NAME = "DAQP"
_STOPS = {1: Stop.SOLVED, -1: Stop.INFEASIBLE, -3: Stop.UNBOUNDED, -7: Stop.LIMIT}
_EQUALITY = 5
_NO_BOUND = 1e30
_STEPS_PER_LINE = 10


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
    w, value, flag, details = daqp.solve(
        *(hessian, cost, matrix, np.minimum(upper, _NO_BOUND), np.maximum(lower, -_NO_BOUND)),
        np.where(lower == upper, _EQUALITY, 0).astype(np.intc),
        primal_tol=tol.NOISE,
        iter_limit=_STEPS_PER_LINE * (len(lower) + 100),
        time_limit=min(max(limits.seconds, tol.SOLVER), _NO_BOUND),  # 0 would mean none
    )
    if (stop := _STOPS.get(flag, Stop.FAILED)) is not Stop.SOLVED:
        return Answer(stop, NAME)
    count, duals = len(cost), details["lam"]
    least, most, pressed = lower[:count], upper[:count], duals[:count]
    w = np.clip(np.where(pressed > 0, most, np.where(pressed < 0, least, w)), least, most)
    return Answer(stop, NAME, w, value, duals[count:], pressed)
