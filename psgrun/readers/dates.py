"""Whether a column of labels holds dates. The first cell gives the layout, and pandas parses."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from psgrun.common.wording import shown
from psgrun.data.dates import Dates, is_rising, label_texts
from psgrun.data.names import is_missing
from psgrun.data.source import Source

Parser = Callable[[pd.Series], pd.Series]

_YEAR = r"(?:1[6-9]|2[01])\d\d"
_CLOCK = r"(?P<clock>,? .*)?"
_YEAR_FIRST = re.compile(rf"{_YEAR}([-/.])\d\d?(?:\1\d\d?(?P<clock>[ T].*)?)?")
_YEAR_LAST = re.compile(rf"\d\d?(?P<mark>[-/.] ?)\d\d?(?P=mark)(?P<year>{_YEAR}|\d\d){_CLOCK}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WITH_MONTH_NAME = re.compile(
    rf"(?:[a-z]+,? )?(?:\d{{1,4}}[-/. ]*{_MONTH}|{_MONTH}[-/ ]\d\d?,?)[-/ ]?\d\d.*"
    rf"|{_MONTH}[-/ ]{_YEAR}|{_YEAR}[-/ ]{_MONTH}",
    re.IGNORECASE,
)
_QUARTER = re.compile(rf"({_YEAR})[- ]?Q([1-4])", re.IGNORECASE)
_FORMATS = {
    rf"\d\d?/{_YEAR}": "%m/%Y",
    rf"\d\d?\.{_YEAR}": "%m.%Y",
    rf"\d\d?-{_YEAR}": "%m-%Y",
    rf"{_YEAR}[A-Za-z]{{3}}": "%Y%b",
    rf"{_YEAR}M\d\d": "%YM%m",
    r"[A-Za-z]{3}-\d\d": "%b-%y",
    r"[A-Za-z]{3} \d\d": "%b %y",
}
_DIGITS = {rf"{_YEAR}\d{{4}}": "%Y%m%d", rf"{_YEAR}\d\d": "%Y%m"}
_COUNTS = {  # as spreadsheets and Unix count time
    r"[2-7]\d{4}(\.\d+)?": ("D", "1899-12-30"),
    r"1\d{9}": ("s", "unix"),
    r"1\d{12}": ("ms", "unix"),
}
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?")
_OFFSET = r"(?<=\d) ?(?:Z|UTC|[-+]\d\d:?\d\d)$"


def read_dates(cells: np.ndarray, name: str, source: Source, is_key: bool) -> Dates | None:
    """`is_key`: the column stands for the rows, so that a few bad cells do not make it text."""
    is_number = cells.dtype.kind in "iuf"
    if cells.dtype.kind == "M":
        readings, first = [cells], ""
    elif cells.dtype.kind in "UO" or (is_number and name in ("", "date")):
        head = (text.removesuffix(".0") for text in label_texts(cells[:20]))
        first = next((text for text in head if not is_missing(text)), "")
        if not (parsers := _parsers(first, name)):
            return None
        texts = pd.Series(cells.astype(str) if is_number else cells, dtype=object)
        texts = texts.str.removesuffix(".0") if cells.dtype.kind == "f" else texts
        readings = _likeliest([parse(texts).to_numpy() for parse in parsers])
    else:
        return None
    bad = np.isnat(readings[0])
    if bad.any() and not (
        is_key and (name == "date" or not is_number) and 2 * bad.sum() < len(bad)
    ):
        return None
    if _TIME_OF_DAY.fullmatch(first) and not _is_in_order(readings[0]):
        return None  # they may run over several days
    return _dates(readings, cells, f"column {shown(name)}" if name else "the first column", source)


def _dates(readings: list[np.ndarray], cells: np.ndarray, column: str, source: Source) -> Dates:
    doubt = fault = None
    hint = "Write the dates with the year first, as in 2021-01-31."
    for row in np.flatnonzero(np.isnat(readings[0]))[:1].tolist():
        message = f"{column} holds {shown(str(cells[row]))}, which is not a date like the others"
        fault = source.row_error(row, message, hint)
    if len(readings) > 1:
        row = int((readings[0] != readings[1]).argmax())
        message = f"{column} holds {shown(str(cells[row]))}, where day and month could be swapped"
        doubt = source.row_error(row, message, hint)
    is_timeless = cells.dtype.kind != "M" and _TIME_OF_DAY.fullmatch(str(cells[0]))
    written = cells.astype(str) if doubt or fault or is_timeless else None
    return Dates(tuple(readings), written, doubt, fault)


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


def _parsers(first: str, name: str) -> list[Parser]:
    if not any(map(str.isdigit, first)):
        return []
    if found := _YEAR_FIRST.fullmatch(first):
        has_half_days = first.upper().endswith("M")
        return [_with_format("mixed" if has_half_days else "ISO8601", found["clock"])]
    if found := _YEAR_LAST.fullmatch(first):
        mark, year = found["mark"], "%Y" if len(found["year"]) == 4 else "%y"
        clock = _clock_format(found["clock"] or "")
        layouts = (f"%m{mark}%d{mark}{year}{clock}", f"%d{mark}%m{mark}{year}{clock}")
        return [_with_format(layout, found["clock"]) for layout in layouts]
    if _QUARTER.fullmatch(first):
        return [_quarters]
    if _WITH_MONTH_NAME.fullmatch(first) or _TIME_OF_DAY.fullmatch(first):
        return [_each_on_its_own]
    for shape, (unit, origin) in _COUNTS.items() if name == "date" else ():
        if re.fullmatch(shape, first):
            return [partial(_counted, unit=unit, origin=origin)]
    formats = _FORMATS | (_DIGITS if name in ("", "date") else {})
    formats |= {_YEAR: "%Y"} if name == "date" else {}
    return [_with_format(layout) for shape, layout in formats.items() if re.fullmatch(shape, first)]


def _clock_format(clock: str) -> str:
    """The format of what follows a date. On a date with its year first, pandas guesses quietly."""
    comma, rest = clock[: clock.startswith(",")], clock.removeprefix(",")
    if rest.upper().endswith("M"):
        return f"{comma} %I:%M{':%S' * (rest.count(':') > 1)}{' ' * (rest[-3] == ' ')}%p"
    guessed = guess_datetime_format(f"2001-11-22{rest}") if rest else ""
    return comma + (guessed or "").removeprefix("%Y-%m-%d")


def _with_format(layout: str, clock: str | None = None) -> Parser:
    """Midnights in a time zone stand for their local days. Other times are taken in UTC."""

    def parse(texts: pd.Series) -> pd.Series:
        if clock and re.search(_OFFSET, clock) and re.match(r"[ T,]+00:00", clock):
            local = _parsed(texts.str.replace(_OFFSET, "", regex=True), layout.replace("%z", ""))
            if (local == local.dt.normalize()).all():
                return local
        return _parsed(texts, layout)

    return parse


def _parsed(texts: pd.Series, layout: str) -> pd.Series:
    times = pd.to_datetime(texts, format=layout, errors="coerce", utc=True, cache=False)
    return times.dt.tz_localize(None)


def _each_on_its_own(texts: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(texts)
    full = [f"1970-01-01 {text}" if _TIME_OF_DAY.fullmatch(text) else text for text in distinct]
    return _parsed(pd.Series(full, dtype=object), "mixed").iloc[codes]


def _counted(texts: pd.Series, unit: str, origin: str) -> pd.Series:
    counts = pd.to_numeric(texts, errors="coerce")
    return pd.to_datetime(counts, unit=unit, origin=origin, errors="coerce")


def _quarters(texts: pd.Series) -> pd.Series:
    months = texts.str.replace(_QUARTER, lambda q: f"{q[1]}-{3 * int(q[2]) - 2}", regex=True)
    return _parsed(months, "%Y-%m")


def local_times(times: pd.DatetimeIndex) -> np.ndarray:
    """Times that pandas holds already, under the rule for time zones of `_with_format`."""
    if times.tz is not None:
        times = times.tz_localize(None) if times.is_normalized else times.tz_convert(None)
    return times.to_numpy()
