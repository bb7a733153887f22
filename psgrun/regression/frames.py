"""Named columns, which pass the checks of any other table. The only part that needs pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from psgrun.common.arrays import Floats, Indices
from psgrun.common.errors import did_you_mean
from psgrun.common.wording import listed, shown
from psgrun.data.fold import Fold
from psgrun.data.matching import Keys, matched
from psgrun.data.missing import missing_state, require_values
from psgrun.data.names import BENCHMARK, PROBABILITY, column_name
from psgrun.data.operations.columns import dummy_names
from psgrun.data.source import Source
from psgrun.readers.assembly import label_of, matrix_form
from psgrun.readers.frames import frame_grid, headers_of, series_cells
from psgrun.readers.gaps import missing_codes
from psgrun.readers.matrices import given_matrix
from psgrun.readers.rows import Label, index_labels, row_keys
from psgrun.readers.table import Table
from psgrun.regression.factors import Levels, dummies_of, needed_levels, with_factors
from psgrun.regression.observations import Observations

_DROP_THEM = "Leave those rows out, as with A.dropna()"


def frame_observations(given: Any, target: Floats, is_weighted: bool) -> Observations:
    frame = pd.DataFrame(given) if isinstance(given, pd.Series) else given
    read, notes = given_matrix(frame, "A")
    matrix, levels = with_factors(read, notes)
    require_values(Fold.whole(matrix), _DROP_THEM)
    if matrix.benchmark is not None:
        notes.append(f"A: column '{BENCHMARK}' is not a predictor, and was set aside")
    if matrix.probability is not None:
        use = "was set aside" if is_weighted else "gives the weights"
        notes.append(f"A: column '{PROBABILITY}' {use}")
    headers, variables = headers_of(frame, Source("A")), set(read.columns)
    kept = [column_name(header) in variables for header in headers]
    names = [str(header) for header, keep in zip(headers, kept, strict=True) if keep]
    names += map(matrix.spelled, matrix.columns[len(names) :])
    set_aside = tuple(place for place, keep in enumerate(kept) if not keep)
    return Observations(
        matrix.values, target, matrix.probability, tuple(names), set_aside, tuple(notes), levels
    )


def paired_rows(first: tuple[str, Any], second: tuple[str, Any]) -> Indices | None:
    """For each row of a named pandas object, its row in another. None: as they stand."""
    if first[1].index.equals(second[1].index):
        return None
    keys = [_keys(*first), _keys(*second)]
    hint = f"Keep the rows that both have, or pass {second[0]}.to_numpy() to pair them by position."
    return matched(keys[0], keys[1], hint)


def _keys(name: str, given: Any) -> Keys:
    labels = index_labels(given.index)
    for place, header in enumerate(getattr(given, "columns", ())):
        if column_name(header) == "date":
            labels.append(Label("date", series_cells(given.iloc[:, place]), True))
    dates, names = row_keys(labels, Source(name))
    is_default = given.index.equals(pd.RangeIndex(len(given)))
    return Keys(name, dates, np.arange(len(given)) if is_default else names)


def frame_columns(given: Any, names: Sequence[str] | None, levels: Levels | None) -> Any:
    """The variables `names` of a DataFrame, or all that it has. A Series is a column or a row."""
    frame, source = given, Source("A", legacy=levels is None)
    sources = None if names is None else source_columns(names, levels)
    if isinstance(given, pd.Series):
        is_column = sources is None or list(map(column_name, sources)) == [
            column_name(given.name or 0)
        ]
        frame = given.to_frame() if is_column else given.to_frame().T
    if names is None or sources is None:
        matrix = given_matrix(frame, "A", legacy=source.legacy)[0]
        require_values(Fold.whole(matrix), _DROP_THEM)
        return matrix.values
    headers = list(map(column_name, headers_of(frame, source)))
    require_columns(headers, sources, source)
    if not names or not len(frame):
        return np.empty((len(frame), len(names)))
    wanted = set(map(column_name, sources))
    needed = frame.iloc[:, [place for place, header in enumerate(headers) if header in wanted]]
    grid = frame_grid(needed, source)
    table = grid.table(matrix_form(set(map(column_name, levels or ()))))
    return table_columns(table, names, levels, grid.index)


def source_columns(names: Sequence[str], levels: Levels | None) -> list[str]:
    """The columns of a table that the named variables come from."""
    factors = needed_levels(names, levels or {})
    dummies = {name for column, known in factors.items() for name in dummy_names(column, known)}
    return [*(name for name in names if name not in dummies), *factors]


def table_columns(
    table: Table, names: Sequence[str], levels: Levels | None, index: Sequence[Label] = ()
) -> Floats:
    """The variables `names`, as numbers. What the other columns hold does not matter."""
    source = table.source
    require_columns(table.names, source_columns(names, levels), source)
    columns = {column.name: column for column in table.columns}
    dummies: dict[str, Floats] = {}
    for name, known in needed_levels(names, levels or {}).items():
        dummies |= dummies_of(columns[column_name(name)].cells(), name, known, source)
    values = np.empty((table.size, len(names)), order="F")
    for place, name in enumerate(names):
        is_dummy = name in dummies
        values[:, place] = dummies[name] if is_dummy else table.numbers(columns[column_name(name)])
    if missing_codes([values], source, is_dated=True):  # only then do the dates matter
        labels = [*index, *(label_of(column) for column in table.columns if column.is_label)]
        codes = missing_codes([values], source, row_keys(labels, source)[0] is not None)
        for row, place in np.argwhere(np.isin(values, codes))[:1].tolist():
            message = f"column {shown(names[place])} {missing_state(f'{values[row, place]:g}')}"
            raise source.row_error(row, message)
    return values


def require_columns(headers: Sequence[str], names: Sequence[str], source: Source) -> None:
    present = set(headers)
    if missing := [name for name in names if column_name(name) not in present]:
        unused = present.difference(map(column_name, names))
        raise source.header_error(
            f"the model needs column{'s' * (len(missing) > 1)} {listed(missing)}, "
            "which the table lacks",
            did_you_mean(column_name(missing[0]), unused),
        )
