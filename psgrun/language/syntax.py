"""What the parser makes of a line.

A node holds its place in the line and no text. Lines that differ only in their digits, as those
of a cycle's passes mostly do, can therefore share one tree.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import StrEnum

from psgrun.common.errors import InputError, Span
from psgrun.language.limits import NAME_LENGTH


@dataclass(frozen=True, slots=True)
class Node:
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Word(Node):
    kind: str  # the grammar's terminal: "NUMBER", "NAME", "QUOTED", ...


@dataclass(frozen=True, slots=True)
class Apply(Node):
    """`name(arguments)`: a function, a matrix operation or a split."""

    name: Word
    arguments: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Pair(Node):
    """`first + second` or `first - second`, as an argument."""

    first: Apply
    sign: float
    second: Apply


@dataclass(frozen=True, slots=True)
class Item(Node):
    """`key = value`. The key may be a comparison sign, and the value may have a sign."""

    key: Word
    sign: float
    value: Word


@dataclass(frozen=True, slots=True)
class Summand(Node):
    sign: float
    coefficient: Word | None
    call: Apply
    place: int = 0  # among the terms of its line, also once others are left out


class Kind(StrEnum):
    """The kinds of line, each with a terminal in the grammar's rule `problem`."""

    HEAD = "HEAD"
    OBJECTIVE = "OBJECTIVE"
    LONE_HINT = "LONE_HINT"
    CONSTRAINT = "CONSTRAINT"
    MULTICONSTRAINT = "MULTICONSTRAINT"
    POINT = "POINT"
    VALUE = "VALUE"
    BOX = "BOX"
    SOLVER = "SOLVER"
    LABELS = "LABELS"
    SCORE = "SCORE"
    TERMS = "TERMS"


@dataclass(frozen=True, slots=True)
class Tree:
    kind: Kind
    name: Word | None = None
    items: tuple[Item, ...] = ()
    terms: tuple[Summand, ...] = ()
    sense: str = ""  # of a head or of `Score:`, if it gives one
    columns: tuple[Word, ...] = ()  # of `Labels:`
    split: Apply | None = None  # of `Score:`


@dataclass(frozen=True, slots=True)
class Line:
    """A line with its parameters and cycle names put in."""

    file: str
    number: int
    text: str  # lower case
    shown: str  # for messages: in the user's own case, unless something was put in

    def __getitem__(self, node: Node) -> str:
        return self.text[node.start : node.end]

    def span(self, node: Node | None = None) -> Span:
        """The place of a node, or of all that the line holds."""
        if node is None:
            node = Node(len(self.text) - len(self.text.lstrip()), len(self.text.rstrip()))
        return Span(self.file, self.number, node.start + 1, node.end - node.start, self.shown)

    def error(self, message: str, node: Node | None = None, hint: str = "") -> InputError:
        return InputError(message, self.span(node), hint)

    def unexpected(self, wanted: str, node: Node, hint: str = "") -> InputError:
        found = self[node]
        if found.startswith("parameter_") and isinstance(node, Word):
            return self.error(f"the parameter '{found[:128]}' is not defined", node)
        found = found if len(found) <= 60 else found[:57] + "..."
        return self.error(f"expected {wanted}, not '{found}'", node, hint)

    def name(self, word: Node) -> str:
        if word.end - word.start > NAME_LENGTH.most:
            raise NAME_LENGTH.error(self.span(word))
        return self[word]

    def column(self, node: Node) -> str:
        """The name of a column, which may be quoted or look like a call: `bond(x)`."""
        if isinstance(node, Word) and node.kind == "QUOTED":
            if name := self[node][1:-1].replace('""', '"').strip():
                return name
        elif isinstance(node, Apply):
            return self[node]
        elif isinstance(node, Word) and node.kind != "DOTS":
            return self.name(node)
        raise self.unexpected("the name of a column", node)

    def real(self, node: Node, wanted: str = "a number") -> float:
        if not (isinstance(node, Word) and node.kind == "NUMBER"):
            raise self.unexpected(wanted, node)
        value = float(self[node].replace("d", "e"))
        if not math.isfinite(value):
            raise self.error("this number is too large", node)
        return value

    def whole(self, node: Node, what: str, least: int, most: int = 2**53 - 1) -> int:
        """An integer in a range; `what` names it in the message."""
        value = self.real(node, f"a whole number for {what}")
        if not (value.is_integer() and least <= value <= most):
            upper = f"to {most}" if most < 2**53 - 1 or value > most else "up"
            raise self.error(
                f"{what} must be a whole number from {least} {upper}, not {self[node][:40]}", node
            )
        return int(value)


def number_label(value: float) -> str:
    """The shortest text that reads back as the number."""
    return repr(value + 0.0).removesuffix(".0")


class Sense(StrEnum):
    MINIMIZE = "minimize"
    MAXIMIZE = "maximize"
    CALCULATE = "calculate"


@dataclass(frozen=True)
class Trading:
    """What a WalkForward says of the way from one pass's point to the next."""

    cost: float = 0.0  # per unit of turnover
    start: str = ""  # the name of the point before the first pass


@dataclass(frozen=True)
class Step:
    """One pass of one cycle."""

    cycle: int  # the line of the cycle's header
    names: tuple[str, ...]  # lower case
    items: tuple[str, ...]  # the text put in for each name
    fold: int | None = None  # from 1, if the pass comes from CrossValidation or WalkForward
    fit: str = ""  # then: the label of the training Fold
    held_out: str = ""  # and that of the held-out one
    trading: Trading | None = None  # of a WalkForward
    is_final: bool = False  # it holds nothing out, and `held_out` only marks what is left out
