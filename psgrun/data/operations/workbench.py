"""What the operations of one statement share, so that each is computed once."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.common.arrays import Indices, Runs
from psgrun.common.errors import InputError, Span
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.data.reshape import with_rows
from psgrun.data.splits import Arrangement, Lineup

# From a matrix: the new one, and the row behind each of its rows (None: all, in their order).
Change = Callable[[Matrix], tuple[Matrix, Indices | None]]


class Workbench:
    def __init__(self, notes: list[str]) -> None:
        self.notes = notes
        self._known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def lineup(self, source: Fold, arrangement: Arrangement, span: Span) -> Lineup:
        key = source.matrix, source.label, arrangement
        return self.once(key, lambda: Lineup(source, arrangement, span))

    def changed(self, source: Fold, label: str, change: Change, renames: bool = True) -> Fold:
        """The source's rows of its changed matrix. All folds of a matrix share one change.

        `label` is a call that ends in the source's label. What comes before tells changes apart.
        """
        head = label.removesuffix(f"{source.label})")

        def compute() -> tuple[Matrix, Indices | None]:
            matrix, rows = change(source.matrix)
            if renames and matrix is not source.matrix:
                matrix = replace(matrix, name=f"{head}{source.matrix.name})")
            return matrix, rows

        matrix, rows = self.once((source.matrix, head), compute)
        runs, order = source.runs, source.order
        if rows is not None and source.is_whole:
            runs, order = ((0, matrix.row_count),), None
        elif rows is not None:
            places, order, _ = self.once((matrix, id(order)), lambda: _lined_up(rows, source.order))
            runs = _runs_among(source.runs, places)
        fold = Fold(matrix, runs, label, order, source.lineage)
        if not runs:
            raise InputError(f"{label} has no rows")
        weights = None if rows is None else matrix.probability
        if weights is not None and not fold.pick(weights).any():
            raise InputError(f"the rows of {label} have a total probability of 0")
        return fold

    def in_time_order(self, source: Fold) -> Fold:
        """The source itself if it is undated, or in time order already."""
        matrix = source.matrix
        if matrix.dates is None:
            return source
        rows = self.once((matrix, "time order"), matrix.dates.time_order)
        if rows is None:
            return source
        label = f"by_date({source.label})"
        return self.changed(source, label, lambda m: (with_rows(m, rows), rows), renames=False)


def _lined_up(rows: Indices, order: Indices | None) -> tuple[Indices, Indices | None, Any]:
    """The rising places of `rows` along an order, their own order, and what keeps the id taken."""
    places = rows if order is None else np.argsort(order)[rows]
    if (np.diff(places) > 0).all():
        return places, None, order
    own = np.argsort(places)
    return places[own], own, order


def _runs_among(runs: Runs, places: Indices) -> Runs:
    edges = np.searchsorted(places, runs).tolist()
    return tuple((start, stop) for start, stop in edges if start < stop)
