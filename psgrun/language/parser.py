"""Runs grammar/psg.lark. No other module sees Lark's trees, tokens or errors."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken

from psgrun.common.errors import InputError
from psgrun.language.limits import CALL_DEPTH, CYCLE_DEPTH
from psgrun.language.mistakes import syntax_error
from psgrun.language.syntax import Apply, Item, Kind, Line, Node, Pair, Summand, Tree, Word

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONGEST_CACHED = 2000


@dataclass(frozen=True)
class RawBlock:
    first: int  # the number of its first line
    start: int  # where it starts and ends in the text
    end: int


@dataclass(frozen=True)
class RawCycle:
    line: int
    names: tuple[Node, ...]  # places in that line
    commas: bool  # whether commas part the names
    passes: int  # where the text after "=" starts in that line
    body: tuple[RawBlock | RawCycle, ...]


def _word(token: Token) -> Word:
    start = token.start_pos or 0
    return Word(start, start + len(token), token.type)


def _node(child: Any) -> Any:
    return _word(child) if isinstance(child, Token) else child


def _sign(children: list[Any]) -> float:
    return -1.0 if any(isinstance(child, Token) and child == "-" for child in children) else 1.0


def _section(kind: Kind) -> Callable[[Any, list[Any]], Tree]:
    def build(_: Any, children: list[Any]) -> Tree:
        name = next((_word(child) for child in children if isinstance(child, Token)), None)
        return Tree(kind, name, tuple(child for child in children if isinstance(child, Item)))

    return build


class _Builder(Transformer[Token, Any]):
    """A method per rule of the grammar."""

    def parameter(self, children: list[Token]) -> Item:
        key, value = map(_word, children)
        return Item(key.start, value.end, key, 1.0, value)

    def block(self, children: list[Any]) -> RawBlock:
        (lines,) = children
        return RawBlock(lines.line, lines.start_pos, lines.end_pos)

    def cycle(self, children: list[Any]) -> RawCycle:
        tokens = {child.type: child for child in children if isinstance(child, Token)}
        names = next(child for child in children if isinstance(child, tuple))
        return RawCycle(
            tokens["OPEN"].line or 0,
            tuple(Node(name.start, name.end) for name in names[::2]),
            any(separator.kind == "," for separator in names[1::2]),
            (tokens["RAW_LINE"].column or 1) - 1,
            tuple(child for child in children if isinstance(child, RawBlock | RawCycle)),
        )

    tune = cycle

    def names(self, children: list[Any]) -> tuple[Word, ...]:
        return tuple(Word(t.column - 1, t.end_column - 1, t.value) for t in children)

    def passes(self, children: list[Any]) -> tuple[Any, ...]:
        return tuple(map(_node, children))

    parameters = definition = statement = passes

    def head(self, children: list[Any]) -> Tree:
        name = next((_word(child) for child in children if isinstance(child, Token)), None)
        sense = next((child for child in children if not isinstance(child, Token)), "")
        return Tree(Kind.HEAD, name, sense=sense)

    def sense(self, children: list[Token]) -> str:
        return children[0].value

    direction = sense
    objective = _section(Kind.OBJECTIVE)
    lone_hint = _section(Kind.LONE_HINT)
    constraint = _section(Kind.CONSTRAINT)
    multiconstraint = _section(Kind.MULTICONSTRAINT)
    point = _section(Kind.POINT)
    box = _section(Kind.BOX)
    solver = _section(Kind.SOLVER)

    def labels(self, children: list[Token]) -> Tree:
        matrix, *columns = map(_word, children)
        return Tree(Kind.LABELS, matrix, columns=tuple(columns))

    def value(self, calls: list[Apply]) -> Tree:
        return Tree(Kind.VALUE, terms=tuple(Summand(c.start, c.end, 1.0, None, c) for c in calls))

    def option(self, children: list[Token]) -> Item:
        key, value = _word(children[0]), _word(children[-1])
        return Item(key.start, value.end, key, _sign(children), value)

    hint = bound = box_item = option

    def terms(self, children: list[Summand]) -> Tree:
        return Tree(Kind.TERMS, terms=tuple(replace(t, place=k) for k, t in enumerate(children)))

    def score(self, children: list[Any]) -> Tree:
        sense = next((child for child in children if isinstance(child, str)), "")
        split, *items = (child for child in children if isinstance(child, Node))
        assert isinstance(split, Apply)
        return Tree(Kind.SCORE, items=tuple(items), sense=sense, split=split)  # type: ignore[arg-type]

    def term(self, children: list[Any]) -> Summand:
        *before, call = children
        coefficient = next((_word(token) for token in before if token.type != "SIGN"), None)
        return Summand(_node(children[0]).start, call.end, _sign(before), coefficient, call)

    def call(self, children: list[Any]) -> Apply:
        name, *arguments, close = map(_node, children)
        return Apply(name.start, close.end, name, tuple(arguments))

    def pair(self, children: list[Any]) -> Pair:
        first, _, second = children
        return Pair(first.start, second.end, first, _sign(children), second)


@cache
def _lark() -> Lark:
    package = Path(__file__).parents[1]
    # A wheel holds the grammar inside the package, a checkout beside it.
    folder = package / "grammar" if (package / "grammar").is_dir() else package.parent / "grammar"
    return Lark(
        (folder / "psg.lark").read_text(encoding="utf-8"),
        parser="lalr",
        start=["parameters", "definition", "statement", "passes", "tune", "line", "problem"],
        transformer=_Builder(),
    )


@lru_cache(maxsize=2048)
def _parse_shape(shape: bytes, start: str) -> Any:
    return _lark().parse(shape.decode(errors="surrogatepass"), start=start)


def _parse(line: Line, text: str, start: str) -> Any:
    if text.count("(") > CALL_DEPTH.most:
        brackets = (1 if found[0] == "(" else -1 for found in re.finditer(r"[()]", text))
        if start != "parameters" and any(depth > CALL_DEPTH.most for depth in accumulate(brackets)):
            raise CALL_DEPTH.error(line.span())
    try:
        if len(text) > _LONGEST_CACHED:
            return _lark().parse(text, start=start)
        return _parse_shape(text.encode(errors="surrogatepass").translate(_ZEROS), start)
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        place = len(text.rstrip()) if ended else error.pos_in_stream or 0
        raise _explained(error, line, place, start) from None


def _explained(error: Any, line: Line, place: int, start: str) -> InputError:
    expected = (error.accepts or error.expected) if hasattr(error, "token") else error.allowed
    patterns = {terminal.name: terminal.pattern for terminal in _lark().terminals}
    literals = {name: p.value for name, p in patterns.items() if p.type == "str"}
    return syntax_error(line, place, {literals.get(name, name) for name in expected}, start)


def parse_parameters(line: Line) -> tuple[Item, ...]:
    return _parse(line, line.text, "parameters")


def parse_definition(line: Line) -> tuple[Word, Word | Apply]:
    """The name, and the matrix that it stands for."""
    return _parse(line, line.text, "definition")


def parse_passes(line: Line, start: int) -> tuple[Word | Apply, ...]:
    """The tuples and splits of a cycle's header, which begin at `start`."""
    return _parse(line, " " * start + line.text[start:], "passes")


