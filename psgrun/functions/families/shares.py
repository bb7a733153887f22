"""Functions of variables that are shares or probabilities: entropy, means and `pcvar`."""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np
from scipy.special import rel_entr

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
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
from psgrun.functions.scenarios import Scenarios
from psgrun.functions.tables import one_row, require_all, row


def _check_positive(call: Call) -> tuple[str, ...]:
    one_row(call)
    require_all(call, call.arguments[0], row(call) > 0, "a positive entry")
    return ()


def shares_at(at: Evaluator, columns: Sequence[str], zero_allowed: bool = True) -> Floats:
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


def _powers(call: Call) -> tuple[tuple[str, ...], Floats]:
    """The variables that count in a geometric mean, and their shares."""
    columns, a = call.arguments[0].columns, row(call)
    return tuple(columns[place] for place in np.flatnonzero(a)), a[a != 0] / a.sum()


def _geomean(call: Call, at: Evaluator) -> float:
    columns, powers = _powers(call)
    return float(np.prod(shares_at(at, columns) ** powers))


def _geomean_model(call: Call, model: Primitives) -> Expression:
    """The largest t with sum a_i t ln(t / x_i) <= 0."""
    (columns, powers), mean = _powers(call), cp.Variable()
    sizes = model.sizes(columns)
    shares = model.affine(columns, diagonal(1 / sizes), 0.0)
    model.require(powers @ cp.rel_entr(mean * np.ones(len(powers)), shares) <= 0)
    return np.prod(sizes**powers) / model.unit * mean


def _check_powers(call: Call) -> tuple[str, ...]:
    one_row(call)
    require_all(call, call.arguments[0], row(call) >= 0, "an entry of 0 or more")
    if not row(call).any():
        raise InputError(
            f"{call.name} needs an entry above 0 in {call.arguments[0].label}", call.span
        )
    return ()


def _pcvar(name: str, sign: int) -> Function:
    def candidates(call: Call) -> tuple[Floats, Floats]:
        outcomes = sign * row(call)
        return np.maximum(outcomes - outcomes[:, None], 0) / (1 - call.parameter), outcomes

    def value(call: Call, at: Evaluator) -> float:
        slopes, outcomes = candidates(call)
        return float(np.min(slopes @ at.of(call.arguments[0].columns) + outcomes))

    def model(call: Call, model: Primitives) -> Expression:
        slopes, outcomes = candidates(call)
        gains = Matrix(call.label, call.arguments[0].columns, slopes, -outcomes)
        return -model.loss(Scenarios(Fold.whole(gains))).maximum()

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
        lambda call, at: float(rel_entr(shares_at(at, call.arguments[0].columns), row(call)).sum()),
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
        lambda call, at: float(row(call) @ np.log(shares_at(at, call.arguments[0].columns, False))),
        lambda call: (Magnitude((), np.zeros(0), degree=0, weight=float(row(call).sum())),),
        Curvature.CONCAVE,
        model=_log_sum_model,
        check=_check_positive,
    ),
    Function(
        "geomean",
        None,
        (Slot.MATRIX,),
        "the product of x_i to the power a_i / sum a, for x >= 0",
        _geomean,
        lambda call: (Magnitude(*_powers(call)),),
        Curvature.CONCAVE,
        model=_geomean_model,
        check=_check_powers,
    ),
    _pcvar("pcvar", 1),
    _pcvar("pcvar_g", -1),
)
