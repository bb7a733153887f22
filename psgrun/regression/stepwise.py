"""A search among sets of columns, by adding, removing or swapping one at a time."""

from copy import copy

import numpy as np
from scipy.linalg import blas

from psgrun.common.arrays import Floats

_INDEPENDENT = 1e-20  # the squared length below which what is left of a unit column is rounding
_EXACT = 1e-28  # likewise for b, which never counts as fitted better than this


class Subset:
    """The regression of every column of [A | b] on the chosen ones. All have length 1, or 0."""

    def __init__(self, table: Floats) -> None:
        self.chosen: list[int] = []
        self._left = table.T.copy()  # what the chosen columns leave of each column
        self._slopes = np.empty((0, table.shape[1]))
        self._dual = np.empty((0, len(table)))  # the pseudo-inverse of the chosen columns

    @property
    def misfit(self) -> float:
        return max(float(self._left[-1] @ self._left[-1]), _EXACT)

    def fork(self) -> "Subset":
        twin = copy(self)
        twin.chosen, twin._left = self.chosen.copy(), self._left.copy()
        return twin

    def effects(self) -> Floats:
        """By how much each column, chosen or not, lowers the misfit beside the chosen others."""
        lengths, overlaps = self._remains()
        effects = overlaps**2 / np.where(lengths > _INDEPENDENT, lengths, np.inf)
        effects[self.chosen] = self._losses()
        return effects

    def add(self, column: int) -> None:
        """Choose a column, unless it depends on the chosen ones."""
        new, links = self._left[column].copy(), self._slopes[:, column, None]
        if (length := new @ new) <= _INDEPENDENT:
            return
        dual = new / length
        slopes = self._left @ dual
        self._add_outer(-slopes, new)
        self._left[column] = 0.0
        self._dual = np.concatenate([self._dual - links * dual, dual[None]])
        self._slopes = np.concatenate([self._slopes - links * slopes, slopes[None]])
        self.chosen.append(column)

    def remove(self, place: int) -> None:
        dual, slopes = self._dual[place], self._slopes[place]
        freed, others = dual / (dual @ dual), np.arange(len(self.chosen)) != place
        links = (self._dual[others] @ freed)[:, None]
        self._add_outer(slopes, freed)
        self._dual = self._dual[others] - links * dual
        self._slopes = self._slopes[others] - links * slopes
        del self.chosen[place]

    def best_addition(self) -> tuple[int, float]:
        """The column that lowers the misfit most, and the misfit with it."""
        lengths, overlaps = self._remains()
        gains = overlaps**2 / np.where(lengths > _INDEPENDENT, lengths, np.inf)
        column = int(gains.argmax())
        return column, max(self.misfit - gains[column], _EXACT)

    def best_removal(self) -> tuple[int, float]:
        """The place of the chosen column that is missed least, and the misfit without it."""
        losses = self._losses()
        place = int(losses.argmin())
        return place, self.misfit + losses[place]

    def best_swap(self) -> tuple[int, int, float]:
        """A place to remove, a column to add, and the misfit after both."""
        lengths, overlaps = self._remains()
        freed = self._slopes / np.sqrt(np.einsum("ij,ij->i", self._dual, self._dual))[:, None]
        of_columns, of_b = freed[:, :-1], freed[:, -1:]
        lengths = np.where(lengths > _INDEPENDENT, lengths, np.inf) + of_columns**2
        changes = of_b**2 - (overlaps + of_columns * of_b) ** 2 / lengths
        place, column = divmod(int(changes.argmin()), changes.shape[1])
        return place, column, max(self.misfit + changes[place, column], _EXACT)

    def polish(self, cost: Floats) -> float:
        """Descend to a local minimum of log(misfit) + cost[number of columns], and give it."""
        for _ in range(20 * len(cost)):  # rounding must not make it go round for ever
            count = len(self.chosen)
            bar = np.log(self.misfit) + cost[count] - 1e-6
            if count:
                place, misfit = self.best_removal()
                if np.log(misfit) + cost[count - 1] < bar:
                    self.remove(place)
                    continue
            if count + 1 < len(cost):
                column, misfit = self.best_addition()
                if np.log(misfit) + cost[count + 1] < bar:
                    self.add(column)
                    continue
            if not count:
                break
            place, column, misfit = self.best_swap()
            if not np.log(misfit) + cost[count] < bar:
                break
            self.remove(place)
            self.add(column)
        return float(np.log(self.misfit) + cost[len(self.chosen)])

    def _add_outer(self, slopes: Floats, direction: Floats) -> None:
        self._left = blas.dger(1.0, direction, slopes, a=self._left.T, overwrite_a=True).T

    def _losses(self) -> Floats:
        return self._slopes[:, -1] ** 2 / np.einsum("ij,ij->i", self._dual, self._dual)

    def _remains(self) -> tuple[Floats, Floats]:
        columns = self._left[:-1]
        return np.einsum("ij,ij->i", columns, columns), columns @ self._left[-1]
