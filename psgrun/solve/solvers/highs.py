"""Linear and mixed-integer programs on HiGHS."""

from typing import Any

import highspy
import numpy as np
from scipy import sparse

from psgrun.arrays import Floats
from psgrun.solve.program import Form
from psgrun.solve.solvers.answer import Answer, Limits, Stop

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
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
}
_NO_ENTRIES = 0, np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0)


def _highs(**options: Any) -> Any:
    highs = highspy._Highs()
    for name, value in {**_OPTIONS, **options}.items():
        highs.setOptionValue(name, value)
    return highs


def _run(highs: Any, limits: Limits) -> Stop:
    highs.setOptionValue("time_limit", highs.getRunTime() + limits.seconds)  # its clock runs on
    highs.run()
    return _STOPS.get(highs.getModelStatus(), Stop.FAILED)


def _rows_from(matrix: sparse.csr_array, first: int) -> tuple[Any, ...]:
    start = matrix.indptr[first]
    return (
        matrix.nnz - start,
        matrix.indptr[first:-1] - start,
        matrix.indices[start:],
        matrix.data[start:],
    )


def _extend(highs: Any, form: Form) -> None:
    columns, rows = slice(highs.getNumCol(), None), highs.getNumRow()
    cost = form.cost[columns]
    highs.addCols(len(cost), cost, form.lower[columns], form.upper[columns], *_NO_ENTRIES)
    bounds = form.row_lower[rows:], form.row_upper[rows:]
    highs.addRows(len(bounds[0]), *bounds, *_rows_from(form.matrix, rows))


class Simplex:
    """The form as it stands, for one without soft rows."""

    def __init__(self, presolve: bool) -> None:
        self.highs = _highs(presolve="on" if presolve else "off")

    def solve(self, form: Form, limits: Limits) -> Answer:
        _extend(self.highs, form)
        stop = _run(self.highs, limits)
        if stop is not Stop.SOLVED:
            return Answer(stop, NAME)
        found = self.highs.getSolution()
        duals = -np.array(found.row_dual), -np.array(found.col_dual)
        bound = self.highs.getObjectiveValue() + form.offset
        return Answer(stop, NAME, np.array(found.col_value), bound, *duals, is_vertex=True)


class SimplexOnDual:
    """The form's dual, where a soft row is a bounded column and the basis has a row per variable.

    With soft rows by the thousand and few variables, that is several times faster.
    """

    def __init__(self) -> None:
        self.highs = _highs(presolve="off", simplex_scale_strategy=0)
        self.rows = self.columns = 0
        self.owners: list[Any] = []  # the form's row behind each dual column, or -1 for a bound

    def solve(self, form: Form, limits: Limits) -> Answer:
        self._add_variables(form)
        self._add_rows(form)
        stop = _run(self.highs, limits)
        if stop is Stop.UNBOUNDED and self.highs.getModelStatus() == _Model.kUnbounded:
            return Answer(Stop.INFEASIBLE, NAME)
        if stop is not Stop.SOLVED:
            return Answer(Stop.UNBOUNDED if stop is Stop.INFEASIBLE else stop, NAME)
        found, owners = self.highs.getSolution(), np.concatenate(self.owners)
        row_duals = np.bincount(owners + 1, found.col_value, self.rows + 1)[1:]
        column_duals = -form.cost - row_duals @ form.matrix
        bound = form.offset - self.highs.getObjectiveValue()
        return Answer(stop, NAME, np.array(found.row_dual), bound, row_duals, column_duals, True)

    def _add_variables(self, form: Form) -> None:
        if self.columns == len(form.cost):
            return
        new = slice(self.columns, None)
        lower, upper, right = form.lower[new], form.upper[new], -form.cost[new]
        # A bound of 0 is the dual row's own slack. Others are columns with one entry.
        sides = np.where(upper == 0, -np.inf, right), np.where(lower == 0, np.inf, right)
        self.highs.addRows(len(right), *sides, *_NO_ENTRIES)
        for bounds, sign in ((lower, -1.0), (upper, 1.0)):
            places = np.flatnonzero(np.isfinite(bounds) & (bounds != 0))
            count = len(places)
            entries = count, np.arange(count), places + self.columns, np.full(count, sign)
            self._add_columns(
                sign * bounds[places], np.zeros(count), np.full(count, np.inf), entries
            )
            self.owners.append(np.full(count, -1))
        self.columns = len(form.cost)

    def _add_rows(self, form: Form) -> None:
        new = slice(self.rows, None)
        lower, upper, owners = (
            form.row_lower[new],
            form.row_upper[new],
            np.arange(self.rows, len(form.cap)),
        )
        has_upper, has_lower = np.isfinite(upper), np.isfinite(lower)
        cost = np.where(has_upper, upper, np.where(has_lower, lower, 0))
        least = np.where(has_lower & (~has_upper | (lower == upper)), -np.inf, 0)
        most = np.where(has_upper, form.cap[new], 0)
        self._add_columns(cost, least, most, _rows_from(form.matrix, self.rows))
        self.owners.append(owners)
        ranged = owners[has_upper & has_lower & (lower < upper)]
        if count := len(ranged):  # these need a second column, for their lower side
            entries = _rows_from(form.matrix[ranged], 0)
            self._add_columns(
                form.row_lower[ranged], np.full(count, -np.inf), np.zeros(count), entries
            )
            self.owners.append(ranged)
        self.rows = len(form.cap)

    def _add_columns(self, cost: Floats, least: Floats, most: Floats, entries: tuple) -> None:
        if len(cost):
            self.highs.addCols(len(cost), cost, least, most, *entries)


class BranchAndCut:
    def solve(self, form: Form, limits: Limits) -> Answer:
        highs = _highs(mip_rel_gap=1e-9, mip_abs_gap=1e-10, mip_feasibility_tolerance=1e-9)
        _extend(highs, form.hardened())
        highs.changeObjectiveOffset(form.offset)
        integer = np.flatnonzero(form.integer)
        highs.changeColsIntegrality(len(integer), integer, np.ones(len(integer), np.uint8))
        if limits.nodes is not None:
            highs.setOptionValue("mip_max_nodes", limits.nodes)
        if limits.start is not None:
            known = np.flatnonzero(np.isfinite(limits.start))
            highs.setSolution(len(known), known, limits.start[known])
        stop, info = _run(highs, limits), highs.getInfo()
        if stop not in (Stop.SOLVED, Stop.LIMIT):
            return Answer(stop, NAME)
        if info.primal_solution_status != highspy.kSolutionStatusFeasible:  # its values are zeros
            return Answer(stop, NAME, bound=info.mip_dual_bound)
        w = np.array(highs.getSolution().col_value[: len(form.cost)])
        return Answer(stop, NAME, w, info.mip_dual_bound)
