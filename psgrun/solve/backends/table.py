"""Which solver takes which class of program, and which is tried next if it fails."""

from collections.abc import Callable
from functools import partial
from typing import Any

from psgrun.solve import tolerances as tol
from psgrun.solve.backends import scip, via_cvxpy
from psgrun.solve.backends.clarabel import Clarabel
from psgrun.solve.backends.highs import BranchAndCut, Simplex
from psgrun.solve.backends.highs_dual import SimplexOnDual, count_parked
from psgrun.solve.backends.shortcut import ActiveSets, Shortcut
from psgrun.solve.backends.sifting import Sifting
from psgrun.solve.backends.via_cvxpy import ViaCvxpy
from psgrun.solve.conic.answer import Solver
from psgrun.solve.conic.program import ConicProgram

_FEWEST_SIFTED_ENTRIES = 10_000
_MANY_CONES = 100

Entry = tuple[str, Callable[[], Solver]]  # a solver's name in cvxpy, and how to make its adapter


def solvers_for(form: ConicProgram, chosen: str = "", sides: Any = None) -> list[Entry]:
    """Best first. `sides` tells which columns may stay at which bound.

    A chosen solver gets every program that it can take. That leaves the usual ones only the
    least norm among ties, which is quadratic even where the task is linear.
    """
    usual = _for_integers(form) if form.integer.any() else _for_reals(form, sides, not chosen)
    if own := [entry for entry in usual if entry[0] == chosen]:
        return own
    if chosen and via_cvxpy.takes(chosen, form):
        return [(chosen, partial(ViaCvxpy, chosen))]
    return usual


def _for_reals(form: ConicProgram, sides: Any, takes_shortcuts: bool) -> list[Entry]:
    interior: list[Callable[[], Solver]] = [Clarabel, partial(Clarabel, tol.SOLVER, cautious=True)]
    if form.matrix.nnz > _FEWEST_SIFTED_ENTRIES and form.is_scaled:
        quick = Clarabel(tol.CONVERGED, refines=False)
        interior[:1] = [partial(Sifting, quick, sides), partial(Sifting, Clarabel(), sides)]
    elif len(form.cones) >= _MANY_CONES:  # polishing gains the last digits sooner
        interior[0] = partial(Shortcut, Clarabel(tol.INTERIOR, refines=False), Clarabel())
    parked = count_parked(sides)
    if takes_shortcuts and ActiveSets.suits(form, parked):
        dense = Sifting(ActiveSets(), sides) if parked else ActiveSets()
        interior[0] = partial(Shortcut, dense, interior[0]())
    conic: list[Entry] = [("CLARABEL", make) for make in interior]
    conic.append(("SCS", partial(ViaCvxpy, "SCS")))
    if not form.is_linear:
        return conic
    if not form.is_scaled:
        return [("HIGHS", partial(Simplex, presolve=True)), *conic]
    rows, columns = form.matrix.shape
    # Excess columns cost the dual nothing, but other columns that are not the task's own do.
    is_band = form.excess.sum() > max(10, 0 if sides is not None else 0.6 * rows)
    is_band |= sides is not None and rows > (columns - parked) / 2
    if is_band or (rows > 2 * columns and columns <= 2000):
        return [("HIGHS", partial(SimplexOnDual, sides)), *conic]
    return [("HIGHS", partial(Simplex, rows > 200 and form.matrix.nnz < 8 * rows)), *conic]


def _for_integers(form: ConicProgram) -> list[Entry]:
    extra: list[Entry] = [("SCIP", scip.Scip)] if scip.is_installed() else []
    return [("HIGHS", BranchAndCut), *extra] if form.is_linear else extra
