"""A quick solver first, whose answer counts only if polishing confirms it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from psgrun.solve.backends import daqp
from psgrun.solve.conic.answer import Answer, Limits, Solver, Stop
from psgrun.solve.conic.polish import polished
from psgrun.solve.conic.program import ConicProgram

_MOST_DENSE_COLUMNS = 1500
_FEWEST_SPARSE_CELLS = 40_000  # in a smaller table, zeros cost nothing worth saving


@dataclass(frozen=True)
class Shortcut:
    quick: Solver
    thorough: Solver
    applies: Callable[[ConicProgram], bool] = lambda form: True

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        if self.applies(form) and (answer := self.quick.solve(form, limits)).w is not None:
            answer = polished(form, answer, limits)
            if answer.is_polished:
                return answer
        return self.thorough.solve(form, limits)


def is_dense(form: ConicProgram, parked: int) -> bool:
    """Whether DAQP suits it, without so many columns. Each one without a square slows it down."""
    if form.hessian is None:
        return False
    rows, columns = form.matrix.shape
    entries, kept = form.matrix.nnz + form.hessian.nnz, columns - parked
    is_full = (rows + kept) * kept <= max(_FEWEST_SPARSE_CELLS, 20 * entries)
    is_full &= rows * columns <= max(_FEWEST_SPARSE_CELLS, 5 * entries)  # parked ones may return
    curved = np.count_nonzero(form.hessian.diagonal())
    return bool(is_full and columns <= 2 * curved and kept <= _MOST_DENSE_COLUMNS)


class ActiveSets:
    """DAQP, on the whole program as dense tables."""

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        if form.hessian is None or len(form.cost) > _MOST_DENSE_COLUMNS:
            return Answer(Stop.FAILED, daqp.NAME)
        bounds = np.append(form.lower, form.row_lower), np.append(form.upper, form.row_upper)
        dense = daqp.DenseProgram(form.hessian.toarray(), form.cost, form.matrix.toarray(), *bounds)
        answer = daqp.solve_dense(dense, limits)
        return replace(answer, bound=answer.bound + form.offset)
