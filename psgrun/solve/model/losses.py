"""The `Loss` that function models are given: it turns their requests into primitives."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol

import cvxpy as cp
import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats, Indices
from psgrun.functions import kernels
from psgrun.functions.distribution import Sample
from psgrun.functions.record import Call
from psgrun.solve.conic.program import Linear, single
from psgrun.solve.model.affine import (
    Affine,
    AffineRows,
    FoldLoss,
    Moved,
    PairLoss,
    entry_count,
    stacked,
)
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.cutting_planes import CuttingPlanes
from psgrun.solve.model.maximum import Maximum
from psgrun.solve.model.pieces import Drawdowns, Largest, Pieces
from psgrun.solve.model.rank_band import RankBand
from psgrun.solve.model.screening import Hinges, Threshold
from psgrun.solve.model.smooth_sums import SmoothSum
from psgrun.solve.model.tail_sums import TailSums

_WIDEST_TRIANGLE = 500  # a sparse matrix with more columns is cheaper to keep as it is
_THIN = 50  # a Hessian with so many times the entries of the rows costs more than cones do
_FEWEST_CONES = 30  # on fewer rows, Newton steps are quick in any case


class Host(Protocol):
    """The call's model, to which a loss adds its primitives."""

    call: Call
    formulation: Any
    scaling: CallScaling
    size: float
    most_rows: int
    cones_only: bool
    takes_cones: bool
    thresholds: dict[int, Threshold]

    def placeholder(
        self, shape: tuple[int, ...], bind: Callable[[float | None], Linear]
    ) -> Any: ...
    def screened(self, screen: Any) -> Any: ...
    def shared(self, key: Hashable, make: Callable[[], Any]) -> Any: ...
    def hinges(self, pieces: Pieces, p: Floats, threshold: Threshold) -> Any: ...
    def rows(self, rows: AffineRows) -> Any: ...
    def require(self, constraint: Any) -> None: ...
    def quantile(self, loss: Any, level: float) -> Any: ...


def thin(p: Floats, count: int) -> tuple[Indices, Floats]:
    """A sample that stands for all rows: a draw from each of `count` equal slices of probability.

    Slices follow sorted data, and the draws within them avoid a period of the data.
    """
    draws = (np.arange(count) + _offsets(count)) / count
    if p[0] == p[-1] and p.min() == p.max():
        rows = (draws * len(p)).astype(int)
    else:
        rows = np.minimum(np.searchsorted(np.cumsum(p), draws), len(p) - 1)
    firsts = np.diff(rows, prepend=-1).nonzero()[0]
    return rows[firsts], np.diff(firsts, append=count) / count


@lru_cache(maxsize=8)
def _offsets(count: int) -> Floats:
    return np.random.default_rng(0).random(count)


@dataclass(frozen=True, eq=False)
class PieceLoss:
    """Any convex, piecewise linear loss per scenario."""

    model: Host
    all_pieces: Callable[[], Pieces]
    all_weights: Callable[[], Floats]

    @cached_property
    def _kept(self) -> tuple[Pieces, Floats]:
        pieces, p, most = self.all_pieces(), self.all_weights(), self.model.most_rows
        if len(p) <= most:
            return pieces, p

        def sample() -> tuple[Pieces, Floats, Floats]:
            index, shares = thin(p, most)
            return pieces.thinned(index), shares, p  # holding p keeps its id taken

        return self.model.shared((pieces, id(p)), sample)[:2]

    @property
    def pieces(self) -> Pieces:
        return self._kept[0]

    @property
    def probability(self) -> Floats:
        return self._kept[1]

    def values(self, x: Floats) -> Floats:
        return self.pieces.top(self.pieces.base(x))[0]

    def mean(self) -> Any:
        parts = scaling, pieces, _ = self.model.scaling, self.pieces, self.probability
        if isinstance(pieces, Drawdowns) and pieces.has_few_peaks(scaling.guess):
            return self.model.screened(CuttingPlanes(*parts, lambda _, p: (p, 0.0)))
        return self.model.screened(Hinges(*parts, None))

    def threshold(self, level: float) -> Any:
        scaling, p = self.model.scaling, self.probability
        sample = Sample.of(self.values(scaling.guess), p)
        known = self.model.formulation.guess.thresholds
        guess = known.get((self.model.call, level), sample.quantile(level))
        column = scaling.program.add_column(start=guess / scaling.size)
        variable = self.model.placeholder((), lambda _: single(column))
        self.model.thresholds[variable.id] = Threshold(guess, column, 1 - level)
        return variable

    def hinge(self, threshold: Any = 0.0) -> Any:
        if isinstance(threshold, cp.Variable):
            kink = self.model.thresholds[threshold.id]
        else:
            kink = Threshold(threshold)
        return self.model.hinges(self.pieces, self.probability, kink)

    def maximum(self, possible_only: bool = False) -> Any:
        counts = self.probability > (0 if possible_only else -1)
        return self.model.screened(Maximum(self.model.scaling, self.pieces, counts))

    def weighted(self, spectrum: kernels.Spectrum) -> Any:
        scaling, pieces, p = self.model.scaling, self.pieces, self.probability
        # With a free variable for every row, all rows tie, and no order is near the best.
        is_ordered = scaling.roughness == 0 and scaling.freedom < len(p)
        if is_ordered and isinstance(pieces, Largest) and pieces.is_affine and p.min() == p.max():
            levels = TailSums(pieces.parts[0], spectrum, len(p))
            return self.model.screened(RankBand(scaling, levels))
        tangents = CuttingPlanes(scaling, pieces, p, lambda y, p: (spectrum.weights(y, p), 0.0))
        return self.model.screened(tangents)

    def squared_hinge(self, threshold: float) -> Any:
        return self._by_tangents(kernels.SQUARED_HINGE, self.model.size, threshold)

    def smooth(self, kernel: kernels.Kernel, unit: float) -> Any:
        return self._by_tangents(kernel, unit)

    def _by_tangents(self, kernel: kernels.Kernel, unit: float, shift: float = 0.0) -> Any:
        def support(y: Floats, p: Floats) -> tuple[Floats, float]:
            nonlocal kernel
            z = (y - shift) / unit
            kernel = kernel.sharpened(z, p) or kernel
            found = kernel.expand(z, p)
            return found.slopes, unit * found.value - float(found.slopes @ y)

        scaling = self.model.scaling.in_units_of(unit)
        return self.model.screened(CuttingPlanes(scaling, self.pieces, self.probability, support))

    def quantile(self, level: float) -> Any:
        return self.model.quantile(self, level)


