"""A loss per scenario that is affine in a call's variables, without a copy of the matrix."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.data.fold import Fold
from psgrun.functions import rows as fold_rows


class AffineRows(NamedTuple):
    """`slopes @ x + constant`, for one row or several. Several may be sparse."""

    slopes: Any
    constant: Any

    def plus(self, other: "AffineRows", factor: float = 1.0) -> "AffineRows":
        slopes = fold_rows.dense(self.slopes) + factor * fold_rows.dense(other.slopes)
        return AffineRows(slopes, self.constant + factor * other.constant)

    def times(self, factor: Any) -> "AffineRows":
        """Each row times a number, or times its own."""
        slopes = self.slopes * (factor[:, None] if getattr(factor, "ndim", 0) else factor)
        return AffineRows(slopes, self.constant * factor)


def stacked(*parts: AffineRows) -> AffineRows:
    slopes = np.vstack([fold_rows.dense(part.slopes) for part in parts])
    return AffineRows(slopes, np.hstack([part.constant for part in parts]))


class Affine(Protocol):
    def values(self, x: Floats) -> Floats: ...

    def rows(self, index: Indices) -> AffineRows: ...

    def total(self, weights: Floats) -> AffineRows:
        """The weighted sum of all rows."""


def shared_values(loss: Affine, x: Floats) -> Floats:
    """Its values, for a caller that leaves them as they are, and so may share another's pass."""
    return loss.shared_values(x) if isinstance(loss, FoldLoss) else loss.values(x)


