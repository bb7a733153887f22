"""Functions that are convex only in their level sets: probabilities, bPOE, exponential utility.

A bound on one is a bound on a surrogate. As an objective, it is lowered by minimizing the
surrogate of its present value, until that value stops falling (Dinkelbach's method).
"""

import math
from collections.abc import Callable
from dataclasses import replace

from psgrun.evaluation import recheck
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.record import Call, Curvature, Term
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.convex.certify import INEXACT_NOTE
from psgrun.solve.nonconvex.proof import BUDGET_NOTE, is_provable
from psgrun.solve.task import Outcome, Task, lone_level_set, surrogate_terms

Solve = Callable[[Task, bool], Outcome]  # of a task, and whether to settle ties
_MOST_ROUNDS = 60
_MOST_SEARCHES = 2  # full ones that use up their budget


def _surrogate(call: Call, level: float) -> tuple[Call, float]:
    assert call.function.level_set is not None
    return call.function.level_set(call, level)


def _slope(call: Call, level: float, at: Evaluator) -> float:
    """How fast the surrogate's room under its limit grows with the level, at a fixed point."""

    def room(level: float) -> float:
        surrogate, limit = _surrogate(call, level)
        return limit - at.value(surrogate)

    step = tol.PROMISE * abs(level) or tol.SOLVER
    low = level - step if level else level
    high = min(level + step, call.function.highest_bound, 1.0)
    return (room(high) - room(low)) / (high - low)


class LevelSets:
    """Each limit on such a function becomes a limit on its surrogate."""

    def apply(self, task: Task) -> Task:
        constraints, self.replaced = [], {}
        for constraint in task.constraints:
            term = lone_level_set(constraint.terms)
            if term is None:
                constraints.append(constraint)
                continue
            bound = constraint.upper if constraint.upper < math.inf else constraint.lower
            level = float(bound) / term.coefficient
            call, limit = _surrogate(term.call, level)
            if limit == -math.inf or (limit < math.inf and level != 1):  # no probability exceeds 1
                terms = (Term(1.0, call),)
                constraints.append(replace(constraint, terms=terms, lower=-math.inf, upper=limit))
                self.replaced[constraint.name] = term, level
        return task.with_constraints(constraints)

    def invert(self, outcome: Outcome) -> Outcome:
        if not (self.replaced and outcome.status.succeeded and outcome.at):
            return outcome
        duals = dict(outcome.duals)
        for name, (term, level) in self.replaced.items():
            if duals.get(name):
                duals[name] = duals[name] * _slope(term.call, level, outcome.at) / term.coefficient
        return replace(outcome, duals=duals)


def lower_level(task: Task, term: Term, solve: Solve, settle_ties: bool) -> Outcome:
    call = term.call
    best: Outcome | None = None

    def at_level(level: float, settle: bool, stages: int = task.stages) -> Outcome:
        objective = surrogate_terms(call, level)
        start = best.x if best and best.status.succeeded else None
        return solve(replace(task, objective=objective, stages=stages, start=start), settle)

    if call.function.curvature is Curvature.CONCAVE:  # one surrogate serves every level
        found = at_level(-1.0, settle_ties)
        return _finished(found, term, found.at.value(call) if found.at else 0.0)
    level, lowest, searches = 0.5, math.inf, 0
    quick = any(each.function.discrete for each in task.calls)  # until quick passes gain no more
    if call.function.discrete:  # a search follows the level itself, so only the proof is left
        best = solve(task, False)
        if not (best.status.succeeded and best.at):
            return best
        level = lowest = best.at.value(call)
        if lowest == 0:
            return replace(best, status=Status.OPTIMAL, bound=0.0, notes=())
        if not (task.stages and is_provable(task)) or best.status is Status.OPTIMAL:
            return replace(best, bound=best.bound or 0.0)
        quick = False
    for _ in range(_MOST_ROUNDS):
        found = at_level(level, False, 0 if quick else task.stages)
        if found.at is None:
            notes = found.notes or (INEXACT_NOTE,)
            return replace(best, status=Status.FEASIBLE, bound=None, notes=notes) if best else found
        if (value := found.at.value(call)) < lowest:
            best, lowest = found, value
        next_level = min(lowest, call.function.highest_bound)
        settled = abs(next_level - level) <= (tol.NOTICEABLE if quick else tol.CONVERGED) * level
        searches += not quick and BUDGET_NOTE in found.notes
        if lowest == 0 or (settled and not quick) or searches >= _MOST_SEARCHES:
            break
        level, quick = next_level, quick and not settled
    assert best is not None
    if lowest > call.function.highest_bound:
        note = f"{call.name} stays above {call.function.highest_bound:g}, where it is not convex"
        return replace(best, status=Status.FEASIBLE, bound=None, duals={}, notes=(note,))
    proved = found.status is Status.OPTIMAL and abs(lowest - level) <= tol.CONVERGED * level
    if lowest == 0 or (lowest == 1 and proved):  # a whole region may be as good
        surrogate, limit = _surrogate(call, lowest)
        region = Constraint("", (Term(1.0, surrogate),), -math.inf, limit, call.span)
        constraints = task.constraints + (region,) * (lowest == 0)
        flat = solve(replace(task, objective=(), constraints=constraints), settle_ties)
        if flat.status.succeeded and flat.at and flat.at.value(call) <= lowest + tol.ROUNDING:
            best = flat
        return replace(
            best, status=Status.OPTIMAL, bound=term.coefficient * lowest, ray=None, notes=()
        )
    if found.status is Status.UNBOUNDED:
        return found
    if not proved:
        return replace(
            best, status=Status.FEASIBLE, bound=0.0, duals={}, notes=found.notes or (INEXACT_NOTE,)
        )
    if settle_ties and not call.function.discrete:
        found = at_level(level, True)
    if not (found.at and found.at.value(call) <= lowest * (1 + tol.PROMISE)):
        found = replace(best, status=Status.OPTIMAL)
    return _finished(found, term, level)


def _finished(outcome: Outcome, term: Term, level: float) -> Outcome:
    """The surrogate's outcome in the terms of the user's objective."""
    if outcome.at is None:
        return replace(outcome, bound=None)
    slope = _slope(term.call, level, outcome.at) if level else math.inf
    factor = term.coefficient / slope if slope else 0.0
    duals = {name: dual * factor for name, dual in outcome.duals.items()}
    bound = None
    if outcome.bound is not None and outcome.status is Status.OPTIMAL:
        gap = recheck.total(surrogate_terms(term.call, level or -1.0), outcome.at) - outcome.bound
        bound = recheck.total((term,), outcome.at) - abs(factor) * max(gap, 0.0)
    return replace(outcome, bound=bound, duals=duals)
