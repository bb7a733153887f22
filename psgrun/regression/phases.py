"""Phases of random fit/test trials, each of which drops the weakest fifth of the columns."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from psgrun.arrays import Flags, Floats, Indices

_RIDGE = 0.1  # times the mean squared length of a row
_CHUNK_ROWS = 2048


class _Trial:
    """One split of the rows of [A | b]."""

    def __init__(self, fitting: Flags) -> None:
        self._fitting, self._count = fitting, int(fitting.sum())
        self._gram: Floats | None = None

    def coefficients(self, table: Floats, kept: Indices, ridge: float) -> Floats:
        """A ridge fit. `kept` gives the places of the table's columns in the previous table."""
        if self._gram is not None:
            self._gram = self._gram.take(kept, 0).take(kept, 1)
        else:
            rows = table.compress(self._fitting, 0)
            if table.shape[1] > self._count:
                A = rows[:, :-1]
                return _solve(A @ A.T, rows[:, -1], ridge) @ A
            self._gram = rows.T @ rows
        return _solve(self._gram[:-1, :-1], self._gram[:-1, -1], ridge)


def phases(
    table: Floats, numtrials: int, samplesize: float, seed: int
) -> Iterator[tuple[Indices, float]]:
    """Ever fewer columns of [A | b], all of length 1, and the squared test error of each set."""
    rng, row_count = np.random.default_rng(seed), len(table)
    fitting = min(max(round(samplesize * row_count), 1), row_count - 1)
    splits = np.array([rng.permutation(row_count) < fitting for _ in range(numtrials)])
    trials = [_Trial(split) for split in splits]
    columns, kept = np.arange(table.shape[1] - 1), np.arange(table.shape[1])
    while count := len(columns):
        ridge = _RIDGE * count / row_count
        fits = np.array([trial.coefficients(table, kept, ridge) for trial in trials])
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


def _solve(gram: Floats, right: Floats, ridge: float) -> Floats:
    gram = gram.copy()
    gram.flat[:: len(gram) + 1] += ridge
    return lapack.dposv(gram.T, right, lower=True, overwrite_a=True)[1]
