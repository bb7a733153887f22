"""Convex problems that make the choices of a task that is not convex, and the best point so far."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.evaluation import recheck
from psgrun.functions.record import Call
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.outer_approximation import outer_approximation
from psgrun.solve.convex.row_generation import Run, generate_rows
from psgrun.solve.model.big_m import Fixing, State, states_at
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import Relaxation, most_scenarios
from psgrun.solve.scaling.scale import Scale
from psgrun.solve.task import Task, infeasibility

States = dict[Call, Any]


@dataclass(frozen=True, eq=False)
class Trial:
    x: Floats
    score: tuple[float, float]  # infeasibility, then the objective: less is better
    run: Run
    prices: Floats  # per variable, how much the objective would gain if its switches let it move

    def beats(self, other: "Trial | None") -> bool:
        if other is None:
            return True
        if self.score[0] != other.score[0]:
            return self.score[0] < other.score[0] * (1 - tol.SOLVER)
        return self.score[1] < other.score[1] - tol.CONVERGED * abs(other.score[1])


class Trials:
    def __init__(self, task: Task, scale: Scale) -> None:
        self.task, self.scale = task, scale
        self.switches = {c: c.function.switches(c) for c in task.calls if c.function.switches}
        self.best: Trial | None = None
        self.unbounded: Trial | None = None  # a far point of a restriction that has no optimum
        self.solves = 0

    @property
    def feasible(self) -> Trial | None:
        return self.best if self.best and not self.best.score[0] else None

    def states(self, x: Floats) -> States:
        at = self.task.at(x)
        return {call: states_at(s, at.of(s.columns)) for call, s in self.switches.items()}

    def solve(self, fixing: Fixing, guess: WarmStart, elastic: bool = True) -> Trial | None:
        self.solves += 1
        if self.unbounded or not self.task.seconds_left():
            return None
        if most_scenarios(self.task) <= 100:
            guess = replace(guess, roughness=np.inf)
        soft = [c for c in self.task.constraints if elastic and c.is_discrete]
        formulation = Formulation(self.scale, guess, fixing=fixing, elastic=soft, far_bounds=True)
        relaxation = Relaxation(self.task, formulation)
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
        for s in self.switches.values():  # so that a strict count by the user agrees
            columns = self.task.variables.positions(s.columns)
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
        trial = Trial(x, score, run, _prices(run, len(x)))
        if run.stop is Stop.UNBOUNDED and is_restriction and not score[0]:
            self.unbounded = trial
        elif run.stop is not Stop.UNBOUNDED and trial.beats(self.best):
            self.best = trial
        return trial

    def solve_fixed(
        self, x: Floats, states: States | None = None, elastic: bool = True
    ) -> Trial | None:
        """The best point that gives up the same rows as x, with its switches or the given ones."""
        fixing = Fixing(x, 1.0, self.states(x) if states is None else states)
        return self.solve(fixing, WarmStart(x, 1.0), elastic)


def _prices(run: Run, count: int) -> Any:
    """The duals of the rows with a single entry, which is what a closed switch is."""
    duals, matrix = run.answer.row_duals, run.form.matrix
    if duals is None:
        return np.zeros(count)
    rows = np.flatnonzero(np.diff(matrix.indptr)[: len(duals)] == 1)
    places = matrix.indptr[rows]
    return np.bincount(matrix.indices[places], duals[rows] * matrix.data[places], count)[:count]
