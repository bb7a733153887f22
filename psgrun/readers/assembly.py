"""From columns to a Matrix: which are variables, which are special and which are labels."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.wording import listed, shown
from psgrun.data.names import BENCHMARK, LABEL_NAMES, PROBABILITY, is_gap
from psgrun.data.objects import Matrix
from psgrun.data.source import Source
from psgrun.readers.columns import LABEL_HINT, Column, cell_error
from psgrun.readers.frames import Grid
from psgrun.readers.table import Expected, Table

_SPECIAL = (BENCHMARK, PROBABILITY)
_NO_LABEL = re.compile(r"|nan|NaT|<NA>|#N/A|#.*[!?]")
_SUMMARY = re.compile(
    r"(grand |sub ?)?(totals?|totale|sum|summe|gesamt|average|avg|mean)( .*|:)?", re.IGNORECASE
)


def matrix_form(declared: Collection[str]) -> Expected:
    return Expected(lambda names: [i for i, name in enumerate(names) if name in declared])


def table_matrix(name: str, table: Table) -> Matrix:
    variables, special, labels = _sort(table)
    names = [column.name for column in variables]
    return _matrix(name, table.source, names, table.take_block(variables), special, labels)


def grid_matrix(name: str, grid: Grid, declared: Collection[str]) -> Matrix:
    """As `table_matrix`, but the columns of a numeric type stay together and are not copied."""
    source, names = grid.source, grid.names
    if not grid.cells.shape[0] or not names:
        raise source.error("the table has no rows" if names else "the table has no columns")
    apart = {"", *_SPECIAL, *LABEL_NAMES, *declared}
    plain = [i for i, name in enumerate(names) if grid.numeric[i] and name not in apart]

    others = sorted(set(range(len(names))).difference(plain))
    columns = [Column(source, names[i], i, names[i] in declared) for i in others]
    table = Table(source, names, columns).fill([grid.piece(position) for position in others])
    if any(column.has_numbers and column.name not in _SPECIAL for column in columns):
        return table_matrix(name, grid.table(matrix_form(declared)))  # numbers held as text
    variables = [names[i] for i in plain]
    values = grid.block(plain)
    _require_finite(source, variables, values)
    _, special, labels = _sort(table)
    return _matrix(name, source, variables, values, special, labels)


def _sort(table: Table) -> tuple[list[Column], dict[str, Floats], list[Column]]:
    """The variables, the special columns' numbers and the labels. All numbers are finite."""
    source = table.source
    if table.columns and not table.size:
        raise source.header_error("the table has a header but no rows")
    blank = {c.position for c in table.columns if not c.name and c.is_blank()}
    first = min(set(range(len(blank) + 1)) - blank)  # a table may stand right of empty columns
    numeric: list[Column] = []
    labels: list[Column] = []
    for column in table.columns:
        if column.position in blank:
            continue
        if not column.has_numbers and not column.verbatim and all(map(is_gap, column.texts())):
            cell = next(filter(None, column.texts()), "")
            such_as = f", such as {shown(cell)}" if cell else ""
            raise source.row_error(0, f"{column} holds only blanks or error values{such_as}")
        if not column.name and column.position > first and not column.holds_words():
            raise source.header_error(f"{column} has no name")
        is_label = column.is_label or (column.name not in _SPECIAL and column.holds_words())
        (labels if is_label else numeric).append(column)
    if faults := [(fault, column) for column in numeric if (fault := column.fault())]:
        fault, column = min(faults, key=lambda found: found[0][0])
        raise cell_error(source, str(column), *fault)
    special = {c.name: table.numbers(c).copy() for c in numeric if c.name in _SPECIAL}
    return [column for column in numeric if column.name not in _SPECIAL], special, labels


