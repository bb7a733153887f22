"""Mixtures of CVaRs: second-order CVaR, its error, and the Rockafellar error."""

from functools import partial

import numpy as np
from scipy.special import xlogy

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.functions.derive import Measure, check_pairs, family, loss_extents
from psgrun.functions.distribution import Sample, worst_rows
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.families.tails import buffered_probability
from psgrun.functions.kernels import Spectrum
from psgrun.functions.primitives import Expression, Loss, Primitives
from psgrun.functions.record import LEVEL, LEVEL_BELOW_ONE, Call, Curvature, Function, Slot
from psgrun.functions.tables import require_rows, scenario_bends


def _integral_weights(z: Floats, p: Floats, tail: float) -> Floats:
    """Weights g with g . Z = the integral of CVaR_s(Z) over the last `tail` of the levels s."""
    if tail == 0:
        return 0 * p
    order = worst_rows(z, p, tail)
    beyond = np.minimum(np.cumsum(p[order]), tail)
    weights = np.zeros(len(z))
    weights[order] = np.diff(beyond - xlogy(beyond, beyond / tail), prepend=0)
    return weights


def _risk_weights(level: float, z: Floats, p: Floats) -> Floats:
    return _integral_weights(z, p, 1 - level) / (1 - level)


def _positive_weights(z: Floats, p: Floats) -> Floats:
    return _integral_weights(z, p, buffered_probability(Sample(z, p), 0))


def _positive_levels(z: Floats) -> Floats:
    """The integral of S(u) / u from k - 1 to k, as far as S is positive. S is linear there."""
    earlier, before = np.arange(len(z)), np.append(0, np.cumsum(z[:-1]))
    reach = np.clip(before / np.where(z < 0, -z, np.inf), 0, 1) + (z >= 0)
    logs = np.log1p(reach / np.maximum(earlier, 1))
    own = reach - earlier * logs
    return np.array([(logs - own) * (earlier > 0), own]) / len(z)


_POSITIVE_TAILS = Spectrum(_positive_weights, _positive_levels)  # the integral of CVaR_s(Z)+


def _error(z: Sample, level: float) -> float:
    return float(_positive_weights(z.values, z.probability) @ z.values) / (1 - level) - z.mean()


def _risk(z: Sample, level: float) -> float:
    if level == 1:
        return z.quantile(1)
    return float(_risk_weights(level, z.values, z.probability) @ z.values)


def _risk_model(z: Loss, level: float, _: Primitives) -> Expression:
    if level == 1:
        return z.maximum(possible_only=True)
    return z.weighted(Spectrum(partial(_risk_weights, level)))


_RISK = Measure(
    "mean of CVaR_s(Z) over s from the level to 1",
    _risk,
    _risk_model,
    LEVEL,
    rises=True,
    listed=True,
    ranked=True,
)
_ERROR = Measure(
    "integral of CVaR_s(Z)+ over s from 0 to 1, over (1 - level), less E Z",
    _error,
    lambda z, level, _: z.weighted(_POSITIVE_TAILS) / (1 - level) - z.mean(),
    LEVEL_BELOW_ONE,
    listed=True,
    error=True,
    ranked=True,
)


def _mix(call: Call) -> tuple[Floats, Floats]:
    weights, levels = call.arguments[1].dense()
    return weights[weights > 0] / weights.sum(), levels[weights > 0]


def _check_mix(call: Call) -> tuple[str, ...]:
    table = call.arguments[1]
    weights, levels = require_rows(call, table, 2, 2)
    if (weights < 0).any() or not weights.any() or ((levels <= 0) | (levels >= 1)).any():
        message = (
            f"{table.label} needs weights of 0 or more in its first row, not all 0, "
            "and levels strictly between 0 and 1 in its second"
        )
        raise InputError(message, call.span)
    return check_pairs(call)


def _rockafellar(call: Call, at: Evaluator) -> float:
    """By duality, the largest t (sum of l_k CVaR at level 1 - t (1 - level_k)) less E Z."""
    z = at.listed(call)
    weights, levels = _mix(call)
    order = np.argsort(-z.values)
    mass = np.append(0, np.cumsum(z.probability[order]))
    total = np.append(0, np.cumsum((z.probability * z.values)[order]))
    # The dual is concave and piecewise linear in t, so its maximum is at a corner.
    tails = 1 - levels
    corners = np.minimum(np.outer(1 / tails, mass).ravel(), 1 / tails.max())
    dual = sum(
        weight / tail * np.interp(corners * tail, mass, total)
        for weight, tail in zip(weights, tails, strict=True)
    )
    return float(np.max(dual) - total[-1])


def _rockafellar_model(call: Call, model: Primitives) -> Expression:
    z = model.loss(call.arguments[0])
    parts = [(weight, level, z.threshold(level)) for weight, level in zip(*_mix(call), strict=True)]
    model.require(sum(weight * c for weight, _, c in parts) == 0)
    return sum(weight / (1 - level) * z.hinge(c) for weight, level, c in parts) - z.mean()


FUNCTIONS = (
    *family(_RISK, "cvar2_risk", "cvar2_dev"),
    *family(_ERROR, "cvar2_err"),
    Function(
        "ro_err",
        None,
        (Slot.SCENARIOS, Slot.TABLE),
        "min of sum l_k E (L - c_k)+ / (1 - level_k) - E L with sum l_k c_k = 0; "
        "K has the rows l and level",
        _rockafellar,
        loss_extents,
        Curvature.CONVEX,
        model=_rockafellar_model,
        bends=scenario_bends,
        is_error=True,
        check=_check_mix,
        screened=True,
    ),
)
