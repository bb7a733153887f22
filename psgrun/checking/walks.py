"""The passes of a WalkForward: what `previous` stands for in each, and what a final one lacks."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from psgrun.checking.editing import nodes_in, rewritten, uses_of, without
from psgrun.functions import CATALOGUE
from psgrun.functions.record import Slot
from psgrun.language.drafts import Draft
from psgrun.language.substitution import Scope
from psgrun.language.syntax import Apply, Kind, Line, Node, Sense, Step, Tree

PREVIOUS = "previous"
_WORD = rf"(?<![\w#]){PREVIOUS}(?!\w)"
_TAKE_POINTS = tuple(f"{name}_" for name, f in CATALOGUE.items() if f.slots[0] is Slot.POINT)


def walked(drafts: Sequence[Draft]) -> list[Draft]:
    """The drafts with a point's name for `previous`, and without the calls that a pass lacks."""
    found = []
    latest: dict[Hashable, str] = {}  # the name of each chain's last problem
    seen = Counter[Hashable]()
    for draft in drafts:
        depth = max((d for d, step in enumerate(draft.steps) if step.trading), default=None)
        if depth is None:
            found.append(draft.with_each(_refuse_previous))
            continue
        # The items of inner cycles may differ between passes, so problems are matched by order.
        walk, own = draft.steps[depth], (draft.steps[:depth], draft.lines[0][0].number)
        chain = own, seen[own, walk]
        seen[own, walk] += 1
        assert walk.trading is not None
        name = latest.get(chain, "") if walk.fold != 1 else walk.trading.start
        draft = draft.with_each(partial(_with_previous, name=name))
        for step in (step for step in draft.steps if step.is_final):
            draft = draft.with_each(partial(_without_held_out, step=step))
        if any(tree.terms for _, tree in draft.lines):
            found.append(draft)
            latest[chain] = f"point_{draft.name}"
        else:  # nothing is left to calculate, but the next pass still measures from its point
            names = (line[t.name] for line, t in draft.lines if t.kind is Kind.POINT and t.name)
            latest[chain] = next(names, "")
    return found


def without_point(draft: Draft, name: str) -> Draft:
    """The draft without the terms and bounds that use a point: it then trades freely."""

    def is_gone(line: Line, node: Node) -> bool:
        points = _points_in(line, node) if isinstance(node, Apply) else [node]
        return any(line[point] == name for point in points)

    return without(draft, is_gone)


def _refuse_previous(draft: Draft) -> Draft:
    for line, tree in draft.lines:
        for node in _previous_in(line, tree):
            hint = "it is the point of the pass before; elsewhere, name a point"
            raise line.error(f"'{PREVIOUS}' may stand only inside a WalkForward cycle", node, hint)
    return draft


def _with_previous(draft: Draft, name: str) -> Draft:
    uses = [list(_previous_in(line, tree)) for line, tree in draft.lines]
    if not any(uses):
        return draft
    if not name:
        for (line, tree), nodes in zip(draft.lines, uses, strict=True):
            if nodes and tree.kind is Kind.POINT and draft.sense is Sense.CALCULATE:
                message = f"the first pass has no {PREVIOUS} point to calculate at"
                raise line.error(message, nodes[0], "give WalkForward a point as its start")
        return without_point(draft, PREVIOUS)
    lines = tuple(
        rewritten(parsed[0], nodes, name) if nodes else parsed
        for parsed, nodes in zip(draft.lines, uses, strict=True)
    )
    # As a name of the scope, it heads the same column of the summary in every pass.
    pattern = re.compile(f"({_WORD}|{draft.scope.pattern.pattern[1:]}")
    scope = Scope(pattern, (*draft.scope.levels, {PREVIOUS: name}))
    return replace(draft, lines=lines, scope=scope, previous=name)


def _without_held_out(draft: Draft, step: Step) -> Draft:
    matrix = step.held_out.replace(" ", "")
    return without(draft, lambda line, node: any(uses_of(line, node, matrix)))


def _previous_in(line: Line, tree: Tree) -> Iterator[Node]:
    """Not where it is the name of a column or of a constraint."""
    if PREVIOUS in line.text:
        points: list[Node] = [p for term in tree.terms for p in _points_in(line, term.call)]
        if tree.kind in (Kind.BOX, Kind.SOLVER):
            points += [item.value for item in tree.items]
        elif tree.kind is Kind.POINT and tree.name:
            points.append(tree.name)
        yield from (node for node in points if line[node] == PREVIOUS)


def _points_in(line: Line, call: Apply) -> list[Node]:
    calls = (node for node, _ in nodes_in(call) if isinstance(node, Apply))
    return [one.arguments[0] for one in calls if f"{line[one.name]}_".startswith(_TAKE_POINTS)]
