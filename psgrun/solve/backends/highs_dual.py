"""Linear programs with many rows and few variables, handed to HiGHS as their duals.

There a row is a column, and the basis has a row per variable. An excess column needs none: it
only bounds its row's dual, and the simplex method moves many such bounded columns in one step.
Variables are counted from their guess, which is then the first vertex. One that the guess has on a
bound gets its dual row only once its reduced cost asks for it.
"""

from typing import Any

import highspy
import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.highs import NAME, NO_ENTRIES, accepted, new_highs, run
from psgrun.solve.conic.answer import Answer, Limits, Stop
from psgrun.solve.conic.program import ConicProgram

_FEWEST_PARKED = 100
_FEWEST_ENTERING = 30


def count_parked(sides: Any) -> int:
    """Leaving out only a few saves less than the further rounds cost."""
    count = 0 if sides is None else int(np.count_nonzero(sides))
    return count if count >= _FEWEST_PARKED else 0


def _zoom(form: ConicProgram) -> float:
    """A factor on all distances, for rows that lie as near the guess as the solver's tolerance.

    That is so where a fit's errors are tiny beside its data.
    """
    room = np.abs(form.row_upper - form.matrix @ form.start)[:: len(form.row_upper) // 32 + 1]
    typical = np.sort(room)[len(room) // 2] if len(room) else 1.0
    return 1.0 if not 0 < typical < tol.ROUGH else min(tol.NOTICEABLE / typical, tol.FAR)


class SimplexOnDual:
    def __init__(self, sides: Any = None) -> None:
        """`sides` has -1 or 1 for each of the first columns that starts at that bound."""
        self.highs = new_highs(presolve="off", simplex_scale_strategy=0)
        # Per column of the form: its side, while it waits there.
        self.parked = np.array(sides if count_parked(sides) else (), float)
        self.places = np.zeros(0, np.int32)  # per column of the form: its dual row, or -1
        self.owners = np.zeros(0, int)  # per dual column: the form's row, or -1 for a bound
        self.payers = np.zeros(0, int)  # per row of the form: its excess column, or -1
        self.firsts = np.zeros(0, int)  # and its dual column

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        if not len(self.places):
            self.zoom = _zoom(form)
        self._add_variables(form)
        self._add_rows(form)
        while True:
            answer = self._run(form, limits)
            wanted = self._wanted(form, answer)
            if not len(wanted):
                return answer
            self._take_in(form, wanted)

    def _wanted(self, form: ConicProgram, answer: Answer) -> Indices:
        """The parked variables that spoil the answer most, with some that nearly do."""
        parked = np.flatnonzero(self.parked)
        if answer.stop not in (Stop.SOLVED, Stop.INFEASIBLE) or not len(parked):
            return parked[:0]
        if answer.row_duals is None:
            return parked
        is_solved = answer.stop is Stop.SOLVED
        duals = answer.column_duals if is_solved else -answer.row_duals @ form.matrix
        pulls = -(self.parked * duals)[parked]
        offenders = np.count_nonzero(pulls > tol.SOLVER * is_solved)
        count = max(self.highs.getNumRow(), _FEWEST_ENTERING)
        if is_solved or not offenders:  # one refutation tells little of the next
            count = min(count // 2, 2 * offenders)
        return np.sort(parked[np.argsort(-pulls, kind="stable")[:count]])

    def _run(self, form: ConicProgram, limits: Limits) -> Answer:
        stop = run(self.highs, limits)
        if self.highs.getModelStatus() == highspy.HighsModelStatus.kUnbounded:
            _, has_ray, ray = self.highs.getPrimalRay()
            duals: Any = self._row_duals(ray) if has_ray else None
            return Answer(Stop.INFEASIBLE, NAME, row_duals=duals, is_vertex=True)
        if stop is not Stop.SOLVED:
            return Answer(Stop.UNBOUNDED if stop is Stop.INFEASIBLE else stop, NAME)
        found, paid = self.highs.getSolution(), self.payers >= 0
        w = form.start + np.append(found.row_dual, 0.0)[self.places] / self.zoom
        np.maximum.at(w, self.payers[paid], (form.matrix @ w - form.row_upper)[paid])
        duals = self._row_duals(found.col_value)
        bound = form.offset + form.cost @ form.start - self.highs.getObjectiveValue() / self.zoom
        return Answer(stop, NAME, w, bound, duals, -form.cost - duals @ form.matrix, is_vertex=True)

    def _row_duals(self, values: Any) -> Any:
        return np.bincount(self.owners + 1, values, len(self.payers) + 1)[1:] + 0.0

    def _add_variables(self, form: ConicProgram) -> None:
        known, count = len(self.places), len(form.cost)
        self.places = np.append(self.places, np.full(count - known, -1, np.int32))
        self.parked = np.append(self.parked, np.zeros(count - len(self.parked)))
        self.parked *= form.start == np.where(self.parked > 0, form.upper, form.lower)
        self._take_in(form, known + np.flatnonzero((~form.excess & (self.parked == 0))[known:]))

    def _take_in(self, form: ConicProgram, new: Indices) -> None:
        """Give the variables their dual rows."""
        if not len(new):
            return
        entries = NO_ENTRIES
        if self.parked[new].any():  # they have entries in rows that are there already
            places = np.flatnonzero(self.owners >= 0)
            block = form.matrix[:, new][self.owners[places]].tocsc()
            entries = block.nnz, block.indptr[:-1], places[block.indices], block.data
        self.parked[new] = 0
        self.places[new] = self.highs.getNumRow() + np.arange(len(new))
        lower, upper = (bound[new] - form.start[new] for bound in (form.lower, form.upper))
        right = -form.cost[new]
        # A bound of 0 is the dual row's own slack. Others are columns with one entry.
        sides = np.where(upper == 0, -np.inf, right), np.where(lower == 0, np.inf, right)
        accepted(self.highs.addRows(len(new), *sides, *entries))
        for bounds, sign in ((lower, -1.0), (upper, 1.0)):
            given = np.isfinite(bounds) & (bounds != 0)
            if count := int(given.sum()):
                ones = np.arange(count), self.places[new[given]], np.full(count, sign)
                self._add_columns(np.full(count, -1), sign * bounds[given], 0.0, np.inf, ones)

    def _add_rows(self, form: ConicProgram) -> None:
        rows = np.arange(len(self.payers), len(form.row_lower))
        if not len(rows):
            return
        matrix, shift = form.matrix, (form.matrix @ form.start)[rows]
        lower, upper = form.row_lower[rows] - shift, form.row_upper[rows] - shift
        starts = matrix.indptr[rows[0] :] - matrix.indptr[rows[0]]
        columns, values = (part[matrix.indptr[rows[0]] :] for part in (matrix.indices, matrix.data))
        filled = starts[1:] > starts[:-1]
        payers = np.full(len(rows), -1)
        payers[filled] = columns[starts[1:][filled] - 1]
        payers[~form.excess[payers]] = -1
        places = self.places[columns]
        kept = np.flatnonzero(places >= 0)
        starts = np.searchsorted(kept, starts)
        entries = starts[:-1], places[kept], values[kept]
        has_upper, has_lower = np.isfinite(upper), np.isfinite(lower)
        cost = np.where(has_upper, upper, np.where(has_lower, lower, 0))
        least = np.where(has_lower & (~has_upper | (lower == upper)), -np.inf, 0)
        most = np.where(has_upper, np.where(payers >= 0, form.cost[payers], np.inf), 0)
        self.firsts = np.append(self.firsts, len(self.owners) + np.arange(len(rows)))
        self._add_columns(rows, cost, least, most, entries)
        if (ranged := has_upper & has_lower & (lower < upper)).any():  # a column for the other side
            shape = len(rows), self.highs.getNumRow()
            again = sparse.csr_array((entries[2], entries[1], starts), shape)[ranged]
            entries = again.indptr[:-1], again.indices, again.data
            self._add_columns(rows[ranged], lower[ranged], -np.inf, 0.0, entries)
        self.payers = np.append(self.payers, payers)
        self._share_costs(form, payers[payers >= 0])

    def _share_costs(self, form: ConicProgram, payers: Indices) -> None:
        """Rows with the same excess column share its cost, which takes a dual row after all."""
        counts = np.bincount(self.payers + 1, minlength=len(form.cost) + 1)[1:]
        shared = np.unique(payers[counts[payers] > 1])
        if len(shared):
            rows = np.flatnonzero(np.isin(self.payers, shared))
            rows = rows[np.argsort(self.payers[rows], kind="stable")]
            starts = np.cumsum(counts[shared]) - counts[shared]
            bounds = np.full(len(shared), -np.inf), form.cost[shared]
            entries = len(rows), starts, self.firsts[rows], np.ones(len(rows))
            accepted(self.highs.addRows(len(shared), *bounds, *entries))

    def _add_columns(
        self, owners: Indices, cost: Floats, least: Any, most: Any, entries: Any
    ) -> None:
        bounds = (np.broadcast_to(bound, len(cost)) for bound in (least, most))
        accepted(
            self.highs.addCols(len(cost), self.zoom * cost, *bounds, len(entries[2]), *entries)
        )
        self.owners = np.append(self.owners, owners)
