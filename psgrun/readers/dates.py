"""Whether a column of labels holds dates, and which reading of them is meant."""

import re

import numpy as np
import pandas as pd

from psgrun.common.errors import InputError
from psgrun.common.wording import shown
from psgrun.data.dates import Dates, is_rising, label_texts
from psgrun.data.names import is_missing
from psgrun.data.source import Source
from psgrun.readers.date_formats import (
    TIME_OF_DAY,
    YEAR,
    ZONED,
    in_one_century,
    parsed,
    parsers_for,
    without_zones,
)

# A year beside words or other numbers. Counters and years with a fraction are not such.
_WITH_YEAR = re.compile(rf"^(?![\d.]+$).*(?<!\d){YEAR}(?!\d)|^\d{{3,4}}{YEAR}$")
_ALL_SHORT = re.compile(r"\d\d-\d\d-\d\d")  # the year may stand first


def read_dates(
    cells: np.ndarray, name: str, source: Source, is_key: bool, offsets: np.ndarray | None = None
) -> Dates | None:
    """`is_key`: the column stands for the rows, so that a few bad cells do not make it text."""
    is_number = cells.dtype.kind in "iuf"
    readings, head = [cells], []
    if cells.dtype.kind in "UO" or (is_number and name in ("", "date")):
        head = [text.removesuffix(".0") for text in label_texts(cells[:20]) if not is_missing(text)]
        readings, offsets = _readings(cells, head[: 3 if is_key else 1], name)
    elif cells.dtype.kind != "M":
        return None
    unread = np.isnat(readings[0]).sum() if readings else len(cells)
    may_have_slips = is_key and (name == "date" or not is_number) and 2 * unread < len(cells)
    is_declared = name == "date" and any(map(_WITH_YEAR.search, head))
    if unread and not (may_have_slips or is_declared):
        return None
    readings = readings or [np.full(len(cells), "NaT", "M8[s]")]
    is_timeless = bool(head and TIME_OF_DAY.fullmatch(head[0]))
    if is_timeless and not _is_in_order(readings[0]):
        return None  # they may run over several days
    if offsets is not None and pd.DatetimeIndex(readings[0]).dropna().is_normalized:
        offsets = None  # midnights stand for their days, wherever these are
    bad = np.isnat(readings[0])
    form = "in a known form" if bad.all() else "like the others"
    fault = _objection(bad, f"which is not a date {form}", cells, name, source)
    is_twofold = (readings[0] != readings[-1]) & ~bad
    part = "month (or year)" if head and _ALL_SHORT.fullmatch(head[0]) else "month"
    doubt = _objection(is_twofold, f"where day and {part} could be swapped", cells, name, source)
    written = cells.astype(str) if doubt or fault or is_timeless else None
    return Dates(tuple(readings), written, doubt, fault, offsets)


def _readings(
    cells: np.ndarray, samples: list[str], name: str
) -> tuple[list[np.ndarray], np.ndarray | None]:
    """The local times and their offsets, in the layout of the first sample that has one."""
    for sample in samples:
        zoned = ZONED.fullmatch(sample)
        if parsers := parsers_for(zoned[1] if zoned else sample, name):
            break
    else:
        return [], None
    texts = pd.Series(cells.astype(str) if cells.dtype.kind in "iuf" else cells, dtype=object)
    texts = texts.str.removesuffix(".0") if cells.dtype.kind == "f" else texts
    texts, offsets = without_zones(texts) if zoned else (texts, None)
    found = [parse(texts) for parse in parsers]
    if not re.search(r"\d{4}", sample):
        found = list(map(in_one_century, found))
    readings = _likeliest([times.to_numpy() for times in found])
    if _ALL_SHORT.fullmatch(sample) and not _is_in_order(readings[0]):
        year_first = parsed(texts, "%y-%m-%d").to_numpy()
        if _is_in_order(year_first) and not np.isnat(year_first).any():
            readings = [readings[0], year_first]  # or the rows are sorted as text
    return readings, offsets


def _objection(
    flags: np.ndarray, why: str, cells: np.ndarray, name: str, source: Source
) -> InputError | None:
    if not flags.any():
        return None
    row = int(flags.argmax())
    column = f"column {shown(name)}" if name else "the first column"
    hint = "Write the dates with the year first, as in 2021-01-31."
    return source.row_error(row, f"{column} holds {shown(str(cells[row]))}, {why}", hint)


def _likeliest(readings: list[np.ndarray]) -> list[np.ndarray]:
    """Those that read the most cells and, of these, that put the rows in order."""
    if len(readings) == 1:
        return readings
    unread = [np.isnat(times).sum() for times in readings]
    readings = [
        times for times, count in zip(readings, unread, strict=True) if count == min(unread)
    ]
    readings = [times for times in readings if _is_in_order(times)] or readings
    return readings[:1] if np.array_equal(readings[0], readings[-1], equal_nan=True) else readings


def _is_in_order(times: np.ndarray) -> bool:
    times = times[~np.isnat(times)]
    return is_rising(times) or is_rising(times[::-1])
