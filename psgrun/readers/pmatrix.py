"""PSG's sparse files: a header, then a 'row column value' line per entry."""

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Indices
from psgrun.readers.columns import Column
from psgrun.readers.frames import Grid
from psgrun.readers.table import Table

MAX_ROWS = 10_000_000


def entries_grid(table: Table) -> Grid:
    source, names = table.source, table.names
    if "" in names[1:]:
        raise source.header_error(f"column {names.index('', 1) + 1} has no name")
    row_column, column_column, value_column = table.columns
    if not table.size:
        raise source.header_error("the table has a header but no 'row column value' lines")
    rows = _indices(table, row_column, MAX_ROWS, f"the limit of {MAX_ROWS:,} rows in a pmatrix")
    columns = _indices(table, column_column, len(names), f"the header's last column, {len(names)}")
    values = table.numbers(value_column)
    cells = sparse.csr_array((values, (rows, columns)), shape=(int(rows.max()) + 1, len(names)))
    if cells.nnz < len(values):
        _, firsts = np.unique(rows.astype(np.int64) * len(names) + columns, return_index=True)
        again = int(np.setdiff1d(np.arange(len(values)), firsts)[0])
        place = f"row {rows[again] + 1}, column {columns[again] + 1} ('{names[columns[again]]}')"
        raise source.row_error(again, f"{place} is given twice")
    cells.eliminate_zeros()
    source.lines.clear()  # from here on a row is one of the matrix, and has no one line
    return Grid(source, names, cells, [True] * len(names))


def _indices(table: Table, column: Column, largest: int, limit: str) -> Indices:
    numbers = table.numbers(column)
    bad = (numbers < 1) | (numbers > largest) | (numbers != np.floor(numbers))
    for row in np.flatnonzero(bad)[:1].tolist():
        index = f"{column.name} index {numbers[row]:.15g}"
        if numbers[row] > largest:
            raise table.source.row_error(row, f"{index} is past {limit}")
        if numbers[row] == 0:
            hint = "PSG's R exporter counts from 0: add 1 to every row and column index."
            raise table.source.row_error(row, f"{index}: indices start at 1", hint)
        hint = "Below its header, a pmatrix has a 'row column value' line for each entry."
        raise table.source.row_error(row, f"{index} is not a whole number from 1 up", hint)
    return numbers.astype(np.int32) - 1
