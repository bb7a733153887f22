"""The range of each variable within a task's box and linear constraints, by linear programs."""

from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Indices
from psgrun.functions.record import Curvature
from psgrun.functions.usage import curvature_of
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.session import Session
from psgrun.solve.conic.answer import Stop
from psgrun.solve.model.big_m import Ranges
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.scaling.scale import Scale
from psgrun.solve.task import Task

_MOST_TIGHTENED = 300  # beyond so many variables, only open sides are worth a linear program


def _linear_part(task: Task) -> Task:
    linear = tuple(
        constraint
        for constraint in task.constraints
        if all(curvature_of(term.call) is Curvature.LINEAR for term in constraint.terms)
    )
    return replace(task, objective=(), constraints=linear, integer=np.zeros_like(task.integer))


def ranges_of(task: Task, scale: Scale, wanted: Indices) -> Ranges:
    """Only the wanted variables are tightened."""
    formulation = Formulation(scale, WarmStart(task.origin), far_bounds=True)
    form = Relaxation(_linear_part(task), formulation).form()
    count, session = len(task.lower), Session(task)
    bounds = np.array([form.lower[:count], form.upper[:count]])
    for side, sign in enumerate((1.0, -1.0) if len(form.row_lower) else ()):
        pending = np.isin(np.arange(count), wanted)
        pending &= np.isinf(bounds[side]) | (len(wanted) <= _MOST_TIGHTENED)
        while pending.any():
            variable = int(pending.argmax())
            cost = sign * np.eye(1, len(form.cost), variable)[0]
            answer = session.solve_afresh(replace(form, cost=cost))
            pending[variable] = False
            if answer.stop is Stop.SOLVED:
                pending &= answer.w[:count] != bounds[side]  # those are known to be reached
                bounds[side, variable] = answer.w[variable]
    # A big-M this large would turn the solver's tolerance into a wrong proof.
    bounds = np.where(np.abs(bounds) > tol.FAR, np.array([[-np.inf], [np.inf]]), bounds)
    widths = np.diff(form.matrix.indptr) * (form.row_lower == form.row_upper)
    budget = None
    if widths.any() and len(form.cost) == count:
        row = int(widths.argmax())
        budget = form.matrix[[row]].toarray()[0], float(form.row_upper[row])
    return Ranges(bounds[0], bounds[1], budget)
