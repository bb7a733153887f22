"""The dates of a table's rows, which may be readable in two ways."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psgrun.common.arrays import Indices
from psgrun.common.errors import InputError

PERIODS = ("date", "week", "month", "quarter", "year")


@dataclass(frozen=True, eq=False)
class Dates:
    """A doubt or a bad cell is an error only once an answer depends on it."""

    # Local times as datetime64, NaT where a cell is no date. Two if day and month could be swapped.
    readings: tuple[np.ndarray, ...]
    written: np.ndarray | None = None  # the cells, if there is a doubt or a bad one
    doubt: InputError | None = None
    fault: InputError | None = None
    offsets: np.ndarray | None = None  # how far each is ahead of UTC, if they have a zone

    def take(self, rows: Any) -> "Dates":
        return replace(
            self,
            readings=tuple(times[rows] for times in self.readings),
            written=None if self.written is None else self.written[rows],
            offsets=None if self.offsets is None else self.offsets[rows],
        )

    @property
    def labels(self) -> np.ndarray:
        """What results show for each row."""
        return self.readings[0] if self.written is None else self.written

    def time_order(self) -> Indices | None:
        """The rows from the earliest on, equal dates as they stand. None if that is their order."""
        return agreed(_time_order, self)

    def starts(self, period: str = "") -> Indices:
        """For rows in time order, where each of the PERIODS starts, or each distinct time."""

        def find(times: np.ndarray) -> Indices:
            keys = _period_numbers(times, period) if period else times
            return np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])

        return agreed(find, self.local if period else self)

    @property
    def local(self) -> "Dates":
        """Without the zone: days and months are those of the local calendar."""
        return replace(self, offsets=None)


def times_of(*dates: Dates, reading: int = 0) -> list[np.ndarray]:
    """Times that can be compared: in UTC if all have a zone, and else as the clocks show them."""
    if any(one.offsets is None for one in dates):
        return [one.readings[reading] for one in dates]
    return [one.readings[reading] - one.offsets for one in dates]


def agreed(compute: Callable[..., Any], *dates: Dates) -> Any:
    """`compute` of the dates' times, provided that it does not matter how they are read."""
    for one in dates:
        if one.fault and np.isnat(one.readings[0]).any():
            raise one.fault
    answer = compute(*times_of(*dates))
    for doubt in [one.doubt for one in dates if one.doubt][:1]:
        if not np.array_equal(answer, compute(*times_of(*dates, reading=-1))):
            raise doubt
    return answer


def is_rising(times: np.ndarray) -> bool:
    return bool((times[1:] >= times[:-1]).all())


def label_texts(labels: np.ndarray) -> list[str]:
    """Row labels as files and messages show them: dates without a time of day if none has one."""
    if labels.dtype.kind == "M":
        for unit in "Ds":
            if ((coarse := labels.astype(f"M8[{unit}]")) == labels).all():
                return coarse.astype(str).tolist()
        return labels.astype(str).tolist()
    if labels.dtype.kind == "i":
        return list(map(str, labels.tolist()))
    return [" ".join(str(label).split()) for label in labels.tolist()]


def _time_order(times: np.ndarray) -> Indices | None:
    return None if is_rising(times) else np.argsort(times, kind="stable")


def _period_numbers(times: np.ndarray, period: str) -> Indices:
    unit, length = {"month": ("M", 1), "quarter": ("M", 3), "year": ("Y", 1)}.get(period, ("D", 1))
    numbers = times.astype(f"M8[{unit}]").astype(np.int64)
    # Day 0 is a Thursday, and weeks start on Monday.
    return (numbers + 3) // 7 if period == "week" else numbers // length
