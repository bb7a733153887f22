"""A smooth term of a composite task, known in the columns of a working set alone."""

from collections.abc import Iterator

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.model.composite import MEAN_SQUARE, Smooth

_BLOCK_ROWS = 1024
_BLOCK_COLUMNS = 64


class ColumnStore:
    """It copies a column when that first enters the set. For squares it keeps their Gram matrix."""

    def __init__(self, row: int, term: Smooth, x: Floats) -> None:
        self.row = row  # the sum that it belongs to
        self.weight, self.design, self.kernel = term
        self._first_x, self._first_z = x, self.design.values(x)
        self.move_to(self._first_z)
        self._value_before, self._largest = np.inf, 0.0  # where Hessians were asked for
        self._slots = np.full(len(x), -1)
        self._room = self._columns = np.zeros((0, len(self.z)))  # a row each
        self._gram = np.zeros((0, 0)) if term.bends_evenly else None

    def move_to(self, z: Floats) -> None:
        self.z, self.expansion = z, self.kernel.expand(z, self.design.p)
        self.value = self.weight * self.expansion.value

    @property
    def is_spent(self) -> bool:
        """Whether it is a norm, or a square, that has fallen to next to nothing."""
        if self.kernel is MEAN_SQUARE:
            return self.expansion.value < tol.ROUNDING**2 * self._largest
        return self.kernel.floor == 0 and self.expansion.value < tol.ROUGH * self._largest

    def gradient(self) -> Floats:
        """In all variables."""
        return self.weight * self.design.slopes(self.expansion.slopes)

    def losses(self, x: Floats) -> Floats:
        """At a point that differs from the first only in variables that were in a set."""
        moved = np.flatnonzero(self._slots >= 0)
        moves = np.empty(len(moved))
        moves[self._slots[moved]] = x[moved] - self._first_x[moved]
        return self._first_z + moves @ self._columns

    def hessian(self, variables: Indices) -> Floats:
        """Of the term, or of its negative if it is concave."""
        self._load(variables[self._slots[variables] < 0])
        slots, taylor = self._slots[variables], self.expansion
        if taylor.hessian:
            own = self.design.column_of[variables]
            hessian = taylor.hessian(own) * np.outer(own >= 0, own >= 0)
        elif self._gram is None:
            hessian = self._summed_hessian(slots)
        else:
            hessian = self._gram[slots][:, slots]
            hessian *= taylor.curvatures.sum() / self.design.p.sum()
        # A norm is straight along rays, so far from its least value Newton steps overshoot.
        is_falling = self.kernel.floor == 0 and taylor.value < 0.9 * self._value_before
        self._value_before, self._largest = taylor.value, max(taylor.value, self._largest)
        if taylor.coupling and not is_falling:
            gradient = (self._columns @ taylor.slopes)[slots]
            hessian -= taylor.coupling * np.outer(gradient, gradient)
        return abs(self.weight) * hessian

    def _summed_hessian(self, slots: Indices) -> Floats:
        curvatures, flat = self.expansion.curvatures, self.expansion.flat
        if self.kernel.flat_below_zero:  # a loss that is 0 but for rounding may be free to fall
            curvatures = curvatures * (self.z > tol.SOLVER * np.abs(self.z).max())
        hessian, unbent = np.zeros((len(slots), len(slots))), np.zeros(len(slots))
        for rows, block in self._blocks(slots, np.flatnonzero(curvatures)):
            unbent += 0 if flat is None else block @ flat[rows]
            block *= np.sqrt(curvatures[rows])
            hessian += block @ block.T
        return hessian if flat is None else hessian - np.outer(unbent, unbent)

    def sizes(self, variables: Indices) -> Floats:
        """Of the terms that the gradient is summed from."""
        slopes = np.abs(self.weight * self.expansion.slopes)
        blocks = self._blocks(self._slots[variables], np.arange(len(slopes)))
        return np.sum([np.abs(block, out=block) @ slopes[rows] for rows, block in blocks], axis=0)

    def _blocks(self, slots: Indices, rows: Indices) -> Iterator[tuple[Indices, Floats]]:
        """Copies of these columns, for some of the rows at a time."""
        for start in range(0, len(rows), _BLOCK_ROWS):
            part = rows[start : start + _BLOCK_ROWS]
            if part[-1] - part[0] < len(part):
                yield part, self._columns[slots, part[0] : part[-1] + 1]
            else:
                yield part, self._columns.take(part, axis=1)[slots]

    def _load(self, variables: Indices) -> None:
        known, count = len(self._columns), len(self._columns) + len(variables)
        if count == known:
            return
        if count > len(self._room):  # pages that are never written cost nothing
            self._room = np.empty((min(8 * count, len(self._slots)), len(self.z)))
            self._room[:known] = self._columns
        for start in range(0, len(variables), _BLOCK_COLUMNS):
            part = variables[start : start + _BLOCK_COLUMNS]
            self._room[known + start :][: len(part)] = self.design.columns(part)
        self._columns, self._slots[variables] = self._room[:count], np.arange(known, count)
        if self._gram is not None:
            products = (self._columns[known:] * self.design.p) @ self._columns.T
            gram = np.empty((count, count))
            gram[:known, :known], gram[known:] = self._gram, products
            gram[:known, known:] = products[:, :known].T
            self._gram = gram
