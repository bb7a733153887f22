"""Checks and readings that functions of small matrices share."""

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.data.fold import Fold
from psgrun.data.objects import Vector
from psgrun.functions.record import Call, Curvature, Magnitude
from psgrun.functions.scenarios import Scenarios, Tranche
from psgrun.functions.two_stage.recourse import Recourse


def require_rows(call: Call, fold: Fold, least: int, most: int) -> Floats:
    """The matrix's rows, if there are as many as the function takes."""
    if not least <= fold.row_count <= most:
        wanted = str(most) if least == most else f"{least} to {most}"
        message = (
            f"{call.name} needs a matrix with {wanted} row{'s' * (most > 1)}, "
            f"but {fold.label} has {fold.row_count:,}"
        )
        raise InputError(message, call.span)
    return fold.dense()


def require_all(call: Call, fold: Fold, holds: np.ndarray, wanted: str) -> None:
    """Name the first column of the matrix for which a condition does not hold."""
    if not holds.all():
        column = fold.columns[int(np.argmin(holds))]
        message = f"{call.name} needs {wanted}, which column '{column}' of {fold.label} lacks"
        raise InputError(message, call.span)


def require_entries(call: Call, vector: Vector) -> Floats:
    if not (len(vector.values) and np.isfinite(vector.values).all()):
        raise InputError(f"{vector.name} must hold finite numbers for {call.name}", call.span)
    return vector.values


def one_row(call: Call) -> tuple[str, ...]:
    require_rows(call, call.arguments[0], 1, 1)
    return ()


def row(call: Call) -> Floats:
    return call.arguments[0].dense()[0]


def row_extents(call: Call) -> tuple[Magnitude, ...]:
    return (Magnitude(call.arguments[0].columns, np.abs(row(call))),)


def why_not_convex(scenarios: Scenarios, rises: bool) -> str:
    """Why a convex measure is not so over these scenarios, if it is not."""
    source = scenarios.source
    if isinstance(source, Tranche):
        return "ltranche(..) is not convex"
    if isinstance(source, Recourse):
        is_kept = rises and not (scenarios.gain or scenarios.absolute)
        return "" if is_kept else "recourse(..) is convex alone in a measure that rises with it"
    name = "abs" if any(member.absolute for member in scenarios.members) else "lmax"
    is_kept = rises or scenarios.is_affine
    return "" if is_kept else f"{name}(..) keeps only measures convex that rise with every loss"


def scenario_bends(call: Call, rises: bool = False) -> tuple[Curvature, str]:
    why = why_not_convex(call.arguments[0], rises)
    return Curvature.NEITHER if why else call.function.curvature, why
