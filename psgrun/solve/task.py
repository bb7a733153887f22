"""What the solving layers pass down, and what they pass back."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from psgrun.arrays import Flags, Floats
from psgrun.functions.location import At, Variables
from psgrun.functions.record import Call, Term
from psgrun.problem import Constraint
from psgrun.result import Status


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

    def at(self, x: Floats) -> At:
        return At(self.variables, x)


@dataclass(frozen=True, eq=False)
class Outcome:
    status: Status
    at: At | None = None  # the point; for an unbounded task, one far out
    bound: float | None = None  # no feasible point has a lower objective
    duals: dict[str, float | Floats] = field(default_factory=dict)  # slopes, by constraint
    tied: bool = False
    runaway: Floats | None = None  # in scaled units, a direction that improves without end
    notes: tuple[str, ...] = ()
    solver: str = ""
    is_final: bool = False  # no other attempt can do better: time is up, or a solver is missing

    @property
    def x(self) -> Floats:
        assert self.at is not None
        return self.at.x
