"""Matrices from files and from memory, and the checks between the matrices of a problem."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from psgrun.common.errors import InputError
from psgrun.common.wording import shown
from psgrun.data.names import clean_name, column_name
from psgrun.data.objects import Matrix
from psgrun.data.source import Source
from psgrun.readers.assembly import grid_matrix, matrix_form, table_matrix
from psgrun.readers.formats import is_parquet, read_parquet, read_table
from psgrun.readers.frames import Grid, array_grid, as_pandas, frame_grid
from psgrun.readers.pmatrix import entries_grid
from psgrun.readers.table import Expected

_NUMBER = re.compile(r"\d+")


def read_matrix(
    path: str | Path, name: str | None = None, labels: Collection[str] = (), legacy: bool = False
) -> tuple[Matrix, list[str]]:
    """The matrix in a file, and notes on it. The columns `labels` are labels whatever they hold.

    `name` defaults to the file's stem. If it starts with `pmatrix_`, the file is a sparse one.
    """
    path = Path(path)
    name = clean_name(name or path.stem)
    declared = set(map(column_name, labels))
    if is_parquet(path):
        return given_matrix(read_parquet(path), name, declared, str(path), legacy)
    if name.startswith("pmatrix_"):
        table = read_table(path, Expected(triplets=True, legacy=legacy))
        return grid_matrix(name, entries_grid(table), declared), table.source.notes
    table = read_table(path, matrix_form(declared, legacy))
    return table_matrix(name, table), table.source.notes


def given_matrix(
    given: Any, name: str, labels: Collection[str] = (), origin: str = "", legacy: bool = False
) -> tuple[Matrix, list[str]]:
    """A DataFrame or a `(column names, array)` pair as a matrix, and notes on it."""
    source = Source(origin or name, legacy)
    declared = set(map(column_name, labels))
    matrix = grid_matrix(name, given_grid(given, source, declared), declared)
    if origin and name.startswith("pmatrix_"):
        matrix = replace(matrix, values=sparse.csr_array(matrix.values))
    return matrix, source.notes


def given_grid(given: Any, source: Source, declared: Collection[str]) -> Grid:
    """The columns of a matrix in memory, with the levels of its index that are declared labels."""
    given = as_pandas(given, source.name)
    if isinstance(given, pd.Series):
        given = given.to_frame("value" if given.name is None else given.name)
    if isinstance(given, pd.DataFrame):
        return frame_grid(_with_index_labels(given, declared) if declared else given, source)
    if _is_pair(given):
        return array_grid(given[0], given[1], source)
    raise source.error(
        f"a matrix is a DataFrame or a (column names, array) pair, not {type(given).__name__}"
    )


def _is_pair(given: Any) -> bool:
    if not isinstance(given, tuple | list) or len(given) != 2:
        return False
    names, cells = given
    if isinstance(names, np.ndarray) and names.ndim != 1:
        return False
    # Two rows of numbers are not a pair.
    return (
        isinstance(names, Sequence | np.ndarray | pd.Index | pd.Series | type({}.keys()))
        and not isinstance(names, str | bytes)
        and (getattr(cells, "ndim", 0) == 2 or all(isinstance(name, str) for name in names))
    )


def _with_index_labels(frame: pd.DataFrame, declared: Collection[str]) -> pd.DataFrame:
    """The index is never a variable, but a level of it may be the group column."""
    absent = set(declared).difference(map(column_name, frame.columns))
    levels = [level for level in frame.index.names if level and column_name(level) in absent]
    return frame.reset_index(levels) if levels else frame


def compare_columns(matrices: Iterable[Matrix]) -> list[str]:
    """Check the matrices of one problem against each other, and give notes on likely typos."""
    distinct = list({id(matrix): matrix for matrix in matrices}.values())
    for matrix in distinct:
        for label in matrix.labels:
            if other := next((m for m in distinct if label in m.columns), None):
                raise InputError(
                    f"column {shown(label)} of {matrix.name} is set aside as a label, "
                    f"but it is a variable in {other.name}",
                    hint=f"Give it numbers in {matrix.name}, or rename it in one of the two.",
                )
    kinds: dict[frozenset[str], Matrix] = {}
    if any(matrix.columns != distinct[0].columns for matrix in distinct):
        for matrix in distinct:
            kinds.setdefault(frozenset(matrix.columns), matrix)
    notes = []
    for (ours, first), (theirs, second) in combinations(list(kinds.items())[:50], 2):
        only_ours, only_theirs = ours - theirs, theirs - ours
        if len(only_ours) * len(only_theirs) <= 400:
            notes += [
                f"{first.name} has column {shown(one)} and {second.name} has {shown(two)}: "
                "they are two variables; is one a typo?"
                for one, two in product(sorted(only_ours), sorted(only_theirs))
                if _is_near_miss(one, two, share_others=len(only_ours) < len(ours))
            ]
    return notes[:10]


def _is_near_miss(one: str, two: str, share_others: bool) -> bool:
    """Whether a slip turns one name into the other. Numbered names (x1, x2) differ on purpose."""
    if _NUMBER.findall(one) != _NUMBER.findall(two):
        return False
    one, two = sorted((_letters(one), _letters(two)), key=len)
    if one == two or len(two) < (3 if share_others else 4):
        return one == two != ""
    start = next(i for i in range(len(two)) if one[i : i + 1] != two[i])
    one, two = one[start:], two[start:]
    is_swap = one[:2] == two[1::-1] and one[2:] == two[2:]
    is_change = share_others and one[1:] == two[1:]
    return one == two[1:] or is_swap or is_change or (one, two) in (("", "es"), ("y", "ies"))


def _letters(name: str) -> str:
    """The name without accents, digits, spaces and signs."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFD", name)))
