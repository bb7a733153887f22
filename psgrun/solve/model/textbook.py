"""The primitives once more, as plain cvxpy over all rows and in the user's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np

from psgrun.common.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.data.spline import Spline
from psgrun.functions.derive import MOST_LISTED_PAIRS
from psgrun.functions.evaluator import Variables
from psgrun.functions.kernels import Kernel, Spectrum
from psgrun.functions.primitives import Expression
from psgrun.functions.scenarios import Pairs, RowMaximum, Scenarios
from psgrun.functions.two_stage.recourse import Recourse

NEEDS_SEARCH = "is not convex, and needs a search"


class NoModelError(Exception):
    """The message says why, as the end of a sentence about the call."""


def _needs_search(*_: Any, **__: Any) -> NoReturn:
    raise NoModelError(NEEDS_SEARCH)


class Textbook:
    """The `Primitives` of all calls of one problem. `constraints` gathers what they require."""

    size = unit = 1.0
    count = _needs_search

    def __init__(self, x: cp.Variable, variables: Variables) -> None:
        self.x, self.variables = x, variables
        self.constraints: list[Any] = []
        self._bases: dict[tuple[str, ...], cp.Variable] = {}

    def sizes(self, columns: Sequence[str]) -> Floats:
        return np.ones(len(columns))

    def require(self, constraint: Any) -> None:
        self.constraints.append(constraint)

    def affine(self, columns: Sequence[str], slopes: Any, constant: Floats | float) -> Expression:
        if 0 in slopes.shape:  # cvxpy has no empty expressions
            return cp.Constant(constant if np.size(constant) else 0.0)
        return slopes @ self._part(columns) + constant

    def distance(self, columns: Sequence[str], weights: Floats, centres: Floats) -> Expression:
        return cp.norm1(cp.multiply(weights, self._part(columns) - centres))

    def convex(self, columns: Sequence[str], expand: Any) -> NoReturn:
        raise NoModelError("has no conic form, and is solved by Newton's method")

    def rows(self, fold: Fold) -> Expression:
        """A x + b."""
        return self.affine(fold.columns, fold.pick(fold.matrix.values), fold.benchmark())

    def loss(self, scenarios: Scenarios) -> "RowLoss":
        source: Any = scenarios.source
        if isinstance(source, RowMaximum):
            losses = [(self.loss(member), member.absolute) for member in source.members]
            return self.largest([z.absolute() if absolute else z for z, absolute in losses])
        if isinstance(source, Recourse):
            return self._second_stages(source)
        loss = self._pairs(source) if isinstance(source, Pairs) else self._loss(source)
        return loss.negated() if scenarios.gain else loss

    def scores(self, scenarios: Scenarios) -> tuple["RowLoss", Floats]:
        assert isinstance(scenarios.source, Fold | Spline)
        fold, product = self._product(scenarios.source)
        return RowLoss(self, -product, fold.probability()), fold.benchmark()

    def largest(self, losses: Sequence[Any]) -> "RowLoss":
        if len(losses) == 1:
            return losses[0]
        return replace(losses[0], z=cp.maximum(*(loss.z for loss in losses)))

    def drawdowns(self, losses: Sequence[Any], is_smooth: bool) -> "RowLoss":
        paths = [cp.Variable(loss.z.size, nonneg=True) for loss in losses]
        for drawdown, loss in zip(paths, losses, strict=True):
            if drawdown.size > 1:
                self.require(drawdown[1:] >= drawdown[:-1] + loss.z[1:])
        pooled = cp.hstack(paths)
        return RowLoss(self, pooled, np.full(pooled.size, 1 / pooled.size))

    def named(self, value: Expression) -> cp.Variable:
        """A variable for an affine value, so that the rows which repeat it stay sparse."""
        variable = cp.Variable(value.shape)
        self.require(variable == value)
        return variable

    def _part(self, columns: Sequence[str]) -> Expression:
        is_all = tuple(columns) == self.variables.names
        return self.x if is_all else self.x[self.variables.positions(columns)]

    def _loss(self, source: Fold | Spline) -> "RowLoss":
        fold, product = self._product(source)
        return RowLoss(self, fold.benchmark() - product, fold.probability())

    def _second_stages(self, recourse: Recourse) -> "RowLoss":
        """A copy of y for each scenario."""
        table, count, first = recourse.table, recourse.data.row_count, len(recourse.columns)
        everything, last = np.arange(count), slice(-2, None)
        y = cp.Variable((count, table.base.shape[1] - first - 2))
        both = cp.hstack([cp.outer(np.ones(count), self._part(recourse.columns)), y])
        rows = [
            cp.sum(cp.multiply(table.part(slice(k, k + 1), slice(-2), everything)[:, 0], both), 1)
            for k in range(len(table.base) - 2)
        ]
        for values, bounds in (
            (y, table.part(last, slice(first, -2), everything).swapaxes(1, 2)),
            (cp.vstack(rows[1:]).T, table.part(slice(1, -2), last, everything)),
        ):
            for side, sign in enumerate((-1, 1)):
                bound = np.broadcast_to(bounds[..., side], values.shape)
                if (finite := np.isfinite(bound)).any():
                    self.require(sign * values[finite] <= sign * bound[finite])
        return RowLoss(self, rows[0], recourse.data.probability())

    def _pairs(self, pairs: Pairs) -> "RowLoss":
        first, second = self._loss(pairs.first), self._loss(pairs.second)
        if first.z.size * second.z.size > MOST_LISTED_PAIRS:
            raise NoModelError(f"has more than {MOST_LISTED_PAIRS:,} pairs of rows")
        i, j = np.indices((first.z.size, second.z.size)).reshape(2, -1)
        z = self.named(first.z)[i] + pairs.sign * self.named(second.z)[j]
        return RowLoss(self, z, first.probability[i] * second.probability[j])

    def _product(self, source: Fold | Spline) -> tuple[Fold, Expression]:
        """The rows, and A x. A spline's coefficients are tied to B-splines, which are smooth."""
        if isinstance(source, Fold):
            return source, source.pick(source.matrix.values) @ self._part(source.columns)
        basis = source.basis()
        names = basis.design.columns
        if names not in self._bases:
            weights = self._bases[names] = cp.Variable(len(names))
            self.require(self._part(source.columns) == basis.to_raw @ weights)
            if basis.limits:
                self.require(basis.limits.dense() @ weights + basis.limits.benchmark() <= 0)
        return basis.design, basis.design.matrix.values @ self._bases[names]


