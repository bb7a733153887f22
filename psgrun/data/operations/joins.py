"""One matrix as the benchmark of another."""

from contextlib import suppress

import numpy as np

from psgrun.common.arrays import Indices
from psgrun.common.errors import InputError
from psgrun.common.wording import counted, listed
from psgrun.data.dates import agreed, is_rising, label_texts
from psgrun.data.fold import Fold
from psgrun.data.matching import Keys, matched
from psgrun.data.names import BENCHMARK
from psgrun.data.objects import Matrix
from psgrun.data.operations.record import Use
from psgrun.data.operations.workbench import Workbench
from psgrun.data.reshape import own_matrix, standing_for, with_benchmark, with_columns, with_rows


def benchmark(use: Use, bench: Workbench) -> Fold:
    source, (given,) = use.source, use.arguments
    column = _benchmark_column(given)
    if not (source.matrix.dates and given.matrix.dates):
        return standing_for(source, use.label, _in_order(source, given, column))

    def join(matrix: Matrix) -> tuple[Matrix, Indices | None]:
        return _by_date(matrix, given, column, bench.notes)

    if given.is_whole:
        return bench.changed(source, use.label, join)
    return standing_for(source, use.label, join(own_matrix(source))[0])


def _benchmark_column(given: Fold) -> str:
    if given.matrix.benchmark is not None:
        return BENCHMARK
    if len(given.columns) != 1:
        raise InputError(
            f"{given.label} has no benchmark, and not one variable but {len(given.columns):,}: "
            + listed(given.columns, 5),
            hint=f"choose one with columns(name, {given.label})",
        )
    return given.columns[0]


def _narrowed(given: Fold, column: str, rows: Indices | None) -> Matrix:
    """The one column, in these rows of the fold."""
    matrix = with_columns(given.matrix, [column] * (column != BENCHMARK))
    return with_rows(matrix, given.indices() if rows is None else given.indices()[rows])


def _in_order(source: Fold, given: Fold, column: str) -> Matrix:
    if source.row_count != given.row_count:
        raise InputError(
            f"rows without dates pair in order, but {given.label} has {given.row_count:,} "
            f"and {source.label} has {source.row_count:,}",
            hint="give both a column of dates, or the same rows",
        )
    rows = None
    with suppress(InputError):  # names count only if both have the same
        rows = matched(Keys.of(source), Keys.of(given))
    return with_benchmark(own_matrix(source), _narrowed(given, column, rows), column)


def _by_date(
    matrix: Matrix, given: Fold, column: str, notes: list[str]
) -> tuple[Matrix, Indices | None]:
    ours, theirs = matrix.dates, given.dates()
    assert ours and theirs
    partners = agreed(lambda times, others: _partners(times, others, given), ours, theirs)
    rows = np.flatnonzero(partners >= 0)
    if not len(rows):
        one, other = (label_texts(dates.labels[:1])[0] for dates in (ours, theirs))
        raise InputError(
            f"{matrix.name} and {given.label} have no date in common: "
            f"their first rows have {one} and {other}"
        )
    partners = partners[rows]
    lone = matrix.row_count - len(rows)
    unused = given.row_count - np.count_nonzero(np.bincount(partners))
    if lone or unused:
        notes.append(
            f"{matrix.name} and {given.label} are joined on {counted(len(rows), 'row')}; left out "
            f"for a date that the other lacks: {lone:,} of the first and {unused:,} of the second"
        )
    kept = with_rows(matrix, rows) if lone else matrix
    return with_benchmark(kept, _narrowed(given, column, partners), column), rows if lone else None


def _partners(times: np.ndarray, others: np.ndarray, given: Fold) -> Indices:
    """For each time, its place among the others, or -1."""
    if np.array_equal(times, others):
        return np.arange(len(times))
    order = None if is_rising(others) else np.argsort(others, kind="stable")
    rising = others if order is None else others[order]
    for place in np.flatnonzero(rising[1:] == rising[:-1])[:1] + 1:
        row = given.indices()[place if order is None else order[place]]
        date = label_texts(rising[place : place + 1])[0]
        message = f"the date {date} occurs twice, so it has no one benchmark"
        raise given.matrix.row_error(int(row), message)
    places = np.minimum(np.searchsorted(rising, times), len(rising) - 1)
    return np.where(rising[places] == times, places if order is None else order[places], -1)