def _require_finite(source: Source, names: Sequence[str], values: Any) -> None:
    is_dense = isinstance(values, np.ndarray)
    flat = values.ravel(order="K") if is_dense else values.data
    with np.errstate(all="ignore"):
        if np.isfinite(flat @ flat) or np.isfinite(flat).all():  # the first is quicker
            return
    if is_dense:
        row, position = divmod(int(np.isfinite(values).argmin()), len(names))
    else:
        entry = np.isfinite(flat).argmin()
        row, position = (int(index[entry]) for index in values.tocoo().coords)
    raise cell_error(source, f"column {shown(names[position])}", row, str(values[row, position]))


def _matrix(
    name: str,
    source: Source,
    variables: Sequence[str],
    values: Any,
    special: dict[str, Floats],
    labels: Sequence[Column],
) -> Matrix:
    if not variables and BENCHMARK not in special:
        aside = f"; set aside as labels: {listed(map(_key, labels))}" if labels else ""
        raise source.header_error(f"the table has no column of numbers{aside}", LABEL_HINT)
    for column in labels:
        refuse_summary_row(column, values)
        if column.verbatim:
            _require_labels(column)
    if aside := ", ".join(str(column) for column in labels if not column.verbatim):
        source.note(f"set aside as labels, not variables: {aside}")
    probability = special.get(PROBABILITY)
    return Matrix(
        name,
        tuple(variables),
        values,
        special.get(BENCHMARK),
        None if probability is None else _probability(source, probability),
        {_key(column): column.cells() for column in labels},
    )


def _key(column: Column) -> str:
    return column.name or f"unnamed: {column.position}"


def _require_labels(column: Column) -> None:
    """Every row must say which group it is in. 'NA' may be a group; '#N/A' is none."""
    cells = column.cells()
    if cells.dtype.kind in "UO":
        missing = np.isin(
            cells, [cell for cell in set(cells.tolist()) if _NO_LABEL.fullmatch(cell)]
        )
    else:
        missing = cells != cells
    for row in np.flatnonzero(missing)[:1].tolist():
        raise column.source.row_error(row, f"{column} gives no label for this row")


def refuse_summary_row(label: Column, values: Any) -> None:
    """A last row of totals or averages would pass for one more scenario."""
    cells = label.cells()
    if len(cells) < 2 or cells.dtype.kind not in "UO" or not isinstance(values, np.ndarray):
        return
    last, before = str(cells[-1]), str(cells[-2])
    is_named = bool(_SUMMARY.fullmatch(last))
    if _SUMMARY.fullmatch(before) and last == before:
        return
    if not is_named and (last or not all(cells[:-1]) or len(cells) < 3):
        return
    with np.errstate(all="ignore"):
        total = values[:-1].sum(axis=0)
        is_near = np.isclose(values[-1], [total, total / (len(cells) - 1)], rtol=5e-3, atol=0)
    matches = is_near & (values[-1] != 0)
    if is_named:
        is_summary = matches.any() or label.name == "date" or before[:1].isdigit()
    else:
        is_summary = matches[0].any() and is_near[0].all()
    if is_summary:
        raise label.source.row_error(
            len(cells) - 1,
            f"the last row looks like a row of totals or averages ({label} holds {shown(last)})",
            "Delete the row or, if it is data, give it another label.",
        )


def _probability(source: Source, given: Floats) -> Floats:
    if given.min() < 0:
        row = int((given < 0).argmax())
        raise source.row_error(row, f"column '{PROBABILITY}' is negative: {given[row]:g}")
    with np.errstate(over="ignore"):
        total = given.sum()
    if total == 0:
        raise source.header_error(f"column '{PROBABILITY}' is 0 in every row")
    if abs(total - 1) > 1e-9:
        source.note(f"{PROBABILITY} sums to {total:.10g}; rescaled to sum to 1")
    if np.isinf(total):
        given = given / given.max()
        total = given.sum()
    # Dividing by a sum that is 1 but for rounding would change a matrix each time it is saved.
    return given if abs(total - 1) < 1e-14 else given / total
