"""An argument of a call, bound to its data."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from psgrun.checking.knots import ProblemKnots
from psgrun.checking.matrices import Matrices
from psgrun.checking.operands import Operand
from psgrun.common.errors import Span
from psgrun.data.fold import Fold
from psgrun.data.missing import require_values
from psgrun.data.objects import Point, Vector
from psgrun.data.spline import Spline
from psgrun.functions import variables_of
from psgrun.functions.record import Call, Slot
from psgrun.functions.scenarios import Pairs, RowMaximum, Scenarios, Tranche, fold_of, parts_of
from psgrun.functions.two_stage.recourse import Recourse
from psgrun.language.syntax import Line
from psgrun.problem import Earlier

PointNamed = Callable[[str, Span], Point | Earlier]


@dataclass(frozen=True)
class Arguments:
    """Those of one call. Calls among them are bound as terms are."""

    line: Line
    matrices: Matrices
    point_named: PointNamed
    knots: ProblemKnots
    classifies: bool

    def bound(self, slot: Slot, operand: Operand) -> Any:
        if slot is Slot.VARIABLE:
            return operand.label
        if slot is Slot.POINT:
            return self.point_named(operand.label, self.line.span(operand.node))
        if slot is Slot.VECTOR:
            return self._vector(operand)
        return self._scenarios(operand) if slot is Slot.SCENARIOS else self._fold(operand)

    def _fold(self, operand: Operand) -> Fold:
        return self.matrices.fold(self.line, operand)

    def _vector(self, operand: Operand) -> Vector:
        return self.matrices.store.vector(operand.label, self.line.span(operand.node))

    def _scenarios(self, operand: Operand) -> Scenarios:
        gain = absolute = False
        while operand.operation in ("l", "g", "abs"):
            gain ^= operand.operation == "g"
            absolute |= operand.operation == "abs"
            (operand,) = operand.operands
        return Scenarios(self._source(operand), gain, absolute)

    def _source(self, operand: Operand) -> Any:
        operation, inner = operand.operation, operand.operands
        if operation == "spline_sum":
            return self.knots.spline(self.line, operand, self.classifies)
        if operation in ("+", "-"):
            first, second = map(self._source, inner)
            return Pairs(first, second, 1.0 if operation == "+" else -1.0)
        if operation == "lmax":
            return RowMaximum(tuple(map(self._scenarios, inner)))
        if operation == "recourse":
            require_values(self._fold(inner[1]))
            return Recourse(*map(self._fold, inner))
        if operation == "ltranche":
            ends = self._vector(inner[1]).values
            if len(ends) != 2 or not ends[0] < ends[1]:
                message = f"{inner[1].label} must hold the tranche's lower end, then its upper end"
                raise self.line.error(message, inner[1].node)
            return Tranche(self._fold(inner[0]), *ends.tolist())
        return self._fold(operand)


def sources_of(call: Call) -> list[Hashable]:
    """What gives the call its variables: a Matrix, or names."""
    if call.function.own:
        return [variables_of(call)]
    found: list[Hashable] = []
    for slot, argument in call.slotted:
        if slot is Slot.CALL:
            found += sources_of(argument)
        elif slot is Slot.VARIABLE:
            found.append(argument)
        elif slot in (Slot.MATRIX, Slot.SCENARIOS):
            for part in parts_of(argument) if slot is Slot.SCENARIOS else (argument,):
                found.append((part.first if isinstance(part, Recourse) else fold_of(part)).matrix)
                found += [part.columns] * isinstance(part, Spline)
    return found
