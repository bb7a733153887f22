"""A first basis for a dense linear program, from the same program with its equations solved.

HiGHS factors bases as sparse matrices, so each step on a large dense one is slow. A good guess
foretells most of the optimal basis. With the equations solved for those columns by LAPACK, they
have one entry each, and the dense part of a basis is only where the guess was wrong.
"""

from typing import Any

import highspy
import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from psgrun.common.arrays import Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.highs import NO_ENTRIES, new_highs, run
from psgrun.solve.conic.answer import Limits, Stop

_FEWEST_EQUATIONS = 150
_MOST_ZEROS = 6  # per entry
_STATUSES = highspy.HighsBasisStatus.kLower, highspy.HighsBasisStatus.kBasic


def start_near_optimum(highs: Any, limits: Limits) -> None:
    """For a dual whose costs say how far each row is from the guess. It only saves time."""
    shape = height, width = highs.getNumRow(), highs.getNumCol()
    if height < _FEWEST_EQUATIONS or height * width > (1 + _MOST_ZEROS) * highs.getNumNz():
        return
    columns = np.arange(width, dtype=np.int32)
    _, _, row_lower, row_upper, _ = highs.getRows(height, np.arange(height, dtype=np.int32))
    is_equation = row_lower == row_upper
    if not _FEWEST_EQUATIONS <= is_equation.sum() < width:
        return
    _, _, cost, lower, upper, count = highs.getCols(width, columns)
    _, starts, rows, entries = highs.getColsEntries(width, columns)
    matrix = sparse.csc_array((entries, rows, np.append(starts, count)), shape).toarray()
    equations = matrix[is_equation]
    if (basic := _likely_basis(equations, cost)) is None:
        return
    inverse = np.linalg.inv(equations[:, basic])
    matrix[is_equation] = inverse @ equations
    matrix[np.ix_(is_equation, basic)] = np.eye(len(basic))
    row_lower[is_equation] = row_upper[is_equation] = inverse @ row_lower[is_equation]

    solved, basis = new_highs(presolve="off", simplex_scale_strategy=0), highspy.HighsBasis()
    filled = matrix.T != 0
    starts, rows = np.append(0, np.cumsum(filled.sum(axis=1))), np.nonzero(filled)[1]
    solved.addRows(height, row_lower, row_upper, *NO_ENTRIES)
    solved.addCols(width, cost, lower, upper, len(rows), starts[:-1], rows, matrix.T[filled])
    basis.col_status = [_STATUSES[is_basic] for is_basic in np.isin(columns, basic).tolist()]
    basis.row_status = [_STATUSES[is_basic] for is_basic in (~is_equation).tolist()]
    solved.setBasis(basis)
    if run(solved, limits) is Stop.SOLVED:
        highs.setBasis(solved.getBasis())


def _likely_basis(equations: Floats, cost: Floats) -> Indices | None:
    """Independent columns that cost little for their lengths. Partial pivoting picks them."""
    count, lengths = len(equations), np.linalg.norm(equations, axis=0)
    lengths[lengths == 0] = tol.EPSILON
    distances = np.abs(cost) / lengths
    edge = np.partition(distances, count)[count] or 1.0
    factors, swaps, _ = lapack.dgetrf((equations / (lengths * (0.3 + distances / edge) ** 2)).T)
    pivots, order = np.abs(factors.diagonal()), np.arange(len(cost))
    for place, other in enumerate(swaps):
        order[[place, other]] = order[[other, place]]
    return order[:count] if pivots.min() > tol.ALMOST * pivots.max() else None
