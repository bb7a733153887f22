"""What needs no solver: idle terms, constraints and variables, and the bounds of integers."""

from dataclasses import replace

import numpy as np

from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.functions import CATALOGUE, variables_of
from psgrun.functions.record import Call, Term, leaves_of
from psgrun.solve.task import Outcome, Task


class Presolve:
    """Afterwards no coefficient is 0, and every constraint has a bound."""

    def apply(self, task: Task) -> Task:
        if task.integer.any():
            task = _with_whole_bounds(task)
        if any(leaf.function.on_scenarios for leaf in leaves_of(task.calls)):
            task = task.with_terms(
                lambda term: Term(term.coefficient, term.call.with_leaves(_on_scenarios))
            )
        is_weighted = all(term.coefficient for term in task.terms)
        if not (is_weighted and all(constraint.is_bounded for constraint in task.constraints)):
            task = _without_idle_terms(task)
        idle = np.ones(len(task.lower), bool)
        for call in task.calls:
            idle[task.variables.positions(variables_of(call))] = False
        self.idle = task.named(idle.nonzero()[0])
        if not self.idle:
            return task
        lower = np.where(idle, np.maximum(task.lower, task.origin), task.lower)
        upper = np.where(idle, np.minimum(task.upper, task.origin), task.upper)
        return replace(task, lower=lower, upper=upper)

    def invert(self, outcome: Outcome) -> Outcome:
        if not self.idle:
            return outcome
        note = "set as near to 0 as the Box allows, since nothing optimized depends on them"
        return replace(outcome, notes=(f"{note}: {self.idle}", *outcome.notes))


def _with_whole_bounds(task: Task) -> Task:
    lower = np.where(task.integer, np.ceil(task.lower), task.lower)
    upper = np.where(task.integer, np.floor(task.upper), task.upper)
    return replace(task, lower=lower, upper=upper)


def _without_idle_terms(task: Task) -> Task:
    objective = tuple(term for term in task.objective if term.coefficient)
    constraints = tuple(
        replace(c, terms=tuple(t for t in c.terms if t.coefficient) or (_zero(c.terms[0]),))
        for c in task.constraints
        if c.is_bounded
    )
    return replace(task, objective=objective, constraints=constraints)


def _on_scenarios(call: Call) -> Call:
    return call.function.on_scenarios(call) if call.function.on_scenarios else call


def _zero(term: Term) -> Term:
    """A term that is 0 everywhere, for a constraint whose coefficients are all 0."""
    given = term.call
    rows = given.arguments[0].row_count if given.function.vector else 1
    zeros = Fold.whole(Matrix(given.label, (), np.zeros((rows, 0))))
    function = given.function if given.function.vector else CATALOGUE["linear"]
    return Term(1.0, replace(given, function=function, arguments=(zeros,)))
