"""What the arguments of a call say, found without data: matrices, their rows, and sets of them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from psgrun.common.errors import did_you_mean
from psgrun.data.names import column_name
from psgrun.data.splits import Arrangement
from psgrun.functions import find
from psgrun.functions.record import Slot
from psgrun.language.limits import BLOCK_COPIES, SET_MEMBERS
from psgrun.language.syntax import Apply, Item, Line, Node, Pair, Word
from psgrun.language.text import quoted

FILE_ORDER = Arrangement()
SPLIT_OPTIONS = ("gap", "shuffle", "group")
_USAGE = {
    "cutout": "cutout(k, N, matrix)",
    "takein": "takein(k, N, matrix)",
    "cut": "cut(N, matrix)",
    "rows": "rows(first, last, matrix)",
    "block": "block(N, matrix)",
}
_WRAPPER = re.compile(r"(l|g|abs|spline_sum)(?:_\w*)?")
_NUMBERED = re.compile(r"(.*?)([0-9]+)")


@dataclass(frozen=True, slots=True)
class Operand:
    """A name, or an operation on other operands."""

    label: str
    node: Node
    operation: str = ""  # a key of _USAGE but "cut", a _WRAPPER, "+" or "-"; "" for a name
    operands: tuple[Operand, ...] = ()
    numbers: tuple[int, ...] = ()
    arrangement: Arrangement = FILE_ORDER
    gap: int = 0

    @property
    def root(self) -> str:
        """The name of the matrix that a matrix operation draws on."""
        return self.operands[0].root if self.operation else self.label

    def groups(self) -> Iterator[tuple[str, str]]:
        """Each matrix that is split by a column, and that column."""
        if self.arrangement.group is not None:
            yield self.root, self.arrangement.group
        for operand in self.operands:
            yield from operand.groups()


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
    line: Line, call: Apply, usage: str, options: Sequence[str] = ()
) -> tuple[tuple[Node, ...], dict[str, Item]]:
    """The plain arguments of an operation, as many as `usage` shows, and its options."""
    name, count = line[call.name], usage.count(",") + 1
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
    if isinstance(node, Pair) and slot is Slot.SCENARIOS:
        return [_pair(line, node)]
    if not isinstance(node, Apply):
        return [Operand(object_name(line, node, "matrix"), node)]
    name = line.name(node.name)
    if name in _USAGE:
        return _selection(line, node, name)
    wrapper = _WRAPPER.fullmatch(name)
    if wrapper and slot is Slot.SCENARIOS:
        return [spline(line, node)] if wrapper[1] == "spline_sum" else _wrapped(line, node, wrapper)
    if name in ("crossvalidation", "walkforward"):
        raise line.error(f"{name} may stand only in a for header", node.name)
    if wrapper:
        raise line.error(f"{name}(..) gives scenarios, but a matrix is needed here", node)
    if hint := did_you_mean(name, [*_USAGE, "abs", "spline_sum"]):
        raise line.error(f"unknown matrix operation '{name}'", node.name, hint)
    find(name, line.span(node.name))
    raise line.error(f"the function {name} cannot be an argument", node.name)


def _selection(line: Line, call: Apply, name: str) -> list[Operand]:
    options = SPLIT_OPTIONS if name in ("cutout", "takein", "cut") else ()
    (*numbers, matrix), given = arguments_of(line, call, _USAGE[name], options)
    inner = one_matrix(line, matrix)
    if name == "block":
        copies = line.whole(numbers[0], "the number of copies", 1)
        BLOCK_COPIES.check(copies, line.span(numbers[0]))
        return [Operand(f"block({copies},{inner.label})", call, name, (inner,), (copies,))]
    if name == "rows":
        first = line.whole(numbers[0], "the first row", 1)
        last = line.whole(numbers[1], "the last row", first)
        return [Operand(f"rows({first},{last},{inner.label})", call, name, (inner,), (first, last))]
    order, gap = split_options(line, given)
    parts = line.whole(numbers[-1], f"the number of folds of {name}", 1)
    if name == "cut":
        SET_MEMBERS.check(parts, line.span(numbers[0]))
        name, folds = "takein", range(1, parts + 1)
    else:
        k = line.whole(numbers[0], f"the fold of {name}", 1, parts)
        folds = range(k, k + 1)
    return [
        Operand(
            fold_label(name, k, parts, inner.label, order, gap),
            *(call, name, (inner,), (k, parts), order, gap),
        )
        for k in folds
    ]


def _wrapped(line: Line, call: Apply, wrapper: re.Match[str]) -> list[Operand]:
    name, operation = wrapper[0], wrapper[1]
    inners = members(line, call.arguments, Slot.SCENARIOS)
    if operation != "abs" and any(inner.operation == "abs" for inner in inners):
        raise line.error(f"abs cannot stand inside {name}(..)", call, "put abs outermost")
    return [Operand(f"{name}({inner.label})", call, operation, (inner,)) for inner in inners]


def _pair(line: Line, pair: Pair) -> Operand:
    sides = []
    for call in (pair.first, pair.second):
        side, *others = _members(line, call, Slot.SCENARIOS)
        inner = side.operands[0].operation
        if others or side.operation != "l" or inner not in ("", "spline_sum", *_USAGE):
            raise line.unexpected("L(..) of one matrix on each side of the sign", call)
        sides.append(side)
    sign = "+" if pair.sign > 0 else "-"
    label = sign.join(side.label for side in sides)
    return Operand(label, pair, sign, tuple(side.operands[0] for side in sides))


def spline(line: Line, call: Apply) -> Operand:
    if len(call.arguments) not in (2, 3):
        hint = "write spline_sum(parameters, data) or spline_sum(parameters, data, knots)"
        raise line.error("spline_sum takes 2 or 3 matrices", call, hint)
    inners = tuple(one_matrix(line, node) for node in call.arguments)
    label = f"{line[call.name]}({','.join(inner.label for inner in inners)})"
    return Operand(label, call, "spline_sum", inners)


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
