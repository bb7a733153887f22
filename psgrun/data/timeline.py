"""One numbering for the rows of several matrices, by which their held-out rows are compared."""

from collections.abc import Iterable

import numpy as np

from psgrun.common.arrays import Indices
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix

_DAYS_PER_YEAR = 365.25


class Timeline:
    """Rows share a place if they share a date, or else a number. Places rise with time.

    Rows of one date are told apart by their order.
    """

    def __init__(self, matrices: Iterable[Matrix]) -> None:
        distinct = list(dict.fromkeys(matrices))
        times = [one for matrix in distinct if (one := _times(matrix)) is not None]
        if distinct and len(times) == len(distinct):
            self._labels = np.unique(np.concatenate(times))
            repeats = list(map(_repeats, times))
            self._width = 1 + max(int(one.max()) for one in repeats)
            self._places = {
                matrix: np.searchsorted(self._labels, one) * self._width + repeat
                for matrix, one, repeat in zip(distinct, times, repeats, strict=True)
            }
            return
        self._width = 1
        self._places = {matrix: np.arange(matrix.row_count) for matrix in distinct}
        self._labels = np.arange(max((matrix.row_count for matrix in distinct), default=0)) + 1
        if len(distinct) == 1 and distinct[0].dates:
            self._labels = distinct[0].dates.labels

    def __len__(self) -> int:
        """A bound on the places."""
        return len(self._labels) * self._width

    def places(self, matrix: Matrix) -> Indices:
        return self._places[matrix]

    def labels(self, places: Indices) -> np.ndarray:
        return self._labels[places // self._width]


def rows_in(matrix: Matrix, fold: Fold) -> Indices:
    """The rows of a matrix that operations have made the fold's rows from."""
    rows, ours, theirs = fold.indices(), fold.matrix.origin, matrix.origin
    if ours is None or theirs is None or ours.rows is theirs.rows:
        return rows
    read = rows if ours.rows is None else ours.rows[rows]
    if theirs.rows is None:
        return read
    if "rows as read" not in matrix.memo:
        matrix.memo["rows as read"] = np.argsort(theirs.rows)
    order = matrix.memo["rows as read"]
    return order[np.searchsorted(theirs.rows, read, sorter=order)]


def rows_per_year(matrix: Matrix) -> float | None:
    """From the span of its dates. A whole number if there is a row a year or more: 12, 52, 252."""
    times = matrix.dates.readings[0] if matrix.dates else None
    if times is None or np.isnat(times).any() or times.min() == times.max():
        return None
    years = (times.max() - times.min()) / np.timedelta64(1, "D") / _DAYS_PER_YEAR
    rate = float(np.count_nonzero(times > times.min()) / years)
    return float(round(rate)) if rate > 0.9 else rate


def _times(matrix: Matrix) -> np.ndarray | None:
    """None unless each row has one sure date."""
    dates = matrix.dates
    return dates.readings[0] if dates and dates.written is None else None


def _repeats(times: np.ndarray) -> Indices:
    """For each row, how many rows above it have its date."""
    order = np.argsort(times, kind="stable")
    repeats = np.empty(len(times), int)
    repeats[order] = np.arange(len(times)) - np.searchsorted(times[order], times[order])
    return repeats
