"""What solving a problem gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from psgrun.common.arrays import Floats
from psgrun.data.names import clean_name
from psgrun.data.objects import Point


class Status(StrEnum):
    OPTIMAL = "optimal"
    FEASIBLE = "feasible"  # a good point, without proof that it is the best
    CALCULATED = "calculated"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    FAILED = "failed"  # no solver gave a usable point, or a function is undefined at it
    NOT_RUN = "not_run"  # it needs a point that an earlier problem lacks

    @property
    def succeeded(self) -> bool:
        return self in (Status.OPTIMAL, Status.FEASIBLE, Status.CALCULATED)


@dataclass(frozen=True, eq=False)
class ConstraintValue:
    """Numbers, or for `linearmulti` arrays with an entry per row."""

    value: float | Floats
    slack: float | Floats  # max(lower - value, value - upper): negative with room to spare
    dual: float | Floats | None = None  # the objective's slope in the active bound


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    status: Status
    objective: float | None = None  # None without a point; 0 without an objective
    gap: float | None = None  # the optimum is no further than this from `objective`
    variables: tuple[str, ...] = ()  # as the data spell them
    coordinates: Floats | None = None  # the point, in the order of `variables`
    # (label, number or vector's name), one per `Function:` line of the solution file
    lines: tuple[tuple[str, float | str], ...] = ()
    constraints: Mapping[str, ConstraintValue] = field(default_factory=dict)
    vectors: Mapping[str, Floats] = field(default_factory=dict)  # "vector_l_out", "vector_slack_c"
    notes: tuple[str, ...] = ()  # sentences, without "Note:"
    conflicts: tuple[str, ...] = ()  # sentences, without "Conflict:"
    solver: str = ""  # which one answered
    seconds: float = 0.0
    # For those of `vectors` whose rows have dates or names.
    row_labels: Mapping[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def components(self) -> tuple[str, ...]:
        """`variables` in lower case, as statements and PSG's files name them."""
        return tuple(map(clean_name, self.variables))

    @cached_property
    def point(self) -> pd.Series | None:
        if self.coordinates is None:
            return None
        return pd.Series(self.coordinates, index=list(self.variables), name=f"point_{self.name}")

    @cached_property
    def functions(self) -> dict[str, float]:
        """Each function's value by its label. Those with a number per row are in `vectors`."""
        return {label: value for label, value in self.lines if not isinstance(value, str)}


def point_of(result: Result) -> Point | None:
    """The result's point as later problems take it."""
    if result.coordinates is None:
        return None
    return Point(f"point_{result.name}", result.components, result.coordinates)
