"""Objects that were given in memory, as files from which the readers get the same."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.errors import InputError
from psgrun.data.dates import label_texts
from psgrun.data.names import RESERVED
from psgrun.data.objects import Matrix, Point, Vector
from psgrun.data.source import Source
from psgrun.data.writing import matrix_text, point_text, table_text
from psgrun.readers.columns import cell_text
from psgrun.readers.dates import read_dates
from psgrun.readers.frames import Grid
from psgrun.readers.matrices import given_grid

Columns = list[tuple[str, np.ndarray]]

_CHUNK_CELLS = 1 << 18
_MOST_ZEROS = 100_000_000


def write_given(given: Any, found: Matrix | Point | Vector, path: Path) -> None:
    """`found` is what was read from `given`."""
    if isinstance(found, Point):
        path.write_bytes(point_text(found.components, found.values).encode())
    elif isinstance(found, Vector):
        _write(_vector_columns(found), path)
    elif found.name.startswith("pmatrix_"):
        path.write_bytes(_entries_text(found).encode())
    else:
        _write(_matrix_columns(given, found), path)


def _entries_text(matrix: Matrix) -> str:
    if matrix.dates or matrix.missing or matrix.row_names is not None:
        message = f"{matrix.name} has row labels or missing cells, which its file could not hold"
        raise InputError(message, hint=f"Name it {matrix.name[1:]}, and run the study again.")
    return matrix_text(matrix)


def _vector_columns(vector: Vector) -> Columns:
    dates = _zoned(vector.dates.labels, vector.dates.offsets) if vector.dates else None
    columns = {"date": dates, "rownames": vector.row_names, "id": vector.ids}
    labels = [(name, cells) for name, cells in columns.items() if cells is not None]
    return [*labels, ("value", vector.values)]


def _matrix_columns(given: Any, matrix: Matrix) -> Columns:
    """The cells as the user had them, so that missing ones and labels are read again."""
    assert matrix.origin is not None
    if sparse.issparse(values := matrix.values) and np.prod(values.shape) > _MOST_ZEROS:
        message = f"{matrix.name} is sparse, and too large to be packed as a full table"
        raise InputError(message, hint=f"Name it p{matrix.name}, whose file has no zeros.")
    grid = given_grid(given, Source(matrix.name, matrix.origin.source.legacy), set(matrix.labels))
    columns = _index_columns(grid)
    if not (columns or RESERVED.intersection(grid.names)):
        # Beside 'id', any names are known for a header, even those that look like numbers.
        columns = [("id", np.arange(1, matrix.row_count + 1))]
    for position, name in enumerate(grid.names):
        cells = _zoned(grid.piece(position), grid.source.offsets.get(name))
        is_variable = grid.numeric[position] and name not in matrix.labels
        is_plain = is_variable and cells.dtype.kind in "fiub"
        columns.append((matrix.spelled(name), cells.astype(float) if is_plain else cells))
    return columns


def _index_columns(grid: Grid) -> Columns:
    """The first level of dates and the first of names, under headings that say so."""
    found: dict[str, np.ndarray] = {}
    for label in grid.index:
        is_dated = read_dates(label.cells, label.name, grid.source, is_key=True)
        found.setdefault("date" if is_dated else "rownames", _zoned(label.cells, label.offsets))
    return [("" if name in grid.names else name, cells) for name, cells in found.items()]


def _zoned(cells: np.ndarray, offsets: np.ndarray | None) -> np.ndarray:
    """Local times as text that ends in their offsets from UTC."""
    if offsets is None or cells.dtype.kind != "M":
        return cells
    minutes = offsets.astype("m8[m]").astype(int).tolist()
    zones = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
    return np.where(np.isnat(cells), "", np.strings.add(cells.astype(str), zones))


def _write(columns: Columns, path: Path) -> None:
    header, cells = zip(*columns, strict=True)
    cells = tuple(np.array(label_texts(c)) if c.dtype.kind == "M" else c for c in cells)
    step = max(_CHUNK_CELLS // len(cells), 1)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(table_text([header]))
        for start in range(0, len(cells[0]), step):
            texts = [_texts(column[start : start + step]) for column in cells]
            file.write(table_text(zip(*texts, strict=True)))


def _texts(cells: np.ndarray) -> list[str]:
    return list(map(repr if cells.dtype.kind == "f" else cell_text, cells.tolist()))
