"""The ways in which dates are written. One cell gives the layout, and pandas parses the column."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

Parser = Callable[[pd.Series], pd.Series]

YEAR = r"(?:1[6-9]|2[01])\d\d"
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?")
ZONED = re.compile(r"(.*\d:\d\d[\d:.]*(?: ?[AP]M)?) ?(?:Z|UTC|GMT|([-+]\d\d):?(\d\d)?)")

_YEAR_FIRST = re.compile(rf"{YEAR}(?:([-/.])\d\d?(?:\1\d\d?(?:[ T].*)?)?|\d{{4}}[ T]\d.*)")
_YEAR_LAST = re.compile(
    rf"\d\d?(?P<mark>[-/.] ?)\d\d?(?P=mark)(?P<year>{YEAR}|\d\d)(?P<clock>,? .*)?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WITH_MONTH_NAME = re.compile(
    rf"(?:[a-z]+,? )?(?:\d{{1,4}}[-/. ]*{_MONTH}|{_MONTH}[-/ ]\d\d?,?)[-/ ]?\d\d.*"
    rf"|{_MONTH}[-/ ]{YEAR}|{YEAR}[-/ ]{_MONTH}",
    re.IGNORECASE,
)
_FORMATS = {
    rf"\d\d?/{YEAR}": "%m/%Y",
    rf"\d\d?\.{YEAR}": "%m.%Y",
    rf"\d\d?-{YEAR}": "%m-%Y",
    rf"{YEAR}[A-Za-z]{{3}}": "%Y%b",
    rf"{YEAR}M\d\d": "%YM%m",
    rf"{YEAR}年\d\d?月\d\d?日": "%Y年%m月%d日",
    rf"X{YEAR}\.\d\d\.\d\d": "X%Y.%m.%d",  # as R makes names of dates
    r"[A-Za-z]{3}-\d\d": "%b-%y",
    r"[A-Za-z]{3} \d\d": "%b %y",
}
_DIGITS = {
    rf"{YEAR}\d\d": "%Y%m",
    rf"{YEAR}\d{{4}}": "%Y%m%d",
    rf"{YEAR}\d{{8}}": "%Y%m%d%H%M",
    rf"{YEAR}\d{{10}}": "%Y%m%d%H%M%S",
}
_COUNTS = {  # as spreadsheets and Unix count time
    r"[2-7]\d{4}(\.\d+)?": ("D", "1899-12-30"),
    r"1\d{9}": ("s", "unix"),
    r"1\d{12}": ("ms", "unix"),
}
_PERIODS: dict[str, tuple[Any, str]] = {  # how to write the first day, and its format then
    rf"({YEAR})[- ]?[Qq]([1-4])": (lambda q: f"{q[1]}-{3 * int(q[2]) - 2}", "%Y-%m"),
    rf"[Qq]([1-4])[- ]({YEAR})": (lambda q: f"{q[2]}-{3 * int(q[1]) - 2}", "%Y-%m"),
    rf"({YEAR})-?W(\d\d)": (r"\1 \2 1", "%G %V %u"),
    rf"({YEAR}-\d\d-\d\d)/{YEAR}-\d\d-\d\d": (r"\1", "%Y-%m-%d"),  # a week of pandas
    # As a number, which Shiller's dates are, October is 1871.1.
    rf"({YEAR})\.(\d\d?)$": (lambda month: f"{month[1]}-{month[2]:0<2}", "%Y-%m"),
}


def parsers_for(cell: str, name: str) -> list[Parser]:
    """For a column of that name with such a cell. Two if day and month could be swapped."""
    if not any(map(str.isdigit, cell)):
        return []
    for shape, (first_day, layout) in _PERIODS.items():
        if re.fullmatch(shape, cell):
            return [partial(_periods, shape=shape, first_day=first_day, layout=layout)]
    if _YEAR_FIRST.fullmatch(cell):
        return [partial(parsed, layout="mixed" if cell.upper().endswith("M") else "ISO8601")]
    if found := _YEAR_LAST.fullmatch(cell):
        mark, year = found["mark"], "%Y" if len(found["year"]) == 4 else "%y"
        rest = f"{mark}{year}{_clock_format(found['clock'] or '')}"
        return [partial(parsed, layout=start + rest) for start in (f"%m{mark}%d", f"%d{mark}%m")]
    if _WITH_MONTH_NAME.fullmatch(cell) or TIME_OF_DAY.fullmatch(cell):
        return [_each_on_its_own]
    for shape, (unit, origin) in _COUNTS.items() if name == "date" else ():
        if re.fullmatch(shape, cell):
            return [partial(_counted, unit=unit, origin=origin)]
    formats = _FORMATS | (_DIGITS if name in ("", "date") else {})
    formats |= {YEAR: "%Y"} if name == "date" else {}
    return [partial(parsed, layout=formats[s]) for s in formats if re.fullmatch(s, cell)]


def parsed(texts: pd.Series, layout: str) -> pd.Series:
    times = pd.to_datetime(texts, format=layout, errors="coerce", utc=True, cache=False)
    return times.dt.tz_localize(None)


def without_zones(texts: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """What the local clocks show, and how far each is ahead of UTC."""
    parts = texts.str.extract(f"^{ZONED.pattern}$")
    codes, zones = pd.factorize(parts[1].fillna("+00") + parts[2].fillna("00"))
    minutes = [int(f"{zone[0]}1") * (60 * int(zone[1:3]) + int(zone[3:])) for zone in zones]
    return parts[0].fillna(texts), np.array(minutes, "m8[m]")[codes]


def in_one_century(times: pd.Series) -> pd.Series:
    """Years of two digits that run across the parser's turn of the century, as from 68 to 69."""
    years = np.unique(times.dt.year.dropna())
    if not 1 < len(years) < 100 or years[-1] - years[0] != 99:
        return times
    is_early = times.dt.year > years[np.diff(years).argmax()]
    return times.mask(is_early, times - pd.DateOffset(years=100))


def _clock_format(clock: str) -> str:
    """The format of what follows a date. On a date with its year first, pandas guesses quietly."""
    comma, rest = clock[: clock.startswith(",")], clock.removeprefix(",")
    if rest.upper().endswith("M"):
        return f"{comma} %I:%M{':%S' * (rest.count(':') > 1)}{' ' * (rest[-3] == ' ')}%p"
    guessed = guess_datetime_format(f"2001-11-22{rest}") if rest else ""
    return comma + (guessed or "").removeprefix("%Y-%m-%d")


def _each_on_its_own(texts: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(texts)
    full = [f"1970-01-01 {text}" if TIME_OF_DAY.fullmatch(text) else text for text in distinct]
    return parsed(pd.Series(full, dtype=object), "mixed").iloc[codes].reset_index(drop=True)


def _counted(texts: pd.Series, unit: str, origin: str) -> pd.Series:
    counts = pd.to_numeric(texts, errors="coerce")
    return pd.to_datetime(counts, unit=unit, origin=origin, errors="coerce")


def _periods(texts: pd.Series, shape: str, first_day: Any, layout: str) -> pd.Series:
    return parsed(texts.str.replace(shape, first_day, regex=True), layout)
