"""Measures of a normal loss with mean m and standard deviation s."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from psgrun.common.arrays import Floats
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.families.components import diagonal
from psgrun.functions.families.normal_losses import check_normals
from psgrun.functions.families.quadratic import form
from psgrun.functions.families.utilities import exponential
from psgrun.functions.primitives import Expression, Primitives
from psgrun.functions.record import (
    INNER_LEVEL,
    RATE,
    THRESHOLD,
    Call,
    Curvature,
    Function,
    Magnitude,
    Parameter,
    Slot,
)
from psgrun.functions.tables import one_row

_MEAN_ABSOLUTE = math.sqrt(2 / math.pi)  # of a standard normal


@dataclass(frozen=True)
class _NormalMeasure:
    formula: str
    value: Callable[[float, float, float], float]  # of m, s and the parameter
    model: Callable[[Any, Any, float], Expression] | None  # of m, a vector of length s, and it
    parameter: Parameter | None = None
    degree: float = 1
    spread: Callable[[float], float] | None = None  # k, if the value is m + k s
    is_round: bool = False  # it depends on m^2 + s^2 alone, and m is then part of the vector


def _mean_plus(
    formula: str, k: Callable[[float], float], parameter: Parameter | None
) -> _NormalMeasure:
    return _NormalMeasure(
        formula,
        lambda m, s, level: m + k(level) * s,
        lambda m, v, level: m + k(level) * cp.norm(v),
        parameter,
        spread=k,
    )


def _tail_mean(level: float) -> float:
    return math.exp(-(ndtri(level) ** 2) / 2) / math.sqrt(2 * math.pi) / (1 - level)


_CVAR = _mean_plus("m + s phi(z) / (1 - level), with z = Phi^-1(level)", _tail_mean, INNER_LEVEL)
_VAR = _mean_plus("m + s Phi^-1(level); concave for a level below 0.5", ndtri, INNER_LEVEL)
_STANDARD = _mean_plus("m + s", lambda _: 1.0, None)
_ABSOLUTE = _mean_plus("m + s sqrt(2 / pi)", lambda _: _MEAN_ABSOLUTE, None)
_SPREADS = _mean_plus("m + k s", lambda k: k, None)
_PROBABILITY = _NormalMeasure(
    "Phi((m - w) / s); optimized only where it is 0.5 at most",
    lambda m, s, w: float(ndtr((m - w) / s) if s else m > w),
    None,
    THRESHOLD,
    degree=0,
)
_SQUARE = _NormalMeasure(
    "m^2 + s^2",
    lambda m, s, _: m * m + s * s,
    lambda m, v, _: cp.sum_squares(v),
    degree=2,
    is_round=True,
)
_ROOT = _NormalMeasure(
    "sqrt(m^2 + s^2)", lambda m, s, _: math.hypot(m, s), lambda m, v, _: cp.norm(v), is_round=True
)
_EXPONENT = _NormalMeasure(
    "r m + r^2 s^2 / 2",
    lambda m, s, r: r * m + (r * s) ** 2 / 2,
    lambda m, v, _: m + cp.sum_squares(v) / 2,
    RATE,
    degree=0,
)


@dataclass(frozen=True)
class _NormalVariant:
    measure: _NormalMeasure
    dependent: bool
    sign: int  # m is this times the mean loss: -1 for a gain, 0 when centred

    def record(self, name: str) -> Function:
        mean = {1: "b - a . x", -1: "a . x - b", 0: "0"}[self.sign]
        return Function(
            name,
            self.measure.parameter,
            (Slot.MATRIX, Slot.MATRIX),
            f"{self.measure.formula}; m = {mean}",
            self.value,
            self.extents,
            Curvature.CONVEX,
            model=self.model if self.measure.model else None,
            level_set=None if self.measure.model else self.level_set,
            bends=self.bends if self.measure.spread else None,
            check=self.check,
            highest_bound=math.inf if self.measure.model else 0.5,
        )

    def _mean(self, call: Call) -> tuple[Floats, float]:
        fold = call.arguments[0]
        return -self.sign * fold.dense()[0], self.sign * fold.benchmark()[0]

    def _root(self, call: Call) -> Any:
        """R such that s is the length of R (x, -1)."""
        fold = call.arguments[1]
        if self.dependent:
            return form(fold)[0].root
        return diagonal(np.sqrt(np.append(fold.dense()[0], fold.benchmark())))

    def value(self, call: Call, at: Evaluator) -> float:
        slopes, constant = self._mean(call)
        m = float(slopes @ at.of(call.arguments[0].columns) + constant)
        s = np.linalg.norm(self._root(call) @ np.append(at.of(call.arguments[1].columns), -1))
        return self.measure.value(m, float(s), call.parameter)

    def model(self, call: Call, model: Primitives) -> Expression:
        assert self.measure.model is not None
        size = 1 / call.parameter if self.measure.parameter is RATE else model.size
        slopes, constant = self._mean(call)
        m = model.affine(call.arguments[0].columns, slopes / size, constant / size)
        root = self._root(call) / size
        if self.measure.is_round and self.sign:
            by_name = dict(zip(call.arguments[0].columns, slopes / size, strict=True))
            mean = np.array([[*map(by_name.get, call.arguments[1].columns), -constant / size]])
            root = (
                sparse.vstack([mean, root], "csr")
                if sparse.issparse(root)
                else np.vstack([mean, root])
            )
        constants = -(root @ np.eye(1, root.shape[1], root.shape[1] - 1)[0])
        v = model.affine(call.arguments[1].columns, root[:, :-1], constants)
        return self.measure.model(m, v, call.parameter)

    def level_set(self, call: Call, bound: float) -> tuple[Call, float]:
        spreads = replace(self, measure=_SPREADS).record(call.function.name)
        k = -ndtri(min(max(bound, 1e-300), 0.5))
        limit = math.inf if bound > 1 else -math.inf if bound < 0 else call.parameter
        return replace(call, function=spreads, parameter=float(k)), limit

    def extents(self, call: Call) -> tuple[Magnitude, ...]:
        slopes, constant = self._mean(call)
        sizes = np.sqrt((self._root(call) ** 2).sum(axis=0))
        shift = abs(call.parameter) if self.measure.parameter is THRESHOLD else 0.0
        shift += 1 / call.parameter if self.measure.parameter is RATE else 0.0
        degree = self.measure.degree
        return (
            Magnitude(call.arguments[0].columns, np.abs(slopes), abs(constant) + shift, degree),
            Magnitude(call.arguments[1].columns, sizes[:-1], sizes[-1] + shift, degree),
        )

    def bends(self, call: Call) -> tuple[Curvature, str]:
        assert self.measure.spread is not None
        if self.measure.spread(call.parameter) < 0:
            return Curvature.CONCAVE, "its level is below 0.5"
        return Curvature.CONVEX, ""

    def check(self, call: Call) -> tuple[str, ...]:
        one_row(call)
        check_normals(call, call.arguments[0], call.arguments[1], self.dependent)
        return ()


def _family(measure: _NormalMeasure, plain: str, centred: str, gains: bool) -> Iterator[Function]:
    for kind, dependent in (("ni", False), ("nd", True)):
        for name, sign in ((plain, 1), (centred, 0)):
            if name:
                yield _NormalVariant(measure, dependent, sign).record(name.format(kind))
            if name and gains:
                yield _NormalVariant(measure, dependent, -sign).record(f"{name.format(kind)}_g")


FUNCTIONS = (
    *_family(_CVAR, "cvar_risk_{}", "cvar_{}_dev", gains=True),
    *_family(_VAR, "var_risk_{}", "var_{}_dev", gains=True),
    *_family(_PROBABILITY, "pr_pen_{}", "pr_{}_dev", gains=True),
    *_family(_SQUARE, "meansquare_{}", "variance_{}", gains=False),
    *_family(_ROOT, "st_pen_{}", "st_{}_dev", gains=False),
    *_family(_STANDARD, "st_risk_{}", "", gains=True),
    *_family(_ABSOLUTE, "meanabs_risk_{}", "", gains=True),
    *_family(_ABSOLUTE, "", "meanabs_{}_dev", gains=False),
    *(
        exponential(exponent, "-exp(r m + r^2 s^2 / 2); m = b - a . x")
        for exponent in _family(_EXPONENT, "exp_eut_{}", "", gains=False)
    ),
)
