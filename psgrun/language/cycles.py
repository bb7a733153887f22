"""Expanding cycles, once it is known that the result stays within the limits."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Protocol

from psgrun.common.errors import Span
from psgrun.language.grids import GRIDS, grid_values
from psgrun.language.limits import ALL_MEMBERS, EXPANDED_SIZE, PROBLEMS
from psgrun.language.outline import HEAD, Block, Cycle, Outline
from psgrun.language.parser import parse_passes
from psgrun.language.substitution import NO_CYCLE, Scope, sealed
from psgrun.language.syntax import Apply, Line, Step, Word

_LIMITS = (PROBLEMS, EXPANDED_SIZE, ALL_MEMBERS)
_ITEM_PARTS = re.compile(r'"[^"]*"|[(),;]')


class Split(Protocol):
    """The passes that `CrossValidation` or `WalkForward` stands for."""

    @property
    def count(self) -> int: ...

    def step(self, fold: int) -> Step:
        """The pass of a fold, from 1, without the cycle's line, names and items."""


SplitReader = Callable[[Line, Apply], Split]
Amounts = Sequence[int]  # one for each of _LIMITS


@dataclass(frozen=True, slots=True)
class Pass:
    """A block, in one pass of each cycle around it."""

    block: Block
    scope: Scope
    steps: tuple[Step, ...]


class Expansion:
    """The blocks of a statement in running order. Making one checks the limits."""

    def __init__(
        self, outline: Outline, read_split: SplitReader, set_members: Callable[[Line], int]
    ) -> None:
        self.outline = outline
        self._read_split = read_split
        self._set_members = set_members
        self._measure(outline.parts, NO_CYCLE)

    def __iter__(self) -> Iterator[Pass]:
        return self._walk(self.outline.parts, NO_CYCLE, ())

    def text(self, block: Block, scope: Scope) -> str:
        return scope.apply(block.text, partial(Span, self.outline.file, block.first))

    def candidates(self, block: Block, scope: Scope) -> Iterator[tuple[tuple[Step, ...], Scope]]:
        """Each combination of the `Tune:` lines' tuples, and its scope. The last runs fastest."""
        for steps in product(*self._tuples(block, scope)):
            inner = scope
            for tune, step in zip(block.tunes, steps, strict=True):
                inner = _inside(tune, step, inner)
            yield steps, inner

    def _tuples(self, block: Block, scope: Scope) -> list[list[Step]]:
        return [list(_steps(tune, self._sources(tune, scope))) for tune in block.tunes]

    def _walk(
        self, parts: tuple[Block | Cycle, ...], scope: Scope, steps: tuple[Step, ...]
    ) -> Iterator[Pass]:
        for part in parts:
            if isinstance(part, Block):
                yield Pass(part, scope, steps)
                continue
            for step in _steps(part, self._sources(part, scope)):
                yield from self._walk(part.body, _inside(part, step, scope), (*steps, step))

    def _sources(self, cycle: Cycle, scope: Scope) -> list[Step | Split]:
        header = cycle.header
        text = header.text[: cycle.passes] + scope.apply(header.text[cycle.passes :], header.span)
        line = self.outline.line(header.number, text)
        if text.count("{") - 1 > PROBLEMS.most:
            raise PROBLEMS.error(line.span())
        sources: list[Step | Split] = []
        for node in parse_passes(line, cycle.passes):
            if isinstance(node, Word):
                sources.append(_literal_step(cycle, line, node))
                continue
            if line[node.name] in GRIDS:
                sources += _grid_steps(cycle, line, node)
                continue
            sources.append(self._read_split(line, node))
            if len(cycle.names) > 3:
                hint = "they stand for the training rows, the held-out rows and the fold's number"
                raise line.error(f"{line[node.name]} takes at most three names", node.name, hint)
        return sources

    def _measure(self, parts: tuple[Block | Cycle, ...], scope: Scope) -> Amounts:
        totals = [0] * len(_LIMITS)
        for part in parts:
            for number, amounts in self._amounts(part, scope):
                for index, limit in enumerate(_LIMITS):
                    totals[index] += amounts[index]
                    if totals[index] > limit.most:
                        raise limit.error(self.outline.source(number).span())
        return totals

    def _amounts(self, part: Block | Cycle, scope: Scope) -> Iterator[tuple[int, Amounts]]:
        """What the part expands to, in pieces, each with the number of its line."""
        if isinstance(part, Block):
            copies = math.prod(map(len, self._tuples(part, scope)))
            PROBLEMS.check(copies, self.outline.source(part.first).span())
            text = self.text(part, next(self.candidates(part, scope))[1])
            yield part.first, (copies * max(len(HEAD.findall(text)), 1), copies * len(text), 0)
            for number, line in enumerate(text.split("\n"), part.first):
                if "(" in line and (count := self._set_members(self.outline.line(number, line))):
                    yield number, (0, 0, copies * count)
            return
        sources = self._sources(part, scope)
        count = sum(1 if isinstance(source, Step) else source.count for source in sources)
        PROBLEMS.check(count, part.header.span())
        if any(isinstance(inner, Cycle) and inner.uneven for inner in part.body):
            for step in _steps(part, sources):
                yield part.header.number, self._measure(part.body, _inside(part, step, scope))
            return
        # All passes have as many problems, and the one with the longest items stands for them.
        lasts = (s if isinstance(s, Step) else _fold_step(part, s, s.count) for s in sources)
        longest = max(lasts, key=lambda step: sum(map(len, step.items)))
        one_pass = self._measure(part.body, _inside(part, longest, scope))
        yield part.header.number, [count * amount for amount in one_pass]


