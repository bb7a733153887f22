"""What solving a problem gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from psgrun.common.arrays import Floats
from psgrun.common.sheet import Sheet, apart, setting_columns
from psgrun.data.names import as_given, clean_name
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


@dataclass(frozen=True)
class Trial:
    """How a candidate of `Tune:` did."""

    items: Mapping[str, str]  # by name
    score: float | None  # None if it is out
    failed: int = 0  # the number of its folds without a usable point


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
    trials: tuple[Trial, ...] = ()
    chosen: Mapping[str, str] = field(default_factory=dict)  # the items of the one that won

    @cached_property
    def components(self) -> tuple[str, ...]:
        """`variables` in lower case, as statements and PSG's files name them."""
        return tuple(map(clean_name, self.variables))

    @cached_property
    def point(self) -> pd.Series | None:
        if self.coordinates is None:
            return None
        return pd.Series(
            self.coordinates, index=as_given(self.variables), name=f"point_{self.name}"
        )

    @cached_property
    def tuning(self) -> pd.DataFrame | None:
        """A row per candidate of `Tune:`, in their order: its items, score and failed folds."""
        return trials_table(self.trials).frame() if self.trials else None

    @cached_property
    def functions(self) -> dict[str, float]:
        """Each function's value by its label. Those with a number per row are in `vectors`."""
        return {label: value for label, value in self.lines if not isinstance(value, str)}


def trials_table(trials: Sequence[Trial]) -> Sheet:
    names, items = setting_columns([trial.items.items() for trial in trials])
    rows = [[*own, trial.score, trial.failed] for trial, own in zip(trials, items, strict=True)]
    return Sheet([*apart(names, ("score", "failed")), "score", "failed"], rows)


def best_trial(trials: Sequence[Trial], maximize: bool) -> int | None:
    """The place of the best score, and of the first among equals. None if all are out."""
    sign = -1 if maximize else 1
    ranked = ((sign * t.score, place) for place, t in enumerate(trials) if t.score is not None)
    return min(ranked, default=(0, None))[1]


def point_of(result: Result) -> Point | None:
    """The result's point as later problems take it."""
    if result.coordinates is None:
        return None
    return Point(f"point_{result.name}", result.components, result.coordinates)
