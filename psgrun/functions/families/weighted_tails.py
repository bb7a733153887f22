"""Entropic VaR and Gini's mean difference, which weigh every loss by its size or its rank."""

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.functions import kernels
from psgrun.functions.derive import Measure, family
from psgrun.functions.distribution import Sample
from psgrun.functions.families.tails import cvar, cvar_model
from psgrun.functions.primitives import Expression, Loss, Primitives
from psgrun.functions.record import LEVEL


def _entropic(z: Sample, level: float) -> float:
    if level in (0, 1):
        return cvar(z, level)
    return kernels.entropic(level).expand(z.values, z.probability).value


def _entropic_model(z: Loss, level: float, model: Primitives) -> Expression:
    p = z.probability
    if level == 0 or 1 - level <= p.min(where=p > 0, initial=1):  # the mean, or the largest loss
        return cvar_model(z, level)
    return z.smooth(kernels.entropic(level), model.size)


def _gini_weights(z: Floats, p: Floats) -> Floats:
    """A loss counts for each loss below it, and against each above it."""
    order = np.argsort(z)
    weights = np.empty(len(z))
    weights[order] = 2 * np.cumsum(p[order]) - p[order] - p.sum()
    return 2 * p * weights


ENTROPIC = Measure(
    "EVaR of Z: least over t > 0 of t ln(E exp(Z / t) / (1 - level))",
    _entropic,
    _entropic_model,
    LEVEL,
    rises=True,
    listed=True,
    tail=True,
)
_GINI = Measure(
    "E abs(Z - Z') over independent pairs of rows",
    lambda z, _: float(_gini_weights(z.values, z.probability) @ z.values),
    lambda z, *_: z.weighted(kernels.Spectrum(_gini_weights)),
    listed=True,
    ranked=True,
)

FUNCTIONS = (
    *family(ENTROPIC, "evar_risk", "evar_dev"),
    *family(_GINI, "", "gini_dev", gains=False),
)
