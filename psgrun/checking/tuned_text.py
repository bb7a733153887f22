"""A tuned problem's lines in one pass of its cycles, with which its file tunes again alone."""

from collections.abc import Sequence
from dataclasses import replace

from psgrun.checking.walks import PREVIOUS
from psgrun.language.drafts import Draft
from psgrun.language.outline import Outline
from psgrun.language.substitution import Scope
from psgrun.language.syntax import Kind, Line

Uses = Sequence[tuple[Draft, Line]]  # a line as each candidate has it


def tuned_text(draft: Draft, outline: Outline) -> str:
    tuned = {name for tune in draft.tunes for name in tune.names}
    uses: dict[int, list[tuple[Draft, Line]]] = {}
    for one in draft.candidates:
        for line, _ in one.lines:
            uses.setdefault(line.number, []).append((one, line))
    texts = {number: _text(outline.source(number), own, tuned) for number, own in uses.items()}
    latest = max(draft.candidates, key=lambda one: bool(one.previous))
    for tune in draft.tunes:
        text, start = tune.header.text, tune.passes
        tuples = _without(latest.scope, tuned).apply(text[start:], tune.header.span)
        texts[tune.header.number] = text[:start] + tuples
    for line, tree in draft.lines:
        if tree.kind is Kind.HEAD and tree.name is None:
            texts[line.number] = f"problem: {draft.name}, type = {draft.sense}"
        elif tree.kind is Kind.SCORE and latest.previous and not tree.items:
            # Alone, the file could not tell that this point has seen the rows of the inner folds.
            texts[line.number] += f", {PREVIOUS} = {latest.previous}"
    return "".join(texts[number] + "\n" for number in sorted(texts))


def _text(source: Line, uses: Uses, tuned: set[str]) -> str:
    if len({line.text for _, line in uses}) == 1:
        return uses[0][1].text.rstrip()
    scopes = [
        one.scope if one.previous in line.text else _without(one.scope, {PREVIOUS})
        for one, line in uses
    ]
    text = source.text
    if any(one.is_edited for one, _ in uses):
        pairs = zip(scopes, uses, strict=True)
        gone = set.intersection(*(_blanked(text, line, scope) for scope, (_, line) in pairs))
        text = "".join(" " if place in gone else letter for place, letter in enumerate(text))
    scope = max(scopes, key=lambda scope: len(scope.levels))
    return _without(scope, tuned).apply(text, source.span).rstrip()


def _blanked(source: str, line: Line, scope: Scope) -> set[int]:
    """The places in the source of which the line has nothing but blanks."""
    blank: set[int] = set()
    kept: set[int] = set()
    for origin, letter in zip(scope.origins(source), line.text, strict=False):
        (blank if letter == " " else kept).update(range(*origin))
    return blank - kept


def _without(scope: Scope, names: set[str]) -> Scope:
    return replace(scope, levels=tuple(one for one in scope.levels if names.isdisjoint(one)))
