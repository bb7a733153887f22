"""Solve a relaxation, add what its solution lacks, and solve again until nothing is lacking."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.session import Session
from psgrun.solve.conic.answer import Answer, Stop
from psgrun.solve.conic.program import ConicProgram, summed
from psgrun.solve.convex.newton import Newton, NoConvergenceError, curvature
from psgrun.solve.model.relaxation import Relaxation

_MOST_ROUNDS = 20_000


@dataclass(frozen=True, eq=False)
class Run:
    """How it ended. A limit or failure comes with the last point, whatever that is worth."""

    stop: Stop
    answer: Answer
    form: ConicProgram
    ray: Floats | None = None  # a direction in which the objective keeps falling
    note: str = ""  # why no other attempt can do better


def boxed(form: ConicProgram, centre: Floats, radius: float) -> ConicProgram:
    """The form with its first columns within a distance of the centre."""
    lower, upper, first = form.lower.copy(), form.upper.copy(), slice(len(centre))
    centre = np.clip(centre, lower[first], upper[first])
    lower[first] = np.maximum(lower[first], centre - radius)
    upper[first] = np.minimum(upper[first], centre + radius)
    return replace(form, lower=lower, upper=upper)


def _solve_in_box(session: Session, form: ConicProgram, centre: Floats, radius: float) -> Answer:
    """The solver sees the box as one of modest size, since its tolerances are absolute."""
    form, zoom = boxed(form, centre, radius), max(radius / tol.LARGE, 1.0)
    bounds = {
        name: getattr(form, name) / zoom
        for name in ("lower", "upper", "start", "row_lower", "row_upper")
    }
    hessian = None if form.hessian is None else form.hessian * zoom
    answer = session.solve_afresh(
        replace(form, hessian=hessian, offset=form.offset / zoom, **bounds)
    )
    if answer.stop is not Stop.SOLVED:
        return answer
    return replace(answer, w=answer.w * zoom, bound=answer.bound * zoom)


def generate_rows(
    relaxation: Relaxation,
    rough: bool = False,
    restrict: Callable[[ConicProgram], ConicProgram] | None = None,
) -> Run:
    """The continuous optimum; `restrict` may fix integer columns. If `rough`, nearly so."""
    rank = None if restrict else relaxation.formulation.rank  # which is then the integer solver's
    session = Session(relaxation.task, rank, relaxation.sides)
    newton = None
    if relaxation.sums:
        newton = Newton(relaxation.sums, relaxation.weight, keep_tangents=restrict is not None)
    centre = relaxation.formulation.guess.x / relaxation.steps
    radii, last = list(tol.RADII), Answer(Stop.FAILED, "")
    for _ in range(_MOST_ROUNDS):
        form = relaxation.form(*curvature(relaxation.sums))
        form = restrict(form) if restrict else form
        form = replace(form, integer=np.zeros_like(form.integer)) if form.integer.any() else form
        answer = session.solve(form)
        # An interior-point solver may also just fail on an unbounded form, or wrongly call it so.
        in_box = answer.stop in (Stop.UNBOUNDED, Stop.FAILED)
        while in_box and radii:
            answer = _solve_in_box(session, form, centre, radii[0])
            if answer.stop is not Stop.INFEASIBLE:
                break
            del radii[0]
        if in_box and answer.stop is Stop.SOLVED and radii[0] == tol.RADII[0]:
            in_box = np.abs(answer.w[: len(centre)] - centre).max() > 0.99 * radii[0]
        if answer.stop is Stop.UNBOUNDED and relaxation.widen():  # a threshold, in spite of the box
            continue
        if answer.stop is not Stop.SOLVED:
            stop = Stop.FAILED if answer.stop is Stop.UNBOUNDED else answer.stop
            return Run(stop, answer if stop is Stop.INFEASIBLE else last, form)
        # Neither a box nor a Newton model is a relaxation, so their optima bound nothing.
        last = replace(answer, bound=-np.inf) if in_box or newton else answer
        try:
            if relaxation.refine(answer.w, rough):
                continue
            if newton and newton.step(answer.w, answer.row_duals, rough):
                if np.abs(answer.w[: len(centre)]).max() < tol.RADII[-1]:
                    continue
                return Run(Stop.UNBOUNDED, answer, form, answer.w[: len(centre)] - centre)
        except NoConvergenceError:
            break
        if not in_box:
            return Run(Stop.SOLVED, answer, form, _drift(newton, len(centre)))
        del radii[0]
        if not radii:
            return Run(Stop.UNBOUNDED, answer, form, answer.w[: len(centre)] - centre)
    return Run(Stop.FAILED, last, form)


def _drift(newton: Newton | None, count: int) -> Floats | None:
    """Where Newton's method was still heading when the gains ran out, if anywhere."""
    if newton is None or not newton.drift:
        return None
    step, drift = summed(newton.drift), np.zeros(count)
    drift[step.columns] = step.slopes
    return drift
