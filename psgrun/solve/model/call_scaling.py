"""How one call's data enter a program: in which columns and units, and around which guess."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.functions.record import Call
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear, ProgramBuilder
from psgrun.solve.model.affine import AffineRows


@dataclass(frozen=True, eq=False)
class WarmStart:
    x: Floats
    # How far it may be off, against the sampling error of the task's own rows. It affects the
    # time alone, and is infinite for a point that is no guess at all.
    roughness: float = np.inf
    resting: Flags | None = None  # the variables that it has on a bound or a kink, if it knows
    gives_up: bool = False  # whether it found the limits too dear to meet
    is_common: bool = False  # to the folds of a matrix
    # By call and level, those that are not at their levels' quantiles.
    thresholds: Mapping[tuple[Call, float], float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class CallScaling:
    program: ProgramBuilder
    columns: Indices  # the call's variables, which are among the program's first columns
    steps: Floats  # their scale
    size: float  # the unit of the call's losses
    guess: Floats  # of the call's variables, in the user's units
    roughness: float
    freedom: int  # how many of them the guess leaves between their bounds
    is_lone: bool  # the task's other calls are all linear

    def in_units_of(self, size: float) -> "CallScaling":
        return replace(self, size=size)

    def x(self, w: Floats) -> Floats:
        return w[self.columns] * self.steps

    def rounding(self, w: Floats, spread: float) -> float:
        """How far a left-out loss may rise above the model, where losses spread so widely."""
        size = self.size * max(1.0, np.abs(w[self.columns]).max(initial=0))
        return min(max(tol.SOLVER * spread, 10 * tol.EPSILON * size), tol.TIGHT * size)

    def scaled(self, rows: AffineRows) -> Linear:
        return Linear(
            self.columns, rows.slopes * (self.steps / self.size), rows.constant / self.size
        )