def parse_tune(line: Line) -> RawCycle:
    return replace(_parse(line, line.text, "tune"), line=line.number)


def parse_line(line: Line) -> Tree:
    return _parse(line, line.text, "line")


def parse_outline(text: str, line_at: Callable[[int], Line]) -> tuple[RawBlock | RawCycle, ...]:
    """The blocks and cycles of a statement that has no parameters left."""
    parser = _lark().parse_interactive(text, start="statement")
    depth, last = 0, None
    try:
        for last in parser.iter_parse():
            depth += (last.type == "OPEN") - (last.type == "END")
            if depth > CYCLE_DEPTH.most:
                raise CYCLE_DEPTH.error(line_at(last.line or 1).span())
        return parser.feed_eof(last)
    except UnexpectedInput as error:
        raise _explained(error, line_at(error.line), error.column - 1, "statement") from None


@lru_cache(maxsize=256)
def first_misplaced(kinds: Sequence[Kind]) -> int | None:
    """The index of the first line of a problem that is out of order, or one past the last."""
    parser = _lark().parse_interactive("", start="problem")
    for index, kind in enumerate([*(f"{kind}_LINE" for kind in kinds), "$END"]):
        try:
            parser.feed_token(Token(kind, ""))
        except UnexpectedToken:
            return index
    return None
