"""Which bounds, rows and cones hold a solution in place, and linear algebra on those."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Answer
from psgrun.solve.conic.cones import Boundaries, Cones
from psgrun.solve.conic.program import ConicProgram

Entries = tuple[Indices, Indices, Floats]  # rows, columns and values of a sparse matrix
_LARGEST_DENSE = 200


def least_dual(answer: Answer) -> float:
    """A smaller dual is rounding, and counts as 0."""
    largest = max(np.abs(duals).max(initial=0) for duals in (answer.row_duals, answer.column_duals))
    return max(tol.CONVERGED, tol.NOISE * float(largest))


@dataclass(eq=False)
class Active:
    rows: Any  # per row: 1 if held at its upper bound, -1 at its lower one, else 0
    columns: Any  # the same per column
    cones: Cones
    on_boundary: Flags  # per cone
    at_corner: Flags  # per cone: its columns cannot move at all

    @classmethod
    def of(cls, form: ConicProgram, answer: Answer) -> "Active":
        """A constraint holds if its dual outweighs its slack, which suits interior points too."""
        w, duals, values = answer.w, answer.row_duals, form.matrix @ answer.w
        least = least_dual(answer)
        rows = _sides(values, duals, form.row_lower, form.row_upper, least)
        columns = _sides(w, answer.column_duals, form.lower, form.upper, least)
        cones, (pressed, corner) = Cones(form.cones), np.zeros((2, 0), bool)
        if form.cones:
            near, forces = Boundaries(cones, w), cones.lengths(answer.column_duals[cones.columns])
            pressed = forces > np.maximum(near.depths, least)
            corner = (cones.largest(w[cones.columns]) < tol.INTERIOR) | ~near.is_smooth
        return cls(rows, columns, cones, pressed & ~corner, pressed & corner)

    @property
    def corner_columns(self) -> Indices:
        return self.cones.columns[self.at_corner[self.cones.owners]]

    def fixed(self) -> Flags:
        fixed = self.columns != 0
        fixed[self.corner_columns] = True
        return fixed


def _sides(values: Floats, duals: Floats, lower: Floats, upper: Floats, least: float) -> Any:
    at_upper = (duals > np.maximum(upper - values, least)) | (lower == upper)
    return np.where(at_upper, 1, -1 * (-duals > np.maximum(values - lower, least)))


def entries_of(matrix: sparse.csr_array, chosen: Flags | None = None) -> Entries:
    """The entries of the chosen rows, which are numbered anew."""
    rows = np.arange(matrix.shape[0]) if chosen is None else np.flatnonzero(chosen)
    counts = matrix.indptr[rows + 1] - matrix.indptr[rows]
    places = np.arange(counts.sum()) + np.repeat(
        matrix.indptr[rows] - (np.cumsum(counts) - counts), counts
    )
    return np.repeat(np.arange(len(rows)), counts), matrix.indices[places], matrix.data[places]


def kkt_solver(
    squares: list[Entries], equations: Entries, count: int, free: Flags, damping: float
) -> Callable[[Floats, Floats], tuple[Floats, Floats]] | None:
    """Solves `H d + E' y = a, E d = b` over the free columns, for `count` equations.

    Both diagonals are damped, so what the system leaves open stays near 0. None if even that
    is singular.
    """
    place, width = np.cumsum(free) - 1, int(free.sum())
    size, diagonal = width + count, np.arange(width + count)
    parts: list[Entries] = [(diagonal, diagonal, np.where(diagonal < width, damping, -damping))]
    for rows, columns, values in squares:
        kept = free[rows] & free[columns]
        parts.append((place[rows[kept]], place[columns[kept]], values[kept]))
    kept = free[equations[1]]
    rows, columns, values = (
        equations[0][kept] + width,
        place[equations[1][kept]],
        equations[2][kept],
    )
    parts += [(rows, columns, values), (columns, rows, values)]
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    solve: Callable[[Floats], Floats]
    if not size:
        return None
    if size <= _LARGEST_DENSE or len(values) > size * size // 10:
        system = np.bincount(rows * size + columns, values, size * size).reshape(size, size)
        *factors, singular = lapack.dgetrf(system.T, overwrite_a=True)  # it is symmetric
        if singular:
            return None

        def solve(right: Floats) -> Floats:
            return lapack.dgetrs(*factors, right)[0]

    else:
        # A long row, such as a budget, would fill the factors if it became a pivot early.
        weights = 1 / np.bincount(rows, minlength=size)
        system = sparse.csc_array((values * weights[rows], (rows, columns)), (size, size))
        try:
            factored = splu(system, permc_spec="MMD_AT_PLUS_A")
        except RuntimeError:
            return None

        def solve(right: Floats) -> Floats:
            return factored.solve(right * weights)

    def solved(a: Floats, b: Floats) -> tuple[Floats, Floats]:
        both, d = solve(np.append(a[free], b)), np.zeros(len(free))
        d[free] = both[:width]
        return d, both[width:]

    return solved
