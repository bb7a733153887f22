"""The terms of a line, bound to the catalogue and to their data."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from psgrun.checking.alignment import aligned
from psgrun.checking.arguments import Arguments, PointNamed, sources_of
from psgrun.checking.forms import Usage, argument_labels, check_parameter, form_of, set_size
from psgrun.checking.knots import ProblemKnots
from psgrun.checking.matrices import Matrices
from psgrun.checking.operands import Operand
from psgrun.checking.slips import refuse_call_slips
from psgrun.checking.suspicions import call_notes
from psgrun.checking.written import Piece, Written
from psgrun.data.missing import require_values
from psgrun.functions import check_call
from psgrun.functions.record import Call, Slot, Term
from psgrun.functions.scenarios import folds_in
from psgrun.language.substitution import Scope
from psgrun.language.syntax import Line, Node, Tree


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
    operands: list[Operand]


class Terms:
    def __init__(self, matrices: Matrices, point_named: PointNamed, written: Written) -> None:
        self._matrices = matrices
        self._point_named = point_named
        self._written = written
        self._latest: dict[int, list[TermSet]] = {}  # most lines are the same in every pass

    def of(self, line: Line, tree: Tree, scope: Scope, knots: ProblemKnots) -> list[TermSet]:
        sets = self._latest.get(line.number)
        if sets is None or sets[0].line is not line:
            splines = knots.splines_made
            sets = [
                self._set(line, term.place, form_of(line, term), scope, knots)
                for term in tree.terms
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
            one[0][1] if form.is_source else f"{name}({','.join([text for _, text in one])})"
            for one in pieces
        ]
        written = self._written.labels(line, scope, (index, node), labels, pieces)
        terms = []
        notes: list[str] = []
        sources: list[Hashable] = []
        groups: list[tuple[str, str]] = []
        for member, label, as_written in zip(members, labels, written, strict=True):
            call = Call(function, member.parameter, (), name, label, as_written, span)
            call = self._bound(line, call, member.operands, knots, notes)
            sources += sources_of(call)
            for operand in member.operands:
                groups += operand.groups()
                notes += _single_folds(operand)
            terms.append(Term(member.coefficient, call))
        distinct = tuple(dict.fromkeys(sources))
        return TermSet(line, form.term, tuple(terms), is_set, tuple(notes), distinct, tuple(groups))

    def _bound(
        self,
        line: Line,
        call: Call,
        operands: Sequence[Operand],
        knots: ProblemKnots,
        notes: list[str],
    ) -> Call:
        """The call with its arguments."""
        function, arguments = call.function, []
        data = Arguments(line, self._matrices, self._point_named, knots, function.classifies)
        for slot, operand in zip(function.slots_for(len(operands)), operands, strict=True):
            if slot is Slot.CALL:
                (inner, parameter, name), label = operand.arguments, operand.label
                empty = Call(inner, parameter, (), name, label, label, line.span(operand.node))
                arguments.append(self._bound(line, empty, operand.operands, knots, notes))
            else:
                arguments.append(data.bound(slot, operand))
        return self._checked(replace(call, arguments=tuple(arguments)), notes)

    def _checked(self, call: Call, notes: list[str]) -> Call:
        """The call with its rows in the order that their labels ask for. Adds to the notes."""
        bench, by_labels = self._matrices.bench, not self._matrices.store.legacy
        call = aligned(call, bench) if by_labels else call
        for fold in folds_in(call):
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
        members = [
            _Member(
                term.sign * coefficients[i % len(coefficients)],
                parameters[i % len(parameters)],
                [many[i % len(many)] for many in form.arguments],
            )
            for i in range(set_size(line, term, lengths))
        ]
        return members, bool(lengths)

    def _numbers(self, line: Line, given: float | str, node: Node | None) -> Sequence[float]:
        if not isinstance(given, str):
            return (given,)
        values = self._matrices.store.vector(given, line.span(node)).values
        if not len(values) or abs(values).max() == math.inf:
            raise line.error(f"{given} must hold finite numbers to be used here", node)
        return values.tolist()


def _pieces(form: Usage, member: _Member) -> list[Piece]:
    nodes = [*form.term.call.arguments[: bool(form.function.parameter)]]
    nodes += [operand.node for operand in member.operands]
    labels = argument_labels(form.function, member.parameter, member.operands)
    return list(zip(nodes, labels, strict=True))


def _single_folds(operand: Operand) -> Iterator[str]:
    if operand.operation in ("cutout", "takein") and operand.arguments[1] == 1:
        yield f"{operand.label} is the whole matrix, since there is only one fold"
    for inner in operand.operands:
        yield from _single_folds(inner)
