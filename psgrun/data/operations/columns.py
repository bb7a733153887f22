"""Operations that change the columns, and keep the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from psgrun.common.errors import InputError, did_you_mean
from psgrun.common.wording import shown
from psgrun.data.fold import Fold
from psgrun.data.levels import levels_of
from psgrun.data.names import clean_name, repeated
from psgrun.data.objects import Matrix
from psgrun.data.operations.record import Use
from psgrun.data.operations.workbench import Workbench
from psgrun.data.reshape import with_benchmark, with_columns, with_more_columns
from psgrun.language.limits import DUMMY_ENTRIES

INTERCEPT = "intercept"


def _on_all_rows(change: Callable[..., Matrix]) -> Callable[[Use, Workbench], Fold]:
    """The operation that calls `change` with a whole matrix and the other arguments."""
    return lambda use, bench: bench.changed(
        use.source, use.label, lambda matrix: (change(matrix, *use.arguments), None)
    )


def only_columns(matrix: Matrix, *names: str) -> Matrix:
    if twice := repeated(names):
        raise InputError(f"column {shown(twice)} is named twice")
    _require_variables(matrix, *names)
    return with_columns(matrix, names)


def column_as_benchmark(matrix: Matrix, name: str) -> Matrix:
    _require_variables(matrix, name)
    others = [column for column in matrix.columns if column != name]
    return with_columns(with_benchmark(matrix, matrix, name), others)


def with_intercept(matrix: Matrix) -> Matrix:
    matrix = with_more_columns(matrix, {INTERCEPT: INTERCEPT}, np.ones((matrix.row_count, 1)))
    return replace(matrix, has_added_intercept=True)


def with_dummies(matrix: Matrix, column: str) -> Matrix:
    require_label(matrix, column)
    levels = levels_of(np.asarray(matrix.labels[column]))
    if len(levels.names) * matrix.row_count > DUMMY_ENTRIES.most:
        count = f"column {shown(column)} has {len(levels.names):,} levels"
        raise InputError(f"{count}, past the limit of {DUMMY_ENTRIES.most:,} {DUMMY_ENTRIES.what}")
    assert matrix.origin is not None
    codes = levels.codes if matrix.origin.rows is None else levels.codes[matrix.origin.rows]
    names = dummy_names(matrix.spelled(column), levels.names)
    values = (codes[:, None] == np.arange(1, len(levels.names))).astype(float)
    gaps = codes < 0 if codes.min() < 0 else None
    return with_more_columns(matrix, {clean_name(name): name for name in names}, values, gaps)


def dummy_names(column: str, levels: tuple[str, ...]) -> list[str]:
    return [f"{column}_{level}" for level in levels[1:]]


def require_label(matrix: Matrix, column: str) -> None:
    if column not in matrix.labels:
        hint = did_you_mean(column, [*matrix.labels, *matrix.columns])
        raise InputError(f"{matrix.name} has no column {shown(column)} of labels", hint=hint)


def _require_variables(matrix: Matrix, *names: str) -> None:
    known = set(matrix.columns)
    for name in names:
        if name in matrix.labels:
            message = f"column {shown(name)} of {matrix.name} holds labels, not numbers"
            raise InputError(message, hint="dummies(..) makes variables of a column of text")
        if name not in known:
            message = f"{matrix.name} has no variable {shown(name)}"
            raise InputError(message, hint=did_you_mean(name, known))


columns = _on_all_rows(only_columns)
benchmark = _on_all_rows(column_as_benchmark)
intercept = _on_all_rows(with_intercept)
dummies = _on_all_rows(with_dummies)
listed = _on_all_rows(lambda matrix: replace(matrix, is_listed=True))
