"""A point at which functions are evaluated."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.data.spline import Spline
from psgrun.functions import rows
from psgrun.functions.distribution import Distribution, PairSums, Sample, largest
from psgrun.functions.record import Call, Magnitude, Term, leaves_of
from psgrun.functions.scenarios import (
    Pairs,
    RowMaximum,
    Scenarios,
    Tranche,
    fold_of,
    parts_of,
    with_parts,
)
from psgrun.functions.two_stage.recourse import Recourse
from psgrun.functions.two_stage.second_stages import SecondStages

_FACTORED_ROWS = 2000  # fewer rows are quicker to multiply out
_FACTORED_COLUMNS = 300  # more are quicker to solve on a working set of them


class Variables:
    """A problem's variables, and what is known of its calls whatever the point."""

    def __init__(self, names: Sequence[str], factored: Collection[Matrix] = ()) -> None:
        self.names = tuple(names)
        self.factored = factored  # the matrices that solving factors anyway
        self._positions: dict[tuple[str, ...], Indices] = {}
        self._all = np.arange(len(names))
        self._extents: dict[Call, tuple[Magnitude, ...]] = {}
        self._stages: dict[tuple[Fold, ...], SecondStages] = {}

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def positions(self, columns: Sequence[str]) -> Indices:
        if (key := tuple(columns)) == self.names:  # which is quicker to compare than to hash
            return self._all
        if key not in self._positions:
            self._positions[key] = np.array([self._position[name] for name in key], dtype=int)
        return self._positions[key]

    def extents(self, call: Call) -> tuple[Magnitude, ...]:
        if call not in self._extents:
            self._extents[call] = call.function.extents(call)
        return self._extents[call]

    def second_stages(self, recourse: Recourse) -> SecondStages:
        """One for all points, since they share optimal bases."""
        key = recourse.first, recourse.subproblem, recourse.data
        if key not in self._stages:
            self._stages[key] = SecondStages(recourse)
        return self._stages[key]

    def inner_size(self, extent: Magnitude, sizes: Floats) -> float:
        return extent.offset + float(extent.slopes.dot(sizes[self.positions(extent.columns)]))

    def constant(self, terms: Sequence[Term]) -> float:
        """The part of the terms' sum that no variable has a share in."""
        return sum(t.coefficient * e.constant for t in terms for e in self.extents(t.call))

    def magnitude(self, call: Call, sizes: Floats) -> float:
        """How large the call's value can be where the variables have these sizes."""
        inner = [(extent, self.inner_size(extent, sizes)) for extent in self.extents(call)]
        return max(unit_of(extent, size) for extent, size in inner)


def unit_of(extent: Magnitude, size: float) -> float:
    if size == 0:
        return extent.weight if extent.degree <= 0 else 0.0
    if extent.degree == 1:
        return extent.weight * float(size)
    return extent.weight * float(np.float64(size) ** extent.degree)


@dataclass(frozen=True, eq=False)
class Evaluator:
    variables: Variables
    x: Floats
    _known: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def of(self, columns: Sequence[str]) -> Floats:
        return self.x[self.variables.positions(columns)]

    def value(self, call: Call) -> Any:
        return self.once(call, lambda: call.function.value(call, self))

    def losses(self, source: Any) -> Floats:
        """The loss in each row of one of the `parts_of` some scenarios."""

        def compute() -> Floats:
            x = self.of(source.columns)
            if isinstance(source, Fold):
                return rows.losses(source, x)
            if isinstance(source, Recourse):
                return self.variables.second_stages(source).costs(x)
            if isinstance(source, Tranche):
                sides = source.data.benchmark(), rows.product(source.data, x)
                return np.subtract(*np.clip(sides, source.low, source.high))
            return source.data.benchmark() - source.fitted(x)

        return self.once(source, compute)

    def distribution(self, scenarios: Scenarios, call: Call) -> Distribution:
        """L, or its negative for `G(..)`."""
        source = scenarios.source
        found: Distribution | None
        if isinstance(source, Pairs):
            second = self._sample(source.second, call).moved(source.sign)
            found = PairSums(self._sample(source.first, call), second)
        elif isinstance(source, RowMaximum):
            found = largest([self._listed(member, call) for member in source.members])
        else:
            found = self._two_points(scenarios, call) or self._sample(source, call)
        return found.moved(-1) if scenarios.gain else found

    def listed(self, call: Call) -> Sample:
        """The call's first argument row by row, with its `abs(..)`."""
        return self._listed(call.arguments[0], call)

    def _listed(self, scenarios: Scenarios, call: Call) -> Sample:
        z = self.distribution(scenarios, call).listed()
        return z.absolute() if scenarios.absolute else z

    def _sample(self, source: Any, call: Call) -> Sample:
        def noise() -> float:
            variables, sizes = self.variables, np.abs(self.x)
            return max(variables.inner_size(extent, sizes) for extent in variables.extents(call))

        return Sample(self.losses(source), rows.weights_of(fold_of(source)), noise)

    def _two_points(self, scenarios: Scenarios, call: Call) -> Sample | None:
        """A sample with the loss's mean and variance, from the factors of all its rows.

        This is what keeps leave-one-out and grids of penalties from a pass over the matrix each.
        """
        fold = scenarios.source
        if not (call.function.squares and isinstance(fold, Fold)) or scenarios.absolute:
            return None
        if fold.matrix not in self.variables.factored or fold.row_count < _FACTORED_ROWS:
            return None
        moments = rows.moments(fold)
        y = np.append(-self.of(fold.columns), 1)
        spread = np.linalg.norm(moments.triangle @ y)
        terms = (np.linalg.norm(moments.triangle, axis=0) + np.abs(moments.mean)) @ np.abs(y)
        if spread < 1e-3 * terms:  # so close a fit would lose digits here
            return None
        return Sample(moments.mean @ y + np.array([-spread, spread]))

    def once(self, key: Any, compute: Any) -> Any:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]


def with_sources(term: Term, change: Callable[[Any], Any]) -> Term:
    """The term with each fold or spline of its scenarios changed."""
    return replace(term, call=with_parts(term.call, change))


def factored_matrices(calls: Sequence[Call]) -> set[Matrix]:
    """The matrices whose factors the models of these calls rest on."""
    squares = (call.arguments[0] for call in leaves_of(calls) if call.function.squares)
    folds = (part for s in squares for part in parts_of(s) if isinstance(part, Fold))
    return {fold.matrix for fold in folds if len(fold.columns) <= _FACTORED_COLUMNS}


def splines_in(calls: Sequence[Call]) -> dict[Any, Call]:
    """Each spline, with a call that uses it."""
    leaves = leaves_of(calls)
    arguments = ((a, call) for call in leaves for a in call.arguments if isinstance(a, Scenarios))
    return {part: call for a, call in arguments for part in parts_of(a) if isinstance(part, Spline)}
