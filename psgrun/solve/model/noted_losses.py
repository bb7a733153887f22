"""The losses that `composite_reader` gives to models: they note which terms are asked of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

import cvxpy as cp
import numpy as np

from psgrun.common.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.functions import kernels
from psgrun.solve.model.affine import FoldLoss, stacked
from psgrun.solve.model.composite import (
    Design,
    Hinge,
    Smooth,
)

Reader = Any  # `composite_reader`'s, which imports this module


class OtherShapeError(Exception):
    """A model is no sum of the terms that a `Composite` has."""


class NotedThreshold(NamedTuple):
    """Its own cost is part of the hinge above it."""

    level: float


class Refusing:
    """Any other primitive ends the reading when it is called."""

    def __getattr__(self, primitive: str) -> Callable[..., NoReturn]:
        return _refuse


def _refuse(*arguments: Any, **options: Any) -> NoReturn:
    raise OtherShapeError


class _Hinged(Refusing):
    """The primitives with kinks, of the largest of some losses."""

    reader: Reader
    parts: Any

    @property
    def probability(self) -> Floats:
        return self.parts[0].fold.probability()

    def threshold(self, level: float) -> Any:
        if not self.reader.with_hinges:
            raise OtherShapeError
        return self.reader.variable(NotedThreshold(level))

    def hinge(self, threshold: Any = 0.0) -> Any:
        if not isinstance(threshold, cp.Variable):
            return self._hinge(self.probability, shift=-threshold)
        if isinstance(kink := self.reader.meanings[threshold.id], NotedThreshold):
            return self._hinge(self.probability, 1 - kink.level)
        return self._hinge(self.probability, threshold=kink.places[0])

    def maximum(self, possible_only: bool = False) -> Any:
        """The CVaR whose tail is one of the rows that count."""
        counts = self.probability > (0 if possible_only else -1)
        count = int(counts.sum())
        return count * self._hinge(counts / count, 1 / count)

    def _hinge(self, *form: Any, **moves: Any) -> Any:
        if not self.reader.with_hinges:
            raise OtherShapeError
        designs = tuple(replace(part.design(), **moves) for part in self.parts)
        return self.reader.variable(Hinge(1.0, designs, *form))


@dataclass(frozen=True, eq=False)
class NotedLargest(_Hinged):
    reader: Reader
    parts: tuple["NotedLoss", ...]

    def mean(self) -> Any:
        return self._hinge(self.probability, 0.0, False)


@dataclass(frozen=True, eq=False)
class NotedLoss(_Hinged):
    """The `MatrixLoss`."""

    reader: Reader
    fold: Fold
    sign: float
    is_centred: bool = False
    benchmarked: bool = True

    def centred(self, like: "NotedLoss") -> "NotedLoss":
        if like is not self and not np.array_equal(like.probability, self.probability):
            raise OtherShapeError
        return replace(self, is_centred=True)

    def negated(self) -> "NotedLoss":
        return replace(self, sign=-self.sign)

    def mean(self) -> Any:
        if self.is_centred:
            return self.reader.affine((), np.zeros(0), 0.0)
        return self.reader.affine(self.fold.columns, *self._source().mean().times(self.sign))

    def factor(self) -> Any:
        source = self._source()
        if not source.factored:
            return self.reader.variable(self.design(), (2,))
        rows = source.spread() if self.is_centred else stacked(source.spread(), source.mean())
        return self.reader.affine(self.fold.columns, *rows)

    def smooth(self, kernel: kernels.Kernel, unit: float) -> Any:
        if kernel.has_corners:
            raise OtherShapeError
        return self.reader.variable(Smooth(1.0, self.design(unit), kernel))

    def squared_hinge(self, threshold: float) -> Any:
        design = self.design(shift=-threshold)
        return self.reader.variable(Smooth(1.0, design, kernels.SQUARED_HINGE))

    def weighted(self, spectrum: kernels.Spectrum) -> Any:
        if (p := self.probability).min() < p.max():
            raise OtherShapeError
        by_rank = spectrum.weights(np.arange(1.0, len(p) + 1), p)
        tail = (by_rank.mean() - by_rank.min()) / (np.ptp(by_rank) or 1)
        return self._hinge(p, tail, False, spectrum)

    def absolute(self) -> "NotedLargest":
        return self.reader.largest([self, self.negated()])

    @property
    def parts(self) -> tuple["NotedLoss", ...]:
        return (self,)

    def _source(self) -> FoldLoss:
        is_factored = self.fold.matrix in self.reader.task.variables.factored
        return FoldLoss(self.fold, None, len(self.fold.columns), is_factored, self.benchmarked)

    def design(self, unit: float = 1.0, shift: float = 0.0) -> Design:
        places = self.reader.task.variables.positions(self.fold.columns)
        form = self.sign / unit, shift, self.is_centred, self.benchmarked
        return Design(self.fold, places, self.reader.count, self.probability, *form)
