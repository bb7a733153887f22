"""Drawdown of one path or of several. As in PSG, the first row's loss never counts."""

import math
from dataclasses import replace

import numpy as np

from psgrun.functions import kernels
from psgrun.functions.derive import Combination, Measure, family, measure_model
from psgrun.functions.distribution import Distribution, Sample
from psgrun.functions.families.moments import MEAN
from psgrun.functions.families.tails import CVAR, MAXIMUM
from psgrun.functions.families.weighted_tails import ENTROPIC
from psgrun.functions.record import Curvature


def _of_drawdowns(measure: Measure, losses: list[Distribution], level: float) -> float:
    totals = np.cumsum([z.listed().values for z in losses], axis=1)
    drawdowns = totals - np.minimum.accumulate(totals, axis=1)
    return measure.value(Sample(drawdowns.ravel()), level)


_MEAN = replace(MEAN, curvature=Curvature.CONVEX)
_ULCER = Measure(
    "sqrt(E Z^2)",
    lambda z, _: math.sqrt(z.mean_square()),
    lambda z, _, model: z.smooth(kernels.norm(2), model.size),
)
_PATHS = Combination(
    "{}, with the drawdowns of all paths in place of Z",
    _of_drawdowns,
    lambda measure, losses, level, model: measure_model(
        measure, model.drawdowns(losses, measure in (ENTROPIC, _ULCER)), level, model
    ),
    rises=False,
)
_PATH = replace(_PATHS, formula="{}, with the drawdowns in place of Z", variadic=False)

FUNCTIONS = (
    *family(MAXIMUM, "drawdown_dev_max", combination=_PATH),
    *family(_MEAN, "drawdown_dev_avg", combination=_PATH),
    *family(CVAR, "cdar_dev", combination=_PATH),
    *family(ENTROPIC, "edar_dev", combination=_PATH),
    *family(_ULCER, "ulcer_dev", combination=_PATH),
    *family(MAXIMUM, "drawdownmulti_dev_max", combination=_PATHS),
    *family(_MEAN, "drawdownmulti_dev_avg", combination=_PATHS),
    *family(CVAR, "cdarmulti_dev", combination=_PATHS),
)
