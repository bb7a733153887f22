"""A function's scenario argument, and the one walk over what it is made of."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from psgrun.data.fold import Fold
from psgrun.data.spline import Spline
from psgrun.functions.record import Call, leaves_of
from psgrun.functions.two_stage.recourse import Recourse


@dataclass(frozen=True, eq=False)
class Pairs:
    """`L(first) + sign * L(second)`: a scenario for every pair of rows."""

    first: Fold | Spline
    second: Fold | Spline
    sign: float


@dataclass(frozen=True, eq=False)
class RowMaximum:
    """`lmax(..)`. Signs and centring act on each member, before the maximum."""

    members: tuple[Scenarios, ...]


@dataclass(frozen=True, eq=False)
class Tranche:
    """`ltranche(..)`: benchmark and gain are each clipped, before one is taken from the other."""

    data: Fold
    low: float
    high: float

    @property
    def columns(self) -> tuple[str, ...]:
        return self.data.columns


@dataclass(frozen=True, eq=False)
class Scenarios:
    """`M` or `L(M)`; `G(M)` sets `gain`, and `abs(..)` around either sets `absolute`."""

    source: Fold | Spline | Pairs | RowMaximum | Tranche | Recourse
    gain: bool = False
    absolute: bool = False

    @property
    def is_affine(self) -> bool:
        return isinstance(self.source, Fold | Spline | Pairs) and not self.absolute

    @property
    def members(self) -> tuple[Scenarios, ...]:
        """Those whose largest loss in each row it is."""
        return self.source.members if isinstance(self.source, RowMaximum) else (self,)


def fold_of(source: Any) -> Fold:
    """The rows behind one of the `parts_of` some scenarios."""
    return source if isinstance(source, Fold) else source.data


def parts_of(scenarios: Scenarios) -> tuple[Any, ...]:
    """The folds, splines, tranches or recourse problems that the scenarios come from."""
    source = scenarios.source
    if isinstance(source, Pairs):
        return source.first, source.second
    if isinstance(source, RowMaximum):
        return tuple([member.source for member in source.members])
    return (source,)


def folds_in(argument: Any) -> tuple[Fold, ...]:
    """The rows behind any argument of a call."""
    if isinstance(argument, Call):
        return tuple(fold for inner in argument.arguments for fold in folds_in(inner))
    if isinstance(argument, Scenarios):
        return tuple(map(fold_of, parts_of(argument)))
    return (argument,) if isinstance(argument, Fold) else ()


def with_parts(argument: Any, change: Callable[[Any], Any]) -> Any:
    """Scenarios, or a call, with each fold or spline changed. Other arguments stay as they are."""
    if isinstance(argument, Call):
        return replace(argument, arguments=tuple(with_parts(a, change) for a in argument.arguments))
    if not isinstance(argument, Scenarios):
        return argument
    source = argument.source
    if isinstance(source, Pairs):
        source = Pairs(change(source.first), change(source.second), source.sign)
    elif isinstance(source, RowMaximum):
        source = RowMaximum(tuple(with_parts(member, change) for member in source.members))
    elif isinstance(source, Tranche | Recourse):
        source = replace(source, data=change(source.data))
    else:
        source = change(source)
    return replace(argument, source=source)


def recourses_in(calls: Iterable[Call]) -> list[Recourse]:
    arguments = (argument for call in leaves_of(calls) for argument in call.arguments)
    sources = (argument.source for argument in arguments if isinstance(argument, Scenarios))
    return [source for source in sources if isinstance(source, Recourse)]
