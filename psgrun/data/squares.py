"""A matrix whose rows stand for its columns, such as a covariance."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.common.wording import shown
from psgrun.data.dates import label_texts
from psgrun.data.fold import Fold
from psgrun.data.names import BENCHMARK, clean_name, repeated
from psgrun.data.objects import Matrix
from psgrun.data.reshape import own_matrix, standing_for, with_columns, with_rows

_MOST_DIGITS = 12  # beyond them, rounding is within what counts as 0 anyway
_SAMPLE = 2000  # entries, which show how many digits were saved
_LARGEST_REPAIR = 0.01  # of the largest eigenvalue: round figures may be exact, and not convex


def as_square(fold: Fold, notes: list[str]) -> Fold:
    """The rows in the order of the columns, and without negative eigenvalues due to rounding."""
    matrix = given = own_matrix(fold)
    if rows := _rows_by_name(matrix, fold.label):
        _refuse_triangle(matrix, rows, fold.label)
        matrix = matrix if rows == sorted(rows) else with_rows(matrix, np.array(rows))
    matrix = _repaired(matrix, fold.label, notes)
    return fold if matrix is given else standing_for(fold, fold.label, matrix)


def square_without(matrix: Matrix, names: Collection[str]) -> Matrix:
    """Without the rows and the columns of these variables."""
    kept = np.array([name not in names for name in (*matrix.columns, BENCHMARK)])
    rows = np.flatnonzero(kept[: matrix.row_count])
    narrow = with_columns(matrix, [name for name in matrix.columns if name not in names])
    return with_rows(narrow, rows) if len(rows) else matrix


def _rows_by_name(matrix: Matrix, label: str) -> list[int]:
    """The row of each column, if most rows are labelled with a column's name."""
    if matrix.row_names is None:
        return []
    names, columns = list(map(clean_name, label_texts(matrix.row_names))), set(matrix.columns)
    strangers = [row for row, name in enumerate(names) if name not in columns]
    if 2 * len(strangers) > len(names):
        return []
    hint = "a square matrix needs one row for each column"
    if twice := repeated(names):
        raise InputError(f"{label} has two rows for {shown(twice)}", hint=hint)
    rows = {name: row for row, name in enumerate(names)}
    for name in matrix.columns:
        if name not in rows:
            message = f"{label} has a column {shown(name)}, but no row with that label"
            raise InputError(message, hint=hint)
    for row in strangers[matrix.benchmark is not None :]:
        raise InputError(f"{label} has a row {shown(names[row])}, but no such column", hint=hint)
    return [rows[name] for name in matrix.columns] + strangers


def _refuse_triangle(matrix: Matrix, rows: list[int], label: str) -> None:
    filled = Fold.whole(matrix).dense()[rows[: len(matrix.columns)]] != 0
    if filled.any() and not (np.triu(filled, 1) & filled.T).any() and (filled != filled.T).any():
        raise InputError(
            f"{label} holds only one triangle, which would halve each product of two variables",
            hint="fill in the other triangle",
        )


def _repaired(matrix: Matrix, label: str, notes: list[str]) -> Matrix:
    count = len(matrix.columns) + (matrix.benchmark is not None)
    if matrix.row_count != count or matrix.missing or not isinstance(matrix.values, np.ndarray):
        return matrix
    table = matrix.values
    table = table if matrix.benchmark is None else np.column_stack([table, matrix.benchmark])
    if (rounding := _rounding(table)) is None:
        return matrix
    eigenvalues, vectors = np.linalg.eigh((table + table.T) / 2)
    negative = eigenvalues < 0
    if (
        eigenvalues[0] > -1e-14 * eigenvalues[-1]
        or eigenvalues[0] < -_LARGEST_REPAIR * eigenvalues[-1]
    ):
        return matrix
    # To first order, entries that move by `rounding` move an eigenvalue by this much at most.
    sizes = np.abs(vectors[:, negative])
    if (-eigenvalues[negative] > (sizes * (rounding @ sizes)).sum(axis=0)).any():
        return matrix
    notes.append(
        f"{label}: negative eigenvalues down to {eigenvalues[0]:.2g} come from the rounding of "
        "its numbers, and are taken as 0"
    )
    root = vectors[:, ~negative] * np.sqrt(eigenvalues[~negative])
    root[~table.any(axis=0)] = 0
    table = root @ root.T
    benchmark = None if matrix.benchmark is None else table[:, -1].copy()
    return replace(matrix, values=table[:, : len(matrix.columns)].copy(), benchmark=benchmark)


def _rounding(table: Floats) -> Floats | None:
    """Half a unit in each entry's last place. None for whole numbers, or if no digits were cut."""
    sample = table[table != 0]
    sample = np.abs(sample[:: len(sample) // _SAMPLE + 1])
    if (sample % 1 == 0).all():
        return None
    powers = np.floor(np.log10(sample))
    digits = np.full(len(sample), _MOST_DIGITS + 1)
    for count in range(_MOST_DIGITS, 0, -1):
        scaled = sample * 10 ** (count - 1 - powers)
        digits[np.abs(scaled - scaled.round()) <= 1e-15 * scaled] = count
    if digits.max() > _MOST_DIGITS:
        return None
    # A file has either so many decimals, or so many significant digits.
    last_decimal = (powers + 1 - digits).min()
    with np.errstate(divide="ignore"):
        last_significant = np.floor(np.log10(np.abs(table))) + 1 - digits.max()
    return 0.5 * 10 ** np.maximum(last_decimal, last_significant)
