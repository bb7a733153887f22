"""Columns of text as predictors and targets."""

from collections.abc import Mapping, Sequence

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.wording import listed, shown
from psgrun.data.levels import levels_of
from psgrun.data.names import clean_name
from psgrun.data.objects import Matrix
from psgrun.data.operations.columns import dummy_names, with_dummies
from psgrun.data.source import Source
from psgrun.readers.assembly import SET_ASIDE, factors_among

Levels = Mapping[str, tuple[str, ...]]  # by column; the first level has no variable


def with_factors(matrix: Matrix, notes: list[str], target: str = "") -> tuple[Matrix, Levels]:
    """The matrix with dummies for its columns of few levels, and these levels.

    Replaces the reader's note on labels, which would name these columns and the target.
    """
    assert matrix.origin is not None
    source, levels = matrix.origin.source, {}
    factors = [name for name in factors_among(matrix.labels, source) if name != target]
    if factors or target in matrix.labels:
        notes[:] = [note for note in notes if SET_ASIDE not in note]
        if others := [name for name in matrix.labels if name not in (*factors, target)]:
            notes.append(f"{source.name}: {SET_ASIDE}: {listed(others)}")
    for column in factors:
        names = levels[matrix.spelled(column)] = levels_of(matrix.labels[column]).names
        matrix = with_dummies(matrix, column)
        notes.append(f"column {shown(column)} is coded as dummies, against {shown(names[0])}")
    return matrix, levels


def two_classes(cells: np.ndarray, name: str, notes: list[str]) -> Floats | None:
    """Text with two values as 0 and 1, with NaN where it is missing. None for other text."""
    levels = levels_of(cells)
    if len(levels.names) != 2:
        return None
    notes.append(
        f"{name} is coded as 0 for {shown(levels.names[0])} and 1 for {shown(levels.names[1])}"
    )
    return np.where(levels.codes < 0, np.nan, levels.codes)


def needed_levels(names: Sequence[str], levels: Levels) -> Levels:
    """Those of the columns that any of the named variables comes from."""
    return {c: known for c, known in levels.items() if set(dummy_names(c, known)) & set(names)}


def dummies_of(
    cells: np.ndarray, column: str, known: tuple[str, ...], source: Source
) -> dict[str, Floats]:
    """New rows' dummies, by name, under the levels that a model was fitted with."""
    found = levels_of(cells)
    places = {clean_name(level): place for place, level in enumerate(known)}
    codes = np.array([*(places.get(clean_name(level), -1) for level in found.names), -1])[
        found.codes
    ]
    for row in np.flatnonzero(codes < 0)[:1].tolist():
        message = f"column {shown(column)} holds {shown(str(cells[row]))}, a level that is unknown"
        raise source.row_error(row, message, f"The model was fitted on {listed(known)}.")
    return {name: 1.0 * (codes == k) for k, name in enumerate(dummy_names(column, known), 1)}
