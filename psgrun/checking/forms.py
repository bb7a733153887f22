"""A term matched against its function's record: all that can be known of it without data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from psgrun.checking.operands import SOURCES, Operand, members, object_name
from psgrun.common.wording import counted
from psgrun.data.operations import OPERATIONS
from psgrun.functions import find
from psgrun.functions.record import Function, Slot
from psgrun.language.syntax import Apply, Line, Node, Summand, Word, number_label
from psgrun.language.text import quoted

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
    def is_source(self) -> bool:
        """`spline_sum(..)` or the like on its own, which is its own argument."""
        return self.function.name in SOURCES


def form_of(line: Line, term: Summand) -> Usage:
    call, function = term.call, _function(line, term.call)
    coefficient = _number_or_vector(line, term.coefficient) if term.coefficient else 1.0
    if function.name in SOURCES:
        return Usage(term, function, coefficient, math.nan, [members(line, [call], Slot.SCENARIOS)])
    parameter, nodes = _parameter(line, call, function)
    return Usage(term, function, coefficient, parameter, _arguments(line, call, function, nodes))


def argument_labels(function: Function, parameter: float, operands: Sequence[Operand]) -> list[str]:
    slots = function.slots_for(len(operands))
    return [number_label(parameter)] * bool(function.parameter) + [
        quoted(operand.label) if slot is Slot.VARIABLE else operand.label
        for slot, operand in zip(slots, operands, strict=True)
    ]


def set_size(line: Line, node: Node, lengths: Sequence[int]) -> int:
    if len(set(lengths)) > 1:
        sizes = f"{min(lengths)} and {max(lengths)}"
        raise line.error(f"the parts of a function set have unequal lengths: {sizes}", node)
    return max(lengths, default=1)


def _function(line: Line, call: Apply) -> Function:
    name = line.name(call.name)
    if name in _ARGUMENTS_ONLY:
        raise line.error(f"{name}(..) may stand only as the argument of a function", call.name)
    if name.startswith("parameter_"):
        raise line.unexpected("a function", call.name)
    return find(name, line.span(call.name))


def _inner_calls(line: Line, node: Node) -> list[Operand]:
    """A call that is an argument: one, or the members of its function set."""
    if not isinstance(node, Apply) or line[node.name] in _ARGUMENTS_ONLY:
        raise line.unexpected("a call of a function", node, "such as st_dev(matrix_a)")
    name, function = line[node.name], _function(line, node)
    if function.vector:
        raise line.error(f"one number is needed here, but {name} gives a vector", node)
    parameter, nodes = _parameter(line, node, function)
    if isinstance(parameter, str):
        raise line.unexpected("a number inside another call", node.arguments[0])
    arguments, found = _arguments(line, node, function, nodes), []
    for i in range(set_size(line, node, [len(many) for many in arguments if len(many) > 1])):
        operands = tuple(many[i % len(many)] for many in arguments)
        label = f"{name}({','.join(argument_labels(function, parameter, operands))})"
        found.append(Operand(label, node, "call", operands, None, (function, parameter, name)))
    return found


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
    matrices = Slot.SCENARIOS, Slot.TABLE
    words = ["matrix" if slot in matrices else slot.name.lower() for slot in function.slots]
    leading = [function.parameter.name] if function.parameter else []
    return f"write {name}({', '.join(leading + words + ['...'] * function.variadic)})"


def _parameter(line: Line, call: Apply, function: Function) -> tuple[float | str, tuple[Node, ...]]:
    """The leading number, and the arguments after it."""
    name, nodes = line[call.name], call.arguments
    numeric = [_is_number(node) or line[node].startswith("vector_") for node in nodes[:2]]
    numeric[1:] = [
        is_numeric and function.slots[0] is not Slot.VECTOR for is_numeric in numeric[1:]
    ]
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
    if nodes and len(slots) == 1 and slots[0] is not Slot.CALL and not function.variadic:
        return [members(line, nodes, slots[0])]
    dots = [index for index, node in enumerate(nodes) if line[node] == "..."]
    starts = [i for i in range(len(nodes)) if i not in dots and i - 1 not in dots] or [0] * bool(
        nodes
    )
    starts = starts[: len(slots)] if function.variadic else starts
    if not len(slots) - function.optional <= len(starts) <= len(slots):
        name, leading = line[call.name], bool(function.parameter)
        wanted = counted(len(slots) + leading, "argument") + " or more" * function.variadic
        least = f"{len(slots) - function.optional + leading} to " * bool(function.optional)
        message = f"{name} takes {least}{wanted}, not {len(starts) + leading}"
        raise line.error(message, call, _usage(name, function))
    found = [
        _inner_calls(line, nodes[start])
        if slot is Slot.CALL
        else members(line, nodes[start:stop], slot)
        for slot, start, stop in zip(
            slots, [0, *starts[1:]], [*starts[1:], len(nodes)], strict=False
        )
    ]
    if function.slots[0] is Slot.CALL and dots:
        raise line.unexpected("a call of a function", nodes[dots[0]])
    return found[:-1] + [[member] for member in found[-1]] if function.variadic else found
