"""What a solver's answer is worth on the raw data."""

from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.evaluation import recheck
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex import least_norm
from psgrun.solve.convex.row_generation import Run, generate_rows
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.task import Outcome, Task, is_feasible, meets

INEXACT_NOTE = "no solver was accurate enough to prove this point optimal"
TIME_NOTE = "the time limit ended the search"


def certify(relaxation: Relaxation, run: Run) -> Outcome:
    task, answer = relaxation.task, run.answer
    notes = (run.note,) if run.note else (TIME_NOTE,) if run.stop is Stop.LIMIT else ()
    nothing = Outcome(Status.FAILED, notes=notes, solver=answer.solver, is_final=bool(notes))
    # Newton steps only diverge on smooth limits that cannot be met, so their excess was minimized.
    excess = answer.bound / (tol.ELASTIC_COST * relaxation.weight)
    gave_way = relaxation.formulation.elastic and run.stop is Stop.SOLVED and excess > tol.INTERIOR
    if run.stop is Stop.INFEASIBLE or gave_way:
        return replace(nothing, status=Status.INFEASIBLE)
    if answer.w is None:
        return nothing
    if run.stop is Stop.UNBOUNDED:
        if relaxation.omits_bounds:
            return nothing
        far = task.at(relaxation.point(answer.w))
        return replace(nothing, status=Status.UNBOUNDED, at=far, ray=run.ray)
    points = (
        task.at(relaxation.point(answer.w, snap))
        for snap in (tol.ROUNDING, tol.SOLVER, tol.PROMISE)
    )
    at = next((at for at in points if is_feasible(task, at)), None)
    if at is None:
        return nothing
    found = replace(nothing, status=Status.FEASIBLE, at=at)
    noise = relaxation.noise((answer.is_vertex or answer.is_polished) and not task.integer.any())
    bound = relaxation.objective(answer.bound)
    proved = run.stop is Stop.SOLVED and (run.ray is not None or meets(task, at, bound, noise))
    # A Newton model is no relaxation, so its optimum shows convergence but bounds nothing.
    is_bound = np.isfinite(bound) and (task.integer.any() or not relaxation.sums)
    if is_bound and (proved or bound < recheck.total(task.objective, at)):
        found = replace(found, bound=bound)
    if not proved:
        return replace(found, notes=notes or (INEXACT_NOTE,))
    if run.ray is not None and _is_open(task, run.ray):
        return replace(found, ray=run.ray)
    duals = {} if task.integer.any() else relaxation.duals(answer.row_duals)
    return replace(found, status=Status.OPTIMAL, duals=duals)


def _is_open(task: Task, direction: Floats) -> bool:
    moves = np.abs(direction) > tol.NOTICEABLE * np.abs(direction).max()
    return bool(np.isinf(np.where(direction > 0, task.upper, task.lower)[moves]).all())


def with_least_norm(relaxation: Relaxation, run: Run, outcome: Outcome) -> tuple[Run, Outcome]:
    """The optimum of least norm, where there are several."""
    w = least_norm.least_norm(relaxation, run)
    if w is None:
        return run, outcome
    least = replace(run, answer=replace(run.answer, w=w))
    moved, task = certify(relaxation, least), relaxation.task
    if moved.status is not Status.OPTIMAL or moved.at is None or outcome.at is None:
        return run, outcome
    # Around a very flat optimum the solver's duals vanish, though the objective does rise.
    before, after = (recheck.total(task.objective, at) for at in (outcome.at, moved.at))
    if after > before and not meets(task, moved.at, before, relaxation.noise(True)):
        return run, outcome
    return least, replace(moved, tied=True)


def steepest_ray(relaxation: Relaxation, run: Run) -> Floats | None:
    """With a small charge on the norm, only the variables that help go far."""
    columns, squares = np.arange(len(relaxation.steps)), relaxation.program.squares
    for charge in (tol.ROUGH, tol.CONVERGED):
        squares.append((columns, columns, np.full(len(columns), charge * relaxation.weight)))
        found = generate_rows(relaxation, rough=True, restrict=lambda form: form)
        squares.pop()
        if found.stop is Stop.SOLVED and np.abs(found.answer.w[columns]).max() > tol.LARGE:
            return found.answer.w[columns]
    return run.ray
