"""A program in the form that conic solvers take, and the way back from their duals."""

from typing import Any

import numpy as np
from scipy import sparse

from psgrun.solve.conic.answer import Answer, Stop
from psgrun.solve.conic.program import ConicProgram


class StandardForm:
    """The form as `right - matrix w` in a zero cone, a non-negative one, and its own."""

    def __init__(self, form: ConicProgram) -> None:
        self.form = form
        rows, count = form.matrix.shape
        self.cost, self.cones = form.cost, sorted(form.cones, key=lambda cone: cone.kind)
        # Bounds and cones become rows of the identity, under the form's own rows.
        lower, upper = form.all_bounds()
        fixed = lower == upper
        groups = [fixed, np.isfinite(upper) & ~fixed, np.isfinite(lower) & ~fixed]
        equal, under, over = map(np.flatnonzero, groups)
        members = [rows + cone.columns for cone in self.cones]
        self.sources = np.concatenate([equal, under, over, *members])
        self.signs = np.where(np.arange(len(self.sources)) < len(equal) + len(under), 1.0, -1.0)
        self.zeros, self.signed = len(equal), len(under) + len(over)
        self.right = np.zeros(len(self.sources))
        self.right[: self.zeros + self.signed] = np.concatenate(
            [upper[equal], upper[under], -lower[over]]
        )
        entries = np.append(form.matrix.data, np.ones(count))
        columns = np.append(form.matrix.indices, np.arange(count))
        starts = np.append(form.matrix.indptr, form.matrix.nnz + np.arange(1, count + 1))
        chosen = sparse.csr_array((entries, columns, starts), (rows + count, count))[self.sources]
        chosen.data *= np.repeat(self.signs, np.diff(chosen.indptr))
        self.matrix = chosen.tocsc()
        self.hessian = _upper_triangle(form.hessian, count)

    def answer(self, stop: Stop, solver: str, w: Any, z: Any, bound: float) -> Answer:
        has_point = w is not None and np.isfinite(z).all()
        if stop is Stop.UNBOUNDED or not (has_point or stop is Stop.INFEASIBLE):
            return Answer(Stop.FAILED if stop is Stop.SOLVED else stop, solver)
        rows, count = self.form.matrix.shape
        duals: Any = np.bincount(self.sources, self.signs * np.array(z), rows + count) + 0.0
        parts = duals[:rows], duals[rows : rows + count]
        if stop is Stop.INFEASIBLE:  # the duals are then a certificate
            return Answer(stop, solver, row_duals=parts[0], column_duals=parts[1])
        return Answer(stop, solver, np.array(w), bound + self.form.offset, *parts)


def _upper_triangle(hessian: sparse.csr_array | None, count: int) -> sparse.csc_array:
    if hessian is None:
        return sparse.csc_array((count, count))
    # The hessian is symmetric, so its rows are its columns.
    rows = np.repeat(np.arange(count), np.diff(hessian.indptr))
    kept = hessian.indices <= rows
    starts = np.append(0, np.cumsum(np.bincount(rows[kept], minlength=count)))
    return sparse.csc_array((hessian.data[kept], hessian.indices[kept], starts), (count, count))
