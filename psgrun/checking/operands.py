"""What the arguments of a call say, found without data: matrices, their rows, and sets of them."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from psgrun.common.errors import did_you_mean
from psgrun.data.names import column_name
from psgrun.data.operations import OPERATIONS
from psgrun.data.operations.record import Argument, Operation, Whole
from psgrun.data.operations.rows import period_of
from psgrun.data.splits import FILE_ORDER, Arrangement
from psgrun.functions import find
from psgrun.functions.record import Slot
from psgrun.language.limits import SET_MEMBERS
from psgrun.language.syntax import Apply, Item, Line, Node, Pair, Word
from psgrun.language.text import quoted

_WRAPPER = re.compile(r"(l|g|abs|spline_sum|lmax|ltranche|recourse)(?:_\w*)?")
_ALONE = ("lmax", "ltranche", "recourse")  # these cannot be members of lmax
_NUMBERED = re.compile(r"(.*?)([0-9]+)")


@dataclass(frozen=True, slots=True)
class Operand:
    """A name, or an operation on other operands."""

    label: str
    node: Node
    operation: str = ""  # the name of `record`, a _WRAPPER, "+", "-" or "call"; "" for a name
    operands: tuple[Operand, ...] = ()  # of a matrix operation, the one that it works on is last
    record: Operation | None = None
    arguments: tuple[Any, ...] = ()  # what stands before that one
    arrangement: Arrangement = FILE_ORDER
    gap: int = 0

    @property
    def key(self) -> Hashable:
        """The label alone would not do: that of `takein` leaves out the gap."""
        if not self.operands:
            return self.label
        return self.label, self.gap, *[operand.key for operand in self.operands]

    @property
    def root(self) -> str:
        """The name of the matrix that a matrix operation draws on."""
        return self.operands[-1].root if self.operation else self.label

    def names(self) -> Iterator[Operand]:
        """The names among it and its operands."""
        if not self.operation:
            yield self
        for operand in self.operands:
            yield from operand.names()

    def groups(self) -> Iterator[tuple[str, str]]:
        """Each matrix with a column that must be read as labels, and that column."""
        if self.arrangement.group is not None:
            yield self.root, self.arrangement.group
        for kind, column in zip(
            self.record.arguments if self.record else (), self.arguments, strict=False
        ):
            if kind is Argument.LABEL:
                yield self.root, column
        for operand in self.operands:
            yield from operand.groups()


def in_time_order(matrix: Operand) -> Operand:
    (record,) = OPERATIONS["by_date"]
    return Operand(f"by_date({matrix.label})", matrix.node, record.name, (matrix,), record)


def members(line: Line, nodes: Sequence[Node], slot: Slot) -> list[Operand]:
    """What a list of arguments stands for, with ranges and cuts written out."""
    found: list[Operand] = []
    index = 0
    while index < len(nodes):
        if index + 2 < len(nodes) and line[nodes[index + 1]] == "...":
            found += _range(line, nodes[index], nodes[index + 2], slot)
            index += 3
        else:
            found += _members(line, nodes[index], slot)
            index += 1
        if len(found) > SET_MEMBERS.most:
            raise SET_MEMBERS.error(line.span(Node(nodes[0].start, nodes[-1].end)))
    return found


def one_matrix(line: Line, node: Node) -> Operand:
    if isinstance(node, Apply) and line[node.name] == "cut":
        raise line.error("one matrix is needed here, and cut gives several", node)
    return _members(line, node, Slot.MATRIX)[0]


def object_name(line: Line, node: Node, kind: str, wanted: str = "") -> str:
    """The name of a matrix, point or vector, as its prefix shows."""
    if not _is_name(node):
        raise line.unexpected(wanted or f"a {kind}", node)
    name = line.name(node)
    if not name.startswith(("matrix_", "pmatrix_") if kind == "matrix" else f"{kind}_"):
        hint = f"a {kind}'s name starts with '{kind}_'"
        if name in ("inf", "infinite"):
            hint = "a bound without a limit is written Infinity"
        raise line.unexpected(wanted or f"a {kind}", node, hint)
    return name


def arguments_of(
    line: Line, call: Apply, usage: str, options: Sequence[str] = (), count: int = 0
) -> tuple[tuple[Node, ...], dict[str, Item]]:
    """The plain arguments of an operation, by default as many as `usage` shows, and its options."""
    name, count = line[call.name], count or usage.count(",") + 1
    plain, rest = call.arguments[:count], call.arguments[count:]
    items = [node for node in rest if isinstance(node, Item)]
    if len(plain) < count or len(items) < len(rest) or any(isinstance(n, Item) for n in plain):
        raise line.error(f"{name} takes {count} arguments", call, f"write {usage}")
    given: dict[str, Item] = {}
    for item in items:
        key = line.name(item.key)
        if key not in options:
            hint = did_you_mean(key, options) or f"it takes {', '.join(options) or 'none'}"
            raise line.error(f"{name} has no option '{key}'", item.key, hint)
        if given.setdefault(key, item) is not item:
            raise line.error(f"the option '{key}' is given twice", item.key)
    return plain, given


def split_options(line: Line, given: dict[str, Item]) -> tuple[Arrangement, int]:
    """The order of the rows, and the gap."""
    if not given:
        return FILE_ORDER, 0
    gap = line.whole(given["gap"].value, "gap", 0) if "gap" in given else 0
    seed = line.whole(given["shuffle"].value, "shuffle", 0) if "shuffle" in given else None
    group = column_name(line.column(given["group"].value)) if "group" in given else None
    if gap and seed is not None:
        hint = "shuffled rows have no neighbours to leave out"
        raise line.error("gap and shuffle cannot be combined", given["gap"], hint)
    return Arrangement(seed, group), gap


def fold_label(
    operation: str, k: int, parts: int, matrix: str, arrangement: Arrangement, gap: int
) -> str:
    options = f",gap={gap}" if gap and operation == "cutout" else ""
    if arrangement.shuffle is not None:
        options += f",shuffle={arrangement.shuffle}"
    if arrangement.group is not None:
        options += f",group={quoted(arrangement.group)}"
    return f"{operation}({k},{parts},{matrix}{options})"


def _members(line: Line, node: Node, slot: Slot) -> list[Operand]:
    if slot is Slot.VARIABLE:
        return [Operand(column_name(line.column(node)), node)]
    if slot in (Slot.POINT, Slot.VECTOR):
        return [Operand(object_name(line, node, slot.name.lower()), node)]
    if isinstance(node, Pair) and slot is Slot.SCENARIOS:
        return [_pair(line, node)]
    if not isinstance(node, Apply):
        return [Operand(object_name(line, node, "matrix"), node)]
    name = line.name(node.name)
    if name in OPERATIONS:
        return _operation(line, node, _record(line, node))
    wrapper = _WRAPPER.fullmatch(name)
    if wrapper and slot is Slot.SCENARIOS:
        if source := _SOURCES.get(wrapper[1]):
            inners = source(line, node)
            label = f"{name}({','.join(inner.label for inner in inners)})"
            return [Operand(label, node, wrapper[1], inners)]
        return _wrapped(line, node, wrapper)
    if name in ("crossvalidation", "walkforward"):
        raise line.error(f"{name} may stand only in a for header or after Score:", node.name)
    if wrapper:
        raise line.error(f"{name}(..) gives scenarios, but a matrix is needed here", node)
    if hint := did_you_mean(name, [*OPERATIONS, "abs", *_SOURCES]):
        raise line.error(f"unknown matrix operation '{name}'", node.name, hint)
    find(name, line.span(node.name))
    raise line.error(f"the function {name} cannot be an argument", node.name)


def _record(line: Line, call: Apply) -> Operation:
    """Of the records of a name, the one that takes such a first argument."""
    first, records = call.arguments[0], OPERATIONS[line[call.name]]
    if len(records) == 1:
        return records[0]
    kind = None
    if isinstance(first, Word) and first.kind == "QUOTED":
        kind = Argument.DATE
    elif line[first].startswith(("matrix_", "pmatrix_")) or (
        isinstance(first, Apply) and line[first.name] in OPERATIONS
    ):
        kind = Argument.MATRIX
    return next((record for record in records if record.arguments[:1] == (kind,)), records[0])


def _operation(line: Line, call: Apply, record: Operation) -> list[Operand]:
    count = len(record.arguments) + 1
    if Argument.COLUMNS in record.arguments:
        count = max(count, sum(not isinstance(node, Item) for node in call.arguments))
    usage = record.usage.replace("M)", "matrix)")
    (*nodes, last), given = arguments_of(line, call, usage, record.options, count)
    inner = one_matrix(line, last)
    order, gap = split_options(line, given)
    values = _arguments(line, nodes, record)
    operands = (*(value for value in values if isinstance(value, Operand)), inner)
    if not record.options:
        texts = [
            _argument_text(value, Argument.DATE in record.arguments) for value in (*values, inner)
        ]
        label = f"{record.name}({','.join(texts)})"
        return [Operand(label, call, record.name, operands, record, values)]
    name, parts = "takein" if record.name == "cut" else record.name, values[-1]
    return [
        Operand(
            fold_label(name, k, parts, inner.label, order, gap),
            *(call, name, operands, record, (k, parts), order, gap),
        )
        for k in (range(1, parts + 1) if record.name == "cut" else values[:1])
    ]


def _arguments(line: Line, nodes: Sequence[Node], record: Operation) -> tuple[Any, ...]:
    if Argument.COLUMNS in record.arguments:
        return tuple(column.label for column in members(line, nodes, Slot.VARIABLE))

    return tuple([_argument(line, nodes, record, place) for place in range(len(nodes))])


def _argument(line: Line, nodes: Sequence[Node], record: Operation, place: int) -> Any:
    kind, node = record.arguments[place], nodes[place]
    if isinstance(kind, Whole):
        least = 1 if kind.least is None else _argument(line, nodes, record, kind.least)
        most = () if kind.most is None else (_argument(line, nodes, record, kind.most),)
        number = line.whole(node, kind.what, least, *most)
        if kind.limit:
            kind.limit.check(number, line.span(node))
        return number
    if kind is Argument.MATRIX:
        return one_matrix(line, node)
    return _date(line, node) if kind is Argument.DATE else column_name(line.column(node))


def _date(line: Line, node: Node) -> str:
    hint = 'write it in double quotes, with the year first: "2021-01-31"'
    if not (isinstance(node, Word) and node.kind == "QUOTED"):
        raise line.unexpected("a date", node, hint)
    try:
        period_of(line.column(node))
    except (ValueError, OverflowError):
        raise line.unexpected("a date", node, hint) from None
    return line.column(node)


def _argument_text(value: Any, is_date: bool) -> str:
    return (
        value.label
        if isinstance(value, Operand)
        else f'"{value}"'
        if is_date
        else quoted(str(value))
    )


def _wrapped(line: Line, call: Apply, wrapper: re.Match[str]) -> list[Operand]:
    name, operation = wrapper[0], wrapper[1]
    inners = members(line, call.arguments, Slot.SCENARIOS)
    if operation != "abs" and any(inner.operation == "abs" for inner in inners):
        raise line.error(f"abs cannot stand inside {name}(..)", call, "put abs outermost")
    if operation != "l" and any(_unwrapped(inner).operation == "lmax" for inner in inners):
        raise line.error(f"lmax cannot stand inside {name}(..)", call, "put it around each matrix")
    return [Operand(f"{name}({inner.label})", call, operation, (inner,)) for inner in inners]


def _pair(line: Line, pair: Pair) -> Operand:
    sides = []
    for call in (pair.first, pair.second):
        side, *others = _members(line, call, Slot.SCENARIOS)
        inner = side.operands[0].operation
        if others or side.operation != "l" or inner not in ("", "spline_sum", *OPERATIONS):
            raise line.unexpected("L(..) of one matrix on each side of the sign", call)
        sides.append(side)
    sign = "+" if pair.sign > 0 else "-"
    label = sign.join(side.label for side in sides)
    return Operand(label, pair, sign, tuple(side.operands[0] for side in sides))


def _unwrapped(operand: Operand) -> Operand:
    return _unwrapped(operand.operands[0]) if operand.operation in ("l", "g", "abs") else operand


def _spline(line: Line, call: Apply) -> tuple[Operand, ...]:
    if len(call.arguments) not in (2, 3):
        hint = "write spline_sum(parameters, data) or spline_sum(parameters, data, knots)"
        raise line.error("spline_sum takes 2 or 3 matrices", call, hint)
    return tuple(one_matrix(line, node) for node in call.arguments)


def _row_maximum(line: Line, call: Apply) -> tuple[Operand, ...]:
    inners = members(line, call.arguments, Slot.SCENARIOS)
    for inner in inners:
        if _unwrapped(inner).operation in ("+", "-", *_ALONE):
            raise line.unexpected("a matrix or a spline inside lmax(..)", inner.node)
    return tuple(inners)


def _tranche(line: Line, call: Apply) -> tuple[Operand, ...]:
    (matrix, ends), _ = arguments_of(line, call, "ltranche(matrix, vector)")
    return one_matrix(line, matrix), *_members(line, ends, Slot.VECTOR)


def _recourse(line: Line, call: Apply) -> tuple[Operand, ...]:
    usage = "recourse(matrix_xfirst, matrix_subproblem, matrix_of_scenarios)"
    return tuple(one_matrix(line, node) for node in arguments_of(line, call, usage)[0])


# What makes scenarios of several operands. Each may also stand alone, for its losses.
_SOURCES = {
    "spline_sum": _spline,
    "lmax": _row_maximum,
    "ltranche": _tranche,
    "recourse": _recourse,
}
SOURCES = frozenset(_SOURCES)


def _is_name(node: Node) -> bool:
    return isinstance(node, Word) and node.kind == "NAME"


def range_of(line: Line, first: Node, last: Node) -> tuple[str, str, str]:
    """The stem of a range's names, and the digits at its two ends."""
    low, high = (
        _NUMBERED.fullmatch(line.name(end)) if _is_name(end) else None for end in (first, last)
    )
    if not (low and high and low[1] == high[1] and int(low[2]) <= int(high[2])):
        message = "a range needs two names that differ only by a rising number at the end"
        raise line.error(
            message, Node(first.start, last.end), "for example: matrix_t3,...,matrix_t6"
        )
    return low[1], low[2], high[2]


def _range(line: Line, first: Node, last: Node, slot: Slot) -> list[Operand]:
    stem, low, high = range_of(line, first, last)
    _members(line, first, slot)  # is it a name of the right kind?
    whole = Node(first.start, last.end)
    SET_MEMBERS.check(int(high) - int(low) + 1, line.span(whole))
    numbers = range(int(low), int(high) + 1)
    return [Operand(f"{stem}{number:0{len(low)}}", whole) for number in numbers]
