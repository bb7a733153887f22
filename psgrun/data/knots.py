"""The parameters and the knots of `spline_sum`, from its matrices."""

from collections.abc import Iterable, Mapping

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError, Span, did_you_mean
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.data.spline import Shape

MAX_DEGREE = 20


def read_shapes(table: Fold, data: Fold, span: Span) -> dict[str, Shape]:
    """Each factor's column of the parameter matrix, in that matrix's order."""
    if not data.columns:
        raise InputError(f"{data.label} has no columns to make splines of", span)
    _require_columns(table, data.columns, span)
    _require_columns(data, table.columns, span)
    if table.row_count not in (3, 4):
        message = f"{table.label} has {table.row_count} rows, but spline parameters have 3 or 4"
        raise InputError(message, span, "degree, pieces, smoothing and an optional range")
    shapes = {}
    for name, column in zip(table.columns, table.dense().T.tolist(), strict=True):
        degree, pieces, smoothing, *limit = column
        for what, value, least, most in (
            ("degree", degree, 0, MAX_DEGREE),
            ("number of pieces", pieces, 1, np.inf),
            ("smoothing", smoothing, 0, degree),
        ):
            if not (value.is_integer() and least <= value <= most):
                wanted = f"from {least} " + (f"to {most:g}" if most < np.inf else "up")
                message = f"the {what} of '{name}' in {table.label} must be a whole number"
                raise InputError(f"{message} {wanted}, not {value:g}", span)
        if limit and limit[0] < 0:
            raise InputError(f"the range of '{name}' in {table.label} is negative", span)
        shapes[name] = Shape(int(degree), int(pieces), int(smoothing), *limit)
    return shapes


def given_knots(table: Fold, pieces: Mapping[str, int], span: Span) -> dict[str, Floats]:
    _require_columns(table, [name for name, count in pieces.items() if count > 1], span)
    knots = {}
    for name, count in pieces.items():
        column = table.column(name) if count > 1 else np.zeros(0)
        knots[name] = column[: count - 1]
        if len(column) < count - 1 or column[count - 1 :].any():
            message = (
                f"'{name}' has {count} pieces, so {table.label} must give it {count - 1} knots"
            )
            raise InputError(message, span, "any rows after them hold zeros")
        if (np.diff(knots[name]) < 0).any():
            raise InputError(f"the knots of '{name}' in {table.label} must rise", span)
    return knots


def even_knots(
    data: Fold, pieces: Mapping[str, int], by_class: bool, span: Span
) -> dict[str, Floats]:
    """Knots that share out the rows evenly or, `by_class`, the rows of the rarer benchmark."""
    counted, what = np.ones(data.row_count, bool), "rows"
    if by_class and pieces:
        ones = data.benchmark() != 0
        counted, what = (ones if 2 * ones.sum() < len(ones) else ~ones), "rows of its rarer class"
    knots = {}
    for name, count in pieces.items():
        x = data.column(name)
        order = np.argsort(x, kind="stable")
        places = np.flatnonzero(counted[order])
        if count > max(len(places), 1):
            found = f"{data.label} has {len(places)} {what}"
            raise InputError(f"{found}, too few for the {count} pieces of '{name}'", span)
        size, longer = divmod(len(places), count)
        runs = np.arange(1, count)
        starts = runs * size + np.maximum(runs - (count - longer), 0)  # the shorter runs first
        before = (places[starts - 1] + places[starts] - 1) // 2
        knots[name] = x[order[before]] / 2 + x[order[before + 1]] / 2
    return knots


def rows_per_piece(x: Floats, knots: Floats) -> Floats:
    pieces = np.searchsorted(knots, x, side="right")
    return np.bincount(pieces, minlength=len(knots) + 1).astype(float)


def padded(name: str, columns: Mapping[str, Floats]) -> Matrix:
    """A matrix of columns of unequal length, filled up with zeros."""
    values = np.zeros((max(1, *map(len, columns.values())), len(columns)))
    for index, column in enumerate(columns.values()):
        values[: len(column), index] = column
    return Matrix(name, tuple(columns), values)


def _require_columns(fold: Fold, names: Iterable[str], span: Span) -> None:
    present = set(fold.columns)
    for name in names:
        if name not in present:
            message = f"{fold.label} has no column '{name}', which the spline's other matrices have"
            raise InputError(message, span, did_you_mean(name, present))
