"""One solve of a convex task in one formulation, and what it shows for the next."""

from dataclasses import dataclass, replace

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.table import solvers_for
from psgrun.solve.conic.answer import Stop
from psgrun.solve.conic.cones import ConeKind
from psgrun.solve.conic.program import ConicProgram
from psgrun.solve.convex.certify import certify
from psgrun.solve.convex.least_norm import with_least_norm
from psgrun.solve.convex.outer_approximation import outer_approximation
from psgrun.solve.convex.row_generation import Run, generate_rows
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.scaling.scale import Scale, rescaled, scale_for
from psgrun.solve.task import Outcome, Task


@dataclass(frozen=True, eq=False)
class Attempt:
    task: Task
    formulation: Formulation
    outcome: Outcome
    x: Floats | None = None  # where the solver ended, feasible or not
    scale: Scale | None = None  # the right one, if that point shows this one to be far off
    omits_bounds: bool = False
    is_vertex: bool = False
    is_smooth: bool = False
    has_odd_units: bool = False  # as stated, where thresholds in scaled units mean nothing
    form: ConicProgram | None = None  # the last that a solver was given

    @property
    def has_next_solver(self) -> bool:
        suitable = solvers_for(self.form, self.task.solver) if self.form else []
        return (self.formulation.rank or 0) + 1 < len(suitable)


def attempt(task: Task, formulation: Formulation, may_rescale: bool, settle_ties: bool) -> Attempt:
    relaxation = Relaxation(task, formulation)
    run = outer_approximation(relaxation) if task.integer.any() else generate_rows(relaxation)
    outcome, (x, scale) = certify(relaxation, run), _scale_shown(relaxation, run)
    is_odd = formulation.scale.is_stated and _has_odd_units(task, run)
    if settle_ties and outcome.status is Status.OPTIMAL and not task.integer.any():
        # Among many optima a solver may pick any, and only the least says what the scale should be.
        run, outcome = with_least_norm(relaxation, run, outcome)
        x, scale = _scale_shown(relaxation, run) if outcome.tied else (x, scale)
    elif outcome.status is Status.UNBOUNDED:
        outcome = replace(outcome, ray=_steepest_ray(relaxation, run))
    return Attempt(
        *(task, formulation, outcome, x, scale if may_rescale else None),
        omits_bounds=relaxation.omits_bounds,
        is_vertex=run.answer.is_vertex and not task.integer.any(),
        has_odd_units=is_odd,
        form=run.form,
        is_smooth=bool(relaxation.sums) or _has_cone_per_row(task, run),
    )


def _has_cone_per_row(task: Task, run: Run) -> bool:
    return task.most_scenarios > 0 and any(c.kind is ConeKind.EXPONENTIAL for c in run.form.cones)


def _scale_shown(relaxation: Relaxation, run: Run) -> tuple[Floats | None, Scale | None]:
    task, w = relaxation.task, run.answer.w
    if relaxation.formulation.scale.is_stated:
        return None, None
    if (
        w is not None
        and run.stop is Stop.UNBOUNDED
        and (relaxation.omits_bounds or run.ray is None)
    ):
        return None, scale_for(task, np.abs(relaxation.point(w)))
    if w is None or run.stop is not Stop.SOLVED or run.ray is not None:
        return None, None
    noise = tol.NOISE * np.abs(w[: len(task.lower)]).max() if run.answer.is_vertex else tol.TIGHT
    x = relaxation.point(w, snap=noise)
    return x, rescaled(task, relaxation.formulation.scale, np.abs(x))


def _has_odd_units(task: Task, run: Run) -> bool:
    matrix, count = run.form.matrix, len(task.lower)
    entries = np.zeros(matrix.shape[1])
    np.maximum.at(entries, matrix.indices, np.abs(matrix.data))
    entries = entries[:count][(entries[:count] > 0) & ~task.integer]
    if np.any((entries > tol.HIDDEN) | (entries < 1 / tol.HIDDEN)):
        return True
    if run.stop is not Stop.SOLVED or run.answer.w is None or not run.answer.w[:count].any():
        return False
    sizes = np.abs(run.answer.w[:count])
    return bool(sizes.max() > 1 / tol.SOLVER or sizes.max() < tol.NOTICEABLE)


def _steepest_ray(relaxation: Relaxation, run: Run) -> Floats | None:
    """With a small charge on the norm, only the variables that help go far."""
    columns, squares = np.arange(len(relaxation.steps)), relaxation.program.squares
    for charge in (tol.ROUGH, tol.CONVERGED):
        squares.append((columns, columns, np.full(len(columns), charge * relaxation.weight)))
        found = generate_rows(relaxation, rough=True, restrict=lambda form: form)
        squares.pop()
        if found.stop is Stop.SOLVED and np.abs(found.answer.w[columns]).max() > tol.LARGE:
            return found.answer.w[columns]
    return run.ray
