"""Named columns, which pass the checks of any other table. The only part that needs pandas."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError, did_you_mean
from psgrun.common.wording import listed
from psgrun.data.names import BENCHMARK, PROBABILITY, column_name
from psgrun.data.source import Source
from psgrun.readers.frames import frame_grid
from psgrun.readers.matrices import given_matrix
from psgrun.readers.table import Expected, Table
from psgrun.regression.observations import Observations, is_pandas


def frame_observations(given: Any, target: Floats, aligned: Mapping[str, Any]) -> Observations:
    """`aligned` holds the other arguments that have a value for each row."""
    frame = pd.DataFrame(given) if isinstance(given, pd.Series) else given
    for name, other in aligned.items():
        if is_pandas(other) and _is_reordered(frame.index, other.index):
            raise InputError(
                f"A and {name} have the same index in different orders",
                hint=f"Align them, or pass {name}.to_numpy() to pair the rows by position.",
            )
    matrix, notes = given_matrix(frame, "A")
    if matrix.benchmark is not None:
        notes.append(f"A: column '{BENCHMARK}' is not a predictor, and was set aside")
    if matrix.probability is not None:
        use = "gives the weights" if aligned["weights"] is None else "was set aside"
        notes.append(f"A: column '{PROBABILITY}' {use}")
    headers, variables = frame.columns.tolist(), set(matrix.columns)
    kept = [column_name(header) in variables for header in headers]
    names = tuple(str(header) for header, keep in zip(headers, kept, strict=True) if keep)
    set_aside = tuple(place for place, keep in enumerate(kept) if not keep)
    return Observations(matrix.values, target, matrix.probability, names, set_aside, tuple(notes))


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
        return False
    return bool(index.isin(other).all() and other.isin(index).all())


def frame_columns(given: Any, names: Sequence[str] | None) -> Any:
    """The columns `names` of a DataFrame, or all its variables. A Series is a column or a row."""
    frame = given
    if isinstance(given, pd.Series):
        is_column = names is None or list(map(column_name, names)) == [column_name(given.name or 0)]
        frame = given.to_frame() if is_column else given.to_frame().T
    if names is None:
        return given_matrix(frame, "A")[0].values
    headers = list(map(column_name, frame.columns))
    source = Source("A")
    require_columns(headers, names, source)
    if not names or not len(frame):
        return np.empty((len(frame), len(names)))
    wanted = set(map(column_name, names))
    needed = frame.iloc[:, [place for place, header in enumerate(headers) if header in wanted]]
    return table_columns(frame_grid(needed, source).table(Expected()), names)


def table_columns(table: Table, names: Sequence[str]) -> Floats:
    """The columns `names`, as numbers. What the other columns hold does not matter."""
    require_columns(table.names, names, table.source)
    columns = {column.name: column for column in table.columns}
    values = np.empty((table.size, len(names)), order="F")
    for place, name in enumerate(names):
        values[:, place] = table.numbers(columns[column_name(name)])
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
