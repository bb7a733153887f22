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
    doubt: float = 0.0  # by how much the answer's bound may be too high, after Newton steps


def boxed(form: ConicProgram, centre: Floats, radius: float) -> ConicProgram:
    """The form with its first columns within a distance of the centre."""
    lower, upper, first = form.lower.copy(), form.upper.copy(), slice(len(centre))
    centre = np.clip(centre, lower[first], upper[first])
    lower[first] = np.maximum(lower[first], centre - radius)
    upper[first] = np.minimum(upper[first], centre + radius)
    return replace(form, lower=lower, upper=upper)


def _solve_in_box(session: Session, form: ConicProgram, centre: Floats, radius: float) -> Answer:
    """The solver sees the box as one of modest size, since its tolerances are absolute."""
    zoom = max(radius / tol.LARGE, 1.0)
    answer = session.solve_afresh(boxed(form, centre, radius).shrunk(zoom))
    if answer.stop is not Stop.SOLVED:
        return answer
    return replace(answer, w=answer.w * zoom, bound=answer.bound * zoom)


def generate_rows(
    relaxation: Relaxation,
    rough: bool = False,
    restrict: Callable[[ConicProgram], ConicProgram] | None = None,
    polishes: bool = True,
    cutoff: float = np.inf,
) -> Run:
    """The continuous optimum; `restrict` may fix integer columns. If `rough`, nearly so.

    It ends early with a bound that reaches the `cutoff`, which is in the task's units.
    """
    rank = None if restrict else relaxation.formulation.rank  # which is then the integer solver's
    session = Session(relaxation.task, rank, relaxation.sides, polishes)
    newton = None
    if relaxation.sums:
        newton = Newton(relaxation.sums, relaxation.weight, keep_tangents=restrict is not None)
    centre = relaxation.formulation.guess.x / relaxation.steps
    radii, last = list(tol.RADII), None
    for _ in range(_MOST_ROUNDS):
        form = relaxation.form(*curvature(relaxation.sums))
        form = restrict(form) if restrict else form
        form = replace(form, integer=np.zeros_like(form.integer)) if form.integer.any() else form
        answer = session.solve(form)
        # An interior-point solver may also just fail on an unbounded form, or wrongly call it so.
        in_box = answer.stop is Stop.UNBOUNDED or (
            answer.stop is Stop.FAILED and not form.is_linear
        )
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
            # What a box of our own excludes proves nothing of the task.
            stop = Stop.FAILED if in_box and answer.stop is not Stop.LIMIT else answer.stop
            if last and stop is not Stop.INFEASIBLE:
                return replace(last, stop=stop)
            return Run(stop, answer if stop is Stop.INFEASIBLE else Answer(Stop.FAILED, ""), form)
        # Neither a box nor a Newton model is a relaxation, so their optima bound nothing.
        last = Run(
            Stop.FAILED, replace(answer, bound=-np.inf) if in_box or newton else answer, form
        )
        if relaxation.objective(last.answer.bound) >= cutoff:
            return replace(last, stop=Stop.SOLVED)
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
            return Run(
                Stop.SOLVED,
                answer,
                form,
                _drift(newton, len(centre)),
                doubt=newton.doubt if newton else 0.0,
            )
        del radii[0]
        if not radii:
            ray = answer.w[: len(centre)] - centre
            if np.abs(ray).max() < tol.RADII[-2]:  # the box did not stop it
                break
            return Run(Stop.UNBOUNDED, answer, form, None if _is_blocked(form, answer.w) else ray)
    assert last is not None
    return last


def _is_blocked(form: ConicProgram, w: Floats) -> bool:
    """Whether a point on the last box is heading for a bound beyond it, or curves back."""
    if form.hessian is not None and w @ form.hessian @ w > tol.NOTICEABLE * abs(form.cost @ w):
        return True
    values, (*_, near, far) = np.append(form.matrix @ w, w), tol.RADII
    lower, upper = form.all_bounds()
    ahead = np.where(values > 0, upper, -lower)[np.abs(values) > near]
    return bool(np.any((ahead > far / 10) & (ahead < np.inf)))


def _drift(newton: Newton | None, count: int) -> Floats | None:
    """Where Newton's method was still heading when the gains ran out, if anywhere."""
    if newton is None or not newton.drift:
        return None
    step, drift = summed(newton.drift), np.zeros(count)
    drift[step.columns] = step.slopes
    return drift
