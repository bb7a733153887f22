"""CVaR, the maximum, and the buffered probability that inverts CVaR."""

from psgrun.functions.derive import Measure, family
from psgrun.functions.distribution import Distribution
from psgrun.functions.primitives import Expression, Loss, Primitives
from psgrun.functions.record import LEVEL, THRESHOLD

# Optima put losses exactly on a probability's threshold, where it jumps. A loss this close,
# relative to the terms that it is summed from, counts as on it.
ON_THRESHOLD = 1e-9


def cvar(z: Distribution, level: float) -> float:
    if level == 0:
        return z.mean()
    threshold = z.quantile(level)
    return threshold if level == 1 else threshold + z.hinge(threshold) / (1 - level)


def cvar_model(z: Loss, level: float, _: Primitives | None = None) -> Expression:
    """min over c of c + E (Z - c)+ / (1 - level) (Rockafellar and Uryasev)."""
    if level == 0:
        return z.mean()
    p = z.probability
    if 1 - level <= (p.min() or p.min(where=p > 0, initial=1)):
        return z.maximum(possible_only=True)
    threshold = z.threshold(level)
    return threshold + z.hinge(threshold) / (1 - level)


def buffered_probability(z: Distribution, w: float) -> float:
    if z.quantile(1) <= w + ON_THRESHOLD * z.noise:
        return 0.0
    # The best c is the quantile at level 1 - bPOE, so each estimate gives a better one.
    best = 1.0
    while (c := z.quantile(1 - best)) < w and (ratio := z.hinge(c) / (w - c)) < best:
        best = ratio
    return best


CVAR = Measure(
    "CVaR of Z: min over c of c + E (Z - c)+ / (1 - level)",
    cvar,
    cvar_model,
    LEVEL,
    rises=True,
    tail=True,
)
MAXIMUM = Measure("max Z", lambda z, _: z.maximum(), lambda z, *_: z.maximum(), rises=True)
_BUFFERED = Measure(
    "min over c < w of E (Z - c)+ / (w - c), at most 1",
    buffered_probability,
    None,
    THRESHOLD,
    degree=0,
    rises=True,
    inverse=CVAR,
)

FUNCTIONS = (
    *family(CVAR, "cvar_risk", "cvar_dev"),
    *family(MAXIMUM, "max_risk", "max_dev"),
    *family(_BUFFERED, "bpoe", "bpoe_dev"),
)
