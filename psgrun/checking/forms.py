"""A term matched against its function's record: all that can be known of it without data."""

import math
from dataclasses import dataclass

from psgrun.checking.operands import Operand, members, object_name, spline
from psgrun.data.operations import OPERATIONS
from psgrun.functions import CATALOGUE, find
from psgrun.functions.record import Function, Slot
from psgrun.language.syntax import Apply, Line, Node, Summand, Word, number_label

_SPLINE_SUM = CATALOGUE["spline_sum"]
_ARGUMENTS_ONLY = ("abs", *OPERATIONS)


@dataclass(frozen=True, slots=True)
class Usage:
    term: Summand
    function: Function
    coefficient: float | str  # a number or a vector's name, without the term's sign
    parameter: float | str  # likewise; NaN if the function takes none
    # The members of each argument: one, or those of a function set.
    arguments: list[list[Operand]]

    @property
    def is_spline(self) -> bool:
        """`spline_sum(..)` on its own, which is its own argument."""
        return self.function is _SPLINE_SUM


def form_of(line: Line, term: Summand) -> Usage:
    call = term.call
    name = line.name(call.name)
    if name in _ARGUMENTS_ONLY:
        raise line.error(f"{name}(..) may stand only as the argument of a function", call.name)
    if name.startswith("parameter_"):
        raise line.unexpected("a function", call.name)
    function = find(name, line.span(call.name))
    coefficient = _number_or_vector(line, term.coefficient) if term.coefficient else 1.0
    if function is _SPLINE_SUM:
        return Usage(term, function, coefficient, math.nan, [[spline(line, call)]])
    parameter, nodes = _parameter(line, call, function)
    return Usage(term, function, coefficient, parameter, _arguments(line, call, function, nodes))


def check_parameter(line: Line, call: Apply, function: Function, value: float) -> None:
    rule = function.parameter
    if rule and not rule.allows(value):
        message = f"{line[call.name]} needs {rule}, but its {rule.name} is {number_label(value)}"
        percent = rule.high == 1 and 50 <= value < 100
        hint = f"for {value:g}%, write {value / 100:g}" if percent else ""
        raise line.error(message, call.arguments[0], hint)


def _number_or_vector(line: Line, node: Node) -> float | str:
    if _is_number(node):
        return line.real(node)
    return object_name(line, node, "vector", "a number or a vector")


def _is_number(node: Node) -> bool:
    return isinstance(node, Word) and node.kind == "NUMBER"


def _usage(name: str, function: Function) -> str:
    words = ["variable" if slot is Slot.VARIABLE else "matrix" for slot in function.slots]
    leading = [function.parameter.name] if function.parameter else []
    return f"write {name}({', '.join(leading + words + ['...'] * function.variadic)})"


def _parameter(line: Line, call: Apply, function: Function) -> tuple[float | str, tuple[Node, ...]]:
    """The leading number, and the arguments after it."""
    name, nodes = line[call.name], call.arguments
    numeric = [_is_number(node) or line[node].startswith("vector_") for node in nodes[:2]]
    if not function.parameter:
        if numeric[0] and function.slots[0] is not Slot.VARIABLE:
            raise line.error(f"{name} takes no parameter", nodes[0], _usage(name, function))
        return math.nan, nodes
    if line[nodes[0]].startswith(("matrix_", "pmatrix_")) or not isinstance(nodes[0], Word):
        message = f"{name} needs a parameter ({function.parameter.name}) as its first argument"
        raise line.error(message, call, _usage(name, function))
    if numeric == [True, True]:
        hint = "write numbers with a decimal point" if line[nodes[0]].isdigit() else ""
        place = Node(nodes[0].start, nodes[1].end)
        raise line.error(f"{name} takes one parameter", place, hint or _usage(name, function))
    parameter = _number_or_vector(line, nodes[0])
    if isinstance(parameter, float):
        check_parameter(line, call, function, parameter)
    return parameter, nodes[1:]


def _arguments(
    line: Line, call: Apply, function: Function, nodes: tuple[Node, ...]
) -> list[list[Operand]]:
    slots = function.slots
    if nodes and len(slots) == 1:
        listed = members(line, nodes, slots[0])
        return [[member] for member in listed] if function.variadic else [listed]
    dots = [index for index, node in enumerate(nodes) if line[node] == "..."]
    starts = [i for i in range(len(nodes)) if i not in dots and i - 1 not in dots]
    if len(starts) != len(slots):
        name = line[call.name]
        wanted = len(slots) + bool(function.parameter)
        given = len(starts) + bool(function.parameter)
        message = f"{name} takes {wanted} arguments, not {given}"
        raise line.error(message, call, _usage(name, function))
    bounds = zip(slots, [0, *starts[1:]], [*starts[1:], len(nodes)], strict=True)
    return [members(line, nodes[start:stop], slot) for slot, start, stop in bounds]
