"""Points and vectors, from files and from memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from psgrun.common.arrays import Floats
from psgrun.common.wording import listed, shown
from psgrun.data.names import COMPONENT, LABEL_NAMES, clean_name, unprintable
from psgrun.data.objects import Point, Vector
from psgrun.data.source import Source
from psgrun.readers.assembly import label_of, refuse_summary_row
from psgrun.readers.columns import Column, cell_error
from psgrun.readers.formats import is_parquet, read_parquet, read_table
from psgrun.readers.frames import array_cells, as_array, as_pandas, frame_grid, series_cells
from psgrun.readers.numbers import is_number
from psgrun.readers.rows import Label, index_labels, row_keys
from psgrun.readers.table import Expected, Table

INFINITE_FROM = 1e20


def read_point(
    path: str | Path, *, literal: bool = False, notes: list[str] | None = None, legacy: bool = False
) -> Point:
    """The point in a file. Notes on it are added to `notes`.

    A magnitude of 1e20 or more is infinite, as in PSG, unless `literal` is set.
    """
    table = _table(Path(path), replace(_POINT, legacy=legacy))
    point = _point(clean_name(Path(path).stem), table, literal)
    if notes is not None:
        notes += table.source.notes
    return point


def read_vector(
    path: str | Path, *, literal: bool = False, notes: list[str] | None = None, legacy: bool = False
) -> Vector:
    """The vector in a file; see `read_point`."""
    path, form, index = Path(path), replace(_VECTOR, legacy=legacy), []
    if is_parquet(path):
        grid = frame_grid(read_parquet(path), form.source(path))
        table, index = grid.table(form), list(grid.index)
    else:
        table = read_table(path, form)
    vector = _vector(clean_name(path.stem), table, literal, index)
    if notes is not None:
        notes += table.source.notes
    return vector


def given_point(given: Any, name: str) -> Point:
    """A Series, a mapping or a `(names, values)` pair as a point."""
    source, given = Source(name), as_pandas(given, name)
    if isinstance(given, pd.DataFrame):
        return _point(name, _frame_table(given, _POINT, source))
    if isinstance(given, pd.Series):
        components, values = given.index.tolist(), series_cells(given)
    elif isinstance(given, Mapping):
        components, values = list(given), np.fromiter(given.values(), object, len(given))
    elif isinstance(given, tuple | list) and len(given) == 2 and np.ndim(given[0]) == 1:
        components, values = list(given[0]), array_cells(as_array(given[1], source).ravel())
        if len(components) != len(values):
            raise source.error(
                f"the point has {len(components):,} names, but {len(values):,} values"
            )
    else:
        raise source.error(
            f"a point is a Series, a dict or a (names, values) pair, not {type(given).__name__}"
        )
    pieces = [np.array(list(map(str, components)), object), values]
    return _point(name, _POINT.table([COMPONENT, "value"], source).fill(pieces))


def given_vector(given: Any, name: str, legacy: bool = False) -> Vector:
    """A sequence of numbers, or a mapping from row labels, as a vector."""
    source, given = Source(name, legacy), as_pandas(given, name)
    given = pd.Series(given) if isinstance(given, Mapping) else given
    index = index_labels(given.index) if isinstance(given, pd.Series | pd.DataFrame) else []
    if isinstance(given, pd.DataFrame):
        return _vector(name, _frame_table(given, _VECTOR, source), index=index)
    cells = series_cells(given) if isinstance(given, pd.Series) else as_array(given, source)
    if cells.ndim == 0 or cells.size not in (0, max(cells.shape)):
        kind = f"an array of shape {cells.shape}" if cells.ndim else type(given).__name__
        raise source.error(f"a vector is a sequence of numbers, not {kind}")
    return _vector(
        name, _VECTOR.table(["value"], source).fill([array_cells(cells.ravel())]), index=index
    )


def _value_position(names: Sequence[str]) -> int | None:
    """The column named 'value'; failing that, the one that can be it."""
    if "value" in names:
        return names.index("value")
    named = [i for i, name in enumerate(names) if name not in ("", COMPONENT, *LABEL_NAMES)]
    return named[-1] if len(named) == 1 or len(named) == len(names) == 2 else None


def _all_but_value(names: Sequence[str]) -> set[int]:
    return set(range(len(names))) - {_value_position(names)}


_POINT = Expected(_all_but_value)
_VECTOR = Expected(
    lambda names: [i for i in _all_but_value(names) if names[i] != "id"], bare_values=True
)


def _table(path: Path, form: Expected) -> Table:
    if is_parquet(path):
        return _frame_table(read_parquet(path), form, form.source(path))
    return read_table(path, form)


def _frame_table(frame: pd.DataFrame, form: Expected, source: Source) -> Table:
    is_series = frame.shape[1] == 1 and not isinstance(frame.index, pd.RangeIndex)
    if is_series and form.labels is _all_but_value:  # a point's names are its index
        frame = frame.reset_index(allow_duplicates=True)
    return frame_grid(frame, source).table(form)


def _split(table: Table, kind: str, header: str) -> tuple[Column, list[Column]]:
    """The column of values, and the others that are not blank."""
    position = _value_position(table.names)
    others = [c for c in table.columns if c.position != position and (c.name or not c.is_blank())]
    is_guess = "value" not in table.names
    # Under other names, two columns of numbers may as well be two values side by side.
    if position is None or (
        is_guess
        and any(c.name not in ("", COMPONENT, *LABEL_NAMES) and _all_numbers(c) for c in others)
    ):
        raise table.source.header_error(
            f"a {kind}'s header is '{header}', not {listed(table.names)}"
        )
    return table.columns[position], others


def _all_numbers(column: Column) -> bool:
    return all(map(is_number, column.texts()))


def _point(name: str, table: Table, literal: bool = False) -> Point:
    source = table.source
    value, others = _split(table, "point", f"{COMPONENT} value")
    named = [column for column in others if column.name == COMPONENT] or others
    if len(named) != 1:
        raise source.header_error(f"a point needs a column '{COMPONENT}' beside its values")
    rows: dict[str, int] = {}
    for row, component in enumerate(map(clean_name, named[0].texts())):
        if fault := unprintable(component) if component else f"{named[0]} is empty":
            raise source.row_error(row, fault)
        if rows.setdefault(component, row) != row:
            raise source.row_error(row, f"component {shown(component)} is given twice")
    if fault_at := value.fault(infinite=True):
        row, cell = fault_at
        raise cell_error(source, f"{value} of {shown(list(rows)[row])}", row, cell)
    _note_unused(source, [column for column in others if column is not named[0]])
    if not rows:
        source.note("the point has no components")
    return Point(name, tuple(rows), _values(table, value, literal))


def _vector(name: str, table: Table, literal: bool = False, index: Sequence[Label] = ()) -> Vector:
    value, others = _split(table, "vector", "id value")
    if not table.size:
        raise table.source.header_error("the vector has no values")
    values = _values(table, value, literal)
    for column in others:
        refuse_summary_row(column, values[:, None])
    labels = [*index, *map(label_of, others)]
    dates, row_names = row_keys(labels, table.source)
    used = (label.name for label in labels if label.cells is row_names or label.name == "date")
    known = {"id", *used}
    _note_unused(table.source, [column for column in others if column.name not in known])
    ids = [one.cells for one in labels if one.name == "id" and one.cells.dtype.kind == "i"]
    return Vector(
        name, values, dates, row_names, ids[0] if ids and not table.source.legacy else None
    )


def _note_unused(source: Source, columns: Sequence[Column]) -> None:
    if columns:
        source.note(f"set aside: {', '.join(map(str, columns))}")


def _values(table: Table, column: Column, literal: bool) -> Floats:
    values = table.numbers(column, infinite=True)
    if literal:
        return values
    return np.where(np.abs(values) >= INFINITE_FROM, np.copysign(np.inf, values), values)
