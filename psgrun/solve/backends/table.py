"""Which solver takes which class of program, and which is tried next if it fails."""

from collections.abc import Callable
from typing import Any

from psgrun.solve import tolerances as tol
from psgrun.solve.backends import scip
from psgrun.solve.backends.clarabel import Clarabel, Scs
from psgrun.solve.backends.highs import BranchAndCut, Simplex
from psgrun.solve.backends.highs_dual import SimplexOnDual
from psgrun.solve.backends.sifting import Sifting
from psgrun.solve.conic.answer import Solver
from psgrun.solve.conic.program import ConicProgram

_FEWEST_SIFTED_ENTRIES = 10_000


def continuous_solvers(form: ConicProgram, sides: Any = None) -> list[Callable[[], Solver]]:
    """The suitable solvers, best first. `sides` tells which columns may stay at which bound."""
    conic: list[Callable[[], Solver]] = [Clarabel, lambda: Clarabel(tol.SOLVER, cautious=True), Scs]
    if form.matrix.nnz > _FEWEST_SIFTED_ENTRIES:
        quick = Clarabel(tol.CONVERGED, refines=False)
        conic[:1] = [lambda: Sifting(quick, sides), lambda: Sifting(Clarabel(), sides)]
    if not form.is_linear:
        return conic
    rows, columns = form.matrix.shape
    is_band = form.excess.sum() > 10 or (sides is not None and rows > columns / 2)
    if is_band or (rows > 2 * columns and columns <= 2000):
        return [SimplexOnDual, *conic]
    return [lambda: Simplex(presolve=rows > 200 and form.matrix.nnz < 8 * rows), *conic]


def integer_solvers(form: ConicProgram) -> list[Callable[[], Solver]]:
    extra: list[Callable[[], Solver]] = [scip.Scip] if scip.is_installed() else []
    return [BranchAndCut, *extra] if form.is_linear else extra
