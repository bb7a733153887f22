"""The two checks of a statement: with its data, and without."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from psgrun.checking.candidates import TuningBinder
from psgrun.checking.definitions import Definitions
from psgrun.checking.forms import form_of
from psgrun.checking.headers import Headers
from psgrun.checking.items import items_of
from psgrun.checking.matrices import Matrices
from psgrun.checking.problems import Binder
from psgrun.checking.sets import SetSizes
from psgrun.checking.tuning import Scorings
from psgrun.checking.walks import walked
from psgrun.common.errors import InputError
from psgrun.language.cycles import Expansion
from psgrun.language.drafts import Draft, drafts_of, with_cycle_hint
from psgrun.language.outline import Outline
from psgrun.problem import Problem
from psgrun.readers.store import Store

_MAY_DECLARE_LABELS = re.compile(r"(?<!\w)(?:groups?|labels|dummies)\b")


def check_statement(text: str, file: str, store: Store) -> tuple[Problem, ...]:
    """Every problem of a statement, bound to its data. `file` is for messages."""
    outline = Outline(text, file)
    definitions = Definitions(outline.definitions)
    # A matrix is read once, so its group columns must be known before the first look at it.
    labels = _check_alone(outline)[1] if _MAY_DECLARE_LABELS.search(outline.text) else set()
    labels.update(group for _, operand in definitions.values() for group in operand.groups())
    labels = definitions.resolved(labels)
    for matrix, column in sorted(labels):
        store.declare_label(matrix, column)
    matrices = Matrices(store, definitions)
    headers = Headers(matrices)
    drafts = _drafts(outline, headers, SetSizes(store))
    binder = Binder(outline, drafts, matrices, labels)
    tuner = TuningBinder(outline, binder, headers)
    problems = []
    drafts.reverse()
    while drafts:  # each is let go once it is bound
        draft = drafts.pop()
        with _cycle_hints(outline, draft):
            problems.append(
                binder.register(tuner.bind(draft) if draft.tunes else binder.bind(draft))
            )
    return tuple(problems)


def check_syntax(text: str, file: str) -> int:
    """Check all that needs no data. Returns the number of problems; a WalkForward counts once."""
    outline = Outline(text, file)
    Definitions(outline.definitions)
    return len(_check_alone(outline)[0])


def _drafts(outline: Outline, headers: Headers, sets: SetSizes) -> list[Draft]:
    drafts = walked(drafts_of(Expansion(outline, headers.read, sets.of_line)))
    sets.check(_variants(drafts))
    return drafts


def _variants(drafts: Sequence[Draft]) -> Iterator[Draft]:
    return (one for draft in drafts for one in draft.candidates or (draft,))


def _check_alone(outline: Outline) -> tuple[Sequence[Draft], set[tuple[str, str]]]:
    """The drafts, and each matrix and column that the statement makes a label."""
    headers = Headers()
    drafts = _drafts(outline, headers, SetSizes())
    labels, checked = headers.groups, set()
    scorings = Scorings(headers)
    for draft in _variants(drafts):
        labels |= draft.labels()
        with _cycle_hints(outline, draft):
            if draft.choice:
                scorings.read(draft)
            for line, tree in draft.lines:
                if line.text in checked:
                    continue
                checked.add(line.text)
                items_of(line, tree)
                for term in tree.terms:
                    for members in form_of(line, term).arguments:
                        labels.update(group for member in members for group in member.groups())
    return drafts, labels


@contextmanager
def _cycle_hints(outline: Outline, draft: Draft) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise with_cycle_hint(error, outline, draft.scope) from None
