"""A plain table, from which the CSV file, the DataFrame, the terminal and the report all come."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from psgrun.common.files import csv_text

Cell = str | float | None

_INTEGER = re.compile(r"[+-]?(0|[1-9]\d{0,14})")
_DECIMAL = re.compile(r"[+-]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?")


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def csv(self) -> str:
        return csv_text([self.header, *self.rows])

    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.rows, columns=range(len(self.header)))
        empty = dict.fromkeys(frame.columns[frame.isna().all()], float)
        return (frame.astype(empty) if empty else frame).set_axis(self.header, axis=1)


def typed(items: Sequence[str | None]) -> Sequence[Cell]:
    """A cycle name's items: numbers if all are, and else the text as it was written."""
    distinct = {item for item in items if item is not None}
    for pattern, kind in ((_INTEGER, int), (_DECIMAL, float)):
        if all(map(pattern.fullmatch, distinct)):
            return [None if item is None else kind(item) for item in items]
    return items


def setting_columns(
    settings: Sequence[Iterable[tuple[str, str]]],
) -> tuple[list[str], list[list[Cell]]]:
    """The names that some settings have, and for each setting its cells."""
    given = [dict(setting) for setting in settings]
    names = list(dict.fromkeys(name for setting in given for name in setting))
    columns = [typed([setting.get(name) for setting in given]) for name in names]
    return names, [[column[place] for column in columns] for place in range(len(given))]


def apart(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Users' names as headings, each kept apart from ours by a trailing underscore."""
    used = set(taken)
    headings = []
    for name in names:
        while name in used:
            name += "_"
        used.add(name)
        headings.append(name)
    return headings
