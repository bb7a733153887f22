"""New matrices from some rows or columns of another, with all that is known of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.common.errors import InputError
from psgrun.common.wording import shown
from psgrun.data.fold import Fold
from psgrun.data.names import BENCHMARK, PROBABILITY
from psgrun.data.objects import Matrix, Missing


def with_rows(matrix: Matrix, rows: Indices, values: Any = None) -> Matrix:
    """Those rows, in that order. `values` stands for theirs, if it is given."""
    probability = None
    if matrix.probability is not None:
        probability = matrix.probability[rows]
        if not probability.any():
            raise InputError(f"these rows of {matrix.name} have a total probability of 0")
        probability = probability / probability.sum()
    missing = matrix.missing
    return replace(
        matrix,
        values=_take(matrix.values, rows) if values is None else values,
        benchmark=None if matrix.benchmark is None else matrix.benchmark[rows],
        probability=probability,
        dates=matrix.dates and matrix.dates.take(rows),
        row_names=None if matrix.row_names is None else matrix.row_names[rows],
        missing=missing.on_rows(rows, _take(missing.flags, rows)) if missing else None,
        origin=matrix.origin and matrix.origin.take(rows),
    )


def own_matrix(fold: Fold) -> Matrix:
    """A matrix of the fold's rows alone."""
    return fold.matrix if fold.is_whole else with_rows(fold.matrix, fold.indices())


def standing_for(source: Fold, label: str, matrix: Matrix) -> Fold:
    """All of a matrix that was made from the source's rows."""
    return Fold(replace(matrix, name=label), ((0, matrix.row_count),), label, None, source.lineage)


def with_columns(matrix: Matrix, names: Sequence[str]) -> Matrix:
    """Only those variables, in that order."""
    places = {name: place for place, name in enumerate(matrix.columns)}
    chosen = [places[name] for name in names]
    kept = {*names, BENCHMARK, PROBABILITY}
    values, missing = matrix.values[:, chosen], matrix.missing
    return replace(
        matrix,
        columns=tuple(names),
        values=values if sparse.issparse(values) or values.flags.forc else values.copy(),
        missing=if_any(missing and replace(missing, flags=missing.flags[:, [*chosen, -2, -1]])),
        faults={name: fault for name, fault in matrix.faults.items() if name in kept},
    )


def with_more_columns(
    matrix: Matrix, spelling: Mapping[str, str], values: Floats, gaps: Flags | None = None
) -> Matrix:
    """Further variables, each with its spelling. `gaps` flags the rows where they are missing."""
    for name in spelling.keys() & {*matrix.columns, *matrix.labels}:
        raise InputError(f"{matrix.name} has a column {shown(name)} already")
    missing = matrix.missing
    if missing or gaps is not None:
        missing = missing or nothing_missing(matrix)
        added = np.zeros(values.shape, bool) | (False if gaps is None else gaps[:, None])
        flags = np.hstack([missing.flags[:, :-2], added, missing.flags[:, -2:]])
        missing = replace(missing, flags=flags)
    parts = [matrix.values, values]
    return replace(
        matrix,
        columns=(*matrix.columns, *spelling),
        values=sparse.csr_array(sparse.hstack(parts))
        if sparse.issparse(matrix.values)
        else np.hstack(parts),
        spelling={**matrix.spelling, **spelling},
        missing=if_any(missing),
        faults={name: fault for name, fault in matrix.faults.items() if name},
    )


def with_benchmark(matrix: Matrix, other: Matrix, column: str) -> Matrix:
    """The matrix with a column of another, which has the same rows, as its benchmark."""
    place = -2 if column == BENCHMARK else other.columns.index(column)
    missing = matrix.missing
    if missing or other.missing:
        missing, theirs = missing or nothing_missing(matrix), other.missing
        flags = missing.flags.copy(order="K")
        flags[:, -2] = theirs.flags[:, place] if theirs else False
        taken_from = (other.origin, column) if other.origin else None
        if theirs and column == BENCHMARK:
            taken_from = theirs.benchmark_from or taken_from
        firsts = {**(theirs.firsts if theirs else {}), **missing.firsts}
        missing = Missing(flags, firsts, taken_from)
    faults = {name: fault for name, fault in matrix.faults.items() if name != BENCHMARK}
    if column in other.faults:
        faults[BENCHMARK] = other.faults[column]
    values = other.benchmark if column == BENCHMARK else Fold.whole(other).column(column).copy()
    return replace(matrix, benchmark=values, missing=if_any(missing), faults=faults)


def nothing_missing(matrix: Matrix) -> Missing:
    return Missing(np.zeros((matrix.row_count, len(matrix.columns) + 2), bool, order="F"))


def if_any(missing: Missing | None) -> Missing | None:
    return missing if missing and missing.flags.any() else None


def _take(cells: Any, rows: Indices) -> Any:
    """Rows of a table, read along its layout in memory."""
    if sparse.issparse(cells):
        return cells[rows]
    return cells.T.take(rows, axis=1).T if cells.flags.f_contiguous else cells.take(rows, axis=0)
