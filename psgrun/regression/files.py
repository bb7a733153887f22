"""Fits and predictions for tables in files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError, did_you_mean
from psgrun.common.files import csv_text
from psgrun.common.wording import listed, shown
from psgrun.data.fold import Fold
from psgrun.data.missing import require_values
from psgrun.data.names import BENCHMARK, LABEL_NAMES, column_name
from psgrun.data.objects import Matrix
from psgrun.data.operations.columns import column_as_benchmark
from psgrun.data.operations.rows import complete_rows
from psgrun.data.reshape import with_more_columns
from psgrun.data.source import Source
from psgrun.readers.assembly import refuse_summary_row
from psgrun.readers.formats import is_parquet, read_parquet, read_table
from psgrun.readers.frames import frame_grid
from psgrun.readers.matrices import read_matrix
from psgrun.readers.table import Expected
from psgrun.regression.factors import Levels, two_classes, with_factors
from psgrun.regression.frames import require_columns, source_columns, table_columns
from psgrun.regression.linear import fit_sample
from psgrun.regression.models import Model
from psgrun.regression.observations import Observations
from psgrun.regression.selection import select


@one_thread()
def fit_file(
    path: Path,
    target: str,
    intercept: bool,
    options: Mapping[str, Any] | None,
    save: Path | None,
    drop_missing: bool = False,
) -> Model:
    """Regress `target` on the other columns or, with `options`, on a selection of them."""
    if save and os.path.exists(save) and os.path.exists(path) and os.path.samefile(save, path):
        raise InputError(f"cannot save the model as {save}: that would overwrite the input table")
    sample = _sample(path, column_name(target), drop_missing)
    try:
        if options is None:
            model: Model = fit_sample(sample, intercept)
        else:
            model = select(sample, intercept=intercept, **options)
    except InputError as error:
        raise Source(str(path)).error(error.message) from None
    if save:
        model.save(save)
    return model


def _sample(path: Path, target: str, drop_missing: bool) -> Observations:
    (matrix, notes), source = read_matrix(path), Source(str(path))
    matrix, levels = with_factors(matrix, notes, target)
    if target != BENCHMARK and matrix.benchmark is not None:
        notes.append(f"{path}: column '{BENCHMARK}' is not a predictor, and was set aside")
    matrix, rows = _with_target(matrix, target, source, notes), None
    if drop_missing:
        matrix, rows = complete_rows(replace(matrix, name=str(path)), notes)
    require_values(Fold.whole(matrix), "--drop-missing leaves those rows out")
    if not matrix.columns:
        raise source.error("the table has no column of numbers besides the target")
    assert matrix.benchmark is not None
    return Observations(
        matrix.values,
        matrix.benchmark,
        matrix.probability,
        tuple(map(matrix.spelled, matrix.columns)),
        notes=tuple(notes),
        levels=levels,
        first=1,
        rows=rows,
    )


def _with_target(matrix: Matrix, target: str, source: Source, notes: list[str]) -> Matrix:
    """The matrix with the target as its benchmark."""
    if target in matrix.labels:
        coded = two_classes(matrix.labels[target], f"column {shown(target)}", notes)
        if coded is None or target in LABEL_NAMES:
            raise source.error(f"column {shown(target)} holds labels, and cannot be the target")
        values, gaps = np.nan_to_num(coded)[:, None], np.isnan(coded)
        matrix = with_more_columns(replace(matrix, labels={}), {target: target}, values, gaps)
    if target in matrix.columns:
        return column_as_benchmark(matrix, target)
    if target != BENCHMARK or matrix.benchmark is None:
        require_values(Fold.whole(replace(matrix, missing=None)))
        names = matrix.columns
        hint = did_you_mean(target, names) or f"Give --target one of: {listed(names)}"
        raise source.error(f"the table has no column {shown(target)} to predict", hint=hint)
    return matrix


def predict_file(model: Model, path: Path) -> tuple[str, list[str]]:
    """CSV of the table's label columns and the predictions, and notes."""
    labels: Mapping[str, Any]
    if model.names is None or path.stem.lower().startswith("pmatrix_"):
        matrix, notes = read_matrix(path, legacy=model.levels is None)
        require_values(Fold.whole(matrix), "Leave those rows out")
        labels = matrix.labels
        if model.names is None:
            notes.append("the model has no column names, so columns are matched by position")
            predictions = model.combine(matrix.values)
        else:
            require_columns(matrix.columns, model.names, Source(str(path)))
            places = [matrix.columns.index(column_name(name)) for name in model.names]
            predictions = model.combine(matrix.values, np.array(places, int))
    else:
        values, labels, notes = _needed_columns(path, model.names, model.levels)
        predictions = model.combine(values, slice(None))
    title = "prediction"
    while title in labels:
        title += "_"
    cells = [list(map(str, column)) for column in labels.values()]
    return csv_text([[*labels, title], *zip(*cells, predictions.tolist(), strict=True)]), notes


def _needed_columns(
    path: Path, names: Sequence[str], levels: Levels | None
) -> tuple[Any, dict[str, Any], list[str]]:
    """The other columns are read as text, so that the target of new rows may be blank."""
    needed = set(map(column_name, source_columns(names, levels)))
    numbers = needed.difference(map(column_name, levels or ()))
    form = Expected(
        lambda header: [i for i, name in enumerate(header) if name not in numbers],
        legacy=levels is None,
    )
    if is_parquet(path):
        table = frame_grid(read_parquet(path), form.source(path)).table(form)
    else:
        table = read_table(path, form)
    if not table.size:
        raise table.source.header_error("the table has a header but no rows")
    values = table_columns(table, names, levels)
    labels = [
        column
        for column in table.columns
        if column.name not in needed
        and (column.is_key or column.holds_words())
        and not column.is_blank()
    ]
    for column in labels:
        refuse_summary_row(column, values)
    return values, {column.name: list(column.texts()) for column in labels}, table.source.notes
