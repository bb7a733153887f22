"""The terms of a line, bound to the catalogue and to their data."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from psgrun.checking.alignment import aligned
from psgrun.checking.forms import Usage, check_parameter, form_of
from psgrun.checking.knots import ProblemKnots
from psgrun.checking.matrices import Matrices
from psgrun.checking.operands import Operand
from psgrun.checking.slips import refuse_call_slips
from psgrun.checking.suspicions import call_notes
from psgrun.checking.written import Piece, Written
from psgrun.data.fold import Fold
from psgrun.data.missing import require_values
from psgrun.data.spline import Spline
from psgrun.functions import check_call
from psgrun.functions.record import Call, Function, Slot, Term
from psgrun.functions.scenarios import Pairs, Scenarios, folds_in
from psgrun.language.substitution import Scope
from psgrun.language.syntax import Line, Node, Tree, number_label
from psgrun.language.text import quoted


@dataclass(frozen=True, slots=True)
class TermSet:
    """One term as it is written: a single one, or the members of a function set."""

    line: Line
    node: Node
    members: tuple[Term, ...]
    is_set: bool
    notes: tuple[str, ...]
    sources: tuple[Hashable, ...]  # what gives it variables: a Matrix, or names
    groups: tuple[tuple[str, str], ...]  # each matrix that it splits by a column, and that column


@dataclass(frozen=True, slots=True)
class _Member:
    coefficient: float
    parameter: float
    operands: list[tuple[Slot, Operand]]


class Terms:
    def __init__(self, matrices: Matrices, written: Written) -> None:
        self._matrices = matrices
        self._written = written
        self._latest: dict[int, list[TermSet]] = {}  # most lines are the same in every pass

    def of(self, line: Line, tree: Tree, scope: Scope, knots: ProblemKnots) -> list[TermSet]:
        sets = self._latest.get(line.number)
        if sets is None or sets[0].line is not line:
            splines = knots.splines_made
            sets = [
                self._set(line, index, form_of(line, term), scope, knots)
                for index, term in enumerate(tree.terms)
            ]
            if knots.splines_made == splines:  # knots depend on the rest of the problem
                self._latest[line.number] = sets
        return sets

    def _set(
        self, line: Line, index: int, form: Usage, scope: Scope, knots: ProblemKnots
    ) -> TermSet:
        node, function = form.term.call, form.function
        name, span = line[node.name], line.span(node)
        members, is_set = self._members(line, form)
        pieces = [_pieces(form, member) for member in members]
        labels = [
            one[0][1] if form.is_spline else f"{name}({','.join([text for _, text in one])})"
            for one in pieces
        ]
        written = self._written.labels(line, scope, (index, node), labels, pieces)
        terms = []
        notes: list[str] = []
        sources: list[Hashable] = []
        groups: list[tuple[str, str]] = []
        for member, label, as_written in zip(members, labels, written, strict=True):
            arguments = []
            for slot, operand in member.operands:
                arguments.append(self._argument(line, slot, operand, function, knots))
                sources += _sources(arguments[-1]) if slot is not Slot.TABLE else ()
                groups += operand.groups()
                notes += _single_folds(operand)
            call = Call(function, member.parameter, tuple(arguments), name, label, as_written, span)
            call = self._checked(call, notes)
            terms.append(Term(member.coefficient, call))
        distinct = tuple(dict.fromkeys(sources))
        return TermSet(line, form.term, tuple(terms), is_set, tuple(notes), distinct, tuple(groups))

    def _checked(self, call: Call, notes: list[str]) -> Call:
        """The call with its rows in the order that their labels ask for. Adds to the notes."""
        bench, by_labels = self._matrices.bench, not self._matrices.store.legacy
        call = aligned(call, bench) if by_labels else call
        for fold in (fold for argument in call.arguments for fold in folds_in(argument)):
            require_values(fold)
        notes += check_call(call)
        if by_labels:
            refuse_call_slips(call)
            notes += call_notes(call, bench)
        return call

    def _members(self, line: Line, form: Usage) -> tuple[list[_Member], bool]:
        """The calls that a term stands for, and whether it is a function set."""
        term, function = form.term, form.function
        coefficients = self._numbers(line, form.coefficient, term.coefficient)
        parameters = self._numbers(line, form.parameter, term.call.arguments[0])
        lengths = [len(argument) for argument in form.arguments if len(argument) > 1]
        if isinstance(form.coefficient, str):
            lengths.append(len(coefficients))
        if isinstance(form.parameter, str):
            lengths.append(len(parameters))
            for value in parameters:
                check_parameter(line, term.call, function, value)
        if len(set(lengths)) > 1:
            sizes = f"{min(lengths)} and {max(lengths)}"
            raise line.error(f"the parts of a function set have unequal lengths: {sizes}", term)
        slots = function.slots * (len(form.arguments) if function.variadic else 1)
        members = [
            _Member(
                term.sign * coefficients[i % len(coefficients)],
                parameters[i % len(parameters)],
                [(s, many[i % len(many)]) for s, many in zip(slots, form.arguments, strict=True)],
            )
            for i in range(max(lengths, default=1))
        ]
        return members, bool(lengths)

    def _numbers(self, line: Line, given: float | str, node: Node | None) -> Sequence[float]:
        if not isinstance(given, str):
            return (given,)
        values = self._matrices.store.vector(given, line.span(node)).values
        if not len(values) or abs(values).max() == math.inf:
            raise line.error(f"{given} must hold finite numbers to be used here", node)
        return values.tolist()

    def _argument(
        self, line: Line, slot: Slot, operand: Operand, function: Function, knots: ProblemKnots
    ) -> Any:
        if slot is Slot.VARIABLE:
            return operand.label
        if slot is not Slot.SCENARIOS:
            return self._matrices.fold(line, operand)

        def source(operand: Operand) -> Fold | Spline:
            if operand.operation == "spline_sum":
                return knots.spline(line, operand, function.classifies)
            return self._matrices.fold(line, operand)

        gain = absolute = False
        while operand.operation in ("l", "g", "abs"):
            gain ^= operand.operation == "g"
            absolute |= operand.operation == "abs"
            (operand,) = operand.operands
        if operand.operation in ("+", "-"):
            first, second = map(source, operand.operands)
            pairs = Pairs(first, second, 1.0 if operand.operation == "+" else -1.0)
            return Scenarios(pairs, gain, absolute)
        return Scenarios(source(operand), gain, absolute)


def _pieces(form: Usage, member: _Member) -> list[Piece]:
    pieces = [
        (operand.node, quoted(operand.label) if slot is Slot.VARIABLE else operand.label)
        for slot, operand in member.operands
    ]
    if form.function.parameter:
        return [(form.term.call.arguments[0], number_label(member.parameter)), *pieces]
    return pieces


def _sources(argument: Any) -> tuple[Hashable, ...]:
    if isinstance(argument, Scenarios):
        argument = argument.source
    if isinstance(argument, Pairs):
        return _sources(argument.first) + _sources(argument.second)
    if isinstance(argument, Spline):
        return argument.data.matrix, argument.columns
    return (argument.matrix if isinstance(argument, Fold) else argument,)


def _single_folds(operand: Operand) -> Iterator[str]:
    if operand.operation in ("cutout", "takein") and operand.arguments[1] == 1:
        yield f"{operand.label} is the whole matrix, since there is only one fold"
    for inner in operand.operands:
        yield from _single_folds(inner)