def _steps(cycle: Cycle, sources: list[Step | Split]) -> Iterator[Step]:
    for source in sources:
        if isinstance(source, Step):
            yield source
        else:
            yield from (_fold_step(cycle, source, fold) for fold in range(1, source.count + 1))


def _fold_step(cycle: Cycle, split: Split, fold: int) -> Step:
    step = split.step(fold)
    items = (step.fit, step.held_out, str(fold))[: len(cycle.names)]
    return replace(step, cycle=cycle.header.number, names=cycle.names, items=items)


def _grid_steps(cycle: Cycle, line: Line, call: Apply) -> list[Step]:
    if len(cycle.names) > 2:
        hint = "they stand for the value and its number"
        raise line.error(f"{line[call.name]} takes at most two names", call.name, hint)
    return [
        Step(cycle.header.number, cycle.names, (value, str(number))[: len(cycle.names)])
        for number, value in enumerate(grid_values(line, call), 1)
    ]


def _literal_step(cycle: Cycle, line: Line, word: Word) -> Step:
    text = line[word][1:-1]
    items, start, depth = [], 0, 0
    for found in _ITEM_PARTS.finditer(text):
        depth += (found[0] == "(") - (found[0] == ")")
        if found[0] == ";" or (found[0] == "," and cycle.commas and depth <= 0):
            items.append(text[start : found.start()].strip())
            start = found.end()
    items.append(text[start:].strip())
    wanted = len(cycle.names)
    if len(items) < wanted:
        message = f"the cycle has {wanted} names, but this tuple has items for {len(items)}"
        raise line.error(message, word, "put ';' between items" if "," in text else "")
    return Step(cycle.header.number, cycle.names, tuple(items[:wanted]))


def _inside(cycle: Cycle, step: Step, scope: Scope) -> Scope:
    """The scope of a cycle's body. A name that it shares with an outer cycle is its own."""
    items = step.items if step.fold is None else map(sealed, step.items)
    own = dict(zip(cycle.names, items, strict=True))
    outer = ({k: v for k, v in level.items() if k not in own} for level in scope.levels)
    return Scope(cycle.pattern, (*outer, own))
