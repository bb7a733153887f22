"""DataFrames and arrays as columns, with no copy where a view will do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from psgrun.common.wording import counted
from psgrun.data.names import column_names
from psgrun.data.source import Source
from psgrun.readers.rows import Label, index_labels, utc_offsets
from psgrun.readers.table import Expected, Table


@dataclass(frozen=True, eq=False)
class Grid:
    """Named columns of a DataFrame, a two-dimensional array or a sparse array."""

    source: Source
    names: list[str]
    cells: Any
    numeric: list[bool]  # whether each column's type is one of real numbers
    index: Sequence[Label] = ()

    def piece(self, position: int) -> np.ndarray:
        cells = self.cells
        if isinstance(cells, pd.DataFrame):
            series = cells.iloc[:, position]
            if isinstance(series.dtype, pd.DatetimeTZDtype) and not self.source.legacy:
                series = series.dt.tz_localize(None)
            return series_cells(series)
        if isinstance(cells, np.ndarray):
            return array_cells(cells[:, position])
        return cells[:, [position]].toarray().ravel()

    def block(self, positions: Sequence[int]) -> Any:
        """Numeric columns as a contiguous float64 array, or as a csr_array of our own."""
        cells = self.cells
        is_run = positions and positions[-1] - positions[0] == len(positions) - 1
        chosen = slice(positions[0], positions[-1] + 1) if is_run else list(positions)
        if isinstance(cells, pd.DataFrame):
            values = cells.iloc[:, chosen].to_numpy(float, na_value=np.nan)
        elif isinstance(cells, np.ndarray):
            values = cells[:, chosen].astype(float, copy=False)
        else:
            return cells if len(positions) == len(self.names) else cells[:, chosen]
        if not (values.flags.forc and values.flags.aligned):
            values = values.copy(order="K")
        values = values.view()
        values.flags.writeable = False  # of our view alone
        return values

    def table(self, form: Expected) -> Table:
        return form.table(self.names, self.source).fill([*map(self.piece, range(len(self.names)))])


def as_pandas(given: Any, name: str) -> Any:
    """A table or column of polars or Arrow, by its own conversion. Other objects stay."""
    try:
        return given.to_pandas() if callable(getattr(type(given), "to_pandas", None)) else given
    except ImportError as error:
        raise Source(name).error(f"cannot be converted to pandas: {error}") from None


def headers_of(frame: pd.DataFrame, source: Source) -> list[Any]:
    """The columns' names. Of several levels, all but one must be the same for every column."""
    if not isinstance(frame.columns, pd.MultiIndex):
        return frame.columns.tolist()
    levels = [frame.columns.get_level_values(level) for level in range(frame.columns.nlevels)]
    varying = [level for level in levels if level.nunique() > 1]
    if len(varying) > 1:
        hint = 'Keep one level, as with frame["Close"].'
        raise source.error("the columns have several levels of names", hint=hint)
    return (varying or levels)[-1].tolist()


def frame_grid(frame: pd.DataFrame, source: Source) -> Grid:
    grid = _columns_grid(frame, column_names(headers_of(frame, source), source), source)
    source.has_index = not source.legacy
    index = [] if source.legacy else index_labels(frame.index)
    if not (source.legacy or all(grid.numeric)):
        source.offsets = {
            name: utc_offsets(pd.DatetimeIndex(frame.iloc[:, place]))
            for place, (name, dtype) in enumerate(zip(grid.names, frame.dtypes, strict=True))
            if isinstance(dtype, pd.DatetimeTZDtype)
        }
    return replace(grid, index=index) if index else grid


def _columns_grid(frame: pd.DataFrame, names: list[str], source: Source) -> Grid:
    dtypes = frame.dtypes.tolist()
    kinds = set(dtypes)
    if kinds == {np.dtype(float)} and (frame.size < 100_000):
        return Grid(source, names, frame.to_numpy(), [True] * len(names))  # spares slow indexing
    if kinds and all(isinstance(k, pd.SparseDtype) and k.fill_value == 0 for k in kinds):
        return array_grid(source.header, frame.sparse.to_coo(), source)
    return Grid(source, names, frame, [dtype.kind in "fiub" for dtype in dtypes])


def array_grid(header: Any, array: Any, source: Source) -> Grid:
    """A `(column names, array)` pair. An array of one dimension is one row."""
    names = column_names(header, source)
    cells = array if sparse.issparse(array) else as_array(array, source)
    if cells.ndim == 1:
        cells = cells.reshape((-1, 1) if len(names) == 1 else (1, -1))
    if cells.ndim != 2 or cells.shape[1] != len(names):
        given = counted(len(names), "column name")
        raise source.error(f"{given} for an array of shape {np.shape(array)}")
    numeric = cells.dtype.kind in "fiub"
    if sparse.issparse(cells):
        if not numeric:
            raise source.error(f"the array holds {cells.dtype} values, not real numbers")
        cells = sparse.csr_array(cells.astype(float, copy=True))
        cells.sum_duplicates()
        cells.eliminate_zeros()
    return Grid(source, names, cells, [numeric] * len(names))


def as_array(given: Any, source: Source) -> np.ndarray:
    if np.ma.is_masked(given):
        return np.where(given.mask, None, np.asarray(given, object))  # type: ignore[call-overload]
    try:
        array = np.asarray(given)
    except (ValueError, TypeError):
        raise source.error("the rows are not all of one length") from None
    # NumPy turns the numbers of a list into text if a word is among them.
    return np.array(given, object) if array.dtype.kind in "US" else array


def array_cells(cells: np.ndarray) -> np.ndarray:
    return cells if cells.dtype.kind in "fiubcMmO" else cells.astype(object)


def series_cells(series: pd.Series) -> np.ndarray:
    if isinstance(series.dtype, np.dtype):
        return array_cells(series.to_numpy())
    if series.dtype.kind in "fiub" and not series.hasnans:
        return series.to_numpy(getattr(series.dtype, "numpy_dtype", float))
    return series.astype(object).to_numpy(object, na_value=None)
