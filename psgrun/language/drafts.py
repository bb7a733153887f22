"""The parsed lines of each problem, in sections, before any name is looked up."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches

from psgrun.common.errors import InputError
from psgrun.language.cycles import Expansion, Pass
from psgrun.language.limits import PROBLEMS
from psgrun.language.outline import Block, Cycle, Outline
from psgrun.language.parser import first_misplaced, parse_line
from psgrun.language.substitution import Scope
from psgrun.language.syntax import Kind, Line, Sense, Step, Tree

# After the prefix of an object's or a problem's name, a cycle's name is there on purpose.
_PLAIN_WORD = re.compile(r"(p?matrix_|point_|vector_|problem_)[\w#]*|[\w#]+")

Parsed = tuple[Line, Tree]
_CONSTRAINTS = (Kind.CONSTRAINT, Kind.MULTICONSTRAINT)
_OBJECTIVES = (Kind.OBJECTIVE, Kind.LONE_HINT)


@dataclass(frozen=True, slots=True)
class Draft:
    name: str
    sense: Sense
    lines: tuple[Parsed, ...]  # the head first; in an order that the grammar allows
    steps: tuple[Step, ...]
    scope: Scope
    previous: str = ""  # the point that this word stood for, if it was used
    is_edited: bool = False  # some of its terms or items have been left out
    # With `Tune:` lines: those, and a draft per candidate, the first of which has these lines.
    tunes: tuple[Cycle, ...] = ()
    candidates: tuple["Draft", ...] = ()
    choice: tuple[Step, ...] = ()  # of a candidate: its tuple of each `Tune:` line

    def with_each(self, change: Callable[["Draft"], "Draft"]) -> "Draft":
        """The draft changed, or each of its candidates."""
        if not self.candidates:
            return change(self)
        candidates = tuple(map(change, self.candidates))
        return replace(candidates[0], tunes=self.tunes, candidates=candidates)

    def sections(self) -> list[tuple[Line, Tree, list[Parsed]]]:
        """Each line that starts a section, with the lines that hold the section's terms."""
        sections: list[tuple[Line, Tree, list[Parsed]]] = []
        for line, tree in self.lines:
            if tree.kind is not Kind.TERMS:
                sections.append((line, tree, []))
            if tree.terms:
                sections[-1][2].append((line, tree))
        return sections

    def labels(self) -> set[tuple[str, str]]:
        """Each matrix and column of its `Labels:` lines."""
        return {
            (line[tree.name], line.column(column))
            for line, tree in self.lines
            for column in tree.columns
            if tree.name
        }

    def text(self) -> str:
        """A statement of this problem alone, under the same name."""
        texts = [line.text.rstrip() for line, _ in self.lines]
        if self.lines[0][1].name is None:
            texts[0] = f"problem: {self.name}, type = {self.sense}"
        return "\n".join(texts) + "\n"


def drafts_of(expansion: Expansion) -> list[Draft]:
    drafts: dict[str, Draft] = {}
    latest: dict[int, Parsed] = {}  # most lines are the same in every pass
    for one in expansion:
        try:
            for draft in _drafts(expansion, one, latest, len(drafts) + 1):
                if draft.name in drafts:
                    raise _repeated(draft, drafts[draft.name])
                drafts[draft.name] = draft
        except InputError as error:
            raise with_cycle_hint(error, expansion.outline, one.scope) from None
    return list(drafts.values())


def _drafts(
    expansion: Expansion, one: Pass, latest: dict[int, Parsed], position: int
) -> Iterator[Draft]:
    if not one.block.tunes:
        for place, lines in enumerate(_problems(expansion, one, latest), position):
            for line in (line for line, tree in lines if tree.kind is Kind.SCORE):
                hint = "add a line such as: Tune: {#level} = {0.9}, {0.95}"
                raise line.error("Score: has no candidates to choose among", hint=hint)
            yield _draft(lines, one, place)
        return
    header, candidates = one.block.tunes[0].header, []
    for choice, scope in expansion.candidates(one.block, one.scope):
        own = Pass(one.block, scope, one.steps)
        problems = list(_problems(expansion, own, latest))
        if len(problems) != 1:
            hint = "put it inside a problem that starts with 'Problem:', minimize or maximize"
            raise header.error("this line belongs to no one problem", hint=hint)
        candidates.append(replace(_draft(problems[0], own, position), choice=choice))
        _check_candidate(candidates[-1], candidates[0], header)
    yield replace(candidates[0], tunes=one.block.tunes, candidates=tuple(candidates))


def _check_candidate(draft: Draft, first: Draft, header: Line) -> None:
    head, tree = draft.lines[0]
    if draft.name != first.name:
        raise head.error("the problem's name cannot depend on the names of Tune:", tree.name)
    if draft.sense is Sense.CALCULATE:
        raise header.error("a calculate problem fits nothing, so it cannot be tuned")
    if not any(tree.kind is Kind.SCORE for _, tree in draft.lines):
        hint = "add 'Score: CrossValidation(5, matrix)', with the terms to judge by below it"
        raise header.error("Tune: needs a Score: to choose by", hint=hint)


