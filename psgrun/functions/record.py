"""What the catalogue knows of a function, and a call of one with its data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from psgrun.common.arrays import Floats
from psgrun.common.errors import Span
from psgrun.functions.switches import Switches


class Slot(Enum):
    """What may stand as an argument, and the record that it becomes."""

    SCENARIOS = "M"  # Scenarios
    MATRIX = "A"  # Fold; its columns are variables
    TABLE = "K"  # Fold; its columns are not variables
    VARIABLE = "x"  # str
    VECTOR = "v"  # Vector
    POINT = "P"  # Point, or Earlier until that problem is solved
    CALL = "f"  # Call


@dataclass(frozen=True)
class Parameter:
    name: str
    low: float = -math.inf
    high: float = math.inf
    excluded: tuple[float, ...] = ()  # ends of the range that are not allowed
    is_whole: bool = False

    def allows(self, value: float) -> bool:
        inside = math.isfinite(value) and self.low <= value <= self.high
        return inside and value not in self.excluded and not (self.is_whole and value % 1)

    def __str__(self) -> str:
        def end(value: float) -> str:
            return "<" if value in self.excluded else "<="

        low = f"{self.low:g} {end(self.low)} " if math.isfinite(self.low) else ""
        high = f" {end(self.high)} {self.high:g}" if math.isfinite(self.high) else ""
        return f"{low}{self.name}{high}" + ", a whole number" * self.is_whole


LEVEL = Parameter("level", 0, 1)
INNER_LEVEL = Parameter("level", 0, 1, excluded=(0, 1))
LEVEL_BELOW_ONE = Parameter("level", 0, 1, excluded=(1,))
THRESHOLD = Parameter("w")
POWER = Parameter("q", 1)
RATE = Parameter("r", 0, excluded=(0,))


class UndefinedError(ArithmeticError):
    """A function has no value at the point. The message says why."""


class Curvature(Enum):
    LINEAR = "linear"
    CONVEX = "convex"
    CONCAVE = "concave"
    NEITHER = "neither"


@dataclass(frozen=True, eq=False)
class Magnitude:
    """How large a function is: about `weight * (offset + slopes . |x|) ** degree`.

    Scaling and every tolerance rest on this, which is why neither depends on the units.
    """

    columns: tuple[str, ...]
    slopes: Floats
    offset: float = 0.0
    degree: float = 1.0
    weight: float = 1.0
    constant: float = 0.0  # added to the value, whatever x is. It says nothing of the scale


@dataclass(frozen=True)
class OwnModel:
    """Of a function that makes its own variables, and has its own way to their best values."""

    variables: Callable[[Call], tuple[str, ...]]
    fit: Callable[[Call], Floats]  # in the order of `variables`
    method: str
    is_exact: bool  # whether the fit is the global optimum
    sums: str  # PSG's name for the condition that the probabilities among them sum to 1
    sum_error: Callable[[Call, Any], float]  # by how much an Evaluator's point misses that
    vectors: Callable[[Call, Any], dict[str, Floats]] = lambda call, at: {}  # further results


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    parameter: Parameter | None  # the leading number, if it takes one
    slots: tuple[Slot, ...]  # the arguments after it
    formula: str  # for the reference page
    value: Callable[[Call, Any], Any]  # at an Evaluator's point
    extents: Callable[[Call], tuple[Magnitude, ...]]
    curvature: Curvature  # on ordinary data
    # The value over `Primitives.unit`, in cvxpy. Without one, the function needs `level_set`.
    model: Callable[[Call, Any], Any] | None = None
    # For a lone term and a bound q: a call g and a limit such that the bound holds exactly
    # where g <= limit. An infinite limit says that it holds everywhere, or nowhere.
    level_set: Callable[[Call, float], tuple[Call, float]] | None = None
    bends: Callable[[Call], tuple[Curvature, str]] | None = None  # where data decide, and why
    check: Callable[[Call], tuple[str, ...]] | None = None  # raises InputError, returns notes
    switches: Callable[[Call], Switches] | None = None  # what it counts
    # The same value as a call on scenarios, which is what gets solved.
    on_scenarios: Callable[[Call], Call] | None = None
    own: OwnModel | None = None
    highest_bound: float = math.inf  # `level_set` is convex only up to this
    variadic: bool = False  # the last slot takes a list, which is then no function set
    optional: int = 0  # so many of the last slots may be left out
    vector: bool = False  # gives a number per row
    discrete: bool = False  # not convex: its model needs integer variables
    screened: bool = False  # its model works on the rows themselves, not on their moments
    ranked: bool = False  # it weighs each loss by its rank
    squares: bool = False  # rises with the mean square of the loss, and depends on nothing else
    centred: bool = False  # of the loss less its mean
    classifies: bool = False  # the benchmark holds two classes, and the rarer one places knots
    is_error: bool = False  # grows as the loss moves away from 0, to either side

    def slots_for(self, count: int) -> tuple[Slot, ...]:
        """The slot of each of so many arguments."""
        return (self.slots + self.slots[-1:] * count)[:count]


@dataclass(frozen=True, eq=False)
class Call:
    """One function on its data. A function set has been expanded into several of these."""

    function: Function
    parameter: float  # NaN where the function takes none
    arguments: tuple[Any, ...]  # a record per Slot
    name: str  # with its suffix: "cvar_risk_out"
    label: str  # "cvar_risk_out(0.95,takein(1,5,matrix_r))"
    written: str  # the label before cycle names were put in: "cvar_risk_out(0.95,test)"
    span: Span

    @property
    def slotted(self) -> Iterator[tuple[Slot, Any]]:
        return zip(self.function.slots_for(len(self.arguments)), self.arguments, strict=True)

    def with_leaves(self, change: Callable[[Call], Call]) -> Call:
        if self.function.slots[0] is not Slot.CALL:
            return change(self)
        arguments = tuple(inner.with_leaves(change) for inner in self.arguments)
        return self if arguments == self.arguments else replace(self, arguments=arguments)

    @property
    def leaves(self) -> tuple[Call, ...]:
        """The calls on data that it is made of: itself, unless its arguments are calls."""
        if self.function.slots[0] is not Slot.CALL:
            return (self,)
        return tuple(leaves_of(self.arguments))


@dataclass(frozen=True, eq=False)
class Term:
    coefficient: float
    call: Call


def leaves_of(calls: Iterable[Call]) -> list[Call]:
    return [leaf for call in calls for leaf in call.leaves]
