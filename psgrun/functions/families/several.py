"""Measures of several scenario matrices at once."""

from dataclasses import replace

import cvxpy as cp

from psgrun.functions.derive import Combination, Measure, family, measure_model
from psgrun.functions.distribution import largest
from psgrun.functions.families.moments import MEAN
from psgrun.functions.families.quantiles import EXCEEDANCE, VALUE_AT_RISK
from psgrun.functions.families.tails import CVAR
from psgrun.functions.primitives import Expression, Loss, Primitives
from psgrun.functions.record import Curvature


def _worst_model(
    measure: Measure, losses: list[Loss], level: float, model: Primitives
) -> Expression:
    return cp.max(cp.hstack([measure_model(measure, z, level, model) for z in losses]))


_LARGEST = Combination(
    "{}, for the largest of the matrices' Z in each row",
    lambda measure, losses, parameter: measure.value(largest(losses), parameter),
    lambda measure, losses, level, model: measure_model(
        measure, model.largest(losses), level, model
    ),
)
_WORST = Combination(
    "largest over the matrices of: {}",
    lambda measure, losses, level: max(measure.value(z, level) for z in losses),
    _worst_model,
    listed=False,
)
_MEAN = replace(MEAN, curvature=Curvature.CONVEX)

ROW_BY_ROW = (
    *family(_MEAN, "avg_max_risk", "avg_max_dev", combination=_LARGEST),
    *family(CVAR, "cvar_max_risk", "cvar_max_dev", combination=_LARGEST),
    *family(EXCEEDANCE, "prmulti_pen", "prmulti_dev", combination=_LARGEST),
)
FUNCTIONS = (
    *ROW_BY_ROW,
    *family(CVAR, "max_cvar_risk", "max_cvar_dev", combination=_WORST),
    *family(VALUE_AT_RISK, "max_var_risk", "max_var_dev", combination=_WORST),
)
