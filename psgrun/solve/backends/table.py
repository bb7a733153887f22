"""Which solver takes which class of program, and which is tried next if it fails."""

from collections.abc import Callable
from functools import partial
from typing import Any

from psgrun.solve import tolerances as tol
from psgrun.solve.backends import scip, via_cvxpy
from psgrun.solve.backends.clarabel import Clarabel
from psgrun.solve.backends.highs import BranchAndCut, Simplex
from psgrun.solve.backends.highs_dual import SimplexOnDual, count_parked
from psgrun.solve.backends.shortcut import ActiveSets, Shortcut, is_dense
from psgrun.solve.backends.sifting import Sifting
from psgrun.solve.backends.via_cvxpy import ViaCvxpy
from psgrun.solve.conic.answer import Solver
from psgrun.solve.conic.program import ConicProgram

_FEWEST_SIFTED_ENTRIES = 10_000
_MANY_CONES = 100
_LONG = 1000  # rows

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
    conic: list[Entry] = [("CLARABEL", make) for make in _interior(form, sides, takes_shortcuts)]
    conic.append(("SCS", partial(ViaCvxpy, "SCS")))
    return [("HIGHS", _simplex(form, sides)), *conic] if form.is_linear else conic


def _interior(form: ConicProgram, sides: Any, takes_shortcuts: bool) -> list[Callable[[], Solver]]:
    cautious = partial(Clarabel, tol.SOLVER, cautious=True)
    makers: list[Callable[[], Solver]] = [Clarabel, cautious]
    if form.is_scaled and _is_long_and_sparse(form):  # it needs the solver's own scaling as well
        makers.insert(0, partial(Clarabel, cautious=True))
    elif form.is_scaled and form.matrix.nnz > _FEWEST_SIFTED_ENTRIES:
        quick = Clarabel(tol.CONVERGED, refines=False)
        makers[:1] = [partial(Sifting, quick, sides), partial(Sifting, Clarabel(), sides)]
    elif len(form.cones) >= _MANY_CONES:  # polishing gains the last digits sooner
        makers[0] = partial(Shortcut, Clarabel(tol.INTERIOR, refines=False), Clarabel())
    if takes_shortcuts and form.hessian is not None and not form.cones:
        parked = count_parked(sides)
        dense = Sifting(ActiveSets(), sides) if parked else ActiveSets()
        makers[0] = partial(Shortcut, dense, makers[0](), partial(is_dense, parked=parked))
    return makers


def _simplex(form: ConicProgram, sides: Any) -> Callable[[], Solver]:
    if not form.is_scaled:
        return partial(Simplex, presolve=True)
    rows, columns = form.matrix.shape
    if sides is not None and _is_long_and_sparse(form) and not form.excess.any():
        return partial(Simplex, presolve=False, from_inside=True)  # the band of a limit
    # The dual has no row for an excess column, but it has one for every other column.
    is_band = form.excess.sum() > max(10, 0.6 * rows * (sides is None))
    is_band |= sides is not None and rows > (columns - count_parked(sides)) / 2
    if is_band or (rows > 2 * columns and columns <= 2000):
        return partial(SimplexOnDual, sides)
    return partial(Simplex, rows > 200 and _is_sparse(form), _is_long_and_sparse(form))


def _is_sparse(form: ConicProgram) -> bool:
    return bool(form.matrix.nnz < 20 * len(form.row_lower))


def _is_long_and_sparse(form: ConicProgram) -> bool:
    is_long = len(form.row_lower) > _LONG and form.matrix.nnz > _FEWEST_SIFTED_ENTRIES
    return is_long and _is_sparse(form)


def _for_integers(form: ConicProgram) -> list[Entry]:
    extra: list[Entry] = [("SCIP", scip.Scip)] if scip.is_installed() else []
    return [("HIGHS", BranchAndCut), *extra] if form.is_linear else extra
