"""From columns to a Matrix: which are variables, which are special and which are labels."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.common.wording import listed, shown
from psgrun.data.levels import is_factor
from psgrun.data.names import BENCHMARK, LABEL_NAMES, PROBABILITY, spelling_of
from psgrun.data.objects import Matrix
from psgrun.data.source import Origin, Source
from psgrun.language.text import quoted
from psgrun.readers.columns import LABEL_HINT, SAMPLE_ROWS, Column, cell_error, is_label_name
from psgrun.readers.dates import read_dates
from psgrun.readers.frames import Grid
from psgrun.readers.gaps import Numbers, without_gaps
from psgrun.readers.numbers import infer_spelling
from psgrun.readers.rows import Label, row_keys
from psgrun.readers.table import Expected, Table

SET_ASIDE = "set aside as labels, not variables"

_SPECIAL = (BENCHMARK, PROBABILITY)
_WHOLE = re.compile(r"0|[1-9][0-9]*")
_SUMMARY = re.compile(
    r"(grand |sub ?)?(totals?|totale|sum|summe|gesamt|average|avg|mean)( .*|:)?", re.IGNORECASE
)


@dataclass
class _Sorted:
    variables: list[Column] = field(default_factory=list)
    special: dict[str, Floats] = field(default_factory=dict)
    labels: list[Column] = field(default_factory=list)
    faults: dict[str, InputError] = field(default_factory=dict)  # the earliest first


def matrix_form(declared: Collection[str], legacy: bool = False) -> Expected:
    return Expected(
        lambda names: [i for i, name in enumerate(names) if name in declared], legacy=legacy
    )


def table_matrix(name: str, table: Table, index: Sequence[Label] = ()) -> Matrix:
    found = _sort(table)
    names = [column.name for column in found.variables]
    is_full = not any(column.first_missing for column in table.columns)
    numbers = Numbers(names, table.take_block(found.variables), found.special, is_full)
    return _matrix(name, table, numbers, found, index)


def grid_matrix(name: str, grid: Grid, declared: Collection[str]) -> Matrix:
    """As `table_matrix`, but the columns of a numeric type stay together and are not copied."""
    source, names = grid.source, grid.names
    if not grid.cells.shape[0] or not names:
        raise source.error("the table has no rows" if names else "the table has no columns")
    apart = {"", *_SPECIAL, *declared, *(n for n in LABEL_NAMES if is_label_name(n, source))}
    # Headers may have many thousands of names, so no loop of ours goes over them.
    is_apart = np.fromiter(map(apart.__contains__, names), bool)
    is_plain = np.fromiter(grid.numeric, bool) & ~is_apart
    plain, others = np.flatnonzero(is_plain).tolist(), np.flatnonzero(~is_plain).tolist()
    columns = [Column(source, names[i], i, names[i] in declared) for i in others]
    table = Table(source, names, columns).fill([grid.piece(position) for position in others])
    found = _sort(table) if columns else _Sorted()
    values = grid.block(plain)
    is_full = _is_finite(values)
    if not (is_full or isinstance(values, np.ndarray)):
        entry = np.isfinite(values.data).argmin()
        row, position = (int(index[entry]) for index in values.tocoo().coords)
        column = f"column {shown(names[plain[position]])}"
        raise cell_error(source, column, row, str(values[row, position]))
    if found.variables or not (is_full or not np.isinf(values).any()):  # text, or a bad cell
        return table_matrix(name, grid.table(matrix_form(declared)), grid.index)
    is_full &= not any(column.first_missing for column in columns)
    numbers = Numbers(list(compress(names, is_plain.tolist())), values, found.special, is_full)
    return _matrix(name, table, numbers, found, grid.index)


def _is_finite(values: Any) -> bool:
    flat = values.ravel(order="K") if isinstance(values, np.ndarray) else values.data
    with np.errstate(all="ignore"):
        square = flat @ flat  # quicker than a look at each number
    return bool(np.isfinite(square) or (not np.isnan(square) and np.isfinite(flat).all()))


def _sort(table: Table) -> _Sorted:
    source, found = table.source, _Sorted()
    if table.columns and not table.size:
        raise source.header_error("the table has a header but no rows")
    blank = {c.position for c in table.columns if not c.name and c.is_blank()}
    first = min(set(range(len(blank) + 1)) - blank)  # a table may stand right of empty columns
    faults = []
    for column in table.columns:
        if column.position in blank:
            continue
        if not column.name and column.position > first and not column.holds_words():
            raise source.header_error(f"{column} has no name")
        if column.is_label or (column.name not in _SPECIAL and column.holds_words()):
            found.labels.append(column)
            fault = _ticker_fault(column)
        else:
            fault = _number_fault(table, column)
            if column.name in _SPECIAL:
                found.special[column.name] = np.ones(table.size)
                if not fault:
                    found.special[column.name][:] = table.with_gaps(column)
            else:
                found.variables.append(column)
        faults += [(*fault, column.name)] if fault else []
    found.faults = {name: error for _, error, name in sorted(faults, key=lambda one: one[0])}
    return found


def _number_fault(table: Table, column: Column) -> tuple[int, InputError] | None:
    """The row of the first cell that cannot be taken as it stands, and why."""
    source = table.source
    if unreadable := column.unreadable():
        return unreadable[0], cell_error(source, str(column), *unreadable)
    if column.percent_rows and not source.legacy:
        numbers, marked = table.with_gaps(column), np.concatenate(column.percent_rows)
        bare = np.setdiff1d(np.flatnonzero(np.abs(numbers) > 0), marked, assume_unique=True)
        if 0 < len(bare) < len(marked):
            row = int(bare[0])
            message = f"{column} holds {numbers[row]:g} without the % that its other cells have"
            return row, source.row_error(row, message, "Add it, or write the column without any.")
    return None


def _ticker_fault(column: Column) -> tuple[int, InputError] | None:
    """Rows are not numbered in fractions, so such a column 'id' is likelier an asset."""
    if column.name != "id" or column.verbatim or column.source.legacy:
        return None
    cells, as_numbers = column.cells(), Column(column.source, "value", column.position)
    sample = cells[:SAMPLE_ROWS].astype(object)
    numbers = as_numbers.add(sample, 0, infer_spelling(map(str, sample)))
    if numbers is None:
        return None
    for row in np.flatnonzero(np.isfinite(numbers) & (numbers != np.floor(numbers)))[:1].tolist():
        message = f"column 'id' holds fractions such as {cells[row]}, but 'id' is for row labels"
        hint = "If it is a variable, such as the ticker ID, rename it. If not, name it in Labels:."
        return row, column.source.row_error(row, message, hint)
    return None


def _matrix(
    name: str, table: Table, numbers: Numbers, found: _Sorted, index: Sequence[Label]
) -> Matrix:
    source, labels, faults = table.source, found.labels, found.faults
    if not numbers.names and BENCHMARK not in numbers.special:
        aside = f"; set aside as labels: {listed(map(_key, labels))}" if labels else ""
        faults[""] = source.header_error(f"the table has no column of numbers{aside}", LABEL_HINT)
    for column in labels:
        refuse_summary_row(column, numbers.values)
    dates, row_names = row_keys([*index, *map(label_of, labels)], source)
    if faults.keys() != {""}:
        _note_labels(name, source, [column for column in labels if not column.verbatim])
    firsts = {c.name: c.first_missing for c in table.columns if c.first_missing}
    numbers, missing = without_gaps(numbers, firsts, source, dates is not None)
    probability = numbers.special.get(PROBABILITY)
    return Matrix(
        name,
        tuple(numbers.names),
        numbers.values,
        numbers.special.get(BENCHMARK),
        None if probability is None else _probability(source, probability),
        {_key(column): column.cells() for column in labels},
        dates,
        row_names,
        spelling_of(table.names, source),
        missing,
        faults,
        Origin(source),
    )


def label_of(column: Column) -> Label:
    cells = column.cells()
    if column.is_key and cells.dtype.kind in "UO" and all(map(_WHOLE.fullmatch, cells[:20])):
        with suppress(ValueError, OverflowError):  # as pandas would have read them
            cells = cells.astype(np.int64)
    elif column.is_key and cells.dtype.kind == "f" and _are_whole(cells):
        cells = cells.astype(np.int64)
    return Label(column.name, cells, column.is_key)


def _are_whole(numbers: Floats) -> bool:
    return bool(((numbers == np.floor(numbers)) & (np.abs(numbers) < 2**53)).all())


def _note_labels(name: str, source: Source, columns: Sequence[Column]) -> None:
    if not columns:
        return
    factors = factors_among({_key(column): column.cells() for column in columns}, source)
    uses = " and ".join(f"dummies({quoted(factor)}, {name})" for factor in factors[:3])
    way_in = f"; {uses} would make variables of the text" if uses else ""
    source.note(f"{SET_ASIDE}: {', '.join(map(str, columns))}{way_in}")


def factors_among(labels: Mapping[str, np.ndarray], source: Source) -> list[str]:
    """The columns of text that are not dates, and have few enough levels to be predictors."""
    return [
        name
        for name, cells in labels.items()
        if is_factor(name, cells) and not read_dates(cells, name, source, is_key=False)
    ]


def _key(column: Column) -> str:
    return column.name or f"unnamed: {column.position}"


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
        total = np.nansum(values[:-1], axis=0)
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
