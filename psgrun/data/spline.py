"""A sum of piecewise polynomials, one per column of a matrix.

The user's variables are the coefficients of raw powers of x in each piece, which are badly scaled
and tied by smoothness. Solving therefore uses B-splines, and converts back.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from math import comb, factorial
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix

_LARGEST_DENSE = 20_000_000  # entries of a design matrix


@dataclass(frozen=True)
class Shape:
    degree: int
    pieces: int
    smoothing: int  # how many derivatives, from the 0th, agree at each knot
    limit: float | None = None  # on the distance from the middle, at the knots and the ends


@dataclass(frozen=True)
class Factor:
    name: str
    shape: Shape
    knots: tuple[float, ...]  # inner ones, not falling; a row on a knot is in the piece after it
    low: float  # the ends of the data that the coefficients are fitted on
    high: float

    @cached_property
    def breaks(self) -> Floats:
        """The distinct knots between two ends that lie strictly outside them."""
        inner = np.unique(self.knots)
        low, high = min((self.low, *inner[:1])), max((self.high, *inner[-1:]))
        margin = (high - low) / self.shape.pieces or abs(low) or 1.0
        low -= margin * (low in inner or low == high)
        return np.concatenate([[low], inner, [high + margin * (high in inner)]])

    @cached_property
    def anchors(self) -> Floats:
        """Where each piece starts. One of no width starts with the next, and repeats it."""
        return np.array([self.breaks[0], *self.knots])

    def rounding(self) -> float:
        """About how much of its range a fit may lose when its raw coefficients are rounded."""
        typical_width = (self.breaks[-1] - self.breaks[0]) / (len(self.breaks) - 1)
        ratio = min(np.abs(self.breaks).max() / typical_width, 1e15)
        return float(ratio**self.shape.degree * np.finfo(float).eps)

    def b_splines(self) -> Any:
        """All B-splines of the factor, as one SciPy spline with a value for each."""
        from scipy.interpolate import BSpline  # slow to import, and few statements need it

        order = self.shape.degree + 1
        repeats = [order, *[order - self.shape.smoothing] * (len(self.breaks) - 2), order]
        knots = np.repeat(self.breaks, repeats)
        return BSpline(knots, np.eye(len(knots) - order), self.shape.degree)


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """A spline over hidden variables, in which it is well scaled and smooth by construction."""

    design: Fold  # its loss is the spline's
    to_raw: Floats  # the user's coefficients are `to_raw @ hidden`
    limits: Fold | None  # rows with `A @ hidden + benchmark <= 0`


@dataclass(frozen=True, eq=False)
class Spline:
    data: Fold
    factors: tuple[Factor, ...]
    label: str

    @property
    def _has_intercept(self) -> bool:
        """Several factors share one constant, and each one's first piece has none."""
        return len(self.factors) > 1

    @cached_property
    def columns(self) -> tuple[str, ...]:
        names = ["intercept"] * self._has_intercept
        for factor in self.factors:
            shape = factor.shape
            pieces, powers = range(1, shape.pieces + 1), range(shape.degree + 1)
            own = [f"{factor.name}_{k}_{i}" for k in pieces for i in powers]
            names += own[self._has_intercept :]
            if shape.limit is not None:
                names += [f"{factor.name}_middle", f"{factor.name}_range"]
        return tuple(names)

    def fitted(self, coefficients: Floats) -> Floats:
        """The sum of the splines in each row."""
        if not np.isfinite(coefficients).all():
            return np.full(self.data.row_count, np.nan)
        total = np.zeros(self.data.row_count)
        constant = Fraction(coefficients[0] if self._has_intercept else 0)
        for factor, raw in self._polynomials(coefficients):
            # Large constants of the factors cancel against each other and against the intercept.
            local = _shifted(raw, factor.anchors)
            level = local[0][0]
            constant += level
            powers = np.array([[_float(p[0] - level), *map(_float, p[1:])] for p in local])
            x = self.data.column(factor.name)
            piece = np.searchsorted(factor.knots, x, side="right")
            offset, values = x - factor.anchors[piece], np.zeros(len(x))
            for power in powers.T[::-1]:
                values = values * offset + power[piece]
            total += values
        return total + _float(constant)

    def roughness(self, coefficients: Floats) -> float:
        """The largest jump at a knot of a derivative that should have none.

        Each is measured by what it adds over a piece of mean width, so in the benchmark's units.
        """
        if not np.isfinite(coefficients).all():
            return float("nan")
        jumps = [0.0]
        for factor, raw in self._polynomials(coefficients):
            width = Fraction(factor.breaks[-1] - factor.breaks[0]) / factor.shape.pieces
            sides = zip(
                _shifted(raw[:-1], factor.knots), _shifted(raw[1:], factor.knots), strict=True
            )
            jumps += [
                _float(abs(right[i] - left[i]) * width**i)
                for left, right in sides
                for i in range(factor.shape.smoothing)
            ]
        return max(jumps)

    def basis(self) -> SplineBasis:
        splines = [factor.b_splines() for factor in self.factors]
        skip = int(self._has_intercept)  # B-splines add up to 1, as the intercept does
        sizes = [
            len(b.c) - skip + 2 * (f.shape.limit is not None)
            for f, b in zip(self.factors, splines, strict=True)
        ]
        edges = np.cumsum([skip, *sizes])
        # Capitals keep these names apart from all of the user's.
        names = ["Intercept"] * skip + [
            f"{factor.name}_B{index}"
            for factor, size in zip(self.factors, sizes, strict=True)
            for index in range(size)
        ]
        rows = self.data.row_count
        blocks = [sparse.csr_array(np.ones((rows, skip)))]
        to_raw = np.zeros((len(self.columns), len(names)))
        to_raw[:skip, :skip] = 1
        limits, row = [], skip
        for factor, b, (start, stop) in zip(self.factors, splines, pairwise(edges), strict=True):
            x = np.ascontiguousarray(self.data.column(factor.name), float)
            blocks.append(b.design_matrix(x, b.t, b.k, extrapolate=True)[:, skip:])
            local = _taylor(factor, b)[:, :, skip:]
            raw = _raw_powers(local, factor.anchors)
            own = slice(start, start + raw.shape[2])
            constant = raw[0, 0] * skip  # the first piece's goes to the intercept
            raw[:, 0] -= constant
            to_raw[0, own] += constant
            flat = raw.reshape(raw.shape[0] * raw.shape[1], -1)[skip:]
            to_raw[row : row + len(flat), own] = flat
            row += len(flat)
            if factor.shape.limit is not None:
                blocks.append(sparse.csr_array((rows, 2)))
                to_raw[row, own] = -constant
                to_raw[[row, row + 1], [stop - 2, stop - 1]] = 1
                row += 2
                limits.append(_limit_rows(factor, local, start, len(names)))
        return SplineBasis(
            self._design(blocks, tuple(names)), to_raw, self._limits(limits, tuple(names))
        )

    def _design(self, blocks: list[Any], names: tuple[str, ...]) -> Fold:
        values = sparse.csr_array(sparse.hstack(blocks, format="csr"))
        entries = values.shape[0] * values.shape[1]
        if entries <= max(_LARGEST_DENSE, 2 * values.nnz):
            values = values.toarray()
        weighted = self.data.matrix.probability is not None
        probability = self.data.probability() if weighted else None
        return Fold.whole(Matrix(self.label, names, values, self.data.benchmark(), probability))

    def _limits(self, parts: list[tuple[Floats, Floats]], names: tuple[str, ...]) -> Fold | None:
        if not parts:
            return None
        values, constants = (np.concatenate(side) for side in zip(*parts, strict=True))
        values[np.abs(values) < 1e-13] = 0  # rounding would break a range of exactly 0
        return Fold.whole(Matrix(f"the ranges of {self.label}", names, values, constants))

    def _polynomials(self, coefficients: Floats) -> list[tuple[Factor, Floats]]:
        """Each factor with its raw coefficients, a row per piece."""
        skip = int(self._has_intercept)
        found, start = [], skip
        for factor in self.factors:
            shape = factor.shape
            stop = start + shape.pieces * (shape.degree + 1) - skip
            own = np.concatenate([np.zeros(skip), coefficients[start:stop]])
            found.append((factor, own.reshape(shape.pieces, -1)))
            start = stop + 2 * (shape.limit is not None)
        return found


