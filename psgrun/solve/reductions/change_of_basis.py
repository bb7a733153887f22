"""Splines and nearly dependent columns are solved in hidden variables, and converted back."""

from dataclasses import replace

import numpy as np

from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.evaluation import recheck
from psgrun.functions import variables_of
from psgrun.functions.evaluator import with_sources
from psgrun.functions.families.linear import LINEARMULTI
from psgrun.functions.record import Call, Term
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.reductions.bases import Substitution, substitutions
from psgrun.solve.task import Outcome, Task, is_feasible, meets

_LOST_DIGITS = "the coefficients lose digits on these data; shift the columns towards 0"


class ChangeOfBasis:
    """Raw coefficients can be badly conditioned, so they stay out while nothing needs them.

    With `linked`, rows tie them to the hidden variables in any case.
    """

    def __init__(self, linked: bool = False) -> None:
        self.linked = linked
        self.left_out: list[Substitution] = []

    def apply(self, task: Task) -> Task:
        self.outer = self.inner = task
        changes = substitutions(task)
        if not changes:
            return task
        distinct = list({change.hidden: change for change in changes.values()}.values())
        raw = [name for change in distinct for name in change.raw]
        hidden = [name for change in distinct for name in change.hidden]
        designs = {part: change.design for part, change in changes.items()}
        inner = task.with_terms(lambda term: with_sources(term, lambda p: designs.get(p, p)))
        inner, places = inner.extended(hidden), task.variables.positions(raw)
        rows = [(change.call, change.limits, -np.inf) for change in distinct if change.limits]
        named = {name for call in inner.calls for name in variables_of(call)}
        is_free = np.isinf([task.lower[places], task.upper[places]]).all()
        is_free &= not task.integer[places].any() and len(set(raw) - named) == len(raw)
        if is_free and not self.linked:
            inner.lower[places] = inner.upper[places] = 0
            self.left_out = distinct
        else:
            rows += [(change.call, _link(change), 0.0) for change in distinct]
            inner = replace(inner, hidden=len(hidden))
        added = tuple(_constraint(f"basis {k}", *parts) for k, parts in enumerate(rows, 1))
        self.inner = replace(inner, constraints=inner.constraints + added)
        return self.inner

    def invert(self, outcome: Outcome) -> Outcome:
        task, count = self.outer, len(self.outer.lower)
        if self.inner is task:
            return outcome
        outcome = replace(outcome, ray=None if outcome.ray is None else outcome.ray[:count])
        if outcome.at is None or not outcome.status.succeeded:
            return replace(outcome, at=None, conflict=None)
        x = outcome.x[:count].copy()
        for change in self.left_out:
            x[task.variables.positions(change.raw)] = change.to_raw @ outcome.at.of(change.hidden)
        at = task.at(x)
        if not is_feasible(task, at):
            return Outcome(Status.FAILED, notes=(_LOST_DIGITS,), solver=outcome.solver)
        # Huge coefficients excuse much rounding, but none that shows beside the data themselves.
        value, size = (
            f(self.inner.objective, outcome.at) for f in (recheck.total, recheck.magnitude)
        )
        is_off = abs(recheck.total(task.objective, at) - value) > tol.NOTICEABLE * size
        if is_off or not meets(task, at, value):
            outcome = replace(outcome, status=Status.FEASIBLE, notes=(*outcome.notes, _LOST_DIGITS))
        tied = [name for name in outcome.tied if name in task.variables.names]
        tied += [name for c in self.left_out if set(c.hidden) & set(outcome.tied) for name in c.raw]
        return replace(outcome, at=at, tied=tuple(tied))


def _constraint(name: str, source: Call, rows: Fold, lower: float) -> Constraint:
    call = replace(source, function=LINEARMULTI, arguments=(rows,))
    return Constraint(name, (Term(1.0, call),), lower, 0.0, source.span)


def _link(change: Substitution) -> Fold:
    values = np.hstack([-np.eye(len(change.raw)), change.to_raw])
    return Fold.whole(Matrix("link", change.raw + change.hidden, values))
