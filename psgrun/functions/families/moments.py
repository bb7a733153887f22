"""Means, partial moments, absolute and standard measures, and the regression errors."""

import math

import cvxpy as cp

from psgrun.functions import kernels
from psgrun.functions.derive import Measure, family
from psgrun.functions.distribution import Distribution, Sample
from psgrun.functions.primitives import Expression, Loss, MatrixLoss, Primitives
from psgrun.functions.record import INNER_LEVEL, POWER, THRESHOLD, Curvature


def _centred(z: Distribution) -> Distribution:
    return z.moved(1, -z.mean())


def _mean_absolute(z: Distribution) -> float:
    return z.hinge(0) + z.moved(-1).hinge(0)


def _mean_absolute_model(z: Loss) -> Expression:
    """|Z| = 2 Z+ - Z."""
    return 2 * z.hinge() - z.mean()


def _stochastic_norm(z: Sample, q: float) -> float:
    return kernels.norm(q).expand(z.values, z.probability).value


def _stochastic_norm_model(z: MatrixLoss, q: float, model: Primitives) -> Expression:
    if q == 1:
        return _mean_absolute_model(z)
    return cp.norm(z.factor()) if q == 2 else z.smooth(kernels.norm(q), model.size)


MEAN = Measure(
    "E Z",
    lambda z, _: z.mean(),
    lambda z, *_: z.mean(),
    curvature=Curvature.LINEAR,
    rises=True,
    moments=True,
)
_PARTIAL = Measure(
    "E (Z - w)+", lambda z, w: z.hinge(w), lambda z, w, _: z.hinge(w), THRESHOLD, rises=True
)
_PARTIAL_SQUARE = Measure(
    "E ((Z - w)+)^2",
    lambda z, w: z.hinge(w, 2),
    lambda z, w, _: z.squared_hinge(w),
    THRESHOLD,
    degree=2,
    rises=True,
)
_ABSOLUTE = Measure(
    "E abs(Z)", lambda z, _: _mean_absolute(z), lambda z, *_: _mean_absolute_model(z), error=True
)
_ABSOLUTE_RISK = Measure(
    "E Z + E abs(Z - E Z)",
    lambda z, _: z.mean() + _mean_absolute(_centred(z)),
    lambda z, *_: z.mean() + 2 * z.centred(z).hinge(),
)
_SQUARE = Measure(
    "E Z^2",
    lambda z, _: z.mean_square(),
    lambda z, *_: cp.sum_squares(z.factor()),
    degree=2,
    moments=True,
    squares=True,
    error=True,
)
_ROOT_SQUARE = Measure(
    "sqrt(E Z^2)",
    lambda z, _: math.sqrt(z.mean_square()),
    lambda z, *_: cp.norm(z.factor()),
    moments=True,
    squares=True,
    error=True,
)
_STANDARD_RISK = Measure(
    "E Z + sqrt(E (Z - E Z)^2)",
    lambda z, _: z.mean() + math.sqrt(_centred(z).mean_square()),
    lambda z, *_: z.mean() + cp.norm(z.centred(z).factor()),
    moments=True,
)
_QUANTILE_ERROR = Measure(
    "E [level Z+ + (1 - level) (-Z)+]",
    lambda z, level: level * z.hinge(0) + (1 - level) * z.moved(-1).hinge(0),
    lambda z, level, _: z.hinge() - (1 - level) * z.mean(),
    INNER_LEVEL,
    error=True,
)
_NORM = Measure(
    "(E abs(Z)^q)^(1/q)", _stochastic_norm, _stochastic_norm_model, POWER, listed=True, error=True
)

FUNCTIONS = (
    *family(MEAN, "avg"),
    *family(_PARTIAL, "pm_pen", "pm_dev"),
    *family(_PARTIAL_SQUARE, "pm2_pen", "pm2_dev"),
    *family(_ABSOLUTE, "meanabs_pen meanabs_err", "meanabs_dev", gains=False),
    *family(_ABSOLUTE_RISK, "meanabs_risk"),
    *family(_SQUARE, "meansquare meansquare_err", "variance", gains=False),
    *family(_ROOT_SQUARE, "st_pen st_err", "st_dev", gains=False),
    *family(_STANDARD_RISK, "st_risk"),
    *family(_QUANTILE_ERROR, "kb_err", "kb_err_dev"),
    *family(_NORM, "lp_norm_stochastic", gains=False),
)