def _float(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf if value > 0 else -np.inf


def _shifted(raw: Floats, origins: Any) -> list[list[Fraction]]:
    """Each polynomial in powers of x less its origin. Raw terms cancel, so this is done exactly."""
    shifted = []
    for coefficients, origin in zip(raw.tolist(), map(Fraction, origins), strict=True):
        c = list(map(Fraction, coefficients))
        for done in range(len(c) - 1):
            for i in range(len(c) - 2, done - 1, -1):
                c[i] += origin * c[i + 1]
        shifted.append(c)
    return shifted


def _taylor(factor: Factor, b_splines: Any) -> Floats:
    """By piece, power and B-spline: the coefficient of that power of x less the piece's anchor."""
    powers = range(factor.shape.degree + 1)
    return np.stack([b_splines(factor.anchors, nu=i) / factorial(i) for i in powers], axis=1)


def _raw_powers(local: Floats, anchors: Floats) -> Floats:
    raw = np.zeros_like(local)
    for j in range(local.shape[1]):
        for i in range(j + 1):
            raw[:, i] += comb(j, i) * (-anchors[:, None]) ** (j - i) * local[:, j]
    return raw


def _limit_rows(factor: Factor, local: Floats, start: int, width: int) -> tuple[Floats, Floats]:
    """|s - middle| <= range <= limit at both ends of the data and at the knots."""
    ends = np.array([factor.low, factor.high])
    x = np.concatenate([ends, factor.knots])
    pieces = np.searchsorted(factor.knots, x, side="right")
    if factor.shape.smoothing == 0:  # it may jump, so each knot has a value on its left too
        x = np.concatenate([x, factor.knots])
        pieces = np.concatenate([pieces, np.searchsorted(factor.knots, factor.knots)])
    powers = (x - factor.anchors[pieces])[:, None] ** np.arange(local.shape[1])
    distances = np.column_stack([np.einsum("pi,pib->pb", powers, local[pieces]), -np.ones(len(x))])
    middle = start + local.shape[2]
    values = np.zeros((2 * len(x) + 1, width))
    values[:-1, start : middle + 1] = np.concatenate([distances, -distances])
    values[:, middle + 1] = [*[-1] * (2 * len(x)), 1]
    return values, np.array([*[0.0] * (2 * len(x)), -(factor.shape.limit or 0.0)])
