"""Any solver that cvxpy has installed."""

import signal
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

import cvxpy as cp
import numpy as np

from psgrun.common.errors import InputError
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.standard_form import StandardForm
from psgrun.solve.conic.answer import Answer, Limits, Stop
from psgrun.solve.conic.cones import Boundaries, ConeKind, Cones
from psgrun.solve.conic.program import ConicProgram

_STOPS = {
    cp.OPTIMAL: Stop.SOLVED,
    cp.OPTIMAL_INACCURATE: Stop.FAILED,  # but its point may be polished
    cp.INFEASIBLE: Stop.INFEASIBLE,
    cp.UNBOUNDED: Stop.UNBOUNDED,
    "infeasible_or_unbounded": Stop.UNBOUNDED,
}
_FIRST_ORDER_WORK = 200_000_000  # iterations times entries


def _options(name: str, seconds: float, entries: int) -> dict[str, Any]:
    """The time limit, full accuracy and one thread, in each solver's own words."""
    steps, gap = min(_FIRST_ORDER_WORK // (entries + 1) + 1, 20_000), tol.SOLVER
    accuracy = {"eps_abs": tol.SOLVER, "eps_rel": tol.SOLVER}
    mosek = {
        "MSK_DPAR_OPTIMIZER_MAX_TIME": seconds,
        "MSK_DPAR_MIO_TOL_REL_GAP": gap,
        "MSK_IPAR_NUM_THREADS": 1,
    }
    known: dict[str, dict[str, Any]] = {
        "COPT": {"TimeLimit": seconds, "RelGap": gap, "Threads": 1},
        "CPLEX": {
            "cplex_params": {"timelimit": seconds, "mip.tolerances.mipgap": gap, "threads": 1}
        },
        "GUROBI": {"TimeLimit": seconds, "MIPGap": gap, "Threads": 1, "reoptimize": True},
        "HIGHS": {"time_limit": seconds, "qp_iteration_limit": 10 * steps},
        "MOSEK": {"mosek_params": mosek},
        "OSQP": {"time_limit": seconds, "max_iter": steps, "polishing": False, **accuracy},
        "SCIP": {"scip_params": {"limits/time": seconds, "misc/catchctrlc": False}},
        "SCIPY": {"scipy_options": {"time_limit": seconds, "mip_rel_gap": gap}},
        "SCS": {
            "time_limit_secs": seconds,
            "max_iters": steps,
            **accuracy,
        },
        "XPRESS": {"timelimit": seconds, "miprelstop": gap, "threads": 1},
    }
    return known.get(name, {}) | _settings(name)


@cache
def _settings(name: str) -> dict[str, Any]:
    """The options that need the solver's own module."""
    if name == "GUROBI":  # its default environment prints the licence
        return {"env": import_module("gurobipy").Env(params={"OutputFlag": 0})}
    # Where SCS has a choice of linear solvers, the others use threads and would not repeat.
    has_choice = name == "SCS" and hasattr(import_module("scs"), "LinearSolver")
    return {"linear_solver": "qdldl"} if has_choice else {}


@dataclass(frozen=True)
class ViaCvxpy:
    name: str

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        data = StandardForm(form)
        integer = (np.flatnonzero(form.integer),) if form.integer.any() else False
        w = cp.Variable(len(form.cost), integer=integer)
        objective = form.cost @ w
        if form.hessian is not None:
            objective += cp.quad_form(w, form.hessian / 2, assume_PSD=True)
        blocks = _blocks(data, w)
        problem = cp.Problem(cp.Minimize(objective), [constraint for _, constraint in blocks])
        try:  # `problem.solve` would warn of what the status says anyway
            options = _options(self.name, min(limits.seconds, 1e7) or 1e-3, data.matrix.nnz)
            given, chain, inverse = problem.get_problem_data(self.name, solver_opts=options)
            raw = chain.solve_via_data(problem, given, solver_opts=options)
            found = chain.invert(raw, inverse)
        except (cp.SolverError, ValueError):  # SCS raises the second if it cannot factor
            return Answer(Stop.FAILED, self.name)
        except Exception as error:  # each solver has errors of its own, for a licence above all
            raise InputError(f"{self.name} will not run: {' '.join(str(error).split())}") from error
        if _was_interrupted(raw):
            signal.raise_signal(signal.SIGINT)
        stop = _STOPS.get(found.status, Stop.FAILED)
        stop = Stop.LIMIT if stop is Stop.FAILED and not limits.seconds else stop
        z, point = np.zeros(len(data.right)), found.primal_vars.get(w.id)
        for rows, constraint in blocks:
            if (dual := found.dual_vars.get(constraint.id)) is not None:
                z[rows] = np.ravel(dual)
        answer = data.answer(
            stop, self.name, point, z, found.opt_val if stop is Stop.SOLVED else -np.inf
        )
        return answer if answer.w is None or form.integer.any() else _with_sound_duals(form, answer)


def _blocks(data: StandardForm, w: Any) -> list[tuple[slice, Any]]:
    """The constraints, each with its rows of the standard form."""
    matrix, blocks, start = data.matrix.tocsr(), [], 0
    sizes = [data.zeros, data.signed, *(len(cone.columns) for cone in data.cones)]
    for number, size in enumerate(sizes):
        rows, start = slice(start, start + size), start + size
        if number >= 2:
            cone = data.cones[number - 2]
            blocks.append((rows, _in_cone(cone.kind, w[cone.columns], cone.exponent)))
        elif size:
            left, right = matrix[rows] @ w, data.right[rows]
            blocks.append((rows, left <= right if number else left == right))
    return blocks


def _in_cone(kind: ConeKind, s: Any, exponent: float) -> Any:
    if kind is ConeKind.SECOND_ORDER:
        return cp.SOC(s[0], s[1:])
    if kind is ConeKind.POWER:
        return cp.PowCone3D(s[0], s[1], s[2], exponent)
    return cp.ExpCone(s[0], s[1], s[2])


def _was_interrupted(raw: Any) -> bool:
    """SCS and OSQP take Ctrl-C for themselves, and say so only in their own status."""
    info = raw.get("info") if isinstance(raw, dict) else getattr(raw, "info", None)
    status = info.get("status") if isinstance(info, dict) else getattr(info, "status", "")
    return "interrupted" in str(status)


def _with_sound_duals(form: ConicProgram, answer: Answer) -> Answer:
    """Some solvers give no duals, or wrong ones. Polishing finds them from what is tight."""
    w, gradient = answer.w, form.gradient(answer.w)
    residual = gradient + answer.row_duals @ form.matrix + answer.column_duals
    size = np.abs(gradient).max() or 1.0
    if np.abs(residual).max() <= tol.NOTICEABLE * size:
        return answer

    def tight(values: Any, lower: Any, upper: Any) -> Any:
        return tol.ROUGH * ((values > upper - tol.ALMOST) * 1.0 - (values < lower + tol.ALMOST))

    columns = tight(w, form.lower, form.upper)
    if form.cones:
        near = Boundaries(cones := Cones(form.cones), w)
        normals = np.where(near.is_smooth[cones.owners], near.gradients, 1.0)
        is_tight = (near.depths < tol.ROUGH)[cones.owners]
        columns[cones.columns] = tol.NOTICEABLE * size * normals * is_tight
    rows = tight(form.matrix @ w, form.row_lower, form.row_upper)
    return replace(answer, row_duals=rows, column_duals=columns)


def takes(name: str, form: ConicProgram) -> bool:
    kinds = frozenset(cone.kind for cone in form.cones)
    return _takes(name, bool(form.integer.any()), form.hessian is not None, kinds)


@cache
def _takes(name: str, integer: bool, quadratic: bool, kinds: frozenset[ConeKind]) -> bool:
    """Whether cvxpy will compile the smallest program of this class for the solver."""
    w = cp.Variable(3, integer=integer)
    objective = cp.sum_squares(w) if quadratic else cp.sum(w)
    problem = cp.Problem(cp.Minimize(objective), [w >= 1, *(_in_cone(k, w, 0.5) for k in kinds)])
    try:
        problem.get_problem_data(name)
    except cp.SolverError:
        return False
    return True
