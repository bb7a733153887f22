"""Checks and readings that functions of small matrices share."""

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.data.fold import Fold
from psgrun.functions.record import Call, Curvature, Magnitude

SPOILED_BY_ABS = Curvature.NEITHER, "abs(..) keeps only measures convex that rise with every loss"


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


def one_row(call: Call) -> tuple[str, ...]:
    require_rows(call, call.arguments[0], 1, 1)
    return ()


def row(call: Call) -> Floats:
    return call.arguments[0].dense()[0]


def row_extents(call: Call) -> tuple[Magnitude, ...]:
    return (Magnitude(call.arguments[0].columns, np.abs(row(call))),)


def absolute_bends(call: Call) -> tuple[Curvature, str]:
    """For functions of scenarios that do not rise with every loss."""
    if call.arguments[0].absolute:
        return SPOILED_BY_ABS
    return call.function.curvature, ""
