"""Moments and least squares for any rows of one matrix, at about the cost of one fit for all."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices, Runs
from psgrun.common.blas_threads import one_thread
from psgrun.linalg.moments import Moments, from_gram, from_triangle, is_near
from psgrun.linalg.rows import Rows, add, add_wide, stack
from psgrun.linalg.solution import Solution, solve
from psgrun.linalg.tree import GRAIN, BlockTree

__all__ = ["Moments", "RowFactors"]


class RowFactors:
    """Runs are counted along `order`, and their weights are rescaled to sum 1.

    An answer depends on the data and the runs alone. Runs without any weight raise InputError.
    With `shared=False` nothing is cached, which suits a single question.
    """

    def __init__(
        self,
        values: Any,
        benchmark: Floats | None = None,
        weights: Floats | None = None,
        order: Indices | None = None,
        shared: bool = True,
    ) -> None:
        self.rows = rows = Rows(values, benchmark, weights, order)
        self._shared = shared
        if shared:
            cells, per_row = rows.width**2, values.size / rows.count + 1
            self._grams = BlockTree(rows.gram, add, cells, per_row)
            self._triangles = BlockTree(rows.triangle, stack, cells, per_row)
            self._wide_grams = BlockTree(rows.wide_gram, add_wide, 3 * cells, per_row)

    @one_thread()
    def moments(self, runs: Runs) -> Moments:
        found, unit = self._moments(runs, with_misfit=True), self.rows.unit
        return replace(found, mean=found.mean * unit, triangle=found.triangle * unit)

    @one_thread()
    def least_squares(self, runs: Runs, centred: bool = False) -> tuple[Floats, bool]:
        """The x of least mean (b - A x)^2, or of least variance, and whether it is the only one.

        A tie goes to the least Euclidean norm.
        """
        solution, unit = self.solution(runs, centred, tolerance=3e-13), self.rows.unit
        basis, ratio = solution.basis, unit[-1] / unit[:-1]
        shared = basis.share(solution.coefficients[:, None], ratio)[:, 0]
        return shared * ratio + 0.0, len(basis.columns) == len(shared)

    def solution(self, runs: Runs, centred: bool, tolerance: float) -> Solution:
        """The solution on a basis of the columns, in the units of `rows`."""
        wide_gram = partial(self._wide_gram_of, runs)
        return solve(
            self._moments(runs, with_misfit=False), centred, _count(runs), wide_gram, tolerance
        )

    def _is_short(self, runs: Runs) -> bool:
        return _count(runs) <= max(GRAIN, self.rows.width)

    @np.errstate(over="ignore", invalid="ignore")
    def _moments(self, runs: Runs, with_misfit: bool) -> Moments:
        """By the cheapest route that keeps the digits."""
        rows = self.rows
        if not self._is_short(runs):
            gram = self._grams.over(runs) if self._shared else rows.gram(runs)
            if found := from_gram(gram, rows.reference, with_misfit):
                return found
            triangle = self._triangles.over(runs) if self._shared else rows.triangle(runs)
            if is_near(rows.reference, found := from_triangle(triangle, rows.reference)):
                return found
        shift = rows.heaviest(runs)
        return from_triangle(rows.triangle(runs, shift), shift)

    def _wide_gram_of(self, runs: Runs, columns: Indices) -> Floats:
        if self._is_short(runs) or not self._shared:
            return self.rows.wide_gram(runs, columns)
        return self._wide_grams.over(runs)[:, columns[:, None], columns]


def _count(runs: Runs) -> int:
    return sum(stop - start for start, stop in runs)
