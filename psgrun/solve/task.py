"""What the solving layers pass down, and what they pass back."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from psgrun.common.arrays import Flags, Floats
from psgrun.evaluation.recheck import (
    closeness,
    degree,
    excess,
    magnitude,
    outside_box,
    total,
)
from psgrun.functions.evaluator import Evaluator, Variables
from psgrun.functions.record import Call, Term, UndefinedError
from psgrun.problem import Constraint
from psgrun.result import Status
from psgrun.solve import tolerances as tol


@dataclass(frozen=True, eq=False)
class Task:
    """Minimize the objective's terms. No coefficient is 0, and every constraint has a bound."""

    variables: Variables
    objective: tuple[Term, ...]
    constraints: tuple[Constraint, ...]
    lower: Floats
    upper: Floats
    integer: Flags
    deadline: float = math.inf  # on the clock of time.monotonic
    stages: int = 6  # with 0, a search is one quick pass and attempts no proof
    start: Floats | None = None  # a good point, for a search to begin with
    sizes: Floats | None = None  # of the variables, where the data suggest wrong ones
    hidden: int = 0  # so many last variables are not the user's

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.objective + tuple(term for c in self.constraints for term in c.terms)

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(term.call for term in self.terms)

    @property
    def origin(self) -> Floats:
        """The point of the box that is nearest to 0."""
        return np.clip(0.0, self.lower, self.upper)

    @property
    def reach(self) -> Floats:
        """How far from 0 the box lets each variable go."""
        return np.maximum(np.abs(self.lower), np.abs(self.upper))

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    def at(self, x: Floats) -> Evaluator:
        return Evaluator(self.variables, x)


@dataclass(frozen=True, eq=False)
class Outcome:
    status: Status
    at: Evaluator | None = None  # the point; for an unbounded task, one far out
    bound: float | None = None  # no feasible point has a lower objective
    duals: dict[str, float | Floats] = field(default_factory=dict)  # slopes, by constraint
    tied: bool = False
    ray: Floats | None = None  # in scaled units, a direction that improves without end
    notes: tuple[str, ...] = ()
    solver: str = ""
    is_final: bool = False  # no other attempt can do better: time is up, or a solver is missing

    @property
    def x(self) -> Floats:
        assert self.at is not None
        return self.at.x


def infeasibility(task: Task, at: Evaluator) -> float:
    """The worst relative violation; infinite where a function has no value."""
    try:
        if not np.isfinite(total(task.objective, at)):
            return np.inf
        worst = np.max([0.0, *(excess(constraint, at) for constraint in task.constraints)])
    except UndefinedError:
        return np.inf
    broken = np.isnan(worst) or outside_box(at.x, task.lower, task.upper).any()
    return np.inf if broken else float(worst)


def is_feasible(task: Task, at: Evaluator) -> bool:
    return infeasibility(task, at) <= tol.PROMISE


def meets(task: Task, at: Evaluator, bound: float, noise: float = 0.0) -> bool:
    """Whether the objective at the point is as low as a bound on it, but for rounding."""
    value, constant = total(task.objective, at), task.variables.constant(task.objective)
    # A square is far more exact than its parts where it is far smaller.
    share = tol.ROUNDING * closeness(task.objective, at) ** (degree(task.objective, at) - 1)
    rounding = (share + tol.EPSILON) * magnitude(task.objective, at) + tol.EPSILON * abs(constant)
    return bool(abs(value - bound) <= max(tol.PROMISE * abs(value - constant), rounding, noise))
