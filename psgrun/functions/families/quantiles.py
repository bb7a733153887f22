"""VaR and the probability of exceeding. Both join the sorted losses by straight lines."""

import math

from psgrun.functions.derive import Measure, family
from psgrun.functions.distribution import Distribution
from psgrun.functions.families.tails import ON_THRESHOLD
from psgrun.functions.record import LEVEL, THRESHOLD


def _value_at_risk(z: Distribution, level: float) -> float:
    top = z.quantile(level)
    split = z.split(top - 16 * math.ulp(max(abs(top), z.noise)))
    if level == 1 or split.below == -math.inf:
        return top
    share = min(max((level - (1 - split.tail)) / split.first, 0), 1)
    return top - (1 - share) * (top - split.below)


def _exceedance(z: Distribution, w: float) -> float:
    split = z.split(w + ON_THRESHOLD * z.noise)
    if split.below == -math.inf:
        return 1.0
    if split.above == math.inf:
        return 0.0
    return split.tail - split.first * max(w - split.below, 0) / (split.above - split.below)


VALUE_AT_RISK = Measure(
    "interpolated VaR of Z at the level",
    _value_at_risk,
    lambda z, level, _: z.quantile(level),
    LEVEL,
    rises=True,
    discrete=True,
)
EXCEEDANCE = Measure(
    "interpolated probability that Z > w",
    _exceedance,
    None,
    THRESHOLD,
    degree=0,
    rises=True,
    discrete=True,
    inverse=VALUE_AT_RISK,
)

FUNCTIONS = (
    *family(VALUE_AT_RISK, "var_risk", "var_dev"),
    *family(EXCEEDANCE, "pr_pen", "pr_dev"),
)
