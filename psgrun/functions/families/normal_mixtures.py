"""Partial moments of a normal loss, and measures of several: mixed, or independent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtr

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.data.fold import Fold
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.families.components import diagonal
from psgrun.functions.families.distances import check_components
from psgrun.functions.families.normal_losses import (
    NormalLosses,
    check_normals,
)
from psgrun.functions.families.normal_tails import (
    mean_absolute,
    mixture_cvar,
    mixture_mean,
    mixture_quantile,
    partial_moment,
    partial_square,
    scores,
)
from psgrun.functions.families.shares import shares_at
from psgrun.functions.kernels import Taylor
from psgrun.functions.primitives import Expression, Primitives
from psgrun.functions.record import (
    INNER_LEVEL,
    THRESHOLD,
    Call,
    Curvature,
    Function,
    Magnitude,
    Parameter,
    Slot,
    UndefinedError,
)
from psgrun.functions.rows import matrix_rows
from psgrun.functions.tables import one_row


@dataclass(frozen=True)
class _Measure:
    formula: str
    parameter: Parameter | None
    expand: Callable[[NormalLosses, Floats, float], Taylor] | None = None  # if it is convex
    value: Callable[..., float] | None = None  # otherwise: of m, s, the weights and the parameter
    degree: float = 1
    is_single: bool = False


@dataclass(frozen=True)
class _Variant:
    measure: _Measure
    sign: int
    dependent: bool

    def record(self, name: str) -> Function:
        mean, measure = {1: "b - a . x", -1: "a . x - b", 0: "0"}[self.sign], self.measure
        return Function(
            name,
            measure.parameter,
            (Slot.MATRIX, Slot.MATRIX),
            f"{measure.formula}; m = {mean}",
            self.value,
            self.extents,
            Curvature.CONVEX if measure.expand else Curvature.NEITHER,
            model=self.model if measure.expand else None,
            check=self.check,
            screened=True,
            variadic=self.dependent and not measure.is_single,
        )

    def _losses(self, call: Call) -> list[NormalLosses]:
        """One for all rows, or with covariances, one per row."""
        means, *spreads = call.arguments
        if len(spreads) == 1:
            return [NormalLosses(means, spreads[0], self.sign, self.dependent)]
        places = matrix_rows(means, np.arange(len(spreads))).tolist()
        rows = (Fold(means.matrix, ((k, k + 1),), means.label) for k in places)
        return [NormalLosses(*pair, self.sign, True) for pair in zip(rows, spreads, strict=True)]

    def value(self, call: Call, at: Evaluator) -> float:
        x, losses = at.of(call.arguments[0].columns), self._losses(call)
        if self.measure.expand:
            return self.measure.expand(losses[0], x, call.parameter).value
        assert self.measure.value is not None
        m, s = np.hstack([one.at(x) for one in losses])
        return float(self.measure.value(m, s, call.arguments[0].probability(), call.parameter))

    def model(self, call: Call, model: Primitives) -> Expression:
        (losses,), expand = self._losses(call), self.measure.expand
        assert expand is not None
        return model.convex(losses.means.columns, lambda x: expand(losses, x, call.parameter))

    def extents(self, call: Call) -> tuple[Magnitude, ...]:
        shift = abs(call.parameter) if self.measure.parameter is THRESHOLD else 0.0
        return tuple(one.magnitude(shift, self.measure.degree) for one in self._losses(call))

    def check(self, call: Call) -> tuple[str, ...]:
        means, *spreads = call.arguments
        if self.measure.is_single:
            one_row(call)
        elif self.dependent and means.row_count != len(spreads):
            message = f"{call.name} needs a covariance for each of the rows of {means.label}"
            counts = f"which has {means.row_count:,}, and got {len(spreads):,}"
            raise InputError(f"{message}, {counts}", call.span)
        for spread in spreads:
            check_normals(call, means, spread, self.dependent)
        return ()


def _family(measure: _Measure, plain: str, centred: str = "") -> Iterator[Function]:
    """A name with {} stands for both `ni` and `nd`. Without a centred form it has no `_g`."""
    for kind in ("ni", "nd") if "{}" in plain else ("ni",):
        forms = ((plain, 1), (f"{plain}_g", -1), (centred, 0), (f"{centred}_g", 0))
        for name, sign in forms if centred else forms[:1]:
            yield _Variant(measure, sign, kind == "nd").record(name.format(kind))


def _by_weights(name: str, sign: int) -> Function:
    """The least of functions that are linear in x, and so concave."""

    def negated(call: Call, x: Floats) -> Taylor:
        losses, tail = NormalLosses(call.arguments[0], call.arguments[1], -sign), 1 - call.parameter
        m, s = losses.slopes[0], np.sqrt(losses.variances[0])
        c = mixture_quantile(m, s, x, tail)[0]
        parts = partial_moment(m - c, s)
        root = parts.m / np.sqrt(tail * max(float(x @ parts.mm), 0) or np.inf)
        value, slopes = -c - float(x @ parts.value) / tail, -parts.value / tail
        return Taylor.of_variables(value, slopes, lambda k: np.outer(root[k], root[k]))

    def value(call: Call, at: Evaluator) -> float:
        x = shares_at(at, call.arguments[0].columns)
        if x.sum() < (1 - call.parameter) * (1 - 1e-9):
            raise UndefinedError(f"the weights sum to {x.sum():g}, which is less than 1 - level")
        return -negated(call, x).value

    def model(call: Call, model: Primitives) -> Expression:
        columns = call.arguments[0].columns
        ones = np.ones(len(columns))
        model.require(model.affine(columns, diagonal(ones), 0.0) >= 0)
        model.require(model.affine(columns, ones, call.parameter - 1) >= 0)
        return -model.convex(columns, lambda x: negated(call, x))

    def extents(call: Call) -> tuple[Magnitude, ...]:
        top = float(NormalLosses(*call.arguments).magnitude(0, 1).slopes.max())
        columns = call.arguments[0].columns
        return (Magnitude(columns, np.full(len(columns), top), top),)

    return Function(
        name,
        INNER_LEVEL,
        (Slot.MATRIX, Slot.MATRIX),
        f"CVaR of the mixture, by the weights x, of normals with the means {'-' * (sign < 0)}a_i "
        "and the second matrix's variances",
        value,
        extents,
        Curvature.CONCAVE,
        model=model,
        check=check_components,
        screened=True,
    )


_PARTIAL = _Measure(
    "E (Z - w)+ for normal Z", THRESHOLD, mixture_mean(partial_moment), is_single=True
)
_SQUARE = _Measure(
    "E ((Z - w)+)^2 for normal Z", THRESHOLD, mixture_mean(partial_square), degree=2, is_single=True
)
_ABSOLUTE = _Measure("E abs(Z) for normal Z", None, mixture_mean(mean_absolute), is_single=True)
_ANY = _Measure(
    "probability that any of the independent losses, one per row of means, exceeds w",
    THRESHOLD,
    value=lambda m, s, _, w: -np.expm1(log_ndtr(-scores(m - w, s)).sum()),
    degree=0,
)
_EXCEEDANCE = _Measure(
    "probability that the mixture exceeds w",
    THRESHOLD,
    value=lambda m, s, p, w: p @ ndtr(scores(m - w, s)),
    degree=0,
)
_VAR = _Measure(
    "the mixture's quantile at the level",
    INNER_LEVEL,
    value=lambda m, s, p, level: mixture_quantile(m, s, p, 1 - level)[0],
)
_MIXED_PARTIAL = replace(_PARTIAL, formula="E (Z - w)+ for the mixture Z", is_single=False)

OF_ONE = (
    *_family(_PARTIAL, "pm_pen_{}", "pm_{}_dev"),
    *_family(_SQUARE, "pm2_pen_{}", "pm2_{}_dev"),
    *_family(_ABSOLUTE, "meanabs_pen_{}"),
)
FUNCTIONS = (
    *_family(_MIXED_PARTIAL, "avg_pm_pen_ni", "avg_pm_ni_dev"),
    *_family(
        _Measure("CVaR of the mixture", INNER_LEVEL, mixture_cvar),
        "avg_cvar_risk_ni",
        "avg_cvar_ni_dev",
    ),
    *_family(_EXCEEDANCE, "avg_pr_pen_ni", "avg_pr_ni_dev"),
    *_family(_VAR, "avg_var_risk_ni", "avg_var_ni_dev"),
    _by_weights("wcvar_ni", 1),
    _by_weights("wcvar_ni_g", -1),
    *_family(_ANY, "prmulti_pen_{}", "prmulti_{}_dev"),
)
ROW_BY_ROW = tuple(f for f in FUNCTIONS if not (f.variadic or f.name.startswith("wcvar")))
