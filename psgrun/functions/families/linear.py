"""Linear functions, and those that give a number per row."""

from typing import Any

import numpy as np
from scipy.special import expit

from psgrun.common.arrays import Floats
from psgrun.functions import rows
from psgrun.functions.derive import check_pairs, loss_extents
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.families.utilities import check_labelled, scores
from psgrun.functions.primitives import Expression, Primitives
from psgrun.functions.record import Call, Curvature, Function, Magnitude, Slot
from psgrun.functions.tables import one_row, row


def _affine_rows(call: Call, at: Evaluator) -> Floats:
    fold = call.arguments[0]
    return rows.product(fold, at.of(fold.columns)) + fold.benchmark()


def _linear_model(call: Call, model: Primitives) -> Expression:
    fold = call.arguments[0]
    return model.affine(fold.columns, row(call) / model.unit, fold.benchmark()[0] / model.unit)


def _linear_extents(call: Call) -> tuple[Magnitude, ...]:
    fold = call.arguments[0]
    return (Magnitude(fold.columns, np.abs(row(call)), constant=fold.benchmark()[0]),)


def _losses(call: Call, at: Evaluator) -> Floats:
    return at.listed(call).values


def _per_row(name: str, formula: str, value: Any, check: Any = check_pairs) -> Function:
    return Function(
        name,
        None,
        (Slot.SCENARIOS,),
        formula,
        value,
        loss_extents,
        Curvature.NEITHER,
        check=check,
        vector=True,
    )


LINEARMULTI = Function(
    "linearmulti",
    None,
    (Slot.MATRIX,),
    "A x + b, a number per row",
    _affine_rows,
    lambda call: (
        Magnitude(call.arguments[0].columns, *rows.magnitudes(call.arguments[0], False)),
    ),
    Curvature.LINEAR,
    vector=True,
)

FUNCTIONS = (
    Function(
        "variable",
        None,
        (Slot.VARIABLE,),
        "x",
        lambda call, at: float(at.of(call.arguments)[0]),
        lambda call: (Magnitude(call.arguments, np.ones(1)),),
        Curvature.LINEAR,
        model=lambda call, model: model.affine(call.arguments, np.array([1 / model.unit]), 0.0),
    ),
    Function(
        "linear",
        None,
        (Slot.MATRIX,),
        "a . x + b, for a matrix of one row",
        lambda call, at: float(_affine_rows(call, at)[0]),
        _linear_extents,
        Curvature.LINEAR,
        model=_linear_model,
        check=one_row,
    ),
    LINEARMULTI,
    _per_row("l", "the loss in each row", _losses),
    _per_row("g", "the gain in each row", lambda call, at: -_losses(call, at)),
    _per_row(
        "logistic",
        "1 / (1 + exp(-A x)) in each row",
        lambda call, at: expit(scores(call, at)),
        check_labelled,
    ),
    _per_row("spline_sum", "the loss in each row, with a spline per column", _losses),
    _per_row("lmax", "the largest of the matrices' losses in each row", _losses),
    _per_row("ltranche", "clip(b, l, u) - clip(A x, l, u) in each row, for v = (l, u)", _losses),
    _per_row("recourse", "the least cost of both stages in each scenario", _losses),
)
