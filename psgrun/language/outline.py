"""A statement with its parameters put in, as cycles around blocks of lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from psgrun.common.errors import InputError, Span
from psgrun.language.limits import CYCLE_NAMES, PROBLEMS
from psgrun.language.parser import RawBlock, RawCycle, parse_outline, parse_parameters, parse_tune
from psgrun.language.substitution import names_pattern, replaced
from psgrun.language.syntax import Line, Node
from psgrun.language.text import plain

HEAD = re.compile(r"^ *+(?:minimize|maximize|calculate|problem(?:_\w+)?)\b", re.MULTILINE)
_TUNE = re.compile(r"^ *+tune *+[:{].*", re.MULTILINE)
_PARAMETERS = re.compile(r"^ *+(parameter_\w*+) *=.*", re.MULTILINE)
_DEFINITION = re.compile(r"^ *+(p?matrix_[\w#]*+) *=.*", re.MULTILINE)
_PARAMETER = re.compile(r"(?<![\w#])(parameter_\w+)")
# What is left of a header without these decides how many passes it has.
_FIXED_PASSES = re.compile(r"\{[^{}]*\}|crossvalidation *\( *[0-9]+ *,[^{]*")


@dataclass(frozen=True)
class Block:
    """Whole problems, not yet parsed."""

    first: int  # the number of its first line
    text: str
    # The `Tune:` lines, which are blank in `text`. A block that has any is one problem.
    tunes: tuple[Cycle, ...] = ()


@dataclass(frozen=True)
class Cycle:
    header: Line
    names: tuple[str, ...]
    commas: bool  # whether commas part the names, and so the items too
    passes: int  # where the tuples and splits start in the header
    body: tuple[Block | Cycle, ...]
    pattern: re.Pattern[str]  # finds its names and those of the cycles around it
    uneven: bool  # whether the number of its passes, or of an inner cycle's, depends on a name

    def mentions(self, name: str) -> bool:
        return any(
            any(name in text for text in (part.text, *(t.header.text for t in part.tunes)))
            if isinstance(part, Block)
            else name in part.header.text[part.passes :] or part.mentions(name)
            for part in self.body
        )


class Outline:
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self._typed = plain(text, file)
        self.definitions: list[Line] = []
        self.text = self._without_definitions(self._without_parameters(self._typed.lower()))
        # Known without parsing, which would take too long for so many.
        if extra := next(islice(HEAD.finditer(self.text), PROBLEMS.most, None), None):
            raise PROBLEMS.error(Span(file, self.text.count("\n", 0, extra.start()) + 1))
        self.parts = self._parts(parse_outline(self.text, self.source), ())
        if not self.parts:
            hint = "a problem starts with minimize, maximize, calculate or Problem:"
            raise InputError("the statement is empty: it has no problem", Span(file, 1), hint)

    @cached_property
    def _typed_lines(self) -> list[str]:
        return self._typed.split("\n")

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def line(self, number: int, text: str) -> Line:
        """The line with this number, expanded to `text`."""
        typed = self._typed_lines[number - 1][: len(text)]
        return Line(self.file, number, text, typed if typed.lower() == text else text)

    def source(self, number: int) -> Line:
        """A line before the names of cycles are put in."""
        return self.line(number, self._lines[number - 1])

    def _opening_lines(self, pattern: re.Pattern[str], text: str, what: str) -> Iterator[Line]:
        """The lines that match, above which only definitions and others of their kind may stand."""
        number, start, end = 1, 0, 0
        for found in pattern.finditer(text):
            number += text.count("\n", start, found.start())
            line = self.line(number, found[0])
            if _DEFINITION.sub("", text[end : found.start()]).strip():
                place = Node(found.start(1) - found.start(), found.end(1) - found.start())
                raise line.error(f"{what} must come before the first problem or cycle", place)
            yield line
            start, end = found.span()

    def _without_parameters(self, text: str) -> str:
        values: dict[str, str] = {}
        for line in self._opening_lines(_PARAMETERS, text, "parameters"):
            for item in parse_parameters(line):
                name = line.name(item.key)
                if name in values:
                    raise line.error(f"the parameter '{name}' is defined twice", item.key)
                values[name] = line[item.value].strip()
        if not values:
            return text
        return replaced(_PARAMETERS.sub("", text), _PARAMETER, values, lambda: Span(self.file))

    def _without_definitions(self, text: str) -> str:
        self.definitions += self._opening_lines(_DEFINITION, text, "definitions")
        return _DEFINITION.sub("", text) if self.definitions else text

    def _parts(
        self, raw: tuple[RawBlock | RawCycle, ...], outer: tuple[str, ...]
    ) -> tuple[Block | Cycle, ...]:
        parts: list[Block | Cycle] = []
        for part in raw:
            parts += (
                [self._cycle(part, outer)]
                if isinstance(part, RawCycle)
                else self._blocks(part, outer)
            )
        return tuple(parts)

    def _blocks(self, raw: RawBlock, outer: tuple[str, ...]) -> Iterator[Block]:
        start = self.text.rfind("\n", 0, raw.start) + 1  # with the first line's indentation
        text, first = self.text[start : raw.end], raw.first
        heads = [head.start() for head in HEAD.finditer(text)] if _TUNE.search(text) else []
        for begin, end in pairwise(sorted({0, *heads, len(text)})):
            own = text[begin:end]
            numbers = [first + own.count("\n", 0, line.start()) for line in _TUNE.finditer(own)]
            yield Block(first, _TUNE.sub("", own), self._tunes(numbers, outer))
            first += own.count("\n")

    def _tunes(self, numbers: list[int], outer: tuple[str, ...]) -> tuple[Cycle, ...]:
        lines = [(header := self.source(number), parse_tune(header)) for number in numbers]
        taken = list(outer)
        for header, raw in lines:
            for node, name in zip(raw.names, self._names(raw), strict=True):
                if name in taken:
                    raise header.error(f"the name '{name}' is in use here already", node)
                taken.append(name)
        pattern = names_pattern(taken)
        return tuple(
            Cycle(header, self._names(raw), raw.commas, raw.passes, (), pattern, uneven=False)
            for header, raw in lines
        )

    def _names(self, raw: RawCycle) -> tuple[str, ...]:
        header = self.source(raw.line)
        CYCLE_NAMES.check(len(raw.names), header.span())
        names: tuple[str, ...] = ()
        for node in raw.names:
            if header[node] in names:
                raise header.error(f"the cycle has the name '{header[node]}' twice", node)
            names += (header.name(node),)
        return names

    def _cycle(self, raw: RawCycle, outer: tuple[str, ...]) -> Cycle:
        header, names = self.source(raw.line), self._names(raw)
        if not raw.body:
            raise header.error("the cycle is empty: it has no problem")
        body = self._parts(raw.body, outer + names)
        counted = _FIXED_PASSES.sub("", header.text[raw.passes :])
        uneven = any(name in counted for name in outer) or any(
            isinstance(part, Cycle) and part.uneven for part in body
        )
        pattern = names_pattern(outer + names)
        return Cycle(header, names, raw.commas, raw.passes, body, pattern, uneven)