@dataclass(frozen=True, eq=False)
class RowLoss:
    """A `MatrixLoss` with an entry of `z` for every scenario."""

    model: Textbook
    z: Expression
    probability: Floats

    quantile = _needs_search

    def centred(self, like: "RowLoss") -> "RowLoss":
        return replace(self, z=self.z - self.model.named(like.probability @ self.z))

    def negated(self) -> "RowLoss":
        return replace(self, z=-self.z)

    def absolute(self) -> "RowLoss":
        return replace(self, z=cp.abs(self.z))

    def mean(self) -> Expression:
        return self.probability @ self.z

    def threshold(self, level: float) -> Expression:
        return cp.Variable()

    def hinge(self, threshold: Expression | float = 0.0) -> Expression:
        return self.probability @ cp.pos(self.z - threshold)

    def squared_hinge(self, threshold: float) -> Expression:
        return cp.sum_squares(replace(self, z=cp.pos(self.z - threshold)).factor())

    def maximum(self, possible_only: bool = False) -> Expression:
        return cp.max(self.z[self.probability > 0] if possible_only else self.z)

    def factor(self) -> Expression:
        return cp.multiply(np.sqrt(self.probability), self.z)

    def smooth(self, kernel: Kernel, unit: float) -> Expression:
        return kernel.cone(self.z / unit, self.probability, self.model.require)

    def weighted(self, spectrum: Spectrum) -> Expression:
        """Such weights integrate CVaR over its levels, or else the positive part of CVaR.

        Both are functions of the sums over Z's tails, which are linear between equal steps of
        probability.
        """
        steps = _common_steps(self.probability)
        if spectrum.levels:
            return self._positive_integral(steps)
        drops = steps * spectrum.by_level(np.ones(steps))[1]
        used = np.flatnonzero(drops > 0)
        sums = drops[used] @ self._tail_sums((used + 1) / steps) if len(used) else 0
        return sums + drops[-1] * self.mean() if drops[-1] < 0 else sums  # a deviation has no mean

    def _tail_sums(self, tails: Floats) -> Expression:
        """For each tail's probability u, S(u) = u CVaR at the level 1 - u."""
        c = cp.Variable(len(tails))
        z = self.model.named(self.z) if self.z.is_affine() else self.z
        return cp.multiply(tails, c) + self.probability @ cp.pos(z[:, None] - c[None, :])

    def _positive_integral(self, steps: int) -> Expression:
        """The integral of S(u)+ / u over u from 0 to 1.

        From u to u + h, where S = a + b u, it is the least h (b + c)+ + kl_div(a, c u) over c.
        """
        tails, sums = np.arange(1, steps + 1) / steps, cp.Variable(steps)
        self.model.require(sums >= self._tail_sums(tails))
        if steps == 1:
            return cp.pos(sums[0])
        u, b, c = tails[:-1], steps * cp.diff(sums), cp.Variable(steps - 1)
        a = sums[:-1] - cp.multiply(u, b)
        rest = cp.Variable(steps - 1)  # kl_div itself is infinite a rounding error outside
        self.model.require(rest >= cp.kl_div(a, cp.multiply(u, c)))
        return cp.pos(sums[0]) + cp.sum(cp.pos(b + c) / steps + rest)


def _common_steps(probability: Floats) -> int:
    """The least n such that every probability is a multiple of 1 / n."""
    steps = 1
    for share in np.unique(probability):
        steps = math.lcm(steps, Fraction(share).limit_denominator(MOST_LISTED_PAIRS).denominator)
        if steps * len(probability) > MOST_LISTED_PAIRS:
            raise NoModelError(
                f"needs more than {MOST_LISTED_PAIRS:,} variables: "
                "one for each row and each multiple of the probabilities' common divisor"
            )
    return steps
