"""What a table says its rows are: their dates and their names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from psgrun.data.dates import Dates
from psgrun.data.names import column_name
from psgrun.data.source import Source
from psgrun.readers.dates import read_dates
from psgrun.readers.numbers import is_number


class Label(NamedTuple):
    name: str  # empty for a first column without one
    cells: np.ndarray
    is_key: bool  # an index, or a column that is a label by its name
    offsets: np.ndarray | None = None  # of an index; see Dates


def row_keys(labels: Sequence[Label], source: Source) -> tuple[Dates | None, np.ndarray | None]:
    """The dates and the names of the rows, each from the likeliest of the labels."""
    if source.legacy or not labels:
        return None, None
    dates = names = None
    likeliest = sorted(labels, key=lambda one: (one.name != "date", not one.is_key))
    for name, cells, is_key, offsets in likeliest:
        offsets = source.offsets.get(name) if offsets is None else offsets
        if dates is None and (
            dates := read_dates(cells, name, source, is_key or cells is labels[0].cells, offsets)
        ):
            continue
        if names is None and _are_names(name, cells, is_key):
            names = cells
    return dates, names


def _are_names(name: str, cells: np.ndarray, is_key: bool) -> bool:
    if cells.dtype.kind in "iu":
        # PSG's numbers under 'id' mean nothing, and an index from 0 says no more than the order.
        return is_key and name != "id" and not np.array_equal(cells, np.arange(len(cells)))
    if cells.dtype.kind not in "UO" or (name == "id" and all(map(is_number, cells[:20]))):
        return False
    return is_key or all(len(pd.unique(part)) == len(part) for part in (cells[:200], cells))


def index_labels(index: pd.Index) -> list[Label]:
    """Each level of a frame's index. Several levels of names count as one."""
    if isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1):
        return []
    labels = [_level_label(index.get_level_values(level)) for level in range(index.nlevels)]
    if len(named := [label.cells for label in labels if label.cells.dtype.kind != "M"]) > 1:
        joined = np.array([" ".join(map(str, row)) for row in zip(*named, strict=True)], object)
        labels.insert(0, Label("", joined, True))
    return labels


def _level_label(level: pd.Index) -> Label:
    name = "date" if column_name(level.name or "") in ("date", "year") else ""
    if isinstance(level, pd.PeriodIndex):
        level = level.to_timestamp()
    if isinstance(level, pd.DatetimeIndex):
        return Label(name, level.tz_localize(None).to_numpy(), True, utc_offsets(level))
    cells = level.to_numpy()
    if cells.dtype.kind not in "iu":
        cells = np.array(list(map(str, level.tolist())), object)
    return Label(name, cells, True)


def utc_offsets(times: pd.DatetimeIndex) -> np.ndarray | None:
    if times.tz is None:
        return None
    return (times.tz_localize(None) - times.tz_convert(None)).to_numpy()