@dataclass(frozen=True, eq=False)
class SourceLoss(PieceLoss):
    """`sign * (source - its mean)`, or the absolute value of that."""

    source: FoldLoss | PairLoss
    sign: float = 1.0
    centre: AffineRows | None = None
    is_absolute: bool = False

    @classmethod
    def of(
        cls,
        model: Host,
        source: FoldLoss | PairLoss,
        sign: float,
        centre: AffineRows | None = None,
        is_absolute: bool = False,
    ) -> "SourceLoss":
        def signed(sign: float) -> Affine:
            shift = None if centre is None else centre.times(-sign)
            return source if sign == 1 and centre is None else Moved(source, sign, shift)

        signs = (sign, -sign) if is_absolute else (sign,)
        key = source, signs, None if centre is None else np.append(*centre).tobytes()
        pieces = model.shared(key, lambda: Largest(tuple(map(signed, signs))))
        parts = source, sign, centre, is_absolute
        return cls(model, lambda: pieces, lambda: source.probability, *parts)

    def centred(self, like: "SourceLoss") -> "SourceLoss":
        source = self.model.shared((self.source, "varying"), self.source.varying)
        centre = source.mean() if like is self else source.total(like.all_weights())
        return self.of(self.model, source, self.sign, centre)

    def negated(self) -> "SourceLoss":
        return self.of(self.model, self.source, -self.sign, self.centre)

    def absolute(self) -> "SourceLoss":
        return self.of(self.model, self.source, self.sign, self.centre, is_absolute=True)

    @cached_property
    def _signed(self) -> "SourceLoss":
        return self.of(self.model, self.source, self.sign, self.centre)

    def _exact_mean(self) -> AffineRows:
        mean = self.source.mean()
        return (mean if self.centre is None else mean.plus(self.centre, -1)).times(self.sign)

    def mean(self) -> Any:
        if self.is_absolute:
            return 2 * self._signed.hinge() - self._signed.mean()
        if "_kept" in self.__dict__ and len(self.probability) < len(self.all_weights()):
            # Beside hinges on a sample, only the sample's own mean keeps a model bounded.
            return self.model.rows(self.pieces.total(self.probability, np.zeros(0, int)))
        return self.model.rows(self._exact_mean())

    def factor(self) -> Any:
        if isinstance(self.source, FoldLoss) and self.centre is None:
            values = self.source.fold.matrix.values
            if sparse.issparse(values) and values.shape[1] > _WIDEST_TRIANGLE:
                p = self.source.probability
                return self.model.rows(self.source.rows(np.arange(len(p))).times(np.sqrt(p)))
        return self.model.rows(stacked(self.source.spread(), self._exact_mean()))

    def squared_hinge(self, threshold: float) -> Any:
        model, signed = self.model, self._signed
        if not self.is_absolute:
            shift = AffineRows(np.zeros(len(model.scaling.columns)), -threshold)
            return self._smooth(kernels.SQUARED_HINGE, model.size, shift)
        if threshold >= 0:
            return signed.squared_hinge(threshold) + signed.negated().squared_hinge(threshold)
        w = threshold / model.size  # every row is above it
        return cp.sum_squares(signed.factor()) - 2 * w * self.mean() + w * w

    def smooth(self, kernel: kernels.Kernel, unit: float) -> Any:
        if self.is_absolute:
            return self._by_tangents(kernel, unit)
        return self._smooth(kernel, unit, None)

    def _smooth(self, kernel: kernels.Kernel, unit: float, shift: AffineRows | None) -> Any:
        assert isinstance(self.pieces, Largest)
        (loss,), p = self.pieces.parts, self.probability
        loss = loss if shift is None else Moved(loss, 1.0, shift)
        if self.model.cones_only and kernel.has_corners:
            return self._by_tangents(kernel, unit)
        # With about a row per variable, Newton steps end on corners or find too little curvature.
        rows_each = 3 if kernel.has_corners else 1 if kernel.flat_below_zero else 0
        width, is_guess_sharp = len(self.model.scaling.columns), self.model.scaling.roughness == 0
        is_few = _FEWEST_CONES <= len(p) <= rows_each * width and not is_guess_sharp
        is_thin = width > _THIN and width**2 > _THIN * entry_count(loss, len(p))
        if self.model.cones_only or (self.model.takes_cones and (is_few or is_thin)):
            rows = loss.rows(np.arange(len(p))).times(self.model.size / unit)
            return kernel.cone(self.model.rows(rows), p, self.model.require)
        return self.model.screened(SmoothSum(self.model.scaling.in_units_of(unit), loss, p, kernel))
