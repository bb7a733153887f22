"""Which solver takes which class of program, and which is tried next if it fails."""

from collections.abc import Callable

import numpy as np

from psgrun.solve.program import Form
from psgrun.solve.solvers import scip
from psgrun.solve.solvers.answer import Solver
from psgrun.solve.solvers.conic import Clarabel, Scs
from psgrun.solve.solvers.highs import BranchAndCut, Simplex, SimplexOnDual


def continuous_solvers(form: Form) -> list[Callable[[], Solver]]:
    """The suitable solvers, best first."""
    conic: list[Callable[[], Solver]] = [Clarabel, lambda: Clarabel(cautious=True), Scs]
    if not form.is_linear:
        return conic
    rows, columns = form.matrix.shape
    if np.isfinite(form.cap).any() or (rows > 2 * columns and columns <= 2000):
        return [SimplexOnDual, *conic]
    return [lambda: Simplex(presolve=rows > 200 and form.matrix.nnz < 8 * rows), *conic]


def integer_solvers(form: Form) -> list[Callable[[], Solver]]:
    extra: list[Callable[[], Solver]] = [scip.Scip] if scip.is_installed() else []
    return [BranchAndCut, *extra] if form.is_linear else extra
