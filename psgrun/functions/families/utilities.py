"""Expected utilities and the logistic likelihood."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.functions import kernels
from psgrun.functions.derive import check_pairs, loss_extents
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.primitives import Expression, Loss, Primitives
from psgrun.functions.record import (
    RATE,
    Call,
    Curvature,
    Function,
    Magnitude,
    Parameter,
    Slot,
    UndefinedError,
)
from psgrun.functions.scenarios import fold_of, parts_of
from psgrun.functions.tables import scenario_bends


def exponential(exponent: Function, formula: str) -> Function:
    """-exp of a convex function. Alone it is optimized through that, which cannot overflow."""
    inner = exponent.model
    assert inner is not None

    def level_set(call: Call, bound: float) -> tuple[Call, float]:
        return replace(call, function=exponent), math.log(-bound) if bound < 0 else -math.inf

    return replace(
        exponent,
        formula=formula,
        value=lambda call, at: -float(np.exp(exponent.value(call, at))),
        curvature=Curvature.CONCAVE,
        model=lambda call, model: -cp.exp(inner(call, model)),
        level_set=level_set,
    )


def _extents(call: Call, **changes: Any) -> tuple[Magnitude, ...]:
    return tuple(replace(extent, **changes) for extent in loss_extents(call))


def _log_mean_exp(call: Call, at: Evaluator) -> float:
    z = at.listed(call)
    return kernels.LOG_MEAN_EXP.expand(call.parameter * z.values, z.probability).value


def _of_gains(utility: Callable[[Floats, float], Floats]) -> Callable[[Call, Evaluator], float]:
    def value(call: Call, at: Evaluator) -> float:
        z = at.listed(call)
        gains = np.where(z.probability > 0, -z.values, 1)
        if (gains <= 0).any():
            row = int(gains.argmin())
            raise UndefinedError(
                f"every gain must be positive, but row {row + 1} has {gains[row]:g}"
            )
        return z.expectation(utility(gains, call.parameter))

    return value


def _loss(call: Call, model: Primitives) -> Loss:
    z = model.loss(call.arguments[0])
    return z.absolute() if call.arguments[0].absolute else z


def _log_model(call: Call, model: Primitives) -> Expression:
    z = _loss(call, model)
    log_size = model.affine((), np.zeros(0), math.log(model.size))
    return log_size - z.smooth(kernels.disutility(0), model.size)


def _power_model(call: Call, model: Primitives) -> Expression:
    z, r = _loss(call, model), call.parameter
    if r in (0, 1):
        return -r * z.mean()
    return -z.smooth(kernels.disutility(r), model.size)


def scores(call: Call, at: Evaluator) -> Floats:
    """A x in each row."""
    source = call.arguments[0].source
    return fold_of(source).benchmark() - at.losses(source)


def check_labelled(call: Call) -> tuple[str, ...]:
    scenarios = call.arguments[0]
    if scenarios.gain or not scenarios.is_affine or len(parts_of(scenarios)) > 1:
        message = f"{call.name} takes a matrix or a spline, whose benchmark holds the labels"
        raise InputError(message, call.span)
    return ()


def _likelihood(call: Call, at: Evaluator) -> float:
    fold, z = fold_of(call.arguments[0].source), scores(call, at)
    shortfall = np.maximum(z, 0) - fold.benchmark() * z
    return -float(fold.probability() @ (shortfall + np.log1p(np.exp(-np.abs(z)))))


def _likelihood_model(call: Call, model: Primitives) -> Expression:
    z, labels = model.scores(call.arguments[0])
    return -z.smooth(kernels.logistic(1 - labels), 1.0)  # the sign of z swaps the labels


def _utility(name: str, parameter: Parameter | None, formula: str, *parts: Any) -> Function:
    value, extents, model = parts
    return Function(
        name,
        parameter,
        (Slot.SCENARIOS,),
        formula,
        value,
        extents,
        Curvature.CONCAVE,
        model=model,
        bends=partial(scenario_bends, rises=True),
        check=check_pairs,
        screened=True,
    )


_EXPONENT = _utility(
    "exp_eut",
    RATE,
    "ln E exp(r L)",
    _log_mean_exp,
    lambda call: _extents(call, offset=1 / call.parameter, degree=0),
    lambda call, model: _loss(call, model).smooth(kernels.LOG_MEAN_EXP, 1 / call.parameter),
)
_LIKELIHOOD = _utility(
    "logexp_sum",
    None,
    "E [b A x - ln(1 + exp(A x))]: the mean log-likelihood of the labels b",
    _likelihood,
    lambda call: _extents(call, offset=1.0, degree=0),
    _likelihood_model,
)

FUNCTIONS = (
    exponential(replace(_EXPONENT, curvature=Curvature.CONVEX), "-E exp(r L)"),
    _utility(
        "log_eut",
        None,
        "E ln(-L); every gain must be positive",
        _of_gains(lambda gains, _: np.log(gains)),
        lambda call: _extents(call, degree=0),
        _log_model,
    ),
    _utility(
        "pow_eut",
        Parameter("r", high=1),
        "r E (-L)^r; every gain must be positive",
        _of_gains(lambda gains, r: r * gains**r),
        lambda call: _extents(call, degree=call.parameter),
        _power_model,
    ),
    replace(_LIKELIHOOD, check=check_labelled, classifies=True),
)
