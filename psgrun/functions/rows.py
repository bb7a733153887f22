"""Products with a fold's rows, which leave the matrix where it is."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.data.fold import Fold
from psgrun.linalg.factors import RowFactors
from psgrun.linalg.moments import Moments

_SAMPLE_ROWS = 256  # enough to tell a column's order of magnitude
_BLOCK_COLUMNS = 256  # so many of the sample's stay in the processor's cache
_MOST_KEPT_FOLDS = 24


def product(fold: Fold, x: Floats) -> Floats:
    """A x, for the fold's rows."""
    values = fold.matrix.values
    if fold.order is not None or not isinstance(values, np.ndarray):
        return fold.pick(values @ x)
    found, done = np.empty((fold.row_count, *x.shape[1:])), 0
    for start, stop in fold.runs:
        np.matmul(values[start:stop], x, out=found[done : done + stop - start])
        done += stop - start
    return found


def losses(fold: Fold, x: Floats) -> Floats:
    """The last are kept, since the pass that accepts a point is the one that evaluates it."""
    slot, key = ("losses", fold.is_whole), (fold.label, fold.runs, id(fold.order), x.tobytes())
    known, z = fold.matrix.memo.get(slot, (None, None))
    if known != key:
        z = product(fold, -x)
        if fold.matrix.benchmark is not None:
            z += fold.benchmark()
        z.flags.writeable = False
        fold.matrix.memo[slot] = key, z
    return z


def taken(values: Any, rows: Indices) -> Any:
    """`values[rows]`, gathered the way that the matrix lies in memory."""
    if not (isinstance(values, np.ndarray) and values.flags.forc):
        return values[rows]
    return values.take(rows, 0) if values.flags.c_contiguous else values.T.take(rows, 1).T


def weighted_sum(fold: Fold, weights: Floats) -> Floats:
    """The sum of the fold's rows, each times its weight."""
    values = fold.matrix.values
    if fold.order is not None or not isinstance(values, np.ndarray):
        spread = np.zeros(fold.matrix.row_count)
        spread[fold.indices()] = weights
        return spread @ values
    total, done = np.zeros(values.shape[1]), 0
    for start, stop in fold.runs:
        total += weights[done : done + stop - start] @ values[start:stop]
        done += stop - start
    return total


def matrix_rows(fold: Fold, positions: Indices) -> Indices:
    """Where the fold's rows at these positions lie in the matrix."""
    if fold.order is not None:
        return fold.indices()[positions]
    rows = positions + fold.runs[0][0]
    for (_, stop), (start, _) in pairwise(fold.runs):
        rows += (rows >= stop) * (start - stop)
    return rows


def dense(values: Any) -> Floats:
    return values if isinstance(values, np.ndarray) else values.toarray()


def weights_of(fold: Fold) -> Floats | None:
    return None if fold.matrix.probability is None else fold.probability()


def factors(fold: Fold) -> RowFactors:
    """The factors that all folds of the same matrix and split share."""
    matrix, key = fold.matrix, ("factors", id(fold.order))
    if key not in matrix.memo:
        made = RowFactors(matrix.values, matrix.benchmark, matrix.probability, fold.order)
        matrix.memo[key] = (made, fold.order)  # holding the order keeps its id taken
    return matrix.memo[key][0]


def recent(fold: Fold, kind: str, compute: Callable[[], Any]) -> Any:
    """Something of a fold's rows, kept for the matrix's last few folds."""
    kept = fold.matrix.memo.setdefault(kind, {})
    found = kept.get(fold.label)
    if found is None:
        if len(kept) >= _MOST_KEPT_FOLDS:
            kept.clear()
        found = kept[fold.label] = compute()
    return found


def moments(fold: Fold) -> Moments:
    """The fold's means and centred factor."""
    return recent(fold, "moments", lambda: factors(fold).moments(fold.runs))


def constant_columns(fold: Fold) -> Flags:
    """Which have one value other than 0 in all its rows."""

    def compute() -> Flags:
        values, spread = fold.matrix.values, np.linspace(0, fold.row_count - 1, 9).astype(int)
        sample = dense(values[matrix_rows(fold, spread)])
        found = (sample == sample[0]).all(axis=0) & (sample[0] != 0)
        for column in np.flatnonzero(found):
            found[column] = (dense(fold.pick(values[:, [column]])) == sample[0, column]).all()
        return found

    return recent(fold, "constant columns", compute)


def magnitudes(fold: Fold, centred: bool) -> tuple[Floats, float]:
    """The typical size of each column and of the benchmark, from the fold's own rows."""
    return recent(fold, f"magnitudes {centred}", lambda: _magnitudes(fold, centred))


def _magnitudes(fold: Fold, centred: bool) -> tuple[Floats, float]:
    matrix, count = fold.matrix, fold.row_count
    if not isinstance(matrix.values, np.ndarray):
        filled = np.maximum((matrix.values != 0).sum(axis=0), 1)
        share = max(matrix.values.nnz / np.prod(matrix.values.shape, dtype=float), 1e-9)
        slopes = abs(matrix.values).sum(axis=0) / filled * share
        return slopes, _usual(fold.benchmark(), centred)
    sampled = min(count, _SAMPLE_ROWS)
    rows = matrix_rows(fold, np.arange(sampled) * count // sampled)
    starts = range(0, len(matrix.values.T) or 1, _BLOCK_COLUMNS)
    blocks = (taken(matrix.values[:, start : start + _BLOCK_COLUMNS], rows) for start in starts)
    slopes = np.concatenate([_spread(block, centred) for block in blocks])
    if sampled < count:
        for column in np.flatnonzero(slopes == 0):  # the sample can miss a rare dummy
            slopes[column] = _spread(fold.pick(matrix.values[:, column : column + 1]), centred)[0]
    if matrix.benchmark is None:
        return slopes, 0.0
    offset = _usual(matrix.benchmark[rows], centred)
    return slopes, offset or _usual(fold.benchmark(), centred)


def _usual(benchmark: Floats, centred: bool) -> float:
    """Its typical size. Gross outliers, which are what robust fits are for, do not set it."""
    if centred:
        benchmark = benchmark - np.sort(benchmark)[len(benchmark) // 2]
    sizes = np.sort(np.abs(benchmark[benchmark != 0]))
    return (
        float(min(sizes.sum() / len(benchmark), 30 * sizes[len(sizes) // 2])) if len(sizes) else 0.0
    )


def _spread(values: Floats, centred: bool) -> Floats:
    if not centred:
        return np.abs(values).sum(axis=0) / len(values)
    spread = np.abs(values - values.sum(axis=0) / len(values)).sum(axis=0) / len(values)
    return np.where(spread > 1e-13 * np.abs(values[0]), spread, 0)  # else constant but for rounding
