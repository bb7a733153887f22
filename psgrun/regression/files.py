"""Fits and predictions for tables in files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError, did_you_mean
from psgrun.common.files import csv_text
from psgrun.common.wording import listed, shown
from psgrun.data.names import BENCHMARK, LABEL_NAMES, column_name
from psgrun.data.source import Source
from psgrun.readers.assembly import refuse_summary_row
from psgrun.readers.formats import is_parquet, read_parquet, read_table
from psgrun.readers.frames import frame_grid
from psgrun.readers.matrices import read_matrix
from psgrun.readers.table import Expected
from psgrun.regression.frames import require_columns, table_columns
from psgrun.regression.linear import fit_sample
from psgrun.regression.models import Model
from psgrun.regression.observations import Observations
from psgrun.regression.selection import select


@one_thread()
def fit_file(
    path: Path, target: str, intercept: bool, options: Mapping[str, Any] | None, save: Path | None
) -> Model:
    """Regress `target` on the other columns or, with `options`, on a selection of them."""
    if save and os.path.exists(save) and os.path.exists(path) and os.path.samefile(save, path):
        raise InputError(f"cannot save the model as {save}: that would overwrite the input table")
    sample = _sample(path, column_name(target))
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


def _sample(path: Path, target: str) -> Observations:
    (matrix, notes), source = read_matrix(path), Source(str(path))
    names, values, b = matrix.columns, matrix.values, matrix.benchmark
    if target in names:
        if b is not None:
            notes.append(f"{path}: column '{BENCHMARK}' is not a predictor, and was set aside")
        place = names.index(target)
        b = values @ (np.arange(len(names)) == place).astype(float)
        values = values[:, np.delete(np.arange(len(names)), place)]
        names = names[:place] + names[place + 1 :]
    elif target in matrix.labels:
        raise source.error(f"column {shown(target)} holds labels, and cannot be the target")
    elif target != BENCHMARK or b is None:
        hint = did_you_mean(target, names) or f"Give --target one of: {listed(names)}"
        raise source.error(f"the table has no column {shown(target)} to predict", hint=hint)
    if not names:
        raise source.error("the table has no column of numbers besides the target")
    assert b is not None
    return Observations(values, b, matrix.probability, names, notes=tuple(notes), first=1)


def predict_file(model: Model, path: Path) -> tuple[str, list[str]]:
    """CSV of the table's label columns and the predictions, and notes."""
    labels: Mapping[str, Any]
    if model.names is None or path.stem.lower().startswith("pmatrix_"):
        matrix, notes = read_matrix(path)
        labels = matrix.labels
        if model.names is None:
            notes.append("the model has no column names, so columns are matched by position")
            predictions = model.combine(matrix.values)
        else:
            require_columns(matrix.columns, model.names, Source(str(path)))
            places = [matrix.columns.index(column_name(name)) for name in model.names]
            predictions = model.combine(matrix.values, np.array(places, int))
    else:
        values, labels, notes = _needed_columns(path, model.names)
        predictions = model.combine(values, slice(None))
    title = "prediction"
    while title in labels:
        title += "_"
    cells = [list(map(str, column)) for column in labels.values()]
    return csv_text([[*labels, title], *zip(*cells, predictions.tolist(), strict=True)]), notes


def _needed_columns(path: Path, names: Sequence[str]) -> tuple[Any, dict[str, Any], list[str]]:
    """The other columns are read as text, so that the target of new rows may be blank."""
    needed = set(map(column_name, names))
    form = Expected(lambda header: [i for i, name in enumerate(header) if name not in needed])
    if is_parquet(path):
        table = frame_grid(read_parquet(path), Source(str(path))).table(form)
    else:
        table = read_table(path, form)
    if not table.size:
        raise table.source.header_error("the table has a header but no rows")
    values = table_columns(table, names)
    labels = [
        column
        for column in table.columns
        if column.name not in needed
        and (column.name in {"", *LABEL_NAMES} or column.holds_words())
        and not column.is_blank()
    ]
    for column in labels:
        refuse_summary_row(column, values)
    return values, {column.name: list(column.texts()) for column in labels}, table.source.notes
