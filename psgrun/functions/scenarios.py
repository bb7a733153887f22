"""A function's scenario argument, and the one walk over what it is made of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from psgrun.data.fold import Fold
from psgrun.data.spline import Spline


@dataclass(frozen=True, eq=False)
class Pairs:
    """`L(first) + sign * L(second)`: a scenario for every pair of rows."""

    first: Fold | Spline
    second: Fold | Spline
    sign: float


@dataclass(frozen=True, eq=False)
class Scenarios:
    """`M` or `L(M)`; `G(M)` sets `gain`, and `abs(..)` around either sets `absolute`."""

    source: Fold | Spline | Pairs
    gain: bool = False
    absolute: bool = False


def fold_of(source: Any) -> Fold:
    """The rows behind a fold or a spline."""
    return source if isinstance(source, Fold) else source.data


def parts_of(scenarios: Scenarios) -> tuple[Any, ...]:
    """The folds or splines that the scenarios come from."""
    source = scenarios.source
    return (source.first, source.second) if isinstance(source, Pairs) else (source,)


def folds_in(argument: Any) -> tuple[Fold, ...]:
    """The rows behind any argument of a call."""
    if isinstance(argument, Scenarios):
        return tuple(map(fold_of, parts_of(argument)))
    return (argument,) if isinstance(argument, Fold) else ()


def with_parts(argument: Any, change: Callable[[Any], Any]) -> Any:
    """Scenarios with each fold or spline changed. Other arguments stay as they are."""
    if not isinstance(argument, Scenarios):
        return argument
    source = argument.source
    if isinstance(source, Pairs):
        return replace(
            argument, source=Pairs(change(source.first), change(source.second), source.sign)
        )
    return replace(argument, source=change(source))
