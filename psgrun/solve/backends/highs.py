"""Linear and mixed-integer programs on HiGHS."""

from typing import Any

import highspy
import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Answer, Limits, RefusedError, Stop
from psgrun.solve.conic.program import ConicProgram

NAME = "HiGHS"
_Model = highspy.HighsModelStatus
_STOPS = {
    _Model.kOptimal: Stop.SOLVED,
    _Model.kModelEmpty: Stop.SOLVED,
    _Model.kInfeasible: Stop.INFEASIBLE,
    _Model.kUnbounded: Stop.UNBOUNDED,
    _Model.kUnboundedOrInfeasible: Stop.UNBOUNDED,
    _Model.kTimeLimit: Stop.LIMIT,
    _Model.kSolutionLimit: Stop.LIMIT,  # also the limit on nodes
}
# `threads` stays unset: HiGHS refuses a value other than the one a process first used.
_OPTIONS = {
    "output_flag": False,
    "parallel": "off",
    "primal_feasibility_tolerance": tol.SOLVER,
    "dual_feasibility_tolerance": tol.SOLVER,
    "small_matrix_value": tol.ROUNDING,
    "large_matrix_value": np.inf,
    "infinite_cost": np.inf,
}
_STEPS_PER_LINE = 30
_MANY_ROWS = 100
NO_ENTRIES = 0, np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0)


def new_highs(**options: Any) -> Any:
    highs = highspy.Highs()
    for name, value in {**_OPTIONS, **options}.items():
        highs.setOptionValue(name, value)
    return highs


def accepted(status: Any) -> None:
    """HiGHS refuses some numbers, and would then solve the program without their rows."""
    if status == highspy.HighsStatus.kError:
        raise RefusedError


def run(highs: Any, limits: Limits) -> Stop:
    highs.setOptionValue("time_limit", highs.getRunTime() + limits.seconds)  # its clock runs on
    size = highs.getNumRow() + highs.getNumCol()
    highs.setOptionValue("simplex_iteration_limit", _STEPS_PER_LINE * (size + 100))  # it can cycle
    highs.run()
    return _STOPS.get(highs.getModelStatus(), Stop.FAILED)


def rows_from(matrix: sparse.csr_array, first: int) -> tuple[Any, ...]:
    start = matrix.indptr[first]
    return (
        matrix.nnz - start,
        matrix.indptr[first:-1] - start,
        matrix.indices[start:],
        matrix.data[start:],
    )


def _extend(highs: Any, form: ConicProgram) -> None:
    columns, rows = slice(highs.getNumCol(), None), highs.getNumRow()
    cost = form.cost[columns]
    accepted(highs.addCols(len(cost), cost, form.lower[columns], form.upper[columns], *NO_ENTRIES))
    bounds = form.row_lower[rows:], form.row_upper[rows:]
    accepted(highs.addRows(len(bounds[0]), *bounds, *rows_from(form.matrix, rows)))


class Simplex:
    """The form as it stands."""

    def __init__(self, presolve: bool, from_inside: bool = False) -> None:
        """`from_inside`: after many new rows, the basis comes from an interior point."""
        self.highs = new_highs(presolve="on" if presolve else "off")
        self.from_inside = from_inside

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        if form.is_scaled:  # scaling it again takes up to six times the steps
            self.highs.setOptionValue("simplex_scale_strategy", 0)
        if self.from_inside:
            is_new = len(form.row_lower) > self.highs.getNumRow() + _MANY_ROWS
            self.highs.setOptionValue("solver", "ipx" if is_new else "simplex")
        _extend(self.highs, form)
        stop = run(self.highs, limits)
        if stop is Stop.INFEASIBLE:
            _, has_ray, ray = self.highs.getDualRay()
            return Answer(
                stop, NAME, row_duals=-ray if has_ray else _empty_rows(form), is_vertex=True
            )
        if stop is not Stop.SOLVED:
            return Answer(stop, NAME)
        found = self.highs.getSolution()
        duals = -np.array(found.row_dual), -np.array(found.col_dual)
        bound = self.highs.getObjectiveValue() + form.offset
        return Answer(stop, NAME, np.array(found.col_value), bound, *duals, is_vertex=True)


def _empty_rows(form: ConicProgram) -> Floats:
    """HiGHS gives no ray where a row without entries excludes 0."""
    broken = (1.0 * (form.row_upper < 0) - (form.row_lower > 0)) * (
        np.diff(form.matrix.indptr) == 0
    )
    return broken * (np.cumsum(broken != 0) == 1)


class BranchAndCut:
    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        highs = new_highs(
            mip_rel_gap=tol.SOLVER, mip_abs_gap=tol.CONVERGED, mip_feasibility_tolerance=tol.SOLVER
        )
        _extend(highs, form)
        highs.changeObjectiveOffset(form.offset)
        integer = np.flatnonzero(form.integer)
        highs.changeColsIntegrality(len(integer), integer, np.ones(len(integer), np.uint8))
        if limits.nodes is not None:
            highs.setOptionValue("mip_max_nodes", limits.nodes)
        if limits.start is not None:
            known = np.flatnonzero(np.isfinite(limits.start))
            highs.setSolution(len(known), known, limits.start[known])
        stop, info = run(highs, limits), highs.getInfo()
        if stop not in (Stop.SOLVED, Stop.LIMIT):
            return Answer(stop, NAME)
        if info.primal_solution_status != highspy.kSolutionStatusFeasible:  # its values are zeros
            return Answer(stop, NAME, bound=info.mip_dual_bound)
        w = np.array(highs.getSolution().col_value)
        return Answer(stop, NAME, w, info.mip_dual_bound)
