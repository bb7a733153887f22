"""The linear systems of the optimality conditions, by the factorization that suits their size."""

from collections.abc import Callable
from typing import Any

import numpy as np
import qdldl
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.solve import tolerances as tol

Entries = tuple[Indices, Indices, Floats]  # rows, columns and values of a sparse matrix
_Solve = Callable[[Floats], Floats]

_LARGEST_DENSE = 200
_LARGEST_PIVOTED = 7000  # beyond it, pivoting can fill the factors with millions of entries
_REFINEMENTS = 6


def kkt_solver(
    squares: list[Entries], equations: Entries, count: int, free: Flags, damping: float
) -> Callable[[Floats, Floats], tuple[Floats, Floats]] | None:
    """Solves `H d + E' y = a, E d = b` over the free columns, for `count` equations.

    Both diagonals are damped, so what the system leaves open stays near 0. None if even that
    is singular.
    """
    place, width = np.cumsum(free) - 1, int(free.sum())
    size, diagonal = width + count, np.arange(width + count)
    signs = np.where(diagonal < width, 1.0, -1.0)
    parts: list[Entries] = [(diagonal, diagonal, damping * signs)]
    for rows, columns, values in squares:
        kept = free[rows] & free[columns]
        parts.append((place[rows[kept]], place[columns[kept]], values[kept]))
    rows, columns, values = equations
    kept = free[columns]
    rows, columns, values = rows[kept] + width, place[columns[kept]], values[kept]
    parts += [(rows, columns, values), (columns, rows, values)]
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    if not size:
        return None
    try:
        if size <= _LARGEST_DENSE or len(values) > size * size // 10:
            solve = _dense(np.bincount(rows * size + columns, values, size**2).reshape(size, size))
        else:
            system = sparse.csc_array((values, (rows, columns)), (size, size))
            solve = _pivoted(system) if size <= _LARGEST_PIVOTED else _refined(system, signs)
    except RuntimeError:
        return None

    def solved(a: Floats, b: Floats) -> tuple[Floats, Floats]:
        both, d = solve(np.append(a[free], b)), np.zeros(len(free))
        d[free] = both[:width]
        return d, both[width:]

    return solved


def _dense(system: Any) -> _Solve:
    *factors, is_singular = lapack.dgetrf(system.T, overwrite_a=True)  # it is symmetric
    if is_singular:
        raise RuntimeError  # as the sparse factorizations do
    return lambda right: lapack.dgetrs(*factors, right)[0]


def _pivoted(system: sparse.csc_array) -> _Solve:
    """A long row, such as a budget, would fill the factors if it became a pivot early."""
    weights = 1 / np.diff(system.indptr)
    system.data *= weights[system.indices]
    factors = splu(system, permc_spec="MMD_AT_PLUS_A")
    return lambda right: factors.solve(right * weights)


def _refined(system: sparse.csc_array, signs: Floats) -> _Solve:
    """More damping does without pivots, and iterative refinement takes it out again."""
    factors = qdldl.Solver(system + sparse.diags_array(tol.PROMISE * signs))

    def solve(right: Floats) -> Floats:
        found = np.zeros(len(right))
        for _ in range(_REFINEMENTS):
            found += factors.solve(right - system @ found)
        return found

    return solve
