"""Functions of variables that are shares or probabilities: entropy, log sum and `pcvar`."""

import cvxpy as cp
import numpy as np
from scipy.special import rel_entr

from psgrun.common.arrays import Floats
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.families.components import diagonal
from psgrun.functions.primitives import Expression, Primitives
from psgrun.functions.record import (
    LEVEL_BELOW_ONE,
    Call,
    Curvature,
    Function,
    Magnitude,
    Slot,
    UndefinedError,
)
from psgrun.functions.tables import one_row, require_all, row


def _check_positive(call: Call) -> tuple[str, ...]:
    one_row(call)
    require_all(call, call.arguments[0], row(call) > 0, "a positive entry")
    return ()


def _shares(call: Call, at: Evaluator, zero_allowed: bool) -> Floats:
    columns = call.arguments[0].columns
    x = at.of(columns)
    least = int(x.argmin())
    if x[least] < 0 or (x[least] == 0 and not zero_allowed):
        wanted = "0 or more" if zero_allowed else "positive"
        raise UndefinedError(f"{columns[least]} must be {wanted}, but is {x[least]:g}")
    return x


def _entropy_model(call: Call, model: Primitives) -> Expression:
    """x ln(x / a) = x ln(x / s) + x ln(s / a), with s the size of the variables."""
    columns, a = call.arguments[0].columns, row(call)
    scaled = model.affine(columns, diagonal(np.full(len(a), 1 / model.unit)), 0.0)
    rest = model.affine(columns, np.log(model.unit / a) / model.unit, 0.0)
    return rest - cp.sum(cp.entr(scaled))


def _log_sum_model(call: Call, model: Primitives) -> Expression:
    columns, a = call.arguments[0].columns, row(call)
    sizes = model.sizes(columns)
    rest = model.affine((), np.zeros(0), a @ np.log(sizes) / model.unit)
    return rest + (a / model.unit) @ cp.log(model.affine(columns, diagonal(1 / sizes), 0.0))


def _pcvar(name: str, sign: int) -> Function:
    def candidates(call: Call) -> tuple[Floats, Floats]:
        outcomes = sign * row(call)
        return np.maximum(outcomes - outcomes[:, None], 0) / (1 - call.parameter), outcomes

    def value(call: Call, at: Evaluator) -> float:
        slopes, outcomes = candidates(call)
        return float(np.min(slopes @ at.of(call.arguments[0].columns) + outcomes))

    def model(call: Call, model: Primitives) -> Expression:
        slopes, outcomes = candidates(call)
        columns = call.arguments[0].columns
        return cp.min(model.affine(columns, slopes / model.unit, outcomes / model.unit))

    def extents(call: Call) -> tuple[Magnitude, ...]:
        top = float(np.abs(row(call)).max())
        return (Magnitude(call.arguments[0].columns, np.full(len(row(call)), top), top),)

    outcome = "a_i" if sign > 0 else "-a_i"
    return Function(
        name,
        LEVEL_BELOW_ONE,
        (Slot.MATRIX,),
        f"CVaR of the fixed outcomes {outcome}, whose probabilities are the x_i",
        value,
        extents,
        Curvature.CONCAVE,
        model=model,
        check=one_row,
    )


FUNCTIONS = (
    Function(
        "entropyr",
        None,
        (Slot.MATRIX,),
        "sum x_i ln(x_i / a_i), for x >= 0",
        lambda call, at: float(rel_entr(_shares(call, at, True), row(call)).sum()),
        lambda call: (Magnitude(call.arguments[0].columns, np.ones(len(row(call)))),),
        Curvature.CONVEX,
        model=_entropy_model,
        check=_check_positive,
    ),
    Function(
        "log_sum",
        None,
        (Slot.MATRIX,),
        "sum a_i ln x_i, for x > 0",
        lambda call, at: float(row(call) @ np.log(_shares(call, at, False))),
        lambda call: (Magnitude((), np.zeros(0), degree=0, weight=float(row(call).sum())),),
        Curvature.CONCAVE,
        model=_log_sum_model,
        check=_check_positive,
    ),
    _pcvar("pcvar", 1),
    _pcvar("pcvar_g", -1),
)
