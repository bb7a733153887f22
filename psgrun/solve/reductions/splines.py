"""Splines are solved in a well-scaled basis of hidden variables, and converted back."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.evaluation import recheck
from psgrun.functions import variables_of
from psgrun.functions.evaluator import Variables, factored_matrices, splines_in, with_sources
from psgrun.functions.families.linear import LINEARMULTI
from psgrun.functions.record import Call, Term
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve.task import Outcome, Task, is_feasible, meets


def solve_in_basis(task: Task, solve: Callable[[Task], Outcome]) -> Outcome:
    splines = splines_in(task.calls)
    if not splines:
        return solve(task)
    bases = {spline: spline.basis() for spline in splines}
    distinct = list({basis.design.columns: spline for spline, basis in bases.items()}.values())
    raw = np.concatenate([task.variables.positions(spline.columns) for spline in distinct])

    def in_basis(terms: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(with_sources(t, lambda s: bases[s].design if s in bases else s) for t in terms)

    hidden = [name for spline in distinct for name in bases[spline].design.columns]
    limits = [(splines[s], bases[s].limits) for s in distinct if bases[s].limits is not None]
    inner = replace(
        task,
        objective=in_basis(task.objective),
        constraints=(
            *(replace(c, terms=in_basis(c.terms)) for c in task.constraints),
            *(_rows(f"range of spline {k}", *limit, -np.inf) for k, limit in enumerate(limits, 1)),
        ),
        lower=np.append(task.lower, np.full(len(hidden), -np.inf)),
        upper=np.append(task.upper, np.full(len(hidden), np.inf)),
        integer=np.append(task.integer, np.zeros(len(hidden), bool)),
    )
    variables = Variables((*task.variables.names, *hidden), factored_matrices(inner.calls))
    inner = replace(inner, variables=variables)
    named = {name for call in inner.calls for name in variables_of(call)}
    untouched = np.isinf([task.lower[raw], task.upper[raw]]).all() and not task.integer[raw].any()
    outcome = None
    if (
        untouched
        and len(set(raw)) == len(raw)
        and named.isdisjoint(variables.names[k] for k in raw)
    ):
        # Raw coefficients can be badly conditioned, so they stay out while nothing needs them.
        lower, upper = inner.lower.copy(), inner.upper.copy()
        lower[raw] = upper[raw] = 0
        outcome = solve(replace(inner, lower=lower, upper=upper))
        if outcome.status.succeeded:
            x = outcome.x.copy()
            for spline in distinct:
                own = x[variables.positions(bases[spline].design.columns)]
                x[variables.positions(spline.columns)] = bases[spline].to_raw @ own
            outcome = replace(outcome, at=inner.at(x))
    if outcome is None or outcome.tied or outcome.status is Status.UNBOUNDED:
        links = [_link(f"spline {k}", splines[s], s, bases[s]) for k, s in enumerate(distinct, 1)]
        linked = solve(replace(inner, constraints=(*inner.constraints, *links), hidden=len(hidden)))
        if outcome is None or linked.status is outcome.status:
            outcome = replace(linked, tied=linked.tied or bool(outcome and outcome.tied))
    return _in_raw_coefficients(task, inner, outcome)


def _rows(name: str, source: Call, rows: Fold, lower: float) -> Constraint:
    call = replace(source, function=LINEARMULTI, arguments=(rows,))
    return Constraint(name, (Term(1.0, call),), lower, 0.0, source.span)


def _link(name: str, source: Call, spline: Any, basis: Any) -> Constraint:
    values = np.hstack([-np.eye(len(spline.columns)), basis.to_raw])
    return _rows(
        name, source, Fold.whole(Matrix(name, spline.columns + basis.design.columns, values)), 0.0
    )


def _in_raw_coefficients(task: Task, inner: Task, outcome: Outcome) -> Outcome:
    count = len(task.lower)
    if outcome.ray is not None:
        outcome = replace(outcome, ray=outcome.ray[:count])
    if outcome.at is None or not outcome.status.succeeded:
        return replace(outcome, at=None)
    at = task.at(outcome.x[:count])
    note = "raw spline coefficients lose digits on these data; shift the factors towards 0"
    if not is_feasible(task, at):
        return Outcome(Status.FAILED, notes=(note,), solver=outcome.solver)
    if not meets(task, at, recheck.total(inner.objective, outcome.at)):
        return replace(outcome, status=Status.FEASIBLE, at=at, notes=(*outcome.notes, note))
    return replace(outcome, at=at)
