"""The proof that a task has no feasible point."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from psgrun.solve.backends.session import Session
from psgrun.solve.conic.answer import Answer, Stop
from psgrun.solve.conic.certificates import farkas
from psgrun.solve.conic.program import ConicProgram
from psgrun.solve.convex.row_generation import Run
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.task import Conflict, Task


def conflict_of(relaxation: Relaxation, run: Run) -> Conflict | None:
    """From the solver's own duals if they prove it, and else from the least violation."""
    if run.form.integer.any():
        return None
    upper, answer = run.form.upper.copy(), run.answer
    upper[relaxation.excess] = 0
    form = replace(run.form, upper=upper)
    proof = farkas(form, answer)
    if proof is None and not relaxation.excess:
        answer = _least_violation(relaxation.task, form)
        proof = farkas(form, answer)
    if proof is None:
        return None
    rows, columns = proof
    bounds = columns[: len(relaxation.steps)] / relaxation.steps
    is_edge = answer.is_vertex and not relaxation.excess
    return Conflict(relaxation.by_constraint(rows), bounds, is_edge)


def _least_violation(task: Task, form: ConicProgram) -> Answer:
    """All rows give way by one amount. That program is feasible, so solvers find it easier."""
    under, over = np.flatnonzero(form.row_upper < np.inf), np.flatnonzero(form.row_lower > -np.inf)
    rows, signs = np.append(under, over), np.append(np.ones(len(under)), -np.ones(len(over)))
    none = np.zeros(len(form.cost) + 1)
    loose = ConicProgram(
        np.append(none[1:], 1),
        *(np.append(form.lower, 0), np.append(form.upper, np.inf), none > 0, none > 0, none),
        sparse.hstack([form.matrix[rows], sparse.csr_array(-signs[:, None])], format="csr"),
        np.where(signs < 0, form.row_lower[rows], -np.inf),
        np.where(signs > 0, form.row_upper[rows], np.inf),
        cones=form.cones,
        is_scaled=False,
    )
    found = Session(replace(task, solver="")).solve(loose)
    if found.stop is not Stop.SOLVED:
        return Answer(Stop.FAILED, found.solver)
    duals = np.bincount(rows, found.row_duals, len(form.row_lower)) + 0.0
    return replace(found, row_duals=duals, column_duals=found.column_duals[:-1])
