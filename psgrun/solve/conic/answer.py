"""What a solver says of a form."""

import time
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from psgrun.common.arrays import Floats
from psgrun.solve.conic.program import ConicProgram


class Stop(Enum):
    SOLVED = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()  # or infeasible too: solvers do not always tell
    LIMIT = auto()  # of time or work; there may be a point
    FAILED = auto()


@dataclass(frozen=True, eq=False)
class Answer:
    """At an optimum, `gradient + matrix' row_duals + column_duals = 0`.

    So a dual is positive at an upper bound and negative at a lower one. The columns of a cone
    have the negative of a vector in its dual cone. Without a feasible point, the duals are a
    certificate of that.
    """

    stop: Stop
    solver: str
    w: Floats = None  # type: ignore[assignment]
    bound: float = -float("inf")  # on the optimum, from below
    row_duals: Floats = None  # type: ignore[assignment]
    column_duals: Floats = None  # type: ignore[assignment]
    is_polished: bool = False
    is_vertex: bool = False  # a basic solution of a linear program


@dataclass(frozen=True)
class Limits:
    deadline: float  # on the clock of time.monotonic
    nodes: int | None = None  # of a branch-and-bound search
    start: Floats | None = None  # values of the first columns at a feasible point

    @property
    def seconds(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)


class RefusedError(Exception):
    """A solver will not take some number in the program."""


class Solver(Protocol):
    """It may keep a basis, so each form that it gets must extend the one before."""

    def solve(self, form: ConicProgram, limits: Limits) -> Answer: ...
