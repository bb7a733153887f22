"""What each number of columns costs, on the scale of log(residual sum of squares)."""

import numpy as np

from psgrun.common.arrays import Floats

# The variances that a t statistic may have. The first is that of a column without effect.
_VARIANCES = np.array([1.0, 3, 6, 12, 40, 200, 2000])


def sparse_cost(rows: int, columns: int) -> Floats:
    """For few effects among many columns: the k-th needs a squared t of about 4 + 2 log(n / k).

    The first term is the expected error of a fixed model on new rows; the second pays for the
    search. The length of the result limits the number of columns.
    """
    most = min(columns, max(rows - 2, 1) if columns < rows - 1 else rows // 2)
    count = np.arange(most + 1)
    spare = rows - count
    search = (2 + 2 * np.log(columns / count[1:])) / spare[1:]
    return -np.log(spare * np.maximum(spare - 1, 0.5)) + np.append(0.0, np.cumsum(search))


def dense_cost(rows: int, squared_t: Floats) -> Floats:
    """For many weak effects, by empirical Bayes on the columns' t statistics.

    A least-squares coefficient predicts better than 0 if the true one is expected to be more than
    half its size. A mixture of normal laws, fitted by EM, gives the t from which that holds.
    """
    likelihood, shares = _likelihood(squared_t), np.full(len(_VARIANCES), 1 / len(_VARIANCES))
    for _ in range(60):
        joint = likelihood * shares
        shares = (joint / joint.sum(axis=1, keepdims=True)).sum(axis=0)
        shares[0] += 2  # as if two more columns were known to have no effect
        shares /= shares.sum()
    grid = np.linspace(0, 25, 101)
    joint = _likelihood(grid) * shares
    worthwhile = joint @ (1 - 1 / _VARIANCES) > joint.sum(axis=1) / 2
    threshold = max(grid[worthwhile].min(initial=grid[-1]), 0.01)
    return np.append(0.0, np.cumsum(threshold / (rows - np.arange(1, len(squared_t) + 1))))


def _likelihood(squared_t: Floats) -> Floats:
    return np.exp(-np.minimum(squared_t, 1000)[:, None] / (2 * _VARIANCES)) / np.sqrt(_VARIANCES)