def _problems(expansion: Expansion, one: Pass, latest: dict[int, Parsed]) -> Iterator[list[Parsed]]:
    lines: list[Parsed] = []
    texts = expansion.text(one.block, one.scope).split("\n")
    for number, text in enumerate(texts, one.block.first):
        if not (text := text.rstrip()):
            continue
        parsed = latest.get(number)
        if parsed is None or parsed[0].text != text:
            line = expansion.outline.line(number, text)
            parsed = latest[number] = line, parse_line(line)
        if parsed[1].kind is Kind.HEAD and lines:
            yield lines
            lines = []
        elif parsed[1].kind is not Kind.HEAD and not lines:
            hint = "start with a line such as 'minimize'"
            if one.block is not expansion.outline.parts[0]:
                hint += "; a cycle holds whole problems, not terms or constraints"
            raise parsed[0].error("this line belongs to no problem", hint=hint)
        lines.append(parsed)
    if lines:
        yield lines


def _draft(lines: list[Parsed], one: Pass, position: int) -> Draft:
    head, tree = lines[0]
    if position > PROBLEMS.most:
        raise PROBLEMS.error(head.span())
    name = str(position)
    if tree.name:
        name = head.name(tree.name)
        # Read as a name, a misspelled sense would silently turn into minimize.
        if not tree.sense and name.startswith(("ma", "ca")):
            senses = (Sense.MAXIMIZE, Sense.CALCULATE)
            for meant in get_close_matches(name, senses, 1, 0.5 if name == "max" else 0.85):
                hint = f"did you mean '{meant}'? If it is a name, add ', minimize'"
                raise head.error(f"unknown problem type '{name}'", tree.name, hint)
    if not any(tree.terms or tree.kind in _CONSTRAINTS for _, tree in lines):
        raise head.error("the problem has no function")
    sense = Sense(tree.sense or Sense.MINIMIZE)
    _check_order(lines, sense)
    name = name if name.startswith("problem_") else f"problem_{name}"
    return Draft(name, sense, tuple(lines), one.steps, one.scope)


def _check_order(lines: list[Parsed], sense: Sense) -> None:
    kinds = tuple([tree.kind for _, tree in lines])
    index = first_misplaced(kinds)
    if index is None and sense is not Sense.CALCULATE and kinds[1:2] == (Kind.POINT,):
        index = next((i for i, k in enumerate(kinds) if k in _OBJECTIVES + _CONSTRAINTS), None)
    if index is None:
        return
    if kinds[index - 1] in _CONSTRAINTS:
        hint = "put its functions on the lines below"
        raise lines[index - 1][0].error("the constraint has no terms", hint=hint)
    if kinds[index - 1] is Kind.SCORE:
        raise lines[index - 1][0].error(
            "the score has no terms", hint="put them on the lines below"
        )
    line, kind = lines[index][0], kinds[index]
    if kind is Kind.TERMS:
        hint = "put it in the objective, under a constraint or under Value:"
        raise line.error(f"a function cannot follow {kinds[index - 1].title()}:", hint=hint)
    if kind in _CONSTRAINTS:
        hint = "and before Score:" * (Kind.SCORE in kinds[:index])
        raise line.error("constraints must come before Point:, Value:, Box: and Solver:", hint=hint)
    if kind is Kind.LONE_HINT:
        raise line.error("an option may stand alone only once, on the line after the head")
    if kinds[1] is Kind.TERMS or any(earlier in _OBJECTIVES for earlier in kinds[:index]):
        raise line.error("the problem has an objective already")
    raise line.error("the objective must come before the other sections")


def _repeated(draft: Draft, earlier: Draft) -> InputError:
    line, tree = draft.lines[0]
    other = earlier.lines[0][0].number
    hint = f"the other is on line {other}"
    if other == line.number:
        hint = "put one of the cycle's names into it, so that each pass has its own"
    return line.error(f"duplicate problem name '{draft.name}'", tree.name, hint)


def with_cycle_hint(error: InputError, outline: Outline, scope: Scope) -> InputError:
    """The error, with a hint if it marks a word that a cycle's name was replaced inside."""
    span = error.span
    if not (scope.levels and span and span.file == outline.file and span.column and span.text):
        return error
    source = outline.source(span.line).text
    if len(span.text) > 1000:
        return error
    start = min(span.column, len(span.text)) - 1
    origins = scope.origins(source)[start : start + span.length]
    for word in _PLAIN_WORD.finditer(source, 0, origins[-1][1] + 128) if origins else ():
        if word.start() <= origins[-1][1] and origins[0][0] < word.end():
            text = word[1] or word[0]
            for name in scope.pattern.findall(text):
                if name[0] != "#" and name != text:
                    hint = (
                        f"the cycle's name '{name}' was replaced inside '{word[0]}';"
                        f" a name such as '#{name}' avoids that"
                    )
                    return InputError(error.message, span, hint)
    return error


def unused_names(
    parts: tuple[Block | Cycle, ...], outer_items: str = ""
) -> Iterator[tuple[int, str]]:
    """The line of each cycle with a name that nothing in it mentions, and that name."""
    for part in parts:
        if isinstance(part, Block):
            for tune in part.tunes:
                yield from ((tune.header.number, n) for n in tune.names[:1] if n not in part.text)
        else:
            # A walk's performance is on its held-out part, whether or not a call names that.
            is_walk = part.header.text[part.passes :].lstrip().startswith("walkforward")
            for name in part.names[::2] if is_walk else part.names:
                if not part.mentions(name) and name not in outer_items:
                    yield part.header.number, name
            yield from unused_names(part.body, outer_items + part.header.text[part.passes :])
