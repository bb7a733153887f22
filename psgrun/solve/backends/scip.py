"""Mixed-integer programs with quadratic or second-order parts, on SCIP."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Answer, Limits, Stop
from psgrun.solve.conic.program import ConicProgram

NAME = "SCIP"
MISSING = (
    "integer variables with quadratic or conic functions need the solver SCIP, from the extra "
    "psgrun[scip]: pip install pyscipopt"
)
_STOPS = {
    "optimal": Stop.SOLVED,
    "gaplimit": Stop.SOLVED,
    "infeasible": Stop.INFEASIBLE,
    "unbounded": Stop.UNBOUNDED,
    "inforunbd": Stop.UNBOUNDED,
    "timelimit": Stop.LIMIT,
    "totalnodelimit": Stop.LIMIT,
}


def is_installed() -> bool:
    try:
        return find_spec("pyscipopt") is not None
    except (ImportError, ValueError):
        return False


def _finite(bound: float) -> float | None:
    return bound if np.isfinite(bound) else None


class Scip:
    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        import pyscipopt

        model = pyscipopt.Model()
        model.hideOutput()
        columns = _build(pyscipopt, model, form)
        model.setParams(
            {
                "limits/time": min(limits.seconds, 1e20),
                "limits/totalnodes": -1 if limits.nodes is None else limits.nodes,
                "limits/gap": tol.INTERIOR,
                "limits/absgap": tol.SOLVER,
                "numerics/feastol": 2 * tol.PROMISE,
                "numerics/dualfeastol": 2 * tol.PROMISE,
                # Its LP solver prints if asked for less than 1e-10, and SCIP may divide by 1,000.
                "constraints/nonlinear/tightenlpfeastol": False,
                "misc/catchctrlc": False,
            }
        )
        try:
            model.optimizeNogil()
        except Exception:  # pyscipopt raises nothing more specific on numerical trouble
            return Answer(Stop.FAILED, NAME)
        stop = _STOPS.get(model.getStatus(), Stop.FAILED)
        if stop not in (Stop.SOLVED, Stop.LIMIT):
            return Answer(stop, NAME)
        bound = -np.inf if model.isInfinity(-model.getDualbound()) else model.getDualbound()
        if not model.getNSols():
            return Answer(stop, NAME, bound=bound + form.offset)
        w = np.array([model.getVal(column) for column in columns])
        return Answer(stop, NAME, w, bound + form.offset)


def _build(scip: Any, model: Any, form: ConicProgram) -> list[Any]:
    columns = [
        model.addVar(lb=_finite(lower), ub=_finite(upper), obj=cost, vtype="I" if integer else "C")
        for lower, upper, cost, integer in zip(
            form.lower, form.upper, form.cost, form.integer, strict=True
        )
    ]
    matrix = form.matrix
    for row, (lower, upper) in enumerate(zip(form.row_lower, form.row_upper, strict=True)):
        if np.isfinite(lower) or np.isfinite(upper):
            span = slice(matrix.indptr[row], matrix.indptr[row + 1])
            entries = zip(matrix.data[span].tolist(), matrix.indices[span].tolist(), strict=True)
            total = scip.quicksum(entry * columns[place] for entry, place in entries)
            model.addCons(scip.ExprCons(total, _finite(lower), _finite(upper)))
    # SCIP's tolerance on a nonlinear row is absolute, so such rows are enlarged to tighten it.
    if form.hessian is not None:
        square = form.hessian.tocoo()
        terms = zip(square.data.tolist(), square.row, square.col, strict=True)
        total = scip.quicksum(tol.LARGE * h / 2 * columns[i] * columns[j] for h, i, j in terms)
        model.addCons(total <= model.addVar(lb=0, obj=1 / tol.LARGE))
    for cone in form.cones:
        head, *rest = (columns[place] for place in cone.columns)
        model.chgVarLb(head, 0)
        model.addCons(tol.LARGE * (scip.quicksum(s * s for s in rest) - head * head) <= 0)
    return columns
