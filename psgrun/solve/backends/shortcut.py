"""A quick solver first, whose answer counts only if polishing confirms it."""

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

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        answer = self.quick.solve(form, limits)
        if answer.stop is Stop.SOLVED and (answer := polished(form, answer, limits)).is_polished:
            return answer
        return self.thorough.solve(form, limits)


class ActiveSets:
    """DAQP, on the whole program as dense tables."""

    @staticmethod
    def suits(form: ConicProgram, parked: int = 0) -> bool:
        """Without so many parked columns. Each one without a square slows it down."""
        if form.hessian is None or form.cones:
            return False
        rows, columns = form.matrix.shape
        entries, kept = form.matrix.nnz + form.hessian.nnz, columns - parked
        is_dense = (rows + kept) * kept <= max(_FEWEST_SPARSE_CELLS, 20 * entries)
        curved = np.count_nonzero(form.hessian.diagonal())
        return is_dense and columns <= 2 * curved and kept <= _MOST_DENSE_COLUMNS

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        if form.hessian is None or len(form.cost) > _MOST_DENSE_COLUMNS:
            return Answer(Stop.FAILED, daqp.NAME)
        bounds = np.append(form.lower, form.row_lower), np.append(form.upper, form.row_upper)
        dense = daqp.DenseProgram(form.hessian.toarray(), form.cost, form.matrix.toarray(), *bounds)
        answer = daqp.solve_dense(dense, limits)
        return replace(answer, bound=answer.bound + form.offset)
