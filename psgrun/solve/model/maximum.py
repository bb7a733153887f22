"""The largest loss over many scenarios, of which the program holds the few that matter."""

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.solve.conic.program import Linear, single
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.pieces import Pieces
from psgrun.solve.model.screening import ZERO, listed_pieces, shift_columns, shifted, smallest


def _least_distinct(values: Floats, count: int) -> Indices:
    """Resampled scenarios repeat rows, and a maximum needs only one of each."""
    index = smallest(values, count)
    if 2 * len(np.unique(values[index])) > len(index):
        return index
    firsts = np.unique(values, return_index=True)[1]
    return np.sort(firsts[smallest(values[firsts], count)])


class Maximum:
    """The largest loss over the rows that count."""

    def __init__(self, scaling: CallScaling, pieces: Pieces, counts: Flags) -> None:
        self.scaling, self.pieces, self.counts = scaling, pieces, counts
        self.index = np.zeros(0, int)
        self.piece = np.zeros(0, int)

    def bind(self, _: float | None) -> Linear:
        y, piece = self.pieces.top(self.pieces.base(self.scaling.guess))
        self.column = self.scaling.program.add_column(
            start=y[self.counts].max() / self.scaling.size
        )
        self.written, self.shifts = shift_columns(self.scaling, self.pieces)
        count = int(min(max(4 * self.scaling.roughness, 2) * self.scaling.freedom + 40, len(y)))
        pick = _least_distinct if self.scaling.roughness < np.inf else smallest
        index = pick(np.where(self.counts, -y, np.inf), count)
        self._add(index, piece[index])
        for other in listed_pieces(self.scaling, self.pieces):
            if len(rest := index[piece[index] != other]):
                self._add(rest, np.full(len(rest), other))
        return single(self.column)

    def refine(self, w: Floats, rough: bool) -> bool:
        base = self.pieces.base(self.scaling.x(w))
        y, piece = self.pieces.top(base)
        # The solver's own rounding may leave the column a little under rows that it holds.
        held = max(
            self.pieces.at(base, self.index, self.piece).max(), w[self.column] * self.scaling.size
        )
        wrong = self.counts & (y > held + self.scaling.rounding(w, abs(held)))
        if not wrong.any():
            return False
        count = max(len(self.scaling.columns) + 20, len(self.index) // 4)
        index = _least_distinct(np.where(wrong, -y, np.inf), count)
        self._add(index, piece[index])
        return True

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        """Its rows have no excess columns, so the face needs nothing of it."""

    def _add(self, index: Indices, piece: Indices) -> None:
        self.index, self.piece = np.append(self.index, index), np.append(self.piece, piece)
        value = self.scaling.scaled(self.written.rows(index, piece))
        own = np.array([self.column]), -np.ones((len(index), 1))
        shifts = [shifted(self.shifts, piece, ZERO)] if self.shifts else []
        parts = [(value.columns, value.slopes), own, *shifts]
        self.scaling.program.add_rows(parts, -np.inf, -value.constant)
