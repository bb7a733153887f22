"""Splines are solved in a well-scaled basis of hidden variables, and converted back."""

from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.evaluation import recheck
from psgrun.functions import variables_of
from psgrun.functions.evaluator import splines_in, with_sources
from psgrun.functions.families.linear import LINEARMULTI
from psgrun.functions.record import Call, Term
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve.task import Outcome, Task, is_feasible, meets

_LOST_DIGITS = "raw spline coefficients lose digits on these data; shift the factors towards 0"


class ChangeOfBasis:
    """Raw coefficients can be badly conditioned, so they stay out while nothing needs them.

    With `linked`, rows tie them to the hidden variables in any case.
    """

    def __init__(self, linked: bool = False) -> None:
        self.linked = linked
        self.left_out: list[tuple[Any, Any]] = []  # splines and their bases

    def apply(self, task: Task) -> Task:
        self.outer = self.inner = task
        calls = splines_in(task.calls)
        if not calls:
            return task
        bases = {spline: spline.basis() for spline in calls}
        distinct = list({basis.design.columns: (s, basis) for s, basis in bases.items()}.values())
        raw = [name for spline, _ in distinct for name in spline.columns]
        hidden = [name for _, basis in distinct for name in basis.design.columns]
        inner = task.with_terms(
            lambda t: with_sources(t, lambda s: bases[s].design if s in bases else s)
        )
        inner, places = inner.extended(hidden), task.variables.positions(raw)
        rows = [(calls[s], basis.limits, -np.inf) for s, basis in distinct if basis.limits]
        named = {name for call in inner.calls for name in variables_of(call)}
        is_free = np.isinf([task.lower[places], task.upper[places]]).all()
        is_free &= not task.integer[places].any() and len(set(raw) - named) == len(raw)
        if is_free and not self.linked:
            inner.lower[places] = inner.upper[places] = 0
            self.left_out = distinct
        else:
            rows += [(calls[spline], _link(spline, basis), 0.0) for spline, basis in distinct]
            inner = replace(inner, hidden=len(hidden))
        added = tuple(_constraint(f"spline {k}", *parts) for k, parts in enumerate(rows, 1))
        self.inner = replace(inner, constraints=inner.constraints + added)
        return self.inner

    def invert(self, outcome: Outcome) -> Outcome:
        task, count = self.outer, len(self.outer.lower)
        if self.inner is task:
            return outcome
        outcome = replace(outcome, ray=None if outcome.ray is None else outcome.ray[:count])
        if outcome.at is None or not outcome.status.succeeded:
            return replace(outcome, at=None)
        x = outcome.x[:count].copy()
        for spline, basis in self.left_out:
            x[task.variables.positions(spline.columns)] = basis.to_raw @ outcome.at.of(
                basis.design.columns
            )
        at = task.at(x)
        if not is_feasible(task, at):
            return Outcome(Status.FAILED, notes=(_LOST_DIGITS,), solver=outcome.solver)
        if not meets(task, at, recheck.total(self.inner.objective, outcome.at)):
            outcome = replace(outcome, status=Status.FEASIBLE, notes=(*outcome.notes, _LOST_DIGITS))
        return replace(outcome, at=at)


def _constraint(name: str, source: Call, rows: Fold, lower: float) -> Constraint:
    call = replace(source, function=LINEARMULTI, arguments=(rows,))
    return Constraint(name, (Term(1.0, call),), lower, 0.0, source.span)


def _link(spline: Any, basis: Any) -> Fold:
    values = np.hstack([-np.eye(len(spline.columns)), basis.to_raw])
    return Fold.whole(Matrix("link", spline.columns + basis.design.columns, values))
