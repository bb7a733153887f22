"""Quadratic and conic programs on Clarabel, and as a last resort on SCS."""

from dataclasses import dataclass
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Answer, Limits, Stop
from psgrun.solve.conic.cones import Cone, ConeKind
from psgrun.solve.conic.program import ConicProgram

_CLARABEL_STOPS = {
    "Solved": Stop.SOLVED,
    "AlmostSolved": Stop.SOLVED,  # the recheck decides what it is worth
    "PrimalInfeasible": Stop.INFEASIBLE,
    "AlmostPrimalInfeasible": Stop.INFEASIBLE,
    "DualInfeasible": Stop.UNBOUNDED,
    "AlmostDualInfeasible": Stop.UNBOUNDED,
    "MaxTime": Stop.LIMIT,
}
_SCS_STOPS = {1: Stop.SOLVED, -1: Stop.UNBOUNDED, -2: Stop.INFEASIBLE}
_SCS_WORK = 200_000_000  # iterations times entries


class _Standard:
    """The form as `right - matrix w` in a zero cone, a non-negative one, and its own."""

    def __init__(self, form: ConicProgram) -> None:
        self.form = form
        rows, count = form.matrix.shape
        self.cost, self.cones = form.cost, sorted(form.cones, key=lambda cone: cone.kind)
        # Bounds and cones become rows of the identity, under the form's own rows.
        lower, upper = np.append(form.row_lower, form.lower), np.append(form.row_upper, form.upper)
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
        if stop in (Stop.UNBOUNDED, Stop.LIMIT) or not (
            np.isfinite(z).all() or stop is Stop.INFEASIBLE
        ):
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


def _clarabel_cone(cone: Cone) -> Any:
    if cone.kind is ConeKind.SECOND_ORDER:
        return clarabel.SecondOrderConeT(len(cone.columns))
    if cone.kind is ConeKind.POWER:
        return clarabel.PowerConeT(cone.exponent)
    return clarabel.ExponentialConeT()


@dataclass(frozen=True)
class Clarabel:
    tolerance: float = tol.TIGHT
    refines: bool = True  # its linear solves, which costs a third of the time
    cautious: bool = False  # shorter steps and its own scaling, for when the usual way fails

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        data, settings = _Standard(form), clarabel.DefaultSettings()
        settings.verbose, settings.max_threads, settings.time_limit = False, 1, limits.seconds
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = self.tolerance
        settings.iterative_refinement_enable = self.refines
        settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = settings.reduced_tol_feas = (
            tol.ALMOST
        )
        settings.equilibrate_enable = self.cautious
        settings.max_step_fraction = 0.9 if self.cautious else 0.99
        cones = [clarabel.ZeroConeT(data.zeros), clarabel.NonnegativeConeT(data.signed)]
        cones += map(_clarabel_cone, data.cones)
        parts = data.hessian, data.cost, data.matrix, data.right, cones, settings
        found = clarabel.DefaultSolver(*parts).solve()
        stop = _CLARABEL_STOPS.get(str(found.status), Stop.FAILED)
        bound = min(found.obj_val, found.obj_val_dual)
        return data.answer(stop, "Clarabel", found.x, found.z, bound)


class Scs:
    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        import scs  # seldom needed

        data = _Standard(form)
        if not len(data.right):
            return Answer(Stop.FAILED, "SCS")
        cones = {
            "z": data.zeros,
            "l": data.signed,
            "q": [len(cone.columns) for cone in data.cones if cone.kind is ConeKind.SECOND_ORDER],
            "ep": sum(cone.kind is ConeKind.EXPONENTIAL for cone in data.cones),
            "p": [cone.exponent for cone in data.cones if cone.kind is ConeKind.POWER],
        }
        problem: dict[str, Floats] = {
            "P": data.hessian,
            "A": data.matrix,
            "b": data.right,
            "c": data.cost,
        }
        seconds = min(max(limits.seconds, 1e-3), 1e9)
        options = {
            "eps_abs": tol.SOLVER,
            "eps_rel": tol.SOLVER,
            "max_iters": min(_SCS_WORK // (data.matrix.nnz + 1) + 1, 20_000),
            "time_limit_secs": seconds,
        }
        try:  # its other linear solvers use threads, and would not repeat
            found = scs.solve(problem, cones, verbose=False, linear_solver="qdldl", **options)
        except ValueError:  # it could not factor the problem
            return Answer(Stop.FAILED, "SCS")
        info = found["info"]
        stop = _SCS_STOPS.get(info["status_val"], Stop.FAILED)
        return data.answer(stop, "SCS", found["x"], found["y"], min(info["pobj"], info["dobj"]))
