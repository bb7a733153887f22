"""Phases of random fit/test trials, each of which drops the weakest fifth of the columns."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from psgrun.common.arrays import Flags, Floats, Indices

_RIDGE = 0.1  # times the mean squared length of a row
_CHUNK_ROWS = 2048


class _Splits:
    """Splits of the rows of [A | b], all fitted at once."""

    def __init__(self, splits: Flags) -> None:
        self._rows = np.nonzero(splits)[1].reshape(len(splits), -1)
        self._grams: Floats | None = None

    def coefficients(self, table: Floats, kept: Indices, ridge: float) -> Floats:
        """A ridge fit each. `kept` gives the places of the table's columns in the last table."""
        if self._grams is not None:
            self._grams = self._grams.take(kept, 1).take(kept, 2)
        elif table.shape[1] > self._rows.shape[1]:  # the rows' products are then the fewer
            A, rows = table[:, :-1], self._rows
            products = (A @ A.T).take(rows[:, :, None] * len(A) + rows[:, None, :])
            weights = np.zeros((len(rows), len(A)))
            np.put_along_axis(weights, rows, _solve(products, table[rows, -1], ridge), 1)
            return weights @ A
        else:
            self._grams = np.array([(part := table[rows]).T @ part for rows in self._rows])
        return _solve(self._grams[:, :-1, :-1].copy(), self._grams[:, :-1, -1], ridge)


def phases(
    table: Floats, numtrials: int, samplesize: float, seed: int
) -> Iterator[tuple[Indices, float]]:
    """Ever fewer columns of [A | b], all of length 1, and the squared test error of each set."""
    rng, row_count = np.random.default_rng(seed), len(table)
    fitting = min(max(round(samplesize * row_count), 1), row_count - 1)
    splits = np.array([rng.permutation(row_count) < fitting for _ in range(numtrials)])
    trials = _Splits(splits)
    columns, kept = np.arange(table.shape[1] - 1), np.arange(table.shape[1])
    while count := len(columns):
        ridge = _RIDGE * count / row_count
        fits = trials.coefficients(table, kept, ridge)
        yield columns, _test_error(table, fits, splits)
        strongest = np.argsort(-np.abs(fits.sum(axis=0)), kind="stable")
        kept = np.append(np.sort(strongest[: count - max(count // 5, 1)]), count)
        columns, table = columns[kept[:-1]], table.take(kept, 1)


def _test_error(table: Floats, fits: Floats, splits: Flags) -> float:
    error = 0.0
    for start in range(0, len(table), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        misses = (fits @ table[rows, :-1].T - table[rows, -1]) * ~splits[:, rows]
        error += float(np.vdot(misses, misses))
    return error


def _solve(grams: Floats, rights: Floats, ridge: float) -> Floats:
    """Overwrites the Gram matrices."""
    grams.reshape(len(grams), -1)[:, :: grams.shape[1] + 1] += ridge
    pairs = zip(grams, rights, strict=True)
    return np.array(
        [lapack.dposv(gram.T, right, lower=1, overwrite_a=1)[1] for gram, right in pairs]
    )
