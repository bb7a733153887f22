"""The weighted distance from a point, such as the positions held before trading."""

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.common.wording import listed
from psgrun.data.objects import Point
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.primitives import Expression, Primitives
from psgrun.functions.record import Call, Curvature, Function, Magnitude, Slot
from psgrun.functions.tables import require_all, require_rows


def _origin(call: Call) -> Floats:
    """The point's entry for each of the matrix's variables, or 0 where it has none."""
    point, weights = call.arguments
    return point.entries(weights.columns)


def _turnover(call: Call, at: Evaluator) -> float:
    weights = call.arguments[1]
    return float(weights.dense()[0] @ np.abs(at.of(weights.columns) - _origin(call)))


def _turnover_model(call: Call, model: Primitives) -> Expression:
    weights = call.arguments[1]
    return model.distance(weights.columns, weights.dense()[0] / model.unit, _origin(call))


def _turnover_extents(call: Call) -> tuple[Magnitude, ...]:
    a = call.arguments[1].dense()[0]
    return (Magnitude(call.arguments[1].columns, a, float(a @ np.abs(_origin(call)))),)


def _check_turnover(call: Call) -> tuple[str, ...]:
    point, weights = call.arguments
    require_all(call, weights, require_rows(call, weights, 1, 1)[0] >= 0, "a weight of 0 or more")
    if not isinstance(point, Point):
        return ()
    for place in np.flatnonzero(np.isinf(_origin(call)))[:1]:
        raise InputError(f"{point.name} is infinite in '{weights.columns[place]}'", call.span)
    known = set(weights.columns)
    entries = zip(point.components, point.values, strict=True)
    others = listed([name for name, value in entries if value and name not in known], 5)
    return (f"{call.name} ignores {others} of {point.name}, which {weights.label} lacks",) * bool(
        others
    )


TURNOVER = Function(
    "turnover",
    None,
    (Slot.POINT, Slot.MATRIX),
    "sum a_i abs(x_i - p_i); p_i is 0 where the point has no x_i",
    _turnover,
    _turnover_extents,
    Curvature.CONVEX,
    model=_turnover_model,
    check=_check_turnover,
)