def entry_count(loss: Affine, rows: int) -> float:
    """About how many slopes all its rows hold. The zeros of a sparse matrix do not count."""
    sample = loss.rows(np.arange(0, rows, rows // 50 + 1)).slopes
    return float(rows * sample.size / sample.shape[0])


@dataclass(frozen=True, eq=False)
class Listed:
    """Rows that are written out."""

    all: AffineRows

    def values(self, x: Floats) -> Floats:
        return self.all.slopes @ x + self.all.constant

    def rows(self, index: Indices) -> AffineRows:
        return AffineRows(fold_rows.taken(self.all.slopes, index), self.all.constant[index])

    def total(self, weights: Floats) -> AffineRows:
        return AffineRows(weights @ self.all.slopes, weights @ self.all.constant)


@dataclass(frozen=True, eq=False)
class Moved:
    """`sign * inner + shift`, with the same shift in every row."""

    inner: Affine
    sign: float
    shift: AffineRows | None = None

    def values(self, x: Floats) -> Floats:
        values = self.sign * shared_values(self.inner, x)
        if self.shift is not None:
            values += self.shift.slopes @ x + self.shift.constant
        return values

    def rows(self, index: Indices) -> AffineRows:
        rows = self.inner.rows(index).times(self.sign)
        return rows if self.shift is None else rows.plus(self.shift)

    def total(self, weights: Floats) -> AffineRows:
        total = self.inner.total(weights).times(self.sign)
        return total if self.shift is None else total.plus(self.shift, weights.sum())


@dataclass(frozen=True, eq=False)
class FoldLoss:
    fold: Fold
    places: Indices | None  # of the fold's columns among the call's, unless they are the same
    width: int
    factored: bool = False  # whether solving factors the matrix anyway
    benchmarked: bool = True
    ignored: Flags | None = None  # the fold's columns that count as 0
    common: bytes = b""  # the point that all folds start from, at which they share one pass

    @cached_property
    def probability(self) -> Floats:
        return self.fold.probability()

    @cached_property
    def _benchmark(self) -> Floats | None:
        given = self.fold.matrix.benchmark
        return self.fold.pick(given) if self.benchmarked and given is not None else None

    @cached_property
    def _shuffled_rows(self) -> Indices:
        return self.fold.indices()

    def values(self, x: Floats) -> Floats:
        z = fold_rows.product(self.fold, -self._own(x))
        if self._benchmark is not None:
            z += self._benchmark
        return z

    def shared_values(self, x: Floats) -> Floats:
        if not self.benchmarked:
            return self.values(x)
        if x.tobytes() == self.common:
            return self.fold.pick(fold_rows.losses(Fold.whole(self.fold.matrix), self._own(x)))
        return fold_rows.losses(self.fold, self._own(x))

    def _own(self, x: Floats) -> Floats:
        return self._without_ignored(x if self.places is None else x[self.places])

    def _without_ignored(self, per_column: Any) -> Any:
        if self.ignored is None:
            return per_column
        kept = per_column * ~self.ignored
        return kept.tocsr() if sparse.issparse(kept) else kept

    def rows(self, index: Indices) -> AffineRows:
        values, benchmark = self.fold.matrix.values, self._benchmark
        if self.fold.order is None:
            where = fold_rows.matrix_rows(self.fold, index)
        else:
            where = self._shuffled_rows[index]
        if len(where) > 100 and where[-1] - where[0] < len(where) and (np.diff(where) == 1).all():
            slopes = -values[where[0] : where[-1] + 1]  # a slice is much the quicker
        else:
            slopes = fold_rows.taken(values, where)
            slopes *= -1
        constant = np.zeros(len(index)) if benchmark is None else benchmark[index]
        return AffineRows(self._widened(slopes), constant)

    def total(self, weights: Floats) -> AffineRows:
        slopes = self._widened(-fold_rows.weighted_sum(self.fold, weights))
        return AffineRows(slopes, 0.0 if self._benchmark is None else weights @ self._benchmark)

    def mean(self) -> AffineRows:
        if self.factored:
            mean = fold_rows.moments(self.fold).mean
            return AffineRows(self._widened(-mean[:-1]), mean[-1])

        def compute() -> tuple[Floats, Any]:
            p, given = self.probability, self.fold.matrix.benchmark
            constant = 0.0 if given is None else p @ self.fold.pick(given)
            return fold_rows.weighted_sum(self.fold, p), constant

        slopes, constant = fold_rows.recent(self.fold, "mean", compute)
        return AffineRows(self._widened(-slopes), constant)

    def spread(self) -> AffineRows:
        """A few rows whose squares add up to the variance."""
        triangle = fold_rows.moments(self.fold).triangle
        return AffineRows(self._widened(-triangle[:, :-1]), triangle[:, -1])

    def varying(self) -> "FoldLoss":
        """Without its constant columns. Centring would leave their rounding, as if a slope."""
        constant = fold_rows.constant_columns(self.fold)
        return replace(self, ignored=constant) if constant.any() else self

    def _widened(self, slopes: Any) -> Any:
        slopes = self._without_ignored(slopes)
        if self.places is None:
            return slopes
        if sparse.issparse(slopes):
            parts = slopes.data, self.places[slopes.indices], slopes.indptr
            return sparse.csr_array(parts, shape=(slopes.shape[0], self.width))
        wide = np.zeros((*slopes.shape[:-1], self.width))
        wide[..., self.places] = slopes
        return wide


@dataclass(frozen=True, eq=False)
class PairLoss:
    """`first + sign * second`, for each pair of rows."""

    first: FoldLoss
    second: FoldLoss
    sign: float

    @cached_property
    def probability(self) -> Floats:
        return np.outer(self.first.probability, self.second.probability).ravel()

    def values(self, x: Floats) -> Floats:
        return np.add.outer(self.first.values(x), self.sign * self.second.values(x)).ravel()

    def rows(self, index: Indices) -> AffineRows:
        first, second = np.divmod(index, self.second.fold.row_count)
        return self.first.rows(first).plus(self.second.rows(second), self.sign)

    def total(self, weights: Floats) -> AffineRows:
        table = weights.reshape(-1, self.second.fold.row_count)
        second = self.second.total(table.sum(axis=0))
        return self.first.total(table.sum(axis=1)).plus(second, self.sign)

    def mean(self) -> AffineRows:
        return self.first.mean().plus(self.second.mean(), self.sign)

    def varying(self) -> "PairLoss":
        return replace(self, first=self.first.varying(), second=self.second.varying())

    def spread(self) -> AffineRows:
        return stacked(self.first.spread(), self.second.spread())
