"""Why a task is infeasible: a minimal set of its conditions, and how far off they are."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from psgrun.common.wording import joined
from psgrun.data.fold import Fold
from psgrun.evaluation import recheck
from psgrun.functions import CATALOGUE
from psgrun.functions.record import Term
from psgrun.functions.rows import matrix_rows
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve.chain import optimize
from psgrun.solve.diagnosis.subsets import Condition, Subsets, merged, row_count
from psgrun.solve.reductions.presolve import Presolve
from psgrun.solve.task import Conflict, Task

_MOST_DISTANCES = 5
_WORDS = {"lower": "lower bound", "upper": "upper bound", "integer": "integer type"}


def explain(task: Task, conflict: Conflict | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The lines of the conflict, and notes on it."""
    task = Presolve().apply(task)
    empty = np.flatnonzero(~(task.lower <= task.upper))
    if len(empty):
        return (_empty_box(task, int(empty[0])),), ()
    subsets = Subsets(replace(task, objective=(), is_diagnostic=True))
    chosen, edge = subsets.irreducible(conflict)
    names = list(_names(task, chosen))
    together = "these cannot hold together" if len(names) > 1 else "this cannot hold"
    lines = [f"{together}: {'; '.join(names)}"]
    measured = [c for c in chosen if isinstance(c.source, Constraint) and len(c.members) == 1]
    for condition in measured[:_MOST_DISTANCES]:
        assert isinstance(condition.source, Constraint)
        target = _as_scalar(condition.source, condition.members[0])
        if edge:  # its weights say how far each condition is from closing the gap alone
            weight = np.ravel(edge.rows[condition.source.name])[condition.members[0]]
            bound = float(target.upper if weight > 0 else target.lower)
            nearest: tuple[float, float] | None = bound + 1 / weight, bound
        else:
            rest = subsets.restricted([other for other in chosen if other is not condition])
            nearest = _nearest(rest, target)
        if nearest:
            lines.append("with the rest held, " * (len(chosen) > 1) + _distance(target, *nearest))
    if not edge and not task.seconds_left():
        return tuple(lines), ("the time limit ended the search for the least conflict",)
    note = (
        "the search for the least conflict used its budget of work, so fewer conditions may clash"
    )
    return tuple(lines), (note,) * subsets.is_spent


def _names(task: Task, conditions: list[Condition]) -> Iterator[str]:
    for source, members in merged(conditions).items():
        plural = "s" * (len(members) > 1)
        if not isinstance(source, Constraint):
            variables = task.named(members)
            yield f"the {_WORDS[str(source)]}{plural} of {variables}"
        elif source.is_per_row:
            rows = joined([source.row_name(row) for row in members])
            yield f"row{plural} {rows} of {source.name}"
        elif source.lower == source.upper:
            yield f"{source.name} (== {source.upper:.12g})"
        else:
            sides = ((">=", source.lower), ("<=", source.upper))
            bounds = (f"{sign} {bound:.12g}" for sign, bound in sides if math.isfinite(bound))
            yield f"{source.name} ({', '.join(bounds)})"


def _as_scalar(constraint: Constraint, row: int) -> Constraint:
    (term, *_), count = constraint.terms, row_count(constraint)
    if not term.call.function.vector:
        return constraint
    fold = term.call.arguments[0]
    place = int(matrix_rows(fold, np.array([row]))[0])
    one_row = Fold(
        fold.matrix, ((place, place + 1),), f"row {constraint.row_name(row)} of {constraint.name}"
    )
    call = replace(term.call, function=CATALOGUE["linear"], arguments=(one_row,))
    lower, upper = (
        float(np.broadcast_to(b, count)[row]) for b in (constraint.lower, constraint.upper)
    )
    return Constraint(one_row.label, (Term(term.coefficient, call),), lower, upper, constraint.span)


def _nearest(rest: Task, target: Constraint) -> tuple[float, float] | None:
    """How near one constraint's value can come to a bound while the others hold, and that bound."""
    nearest = []
    for sign, bound in ((1, float(target.upper)), (-1, float(target.lower))):
        if math.isinf(bound):
            continue
        objective = tuple(Term(sign * term.coefficient, term.call) for term in target.terms)
        task = replace(rest, objective=objective)
        if math.isfinite(target.upper - target.lower):
            # Integer variables can miss from both sides, so each side is asked alone.
            side = replace(target, upper=math.inf) if sign > 0 else replace(target, lower=-math.inf)
            task = replace(task, constraints=(*rest.constraints, side))
        found = optimize(task, settle_ties=False)
        is_nearest = found.status is Status.OPTIMAL or not task.is_discrete
        if found.status.succeeded and is_nearest and found.at and task.seconds_left():
            nearest.append((recheck.total(target.terms, found.at), bound))
    return min(nearest, key=lambda pair: abs(pair[0] - pair[1]), default=None)


def _distance(target: Constraint, value: float, bound: float) -> str:
    gap = abs(value - bound)
    value = round(value / gap, 12) * gap + 0.0 if gap else value  # without the sum's rounding
    miss = f"{gap:.6g} {'short of' if value < bound else 'over'} {bound:.12g}"
    return f"{target.name} comes no nearer than {value:.9g}, which is {miss}"


def _empty_box(task: Task, variable: int) -> str:
    name, lower, upper = task.named([variable]), task.lower[variable], task.upper[variable]
    if task.integer[variable]:
        return f"no whole number lies between the lower and upper bound of the integer {name}"
    over = f"{lower - upper:.6g} over its upper bound, {upper:.12g}"
    return f"the lower bound of {name}, {lower:.12g}, is {over}"
