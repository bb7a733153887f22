"""Why a task is infeasible: a minimal set of its conditions, and how far off they are."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psgrun.common.wording import joined
from psgrun.data.fold import Fold
from psgrun.evaluation import recheck
from psgrun.functions import CATALOGUE, variables_of
from psgrun.functions.record import Term
from psgrun.functions.rows import matrix_rows
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve.chain import optimize
from psgrun.solve.reductions.presolve import Presolve
from psgrun.solve.task import Task

_MOST_SOLVES = 2000  # then the conditions that are still in doubt stay in the set
_MOST_SEARCHES = 40
_MOST_DISTANCES = 5
_WORDS = {"lower": "lower bound", "upper": "upper bound", "integer": "integer type"}


@dataclass(frozen=True)
class _Condition:
    """A constraint with some of its rows, or one item of the Box for some variables."""

    source: Constraint | str
    members: tuple[int, ...]


def explain(task: Task) -> tuple[str, ...]:
    task = Presolve().apply(task)
    empty = np.flatnonzero(~(task.lower <= task.upper))
    if len(empty):
        return (_empty_box(task, int(empty[0])),)
    finder = _Finder(replace(task, objective=()))
    conditions = [_Condition(c, tuple(range(_row_count(c)))) for c in task.constraints]
    for item, given in (
        ("lower", task.lower > -np.inf),
        ("upper", task.upper < np.inf),
        ("integer", task.integer),
    ):
        conditions += [_Condition(item, tuple(np.flatnonzero(given).tolist()))] * bool(given.any())
    groups = finder.minimal([], conditions)
    calls = (t.call for g in groups if isinstance(g.source, Constraint) for t in g.source.terms)
    involved = set(
        task.variables.positions([name for c in calls for name in variables_of(c)]).tolist()
    )
    singles = [
        _Condition(group.source, (member,))
        for group in groups
        for member in group.members
        if isinstance(group.source, Constraint) or member in involved
    ]
    chosen = finder.minimal([], singles) if len(singles) > len(groups) else singles
    names = list(_names(task, chosen))
    together = "these cannot hold together" if len(names) > 1 else "this cannot hold"
    measured = [c for c in chosen if isinstance(c.source, Constraint)][:_MOST_DISTANCES]
    distances = (_distance(finder, condition, chosen) for condition in measured)
    return f"{together}: {'; '.join(names)}", *filter(None, distances)


def _row_count(constraint: Constraint) -> int:
    call = constraint.terms[0].call
    return call.arguments[0].row_count if call.function.vector else 1


class _Finder:
    def __init__(self, task: Task) -> None:
        self.task = task
        searches = any(call.function.discrete for call in task.calls)
        self.solves_left = _MOST_SEARCHES if searches else _MOST_SOLVES

    def restricted(self, conditions: list[_Condition]) -> Task:
        task, members = self.task, _merged(conditions)

        def kept(source: object, values: Any, otherwise: Any, count: int) -> np.ndarray:
            return np.where(np.isin(np.arange(count), members.get(source, [])), values, otherwise)

        constraints = []
        for c in task.constraints:
            if c in members and c.is_per_row:
                count = _row_count(c)
                constraints.append(
                    replace(
                        c,
                        lower=kept(c, c.lower, -np.inf, count),
                        upper=kept(c, c.upper, np.inf, count),
                    )
                )
            elif c in members:
                constraints.append(c)
        count = len(task.lower)
        return replace(
            task,
            constraints=tuple(constraints),
            lower=kept("lower", task.lower, -np.inf, count),
            upper=kept("upper", task.upper, np.inf, count),
            integer=kept("integer", task.integer, False, count),
        )

    def clash(self, conditions: list[_Condition]) -> bool:
        if self.solves_left <= 0 or not any(isinstance(c.source, Constraint) for c in conditions):
            return False
        self.solves_left -= 1
        return optimize(self.restricted(conditions), settle_ties=False).status is Status.INFEASIBLE

    def minimal(self, held: list[_Condition], doubtful: list[_Condition]) -> list[_Condition]:
        """The least of `doubtful` that clash with `held`, by halving (Junker's QuickXplain)."""
        if len(doubtful) <= 1 or self.solves_left <= 0:
            return doubtful
        first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
        second = [] if self.clash(held + first) else self.minimal(held + first, second)
        if second and self.clash(held + second):
            return second
        return self.minimal(held + second, first) + second


def _merged(conditions: list[_Condition]) -> dict[object, list[int]]:
    members: dict[object, list[int]] = {}
    for condition in conditions:
        members.setdefault(condition.source, []).extend(condition.members)
    return members


def _names(task: Task, conditions: list[_Condition]) -> Iterator[str]:
    for source, members in _merged(conditions).items():
        plural = "s" * (len(members) > 1)
        if not isinstance(source, Constraint):
            variables = joined([task.variables.names[member] for member in members])
            yield f"the {_WORDS[str(source)]}{plural} of {variables}"
        elif source.is_per_row:
            yield f"row{plural} {joined([str(row + 1) for row in members])} of {source.name}"
        elif source.lower == source.upper:
            yield f"{source.name} (== {source.upper:.12g})"
        else:
            sides = ((">=", source.lower), ("<=", source.upper))
            bounds = (f"{sign} {bound:.12g}" for sign, bound in sides if math.isfinite(bound))
            yield f"{source.name} ({', '.join(bounds)})"


def _as_scalar(constraint: Constraint, row: int) -> Constraint:
    (term, *_), count = constraint.terms, _row_count(constraint)
    if not term.call.function.vector:
        return constraint
    fold = term.call.arguments[0]
    place = int(matrix_rows(fold, np.array([row]))[0])
    one_row = Fold(fold.matrix, ((place, place + 1),), f"row {row + 1} of {constraint.name}")
    call = replace(term.call, function=CATALOGUE["linear"], arguments=(one_row,))
    lower, upper = (
        float(np.broadcast_to(b, count)[row]) for b in (constraint.lower, constraint.upper)
    )
    return Constraint(one_row.label, (Term(term.coefficient, call),), lower, upper, constraint.span)


def _distance(finder: _Finder, condition: _Condition, chosen: list[_Condition]) -> str:
    """How near one constraint can come to its bound while the others hold."""
    assert isinstance(condition.source, Constraint)
    target = _as_scalar(condition.source, condition.members[0])
    rest = finder.restricted([other for other in chosen if other is not condition])
    nearest = []
    for sign, bound in ((1, float(target.upper)), (-1, float(target.lower))):
        if math.isinf(bound):
            continue
        task = replace(
            rest, objective=tuple(Term(sign * t.coefficient, t.call) for t in target.terms)
        )
        if math.isfinite(target.upper - target.lower):
            # Integer variables can miss from both sides, so each side is asked alone.
            side = replace(target, upper=math.inf) if sign > 0 else replace(target, lower=-math.inf)
            task = replace(task, constraints=(*rest.constraints, side))
        found = optimize(task, settle_ties=False)
        if found.status.succeeded and found.at:
            value = recheck.total(target.terms, found.at)
            nearest.append((abs(value - bound), value, bound))
    if not nearest:
        return ""
    gap, value, bound = min(nearest)
    held = "with the rest held, " * (len(chosen) > 1)
    miss = f"{gap:.6g} {'short of' if value < bound else 'over'} {bound:.12g}"
    return f"{held}{target.name} comes no nearer than {value:.9g}, which is {miss}"


def _empty_box(task: Task, variable: int) -> str:
    name, lower, upper = task.variables.names[variable], task.lower[variable], task.upper[variable]
    if task.integer[variable]:
        return f"no whole number lies between the lower and upper bound of the integer {name}"
    over = f"{lower - upper:.6g} over its upper bound, {upper:.12g}"
    return f"the lower bound of {name}, {lower:.12g}, is {over}"
