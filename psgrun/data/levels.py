"""The distinct values of a column of labels."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from psgrun.common.arrays import Indices
from psgrun.data.dates import label_texts
from psgrun.data.names import LABEL_NAMES, clean_name, is_missing
from psgrun.data.objects import Matrix

MOST_LEVELS = 50
ROWS_PER_LEVEL = 5

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_NO_GROUP = re.compile(r"|nan|NaT|<NA>|#N/A|#.*[!?]")  # 'NA' may be a group; '#N/A' is none


@dataclass(frozen=True, eq=False)
class Levels:
    names: tuple[str, ...]  # sorted; as in other names, letter case does not tell them apart
    codes: Indices  # each row's place among the names; -1 where the cell is missing


def levels_of(cells: np.ndarray) -> Levels:
    codes, texts = _distinct(cells)
    spelled: dict[str, str] = {}
    for text in texts:
        if not is_missing(text):
            spelled.setdefault(clean_name(text), text)
    are_numbers = all(map(_NUMBER.fullmatch, spelled))
    names = sorted(spelled.values(), key=float if are_numbers else str)
    places = {clean_name(name): place for place, name in enumerate(names)}
    return Levels(tuple(names), np.array([places.get(clean_name(t), -1) for t in texts])[codes])


def is_factor(name: str, cells: np.ndarray) -> bool:
    """Whether a column of text, other than dates, has so few levels that it is a predictor."""
    if name in LABEL_NAMES or name.startswith("unnamed: ") or cells.dtype.kind not in "UO":
        return False
    if len(pd.unique(cells[: 20 * MOST_LEVELS])) > 10 * MOST_LEVELS:  # spares a long column
        return False
    count = len(levels_of(cells).names)
    return 2 <= count <= min(MOST_LEVELS, len(cells) / ROWS_PER_LEVEL)


def groups_of(matrix: Matrix, column: str, rows: Indices) -> tuple[Indices, list[str]]:
    """The group of each of the rows, numbered in order of first appearance, and their names."""
    codes, names = _distinct(matrix.label(column)[rows])
    for group, name in enumerate(names):
        if _NO_GROUP.fullmatch(name):
            row = int(rows[(codes == group).argmax()])
            raise matrix.row_error(row, f"column '{column}' gives no label for this row")
    return codes, names


def _distinct(cells: np.ndarray) -> tuple[Indices, list[str]]:
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = label_texts(np.asarray(distinct))
    return codes, [t.removesuffix(".0") for t in texts] if cells.dtype.kind == "f" else texts
