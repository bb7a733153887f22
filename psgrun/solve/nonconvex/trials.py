"""Convex problems that make the choices of a task that is not convex, and the best point so far."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.evaluation import recheck
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.record import Call, Term
from psgrun.functions.scenarios import folds_in
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.outer_approximation import outer_approximation
from psgrun.solve.convex.row_generation import Run, generate_rows
from psgrun.solve.model.big_m import Fixing, State, states_at
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.task import Task, infeasibility, lone_level_set, meets, surrogate_terms

States = dict[Call, Any]


@dataclass(frozen=True, eq=False)
class Trial:
    at: Evaluator
    score: tuple[float, float]  # infeasibility, then the objective: less is better
    run: Run
    prices: Floats  # per variable, how much the objective would gain if its switches let it move

    @property
    def x(self) -> Floats:
        return self.at.x

    def beats(self, other: "Trial | None") -> bool:
        if other is None:
            return True
        if self.score[0] != other.score[0]:
            return self.score[0] < other.score[0] * (1 - tol.SOLVER)
        return self.score[1] < other.score[1] - tol.CONVERGED * abs(other.score[1])


def has_quantile(terms: Sequence[Term]) -> bool:
    return any(t.call.function.discrete and not t.call.function.switches for t in terms)


def posed(task: Task, x: Floats | None) -> Task:
    """A probability is lowered through the quantile at the level that it has at x."""
    if not (term := lone_level_set(task.objective)):
        return task
    level = 0.5 if x is None else task.at(x).value(term.call)
    return replace(task, objective=surrogate_terms(term.call, level))


class Trials:
    def __init__(self, task: Task, formulation: Formulation) -> None:
        self.task, self.formulation, self.scale = task, formulation, formulation.scale
        self.switches = {c: c.function.switches(c) for c in task.calls if c.function.switches}
        self.columns = {c: task.variables.positions(s.columns) for c, s in self.switches.items()}
        self.charged = [term.call for term in task.objective if term.call in self.switches]
        self.limited_alone = {  # the counts whose limits hold nothing but counts
            term.call: constraint
            for constraint in task.constraints
            if all(term.call in self.switches for term in constraint.terms)
            for term in constraint.terms
        }
        self.has_tails = has_quantile(task.terms)
        tails = (t.call for t in task.terms if has_quantile([t]))
        folds = (fold for call in tails for fold in folds_in(call))
        self.has_unequal_tails = any(fold.matrix.probability is not None for fold in folds)
        self.best: Trial | None = None
        self.unbounded: Trial | None = None  # a far point of a restriction that has no optimum
        self.is_jagged = False  # whether smoothing a quantile may hide its best points
        self.solves = 0

    @property
    def feasible(self) -> Trial | None:
        return self.best if self.best and not self.best.score[0] else None

    def is_closed(self, bound: float, noise: float = 0.0) -> bool:
        """Whether this bound leaves no room for a better point."""
        if not (best := self.feasible):
            return bound == np.inf
        if not self.task.objective or bound >= best.score[1]:
            return True
        return bound > -np.inf and meets(self.task, best.at, bound, noise)

    def states(self, x: Floats) -> States:
        return {call: states_at(s, x[self.columns[call]]) for call, s in self.switches.items()}

    def relaxation(
        self, task: Task, fixing: Fixing, guess: WarmStart, elastic: bool = True
    ) -> Relaxation:
        self.solves += 1
        if task.most_scenarios <= 100:
            guess = replace(guess, roughness=np.inf)
        soft = [c for c in task.constraints if elastic and c.is_discrete]
        choices = replace(self.formulation, guess=guess, fixing=fixing, elastic=soft)
        return Relaxation(task, choices)

    def solve(self, fixing: Fixing, guess: WarmStart, elastic: bool = True) -> Trial | None:
        if self.unbounded or not self.task.seconds_left():
            return None
        relaxation = self.relaxation(posed(self.task, fixing.reference), fixing, guess, elastic)
        loop = partial(outer_approximation, nodes=200) if self.task.integer.any() else generate_rows
        run = loop(relaxation)
        if run.answer.w is None:
            return None
        undecided = (
            c not in fixing.states or (fixing.states[c] == State.OPEN).any() for c in self.switches
        )
        return self.offer(run, relaxation.point(run.answer.w), not any(undecided))

    def offer(self, run: Run, x: Floats, is_restriction: bool = False) -> Trial | None:
        """Score a solver's point by the true functions, and keep it if it is the best."""
        for call, s in self.switches.items():  # so that a strict count by the user agrees
            columns = self.columns[call]
            snapped = s.sign * s.snapped(
                s.sign * x[columns], tol.INTERIOR * self.scale.columns[columns]
            )
            moved = snapped != x[columns]
            x[columns[moved]] = snapped[moved]
        at = self.task.at(np.clip(x, self.task.lower, self.task.upper, out=x))
        broken = infeasibility(self.task, at)
        if broken == np.inf:
            return None
        score = broken * (broken > tol.PROMISE), recheck.total(self.task.objective, at)
        trial = Trial(at, score, run, _prices(run, len(x)))
        if run.stop is Stop.UNBOUNDED and is_restriction and not score[0]:
            self.unbounded = trial
        elif run.stop is not Stop.UNBOUNDED and trial.beats(self.best):
            self.best = trial
        return trial

    def solve_fixed(
        self, x: Floats, states: States | None = None, elastic: bool = True
    ) -> Trial | None:
        """The best point that gives up the same rows as x, with its switches or the given ones."""
        fixing = Fixing(x, self.states(x) if states is None else states)
        return self.solve(fixing, WarmStart(x, 1.0), elastic)

    def solve_in_order(self, x: Floats, states: States | None = None) -> Trial | None:
        """With unequal probabilities, a quantile is lower while the rows given up stay above it."""
        if not self.has_unequal_tails:
            return None
        fixing = Fixing(x, self.states(x) if states is None else states, keeps_order=True)
        return self.solve(fixing, WarmStart(x, 1.0))

    def adopt(self, run: Run, x: Floats) -> None:
        """Take a mixed-integer solver's point, or better the exact one with the same choices."""
        self.solve_fixed(x, elastic=False)
        self.solve_in_order(x)
        self.offer(run, x)


def _prices(run: Run, count: int) -> Any:
    """The duals of the rows with a single entry, which is what a closed switch is."""
    duals, matrix = run.answer.row_duals, run.form.matrix
    if duals is None:
        return np.zeros(count)
    rows = np.flatnonzero(np.diff(matrix.indptr)[: len(duals)] == 1)
    places = matrix.indptr[rows]
    return np.bincount(matrix.indices[places], duals[rows] * matrix.data[places], count)[:count]
