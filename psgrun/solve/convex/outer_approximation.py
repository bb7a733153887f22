"""A relaxation with integer columns: solved by a mixed-integer solver, and grown as usual.

Each integer solution is fixed and its continuous part solved exactly. That gives a clean point,
and the rows and tangents that the next round needs (outer approximation).
"""

from dataclasses import replace
from functools import partial

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.backends import scip
from psgrun.solve.backends.session import Session
from psgrun.solve.backends.table import solvers_for
from psgrun.solve.conic.answer import Answer, Stop
from psgrun.solve.conic.cones import ConeKind
from psgrun.solve.conic.program import ConicProgram, Linear
from psgrun.solve.convex.row_generation import Run, boxed, generate_rows
from psgrun.solve.model.relaxation import Relaxation

_MOST_ROUNDS = 200


def outer_approximation(
    relaxation: Relaxation,
    nodes: int | None = None,
    start: Floats | None = None,
) -> Run:
    """`nodes` limits each search, and `start` is a feasible point of the first columns."""
    loose = generate_rows(relaxation, restrict=lambda form: form)
    if loose.stop in (Stop.INFEASIBLE, Stop.UNBOUNDED):  # so is this task, if it has any point
        return loose
    if loose.stop is Stop.LIMIT:
        return replace(loose, answer=Answer(loose.stop, loose.answer.solver))
    _add_cone_tangents(relaxation, loose.answer)
    best, stop = Answer(Stop.FAILED, ""), Stop.FAILED
    bound = loose.answer.bound if loose.stop is Stop.SOLVED else -np.inf
    origin = np.zeros(0) if loose.answer.w is None else loose.answer.w[: len(relaxation.steps)]
    origin = np.where(np.abs(origin) > tol.LARGE, np.round(origin), 0)
    for _ in range(_MOST_ROUNDS):
        form = for_branching(relaxation.form())
        if not solvers_for(form, relaxation.task.solver):
            return Run(Stop.FAILED, best, form, note=scip.MISSING)
        found = _search(relaxation, form, origin, nodes, start)
        stop, bound = found.stop, max(bound, found.bound)
        if stop is Stop.UNBOUNDED and _grow_in_box(relaxation, form):
            continue
        if found.w is None:
            best = replace(best, solver=found.solver)
            break
        size = relaxation.program.row_count
        fixed = generate_rows(relaxation, restrict=partial(_fixed, np.round(found.w)))
        if fixed.stop is Stop.SOLVED and (best.w is None or fixed.answer.bound < best.bound):
            best = replace(fixed.answer, solver=found.solver)
        elif fixed.stop is Stop.LIMIT and best.w is None:
            best = replace(found, bound=np.inf)
        closed = best.bound - bound <= tol.SOLVER * max(relaxation.fine_weight, abs(bound))
        if (best.w is not None and closed) or stop is Stop.LIMIT:
            break
        _add_cone_tangents(relaxation, fixed.answer)
        padded = np.append(found.w, np.zeros(relaxation.program.column_count - len(found.w)))
        if not relaxation.refine(padded, tangents=True) and size == relaxation.program.row_count:
            break
    if stop is Stop.UNBOUNDED or (stop is Stop.INFEASIBLE and best.w is not None):
        stop = Stop.FAILED
    return Run(stop, replace(best, bound=bound), form)


def for_branching(form: ConicProgram) -> ConicProgram:
    """No integer solver takes exponential or power cones, so tangents stand for those."""
    return replace(form, cones=tuple(c for c in form.cones if c.kind is ConeKind.SECOND_ORDER))


def _search(
    relaxation: Relaxation,
    form: ConicProgram,
    origin: Floats,
    nodes: int | None,
    start: Floats | None,
) -> Answer:
    """The solver counts the first columns from the origin, which keeps its numbers small."""
    origin = np.pad(origin, (0, len(form.cost) - len(origin)))
    start = None if start is None else start - origin[: len(start)]
    session = Session(relaxation.task, relaxation.formulation.rank)
    answer = session.solve(form.shifted(origin), nodes, start)
    return answer if answer.w is None else replace(answer, w=answer.w + origin)


def _grow_in_box(relaxation: Relaxation, form: ConicProgram) -> bool:
    centre = relaxation.formulation.guess.x / relaxation.steps
    found = Session(relaxation.task).solve(boxed(form, centre, tol.RADII[1]))
    return found.w is not None and relaxation.refine(found.w, tangents=True)


def _fixed(w: Floats, form: ConicProgram) -> ConicProgram:
    lower, upper, columns = form.lower.copy(), form.upper.copy(), np.flatnonzero(form.integer)
    lower[columns] = upper[columns] = w[columns]
    return replace(form, lower=lower, upper=upper)


def _add_cone_tangents(relaxation: Relaxation, answer: Answer) -> None:
    """Each dual of a cone is a valid row."""
    for cone in relaxation.program.cones if answer.column_duals is not None else ():
        dual = answer.column_duals[cone.columns]
        if cone.kind is not ConeKind.SECOND_ORDER and np.abs(dual).max() > tol.CONVERGED:
            relaxation.program.add_row(
                Linear(cone.columns, dual / np.abs(dual).max()), -np.inf, 0.0
            )
