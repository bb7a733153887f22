"""Good points for tasks that are not convex, from a fixed sequence of convex problems."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from psgrun.arrays import Floats
from psgrun.functions.record import Call
from psgrun.solve import recheck
from psgrun.solve.call_model import Approach
from psgrun.solve.choices import Plan, State, states_at
from psgrun.solve.descent import Descent, descend
from psgrun.solve.frame import Guess
from psgrun.solve.guessing import first_guess
from psgrun.solve.integers import descend_with_integers
from psgrun.solve.relaxation import Relaxation, most_scenarios
from psgrun.solve.scaling import Scale
from psgrun.solve.solvers.answer import Stop
from psgrun.solve.task import Task

States = dict[Call, Any]


@dataclass(frozen=True, eq=False)
class Trial:
    x: Floats
    score: tuple[float, float]  # infeasibility, then the objective: less is better
    descent: Descent
    prices: Floats  # per variable, how much the objective would gain if its switches let it move

    def beats(self, other: "Trial | None") -> bool:
        if other is None:
            return True
        if self.score[0] != other.score[0]:
            return self.score[0] < other.score[0] * (1 - 1e-9)
        return self.score[1] < other.score[1] - 1e-10 * abs(other.score[1])


class Heuristic:
    def __init__(self, task: Task, scale: Scale) -> None:
        self.task, self.scale = task, scale
        self.switches = {c: c.function.switches(c) for c in task.calls if c.function.switches}
        self.has_tails = any(c.function.discrete and not c.function.switches for c in task.calls)
        self.best: Trial | None = None
        self.unbounded: Trial | None = None  # a far point of a restriction that has no optimum
        self.solves = 0

    def run(self) -> None:
        if self.task.start is not None:
            trial = self.settle(self.task.start)
        else:
            trial = self.solve(Plan(), first_guess(self.task, Plan()))
        if trial and self.has_tails:
            trial = self._shrink_tails(trial, {}, 0.0, 0.5)
        if trial and self.switches:
            self._dive(trial, self._open_states())
            self._swap()
        # Taking part of the tail back in and giving it up again escapes many local optima.
        for stage in range(2 * self.task.stages if self.has_tails else 0):
            if self.best:
                start = (0.0, 0.5, 0.75, 0.9)[stage % 4]
                pace = 0.6 + 0.3 * stage / (2 * self.task.stages)
                self._shrink_tails(self.best, self.states(self.best.x), start, pace)

    def states(self, x: Floats) -> States:
        at = self.task.at(x)
        return {call: states_at(s, at.of(s.columns)) for call, s in self.switches.items()}

    def _open_states(self) -> States:
        return {call: np.full(len(s.cost), State.OPEN) for call, s in self.switches.items()}

    def solve(self, plan: Plan, guess: Guess, elastic: bool = True) -> Trial | None:
        self.solves += 1
        if most_scenarios(self.task) <= 100:
            guess = replace(guess, roughness=np.inf)
        soft = [c for c in self.task.constraints if elastic and c.is_discrete]
        approach = Approach(self.scale, guess, plan=plan, elastic=soft, far_bounds=True)
        relaxation = Relaxation(self.task, approach)
        run = partial(descend_with_integers, nodes=200) if self.task.integer.any() else descend
        descent = run(relaxation)
        if descent.answer.w is None:
            return None
        at = self.task.at(relaxation.point(descent.answer.w))
        broken = recheck.infeasibility(self.task, at)
        if broken == np.inf:
            return None
        score = broken * (broken > recheck.TOLERANCE), recheck.total(self.task.objective, at)
        trial = Trial(at.x, score, descent, _prices(descent, len(at.x)))
        decided = all(
            c in plan.states and (plan.states[c] != State.OPEN).all() for c in self.switches
        )
        if descent.stop is Stop.UNBOUNDED and decided and not score[0]:
            self.unbounded = trial
        elif descent.stop is not Stop.UNBOUNDED and trial.beats(self.best):
            self.best = trial
        return trial

    def settle(self, x: Floats, states: States | None = None, elastic: bool = True) -> Trial | None:
        """The best point that gives up the same rows as x, with its switches or the given ones."""
        plan = Plan(x, 1.0, self.states(x) if states is None else states)
        return self.solve(plan, Guess(x, 1.0), elastic)

    def _shrink_tails(self, trial: Trial, states: States, share: float, pace: float) -> Trial:
        """Give up more and more of the worst rows, and minimize the CVaR of the remaining tail."""
        rows = max(most_scenarios(self.task), len(trial.x))
        while (1 - share) * rows > 10 and share < 0.998:
            share = 1 - (1 - share) * pace
            trial = self.solve(Plan(trial.x, share, states), Guess(trial.x, 0.5)) or trial
        trial = self.settle(trial.x, states) or trial
        while (settled := self.settle(trial.x, states)) and settled.beats(trial):
            trial = settled
        return trial

    def _dive(self, trial: Trial, states: States) -> None:
        """Close the open switches that are nearest to costing nothing, a batch at a time."""
        counted = any(term.call in self.switches for term in self.task.objective)
        batch_share = 0.25
        while True:
            paying = self._paying(trial.x, states)
            if not paying or not (counted or trial.score[0]):
                break
            batch = paying[: max(int(batch_share * len(paying)), 1)]
            tried = _changed(states, [(call, number, state) for _, call, number, state in batch])
            if closed := self.settle(trial.x, tried):
                trial, states = closed, tried
            elif len(batch) > 1:
                batch_share /= 2
            else:  # this switch cannot be closed that way, so try its other side or pay for it
                _, call, number, state = batch[0]
                other = State.LARGE + State.OFF - state
                tried = _changed(states, [(call, number, other)])
                closed = np.isfinite(self.switches[call].end[number]) and self.settle(
                    trial.x, tried
                )
                trial = closed or trial
                states = tried if closed else _changed(states, [(call, number, State.ON)])
        self.settle(trial.x)

    def _paying(self, x: Floats, states: States) -> list[tuple[float, Call, int, State]]:
        """The open switches that cost something at x, each with the least move that frees it."""
        at, found = self.task.at(x), []
        for call, s in self.switches.items():
            positions = s.sign * at.of(s.columns)
            steps = self.scale.columns[self.task.variables.positions(s.columns)]
            down, up = positions - s.start, s.end - positions
            distance = np.minimum(down, up) / steps / s.cost
            paying = (states[call] == State.OPEN) & (states_at(s, at.of(s.columns)) == State.ON)
            for number in np.flatnonzero(paying & (s.cost > 0)).tolist():
                state = State.OFF if down[number] <= up[number] else State.LARGE
                found.append((distance[number], call, number, state))
        return sorted(found, key=lambda item: item[0])

    def _swap(self) -> None:
        """Open a promising switch beside those in use, then close one, while that helps."""
        last = self.solves + 40 * self.task.stages
        improved = True
        while improved and self.best and self.solves < last:
            best, improved = self.best, False
            for entering in self._promising(best)[: 3 * self.task.stages]:
                states = self.states(best.x)
                if entering is not None:
                    states[entering[0]][entering[1]] = State.ON
                wider = self.settle(best.x, states)
                if wider is None or self.solves >= last:
                    continue
                in_use = {c: np.where(s == State.ON, State.OPEN, s) for c, s in states.items()}
                leaving = [
                    item[1:] for item in self._paying(wider.x, in_use) if item[1:3] != entering
                ]
                leaving += (
                    [(*entering, State.LARGE)] if entering and self._is_buy_in(*entering) else []
                )
                for change in leaving[:3] + leaving[3:][-1:] * bool(
                    entering and self._is_buy_in(*entering)
                ):
                    if self.best is best:
                        self.settle(wider.x, _changed(states, [change]))
                if self.best is not best:
                    improved = True
                    break

    def _is_buy_in(self, call: Call, number: int) -> bool:
        return bool(np.isfinite(self.switches[call].end[number]))

    def _promising(self, trial: Trial) -> list[tuple[Call, int] | None]:
        """Closed switches whose variables press hardest against them. First comes no switch."""
        found = []
        for call, states in self.states(trial.x).items():
            s = self.switches[call]
            gains = s.sign * trial.prices[self.task.variables.positions(s.columns)]
            gains = np.where(states == State.LARGE, -gains, gains) * (states != State.ON)
            found += [(-gains[k], call, k) for k in np.flatnonzero(gains > 1e-9).tolist()]
        return [None, *((call, k) for _, call, k in sorted(found, key=lambda item: item[0]))]


def _changed(states: States, changes: list[Any]) -> States:
    states = {call: given.copy() for call, given in states.items()}
    for call, number, state in changes:
        states[call][number] = state
    return states


def _prices(descent: Descent, count: int) -> Any:
    """The duals of the rows with a single entry, which is what a closed switch is."""
    duals, matrix = descent.answer.row_duals, descent.form.matrix
    if duals is None:
        return np.zeros(count)
    rows = np.flatnonzero(np.diff(matrix.indptr)[: len(duals)] == 1)
    places = matrix.indptr[rows]
    return np.bincount(matrix.indices[places], duals[rows] * matrix.data[places], count)[:count]
