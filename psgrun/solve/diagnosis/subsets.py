"""An irreducible infeasible subset of a task's conditions, starting from a certificate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psgrun.functions import variables_of
from psgrun.functions.record import Curvature
from psgrun.functions.usage import curvature_of
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve.chain import optimize
from psgrun.solve.task import Conflict, Task

_MOST_SOLVES = 300  # then the conditions that are still in doubt stay in the set
_MOST_SEARCHES = 40
_MOST_CELLS = 10_000_000  # of scenario matrices over all solves, though never under 20 of those
_LARGEST_GROUP = 30  # more bounds, or rows of a certificate, stay together: a message lists no more


@dataclass(frozen=True)
class Condition:
    """A constraint with some of its rows, or one item of the Box for some variables."""

    source: Constraint | str
    members: tuple[int, ...]


def row_count(constraint: Constraint) -> int:
    call = constraint.terms[0].call
    return call.arguments[0].row_count if call.function.vector else 1


def merged(conditions: list[Condition]) -> dict[object, list[int]]:
    members: dict[object, list[int]] = {}
    for condition in conditions:
        members.setdefault(condition.source, []).extend(condition.members)
    return members


class Subsets:
    def __init__(self, task: Task) -> None:
        self.task, self.is_spent = task, False
        searches = any(call.function.discrete for call in task.calls)
        affordable = max(_MOST_CELLS // (task.most_scenarios * len(task.lower) + 1), 20)
        self._solves_left = min(_MOST_SEARCHES if searches else _MOST_SOLVES, affordable)

    def irreducible(self, conflict: Conflict | None) -> tuple[list[Condition], Conflict | None]:
        """The conditions, and the certificate too if it names exactly those.

        The simplex method's certificate for linear conditions is an edge of the set of all
        certificates, and so irreducible as it stands (Gleeson and Ryan).
        """
        groups = self._groups(conflict)
        if not self._is_edge(conflict):
            groups = self._minimal([], groups)
            if conflict and all(map(_is_linear, groups)):
                conflict = optimize(self.restricted(groups), settle_ties=False).conflict
                groups = self._groups(conflict) if self._is_edge(conflict) else groups
        if self._is_edge(conflict):
            return [Condition(g.source, (k,)) for g in groups for k in g.members], conflict
        calls = (t.call for g in groups if isinstance(g.source, Constraint) for t in g.source.terms)
        involved = {name for call in calls for name in variables_of(call)}
        singles, largest = [], min(_LARGEST_GROUP, self._solves_left // 3)
        for group in groups:
            is_box, members = not isinstance(group.source, Constraint), group.members
            members = tuple(
                k for k in members if not is_box or self.task.variables.names[k] in involved
            )
            is_kept_whole = (is_box or conflict) and len(members) > largest
            parts = [members] if is_kept_whole else [(k,) for k in members]
            singles += [Condition(group.source, part) for part in parts]
        return self._minimal([], singles) if len(singles) > len(groups) else singles, None

    def _groups(self, conflict: Conflict | None) -> list[Condition]:
        """The conditions that the certificate uses, or else all."""
        task = self.task
        used: dict[Any, Any] = {c: np.ones(row_count(c)) for c in task.constraints}
        used |= {
            "lower": task.lower > -np.inf,
            "upper": task.upper < np.inf,
            "integer": task.integer,
        }
        if conflict:
            bounds = conflict.bounds[: len(task.lower)]
            used = {c: conflict.rows.get(c.name, 0) for c in task.constraints}
            used |= {"lower": bounds < 0, "upper": bounds > 0}
        groups = [Condition(s, tuple(np.flatnonzero(u).tolist())) for s, u in used.items()]
        groups = [group for group in groups if group.members]
        # A function's domain can take part in a certificate without a weight on its constraint.
        is_whole = all(_is_linear(Condition(c, ())) for c in task.constraints)
        return groups if not conflict or is_whole or self._clash(groups) else self._groups(None)

    def _is_edge(self, conflict: Conflict | None) -> bool:
        if not (conflict and conflict.is_edge):
            return False
        return all(
            _is_linear(Condition(c, ())) for c in self.task.constraints if c.name in conflict.rows
        )

    def restricted(self, conditions: list[Condition]) -> Task:
        task, members = self.task, merged(conditions)

        def kept(source: object, values: Any, otherwise: Any, count: int) -> np.ndarray:
            return np.where(np.isin(np.arange(count), members.get(source, [])), values, otherwise)

        def with_its_rows(c: Constraint) -> Constraint:
            lower, upper = (
                kept(c, b, k * np.inf, row_count(c)) for b, k in ((c.lower, -1), (c.upper, 1))
            )
            return replace(c, lower=lower, upper=upper) if c.is_per_row else c

        count = len(task.lower)
        return replace(
            task,
            constraints=tuple(with_its_rows(c) for c in task.constraints if c in members),
            lower=kept("lower", task.lower, -np.inf, count),
            upper=kept("upper", task.upper, np.inf, count),
            integer=kept("integer", task.integer, False, count),
        )

    def _clash(self, conditions: list[Condition]) -> bool:
        if not any(isinstance(c.source, Constraint) for c in conditions):
            return False
        self._solves_left -= 1
        return optimize(self.restricted(conditions), settle_ties=False).status is Status.INFEASIBLE

    def _minimal(self, held: list[Condition], doubtful: list[Condition]) -> list[Condition]:
        """The least of `doubtful` that clash with `held`, by halving (Junker's QuickXplain)."""
        self.is_spent |= len(doubtful) > 1 and self._solves_left <= 0
        if len(doubtful) <= 1 or self.is_spent or not self.task.seconds_left():
            return doubtful
        first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
        second = [] if self._clash(held + first) else self._minimal(held + first, second)
        if second and self._clash(held + second):
            return second
        return self._minimal(held + second, first) + second


def _is_linear(condition: Condition) -> bool:
    if not isinstance(condition.source, Constraint):
        return condition.source != "integer"
    return all(curvature_of(term.call) is Curvature.LINEAR for term in condition.source.terms)
