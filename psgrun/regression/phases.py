"""Phases of random fit/test trials, each of which drops the weakest fifth of the columns."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from psgrun.arrays import Flags, Floats, Indices

_RIDGE = 0.1  # times the mean squared length of a row


class _Trial:
    """One split of the rows of [A | b]."""

    def __init__(self, fitting: Flags) -> None:
        self._fitting, self._count = fitting, int(fitting.sum())
        self._gram: Floats | None = None

    def coefficients(self, table: Floats, kept: Indices, ridge: float) -> Floats:
        """A ridge fit. `kept` gives the places of the table's columns in the previous table."""
        if self._gram is not None:
            self._gram = self._gram[kept][:, kept]
        else:
            rows = table[self._fitting]
            if table.shape[1] > self._count:
                A = rows[:, :-1]
                return _solve(A @ A.T, rows[:, -1], ridge) @ A
            self._gram = rows.T @ rows
        return _solve(self._gram[:-1, :-1], self._gram[:-1, -1], ridge)

    def test_error(self, table: Floats, coefficients: Floats) -> float:
        misses = (table[:, :-1] @ coefficients - table[:, -1])[~self._fitting]
        return float(misses @ misses)


def phases(
    table: Floats, numtrials: int, samplesize: float, seed: int
) -> Iterator[tuple[Indices, float]]:
    """Ever fewer columns of [A | b], all of length 1, and the squared test error of each set."""
    rng, row_count = np.random.default_rng(seed), len(table)
    fitting = min(max(round(samplesize * row_count), 1), row_count - 1)
    trials = [_Trial(rng.permutation(row_count) < fitting) for _ in range(numtrials)]
    columns, kept = np.arange(table.shape[1] - 1), np.arange(table.shape[1])
    while count := len(columns):
        fits = [trial.coefficients(table, kept, _RIDGE * count / row_count) for trial in trials]
        yield columns, sum(t.test_error(table, x) for t, x in zip(trials, fits, strict=True))
        strongest = np.argsort(-np.abs(np.sum(fits, axis=0)), kind="stable")
        kept = np.append(np.sort(strongest[: count - max(count // 5, 1)]), count)
        columns, table = columns[kept[:-1]], table[:, kept]


def _solve(gram: Floats, right: Floats, ridge: float) -> Floats:
    return lapack.dposv(gram + ridge * np.eye(len(gram)), right)[1]
