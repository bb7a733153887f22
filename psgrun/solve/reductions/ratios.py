"""`ratio(f, g)`, where both are positive: a convex cost over a concave reward, or the reverse.

A bound q on it is a bound on f - q g. As an objective, cost / reward is lowered by minimizing
cost - level * reward at its present level, until nothing is below 0 (Dinkelbach's method).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from psgrun.evaluation import recheck
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.families.of_calls import RATIO
from psgrun.functions.record import Call, Term
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.convex.certify import INEXACT_NOTE
from psgrun.solve.reductions.quasiconvex import Solve
from psgrun.solve.scaling.scale import scale_for
from psgrun.solve.task import Outcome, Task

_MOST_ROUNDS = 100
_CAPS = 1.0, tol.LARGE, tol.OFF_SCALE  # on the cost, in units of its expected size


def lone_ratio(terms: tuple[Term, ...]) -> Term | None:
    return terms[0] if len(terms) == 1 and terms[0].call.function is RATIO else None


def difference(ratio: Call, level: float, sign: float) -> tuple[Term, ...]:
    """sign * (f - level * g)."""
    terms = map(Term, (sign, -sign * level), ratio.arguments)
    return tuple(term for term in terms if term.coefficient)


class RatioLimits:
    def apply(self, task: Task) -> Task:
        constraints, self.replaced = [], {}
        for constraint in task.constraints:
            if (term := lone_ratio(constraint.terms)) is None:
                constraints.append(constraint)
                continue
            for side, bound in ((1, float(constraint.upper)), (-1, float(constraint.lower))):
                if math.isfinite(bound):
                    name, sign = f"{constraint.name} {side}", side * np.sign(term.coefficient)
                    terms = difference(term.call, bound / term.coefficient, sign)
                    constraints.append(Constraint(name, terms, -math.inf, 0.0, constraint.span))
                    self.replaced[name] = constraint.name, term, sign
        return task.with_constraints(constraints)

    def invert(self, outcome: Outcome) -> Outcome:
        if not self.replaced:
            return outcome
        duals = dict(outcome.duals)
        for side, (name, term, sign) in self.replaced.items():
            if outcome.at and side in duals:
                slope = sign * outcome.at.value(term.call.arguments[1]) / term.coefficient
                duals[name] = duals.get(name, 0.0) + duals.pop(side) * slope
        return replace(outcome, duals=duals, conflict=None)


def best_ratio(task: Task, term: Term, solve: Solve, settle_ties: bool) -> Outcome:
    cost, reward = term.call.arguments[:: 1 if term.coefficient > 0 else -1]
    sizes = scale_for(replace(task, objective=(Term(1.0, cost), Term(-1.0, reward)))).sizes
    search = _Dinkelbach(term, cost, reward, task.at(sizes), solve, settle_ties)
    found = search.run(task)
    if found.status is not Status.UNBOUNDED or found.at is None:
        return found
    # Differences can fall without end though the ratio does not. A cap on the cost stops that,
    # and changes nothing once a wider one gains nothing.
    kept: Outcome | None = None
    for cap in search.size(cost) * np.array(_CAPS):
        limit = Constraint("", (Term(1.0, cost),), -math.inf, float(cap), cost.span)
        found = search.run(replace(task, constraints=(*task.constraints, limit)))
        if found.status is Status.UNBOUNDED:
            return search.without_optimum(True)
        if found.at and found.status.succeeded:
            if (
                kept
                and kept.at
                and search.level(found.at) > search.level(kept.at) * (1 - tol.SOLVER)
            ):
                return kept
            if found.at.value(cost) < cap * (1 - tol.NOTICEABLE):
                return found
            kept = found
    if kept is None:  # what a cap of our own excludes proves nothing of the task
        return Outcome(Status.FAILED, notes=found.notes or (INEXACT_NOTE,))
    return replace(kept, status=Status.FEASIBLE, bound=None, duals={}, ray=kept.x / sizes)


@dataclass(frozen=True)
class _Dinkelbach:
    term: Term
    cost: Call
    reward: Call
    expected: Evaluator  # a point of the expected size
    solve: Solve
    settle_ties: bool

    def size(self, call: Call) -> float:
        return self.expected.variables.magnitude(call, self.expected.x) or 1.0

    def level(self, at: Evaluator) -> float:
        return float(at.value(self.cost) / at.value(self.reward))

    def _is_positive(self, call: Call, at: Evaluator) -> bool:
        return bool(at.value(call) > tol.SOLVER * self.size(call))

    def _terms(self, level: float) -> tuple[Term, ...]:
        return Term(1.0, self.cost), Term(-level, self.reward)

    def _first(self, task: Task) -> Outcome:
        """A point with a positive reward, if there is one."""
        try:
            level = abs(self.level(self.expected))
        except ArithmeticError:
            level = math.nan
        level = level if 0 < level < math.inf else self.size(self.cost) / self.size(self.reward)
        found = self.solve(replace(task, objective=self._terms(level)), False)
        if found.status.succeeded and found.at and not self._is_positive(self.reward, found.at):
            return self._most_rewarding(task)
        return found

    def _most_rewarding(self, task: Task) -> Outcome:
        return self.solve(replace(task, objective=(Term(-1.0, self.reward),)), False)

    def run(self, task: Task) -> Outcome:
        best = self._first(task)
        if best.at is None or not best.status.succeeded:
            return best
        if not self._is_positive(self.reward, best.at):
            most = f"it is {best.at.value(self.reward):.6g} at most"
            note = f"no feasible point was found at which {self.reward.label} is positive: {most}"
            return Outcome(Status.FAILED, notes=(note,), solver=best.solver)
        if not self._is_positive(self.cost, best.at):
            other = self._most_rewarding(task).at
            return self.without_optimum(bool(other and self._is_positive(self.cost, other)))
        for _ in range(_MOST_ROUNDS):
            assert best.at is not None
            terms = self._terms(self.level(best.at))
            found = self.solve(replace(task, objective=terms, start=best.x), self.settle_ties)
            if found.status is Status.UNBOUNDED:
                return found
            if found.at is None or not found.status.succeeded:
                break
            if recheck.total(terms, found.at) >= -tol.SOLVER * best.at.value(self.cost):
                return self._finished(found, best.at)
            if not self._is_positive(self.cost, found.at):
                return self.without_optimum(True)
            best = found
        notes = found.notes or (INEXACT_NOTE,)
        return replace(best, status=Status.FEASIBLE, bound=None, duals={}, notes=notes)

    def _finished(self, found: Outcome, best: Evaluator) -> Outcome:
        """The last difference is as low where cost and reward are both 0, which is no answer."""
        at, level = found.at, self.level(best)
        is_far_from_0 = at and at.value(self.reward) > tol.NOTICEABLE * best.value(self.reward)
        if not (at and is_far_from_0 and self.level(at) <= level * (1 + tol.SOLVER)):
            at, found = best, replace(found, tied=())
        # The objective's slope in the least difference.
        factor = abs(self.term.coefficient * at.value(self.term.call) / at.value(self.cost))
        bound = None
        if found.bound is not None and found.status is Status.OPTIMAL:
            gap = max(recheck.total(self._terms(level), at) - found.bound, 0.0)
            bound = recheck.total((self.term,), at) - factor * gap
        duals = {name: factor * dual for name, dual in found.duals.items()}
        return replace(found, at=at, bound=bound, duals=duals)

    def without_optimum(self, has_points: bool) -> Outcome:
        """`has_points`: whether both are known to be positive somewhere."""
        cost, reward = self.cost.label, self.reward.label
        if not has_points:
            note = (
                f"{cost} is 0 or less where {reward} is positive, and the ratio needs both positive"
            )
            return Outcome(Status.FAILED, notes=(note,))
        note = f"the ratio has no optimum: {cost} can be as small a share of {reward} as you like"
        return Outcome(
            Status.UNBOUNDED if self.term.coefficient < 0 else Status.FAILED, notes=(note,)
        )
