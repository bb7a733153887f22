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
from psgrun.solve.backends.highs import NAME, NO_ENTRIES, accepted, new_highs, rows_from, run
from psgrun.solve.backends.highs_basis import start_near_optimum
from psgrun.solve.conic.answer import Answer, Limits, Stop
from psgrun.solve.conic.program import ConicProgram

_FEWEST_PARKED = 100
_FEWEST_ENTERING = 30
_UNBOUNDED = highspy.HighsModelStatus.kUnbounded


# A new instance costs as much as a small solve. A cleared one gives the same bytes, but it keeps
# its memory.
_spare: list[Any] = []
_MOST_SPARES, _LARGEST_SPARE = 4, 50_000  # instances, and entries


def _empty_highs() -> Any:
    try:
        return _spare.pop()
    except IndexError:
        return new_highs(presolve="off", simplex_scale_strategy=0)


def count_parked(sides: Any) -> int:
    """Leaving out only a few saves less than the further rounds cost."""
    count = 0 if sides is None else int(np.count_nonzero(sides))
    return count if count >= _FEWEST_PARKED else 0


def _zoom(room: Floats) -> float:
    """A factor on all distances, for rows that lie as near the guess as the solver's tolerance.

    That is so where a fit's errors are tiny beside its data.
    """
    room = np.abs(room[:: len(room) // 32 + 1])
    typical = np.sort(room)[len(room) // 2] if len(room) else 1.0
    return 1.0 if not 0 < typical < tol.ROUGH else min(tol.NOTICEABLE / typical, tol.FAR)


class SimplexOnDual:
    def __init__(self, sides: Any = None) -> None:
        """`sides` has -1 or 1 for each of the first columns that starts at that bound."""
        self.highs, self.has_guess = _empty_highs(), sides is not None
        # Per column among the first: its side, while it waits there.
        self.parked = np.array(sides if count_parked(sides) else (), float)
        self.places = np.zeros(0, np.int32)  # per column of the form: its dual row, or -1
        self.owners = np.zeros(0, int)  # per dual column: the form's row, or -1 for a bound
        self.payers = np.zeros(0, int)  # per row of the form: its excess column, or -1
        self.firsts = np.zeros(0, int)  # and its dual column

    def __del__(self) -> None:
        if len(_spare) < _MOST_SPARES and self.highs.getNumNz() <= _LARGEST_SPARE:
            self.highs.clearModel()
            _spare.append(self.highs)

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        shift = form.matrix @ form.start
        if is_first := not len(self.places):
            self.zoom = _zoom(form.row_upper - shift)
        self._add_variables(form)
        self._add_rows(form, shift)
        if is_first and self.has_guess:
            start_near_optimum(self.highs, limits)
        answer = self._run(form, limits)
        while len(self.parked) and len(wanted := self._wanted(form, answer)):
            self.parked[wanted] = 0
            self._take_in(form, wanted, self._entries_of(form, wanted))
            answer = self._run(form, limits)
        return answer

    def _wanted(self, form: ConicProgram, answer: Answer) -> Indices:
        """The parked variables that spoil the answer most, with some that nearly do."""
        parked = np.flatnonzero(self.parked)
        if answer.stop not in (Stop.SOLVED, Stop.INFEASIBLE) or not len(parked):
            return parked[:0]
        if answer.row_duals is None:
            return parked
        is_solved = answer.stop is Stop.SOLVED
        duals = answer.column_duals if is_solved else -form.summed_rows(answer.row_duals)
        pulls = -self.parked[parked] * duals[parked]
        offenders = np.count_nonzero(pulls > tol.SOLVER * is_solved)
        count = max(self.highs.getNumRow(), _FEWEST_ENTERING)
        if is_solved or not offenders:  # one refutation tells little of the next
            count = min(count // 2, 2 * offenders)
        return np.sort(parked[np.argsort(-pulls, kind="stable")[:count]])

    def _run(self, form: ConicProgram, limits: Limits) -> Answer:
        stop = run(self.highs, limits)
        if stop is Stop.UNBOUNDED and self.highs.getModelStatus() == _UNBOUNDED:
            _, has_ray, ray = self.highs.getPrimalRay()
            duals: Any = self._row_duals(ray) if has_ray else None
            return Answer(Stop.INFEASIBLE, NAME, row_duals=duals, is_vertex=True)
        if stop is not Stop.SOLVED:
            return Answer(Stop.UNBOUNDED if stop is Stop.INFEASIBLE else stop, NAME)
        found, paid = self.highs.getSolution(), self.payers >= 0
        w = form.start + np.array([*found.row_dual, 0.0])[self.places] / self.zoom
        np.maximum.at(w, self.payers[paid], (form.matrix @ w - form.row_upper)[paid])
        duals = self._row_duals(found.col_value)
        bound = form.offset + form.cost @ form.start - self.highs.getObjectiveValue() / self.zoom
        return Answer(
            stop, NAME, w, bound, duals, -form.cost - form.summed_rows(duals), is_vertex=True
        )

    def _row_duals(self, values: Any) -> Any:
        return np.bincount(self.owners + 1, values, len(self.payers) + 1)[1:] + 0.0

    def _add_variables(self, form: ConicProgram) -> None:
        known, waits = len(self.places), form.excess.copy()
        self.places = np.concatenate([self.places, np.full(len(waits) - known, -1, np.int32)])
        if count := len(self.parked):
            bounds = np.where(self.parked > 0, form.upper[:count], form.lower[:count])
            self.parked *= form.start[:count] == bounds
            waits[:count] |= self.parked != 0
        if len(new := known + (~waits[known:]).nonzero()[0]):
            self._take_in(form, new, NO_ENTRIES)

    def _entries_of(self, form: ConicProgram, variables: Indices) -> tuple[Any, ...]:
        """In the rows that are there already."""
        places = np.flatnonzero(self.owners >= 0)
        block = form.matrix[:, variables][self.owners[places]].tocsc()
        return block.nnz, block.indptr[:-1], places[block.indices], block.data

    def _take_in(self, form: ConicProgram, new: Indices, entries: tuple[Any, ...]) -> None:
        """Give the variables their dual rows."""
        self.places[new] = self.highs.getNumRow() + np.arange(len(new))
        start, right = form.start[new], -form.cost[new]
        down, up = start - form.lower[new], form.upper[new] - start
        # A bound of 0 is the dual row's own slack. Others are columns with one entry.
        sides = np.where(up, right, -np.inf), np.where(down, right, np.inf)
        accepted(self.highs.addRows(len(new), *sides, *entries))
        room = np.array([down, up])
        is_upper, given = (np.isfinite(room) & (room != 0)).nonzero()
        if count := len(given):
            ones = np.arange(count), self.places[new[given]], 2.0 * is_upper - 1
            bounds = np.zeros(count), np.full(count, np.inf)
            self._add_columns(np.full(count, -1), room[is_upper, given], *bounds, ones)

    def _add_rows(self, form: ConicProgram, shift: Floats) -> None:
        first = len(self.payers)
        rows = np.arange(first, len(shift))
        if not len(rows):
            return
        lower, upper = (
            form.row_lower[first:] - shift[first:],
            form.row_upper[first:] - shift[first:],
        )
        _, starts, columns, values = rows_from(form.matrix, first)
        ends = np.concatenate([starts[1:], [len(columns)]])
        lasts = columns[ends - 1] if len(columns) else ends
        is_paid = form.excess[lasts] & (ends > starts)
        places = self.places.take(columns)
        kept = (places >= 0).nonzero()[0]
        entries = kept.searchsorted(starts), places[kept], values[kept]
        has_upper, has_lower, is_equal = upper < np.inf, lower > -np.inf, lower == upper
        cost = np.where(has_upper, upper, np.where(has_lower, lower, 0.0))
        least = np.where(has_lower & (~has_upper | is_equal), -np.inf, 0.0)
        most = np.where(has_upper, np.where(is_paid, form.cost[lasts], np.inf), 0.0)
        self.firsts = np.concatenate([self.firsts, rows + (len(self.owners) - first)])
        self._add_columns(rows, cost, least, most, entries)
        if count := np.count_nonzero(ranged := has_upper & has_lower & (lower < upper)):
            # They get a column for the other side.
            starts, shape = np.append(entries[0], len(kept)), (len(rows), self.highs.getNumRow())
            again = sparse.csr_array((entries[2], entries[1], starts), shape)[ranged]
            entries = again.indptr[:-1], again.indices, again.data
            bounds = np.full(count, -np.inf), np.zeros(count)
            self._add_columns(rows[ranged], lower[ranged], *bounds, entries)
        self.payers = np.concatenate([self.payers, np.where(is_paid, lasts, -1)])
        self._share_costs(form, lasts[is_paid])

    def _share_costs(self, form: ConicProgram, payers: Indices) -> None:
        """Rows with the same excess column share its cost, which takes a dual row after all."""
        counts = np.bincount(self.payers + 1, minlength=len(form.cost) + 1)[1:]
        if len(shared := payers[counts[payers] > 1]):
            shared = np.unique(shared)
            rows = np.flatnonzero(np.isin(self.payers, shared))
            rows = rows[np.argsort(self.payers[rows], kind="stable")]
            starts = np.cumsum(counts[shared]) - counts[shared]
            bounds = np.full(len(shared), -np.inf), form.cost[shared]
            entries = len(rows), starts, self.firsts[rows], np.ones(len(rows))
            accepted(self.highs.addRows(len(shared), *bounds, *entries))

    def _add_columns(
        self, owners: Indices, cost: Floats, least: Floats, most: Floats, entries: Any
    ) -> None:
        count = len(entries[2])
        accepted(self.highs.addCols(len(cost), self.zoom * cost, least, most, count, *entries))
        self.owners = np.concatenate([self.owners, owners])
