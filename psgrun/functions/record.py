"""What the catalogue knows of a function, and a call of one with its data."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any

from psgrun.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.errors import Span

if TYPE_CHECKING:
    from psgrun.data.spline import Spline


class Slot(Enum):
    """What may stand as an argument, and the record that it becomes."""

    SCENARIOS = "M"  # Scenarios
    MATRIX = "A"  # Fold; its columns are variables
    TABLE = "K"  # Fold; its columns are not variables
    VARIABLE = "x"  # str


@dataclass(frozen=True)
class Parameter:
    name: str
    low: float = -math.inf
    high: float = math.inf
    excluded: tuple[float, ...] = ()  # ends of the range that are not allowed

    def allows(self, value: float) -> bool:
        return (
            math.isfinite(value) and self.low <= value <= self.high and value not in self.excluded
        )

    def __str__(self) -> str:
        def end(value: float) -> str:
            return "<" if value in self.excluded else "<="

        low = f"{self.low:g} {end(self.low)} " if math.isfinite(self.low) else ""
        high = f" {end(self.high)} {self.high:g}" if math.isfinite(self.high) else ""
        return f"{low}{self.name}{high}"


@dataclass(frozen=True, eq=False)
class Pairs:
    """`L(first) + sign * L(second)`: a scenario for every pair of rows."""

    first: Fold | Spline
    second: Fold | Spline
    sign: float


@dataclass(frozen=True, eq=False)
class Scenarios:
    """`M` or `L(M)`; `G(M)` sets `gain`, and `abs(..)` around either sets `absolute`."""

    source: Fold | Spline | Pairs
    gain: bool = False
    absolute: bool = False


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    parameter: Parameter | None  # the leading number, if it takes one
    slots: tuple[Slot, ...]  # the arguments after it
    variadic: bool = False  # the one slot takes a list, which is then no function set
    vector: bool = False  # gives a number per row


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


@dataclass(frozen=True, eq=False)
class Term:
    coefficient: float
    call: Call
