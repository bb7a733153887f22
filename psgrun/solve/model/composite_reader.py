"""Read a task as a `Composite`, by giving its functions' models primitives that only take notes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.constraints import Equality

from psgrun.common.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.functions import kernels
from psgrun.functions.families.components import diagonal
from psgrun.functions.record import Call, Term
from psgrun.functions.scenarios import Scenarios
from psgrun.solve.model.composite import (
    MEAN_SQUARE,
    ROOT_MEAN_SQUARE,
    Composite,
    Design,
    Distances,
    Hinge,
    Smooth,
    Sum,
)
from psgrun.solve.model.noted_losses import (
    NotedLargest,
    NotedLoss,
    NotedThreshold,
    OtherShapeError,
    Refusing,
)
from psgrun.solve.scaling.scaled_rows import linear_rows
from psgrun.solve.task import Task

_MOST_ROWS = 300  # of all constraints, which are held densely
_MOST_OWN = 4  # variables that models may add


class _NoRoomError(Exception):
    """The models need more variables of their own."""


def composite_of(task: Task, with_hinges: bool) -> Composite | None:
    """None if it has other terms, or too many rows."""
    with suppress(OtherShapeError):
        for room in range(_MOST_OWN + 1):
            with suppress(_NoRoomError):
                return _read(task, _Reader(task, with_hinges, room))
    return None


def _read(task: Task, reader: "_Reader") -> Composite:
    objective = reader.sum_of(task.objective)
    rows: dict[str, int | slice] = {}
    for constraint in task.constraints:
        first = len(reader.limits)
        count = constraint.terms[0].call.arguments[0].row_count if constraint.is_per_row else 1
        if first + count > _MOST_ROWS:
            raise OtherShapeError
        least, most = constraint.lower, constraint.upper
        if constraint.is_per_row:
            places, entries, least, most = linear_rows(task, constraint)
            sums = [Sum(reader.widened(places, row)) for row in entries.toarray()]
        else:
            sums = [reader.sum_of(constraint.terms)]
        bounds = np.broadcast_to(least, count), np.broadcast_to(most, count)
        reader.limits += zip(sums, *bounds, strict=True)
        is_single = len(reader.limits) == first + 1 and not constraint.is_per_row
        rows[constraint.name] = first if is_single else slice(first, len(reader.limits))
    lower, upper = (np.array([limit[side] for limit in reader.limits], float) for side in (1, 2))
    sums = [objective, *(limit[0] for limit in reader.limits)]
    return Composite(sums, lower, upper, rows, reader.thresholds)


class _Affine(NamedTuple):
    places: Any
    slopes: Any
    constant: Any


class _Reader(Refusing):
    """The `Primitives`, in the user's own units."""

    size = unit = 1.0

    def __init__(self, task: Task, with_hinges: bool, room: int) -> None:
        self.task, self.with_hinges, self.count = task, with_hinges, len(task.lower) + room
        self._spare = list(range(len(task.lower), self.count))
        self.limits: list[tuple[Sum, float, float]] = []
        self.thresholds: dict[tuple[Call, float], int] = {}
        self.meanings: dict[int, Any] = {}  # of the variables that models were given

    def sum_of(self, terms: Sequence[Term]) -> Sum:
        found = Sum(np.zeros(self.count))
        for term in terms:
            model: Any = term.call.function.model
            self._call = term.call
            self._add(found, term.coefficient, model(term.call, self))
        return found

    def variable(self, meaning: Any, shape: tuple[int, ...] = ()) -> Any:
        variable = cp.Variable(shape)
        self.meanings[variable.id] = meaning
        return variable

    def _own(self) -> _Affine:
        if not (self.with_hinges and self._spare):
            raise _NoRoomError if self.with_hinges else OtherShapeError
        return _Affine(np.array([self._spare.pop()]), np.ones(1), 0.0)

    def _limit(self, node: Any, lower: float) -> Sum:
        """A row that keeps the node at 0 or less."""
        self._add(row := Sum(np.zeros(self.count)), 1.0, node)
        self.limits.append((row, lower, 0.0))
        return row

    def require(self, constraint: Any) -> None:
        """Only an equation among thresholds, which makes them variables."""
        for variable in constraint.variables():
            meaning = self.meanings.get(variable.id)
            if not (isinstance(constraint, Equality) and isinstance(meaning, NotedThreshold)):
                raise OtherShapeError
            self.meanings[variable.id] = own = self._own()
            self.thresholds[self._call, meaning.level] = own.places[0]
        self._limit(constraint.expr, 0.0)

    def widened(self, places: Any, values: Any) -> Floats:
        wide = np.zeros(self.count)
        wide[places] = values
        return wide

    def affine(self, columns: Sequence[str], slopes: Any, constant: Any) -> Any:
        meaning = _Affine(self.task.variables.positions(columns), slopes, constant)
        if not all(slopes.shape[:-1]):
            raise OtherShapeError
        return self.variable(meaning, slopes.shape[:-1])

    def distance(self, columns: Sequence[str], weights: Floats, centres: Floats) -> Any:
        places = self.task.variables.positions(columns)
        return self.variable(
            Distances(self.widened(places, weights), self.widened(places, centres))
        )

    def convex(self, columns: Sequence[str], expand: Callable[[Floats], kernels.Taylor]) -> Any:
        """The variables themselves stand as the losses."""
        itself = self._rows(
            self.task.variables.positions(columns), diagonal(np.ones(len(columns))), 0.0
        )
        return self.variable(Smooth(1.0, itself, kernels.Kernel(lambda x, _: expand(x))))

    def loss(self, scenarios: Scenarios) -> NotedLoss:
        fold = scenarios.source
        if not isinstance(fold, Fold) or not fold.columns:
            raise OtherShapeError
        return NotedLoss(self, fold, -1.0 if scenarios.gain else 1.0)

    def largest(self, losses: Sequence[Any]) -> Any:
        parts = tuple(part for loss in losses for part in loss.parts)
        return NotedLargest(self, parts) if len(losses) > 1 else losses[0]

    def scores(self, scenarios: Scenarios) -> tuple[NotedLoss, Floats]:
        loss = replace(self.loss(scenarios), benchmarked=False)
        return loss, loss.fold.benchmark()

    def _add(self, total: Sum, weight: float, node: Any) -> None:
        """Add `weight` times a node of a model's expression."""
        parts = node.args
        if node.size != 1:
            raise OtherShapeError
        if isinstance(node, cp.Variable):
            self._add_primitive(total, weight, self.meanings.get(node.id))
        elif isinstance(node, cp.Constant):
            total.constant += weight * _number(node)
        elif isinstance(node, AddExpression | NegExpression | cp.reshape):
            for part in parts:
                self._add(total, -weight if isinstance(node, NegExpression) else weight, part)
        elif isinstance(node, DivExpression):
            self._add(total, weight / _number(parts[1]), parts[0])
        elif isinstance(node, MulExpression):
            number, other = parts if isinstance(parts[0], cp.Constant) else parts[::-1]
            self._add(total, weight * _number(number), other)
        elif isinstance(node, cp.quad_over_lin):
            design = self._design(parts[0])
            total.smooth.append(Smooth(weight / _number(parts[1]), design, MEAN_SQUARE))
        elif isinstance(node, cp.Pnorm) and node.p == 2:
            total.smooth.append(Smooth(weight, self._design(parts[0]), ROOT_MEAN_SQUARE))
        elif isinstance(node, cp.max) and isinstance(parts[0], Hstack):
            self._add_primitive(total, weight, ceiling := self._own())
            for part in parts[0].args:
                self._add_primitive(self._limit(part, -np.inf), -1.0, ceiling)
        else:
            raise OtherShapeError

    def _add_primitive(self, total: Sum, weight: float, meaning: Any) -> None:
        if isinstance(meaning, _Affine) and meaning.slopes.ndim == 1:
            total.slopes[meaning.places] += weight * meaning.slopes
            total.constant += weight * float(meaning.constant)
        elif isinstance(meaning, Smooth):
            total.smooth.append(meaning._replace(weight=weight))
        elif isinstance(meaning, Hinge):
            total.hinges.append(meaning._replace(weight=weight))
        elif isinstance(meaning, Distances):
            total.distances.append(meaning._replace(weights=weight * meaning.weights))
        elif not isinstance(meaning, NotedThreshold):
            raise OtherShapeError

    def _design(self, node: Any) -> Design:
        """Losses whose mean square is the vector's squared length."""
        if not (isinstance(node, cp.Variable) and node.ndim == 1 and node.id in self.meanings):
            raise OtherShapeError
        meaning = self.meanings[node.id]
        return meaning if isinstance(meaning, Design) else self._rows(*meaning)

    def _rows(self, places: Any, slopes: Any, constant: Any) -> Design:
        ones = np.ones(slopes.shape[0])
        listed = Matrix("", (), slopes, -constant * ones)
        return Design(Fold.whole(listed), places, self.count, ones, -1.0)


def _number(node: Any) -> float:
    if not (isinstance(node, cp.Constant) and node.size == 1):
        raise OtherShapeError
    return float(node.value.item())
