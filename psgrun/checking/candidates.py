"""Binds a tuned problem: each candidate on the whole matrix and on the inner folds."""

from collections.abc import Sequence
from dataclasses import replace

from psgrun.checking.headers import Headers
from psgrun.checking.problems import Binder
from psgrun.checking.tuned_text import tuned_text
from psgrun.checking.tuning import Scoring, Scorings, check_score, sense_of, without_score
from psgrun.checking.walks import PREVIOUS
from psgrun.common.sheet import typed
from psgrun.language.drafts import Draft
from psgrun.language.grids import GRIDS
from psgrun.language.limits import PROBLEMS
from psgrun.language.outline import Outline
from psgrun.language.syntax import Trading
from psgrun.problem import Candidate, InnerFold, Problem, Tuning

_SAME_INSIDE = (
    f"the inner folds leave out the terms with '{PREVIOUS}', so they cannot tell the candidates "
    "apart; compare these in a cycle around the walk"
)


class TuningBinder:
    def __init__(self, outline: Outline, binder: Binder, headers: Headers) -> None:
        self._outline, self._binder, self._scorings = outline, binder, Scorings(headers)
        self._inner_folds = 0

    def bind(self, draft: Draft) -> Problem:
        drafts = draft.candidates
        scorings = [self._scorings.read(one) for one in drafts]
        self._inner_folds += sum(len(scoring.steps) for scoring in scorings)
        PROBLEMS.check(self._inner_folds, scorings[0].line.span())
        wholes = [self._binder.bind(without_score(one)) for one in drafts]
        folds = self._folds(drafts, scorings, wholes)
        notes = _end_notes(draft)
        if draft.previous and _differ_in_trading_alone(scorings, wholes):
            notes = [(_SAME_INSIDE,)] * len(drafts)
        senses, candidates = set(), []
        for one, scoring, whole, own, remarks in zip(
            drafts, scorings, wholes, folds, notes, strict=True
        ):
            check_score(own[0], scoring)
            senses.add(sense_of(scoring, own[0].score))
            items = tuple(item for step in one.choice for item in step.items)
            trading = scoring.steps[0].trading or Trading()
            candidates.append(Candidate(items, whole, tuple(own), trading.cost, remarks))
        if len(senses) > 1:
            raise scorings[0].line.error("the direction of Score: cannot depend on Tune:")
        names = tuple(name for tune in draft.tunes for name in tune.names)
        text = self._binder.standalone(tuned_text(draft, self._outline), drafts)
        return replace(wholes[0], text=text, tuning=Tuning(names, senses.pop(), tuple(candidates)))

    def _folds(
        self, drafts: Sequence[Draft], scorings: Sequence[Scoring], wholes: Sequence[Problem]
    ) -> list[list[InnerFold]]:
        """Fold by fold: the binder keeps the latest of each line, and candidates share most."""
        folds: list[list[InnerFold]] = [[] for _ in drafts]
        for place in range(max(len(scoring.steps) for scoring in scorings)):
            for draft, scoring, whole, own in zip(drafts, scorings, wholes, folds, strict=True):
                for step in scoring.steps[place : place + 1]:
                    inner = self._scorings.inner_draft(draft, scoring, step)
                    own.append(self._binder.bind_inner(inner, step, whole))
        return folds


def _differ_in_trading_alone(scorings: Sequence[Scoring], wholes: Sequence[Problem]) -> bool:
    inside = {
        "".join(line.text for line, _ in (*s.model, *s.closing)).replace(" ", "") for s in scorings
    }
    return len(inside) == 1 < len({whole.text for whole in wholes})


def _end_notes(draft: Draft) -> list[tuple[str, ...]]:
    """For each candidate, a note for each range of numbers that it ends."""
    notes: list[tuple[str, ...]] = [() for _ in draft.candidates]
    for place, tune in enumerate(draft.tunes):
        items = [one.choice[place].items[0] for one in draft.candidates]
        values = typed(items)
        fewest = 2 if any(grid in tune.header.text[tune.passes :] for grid in GRIDS) else 3
        if isinstance(values[0], str) or len(set(values)) < fewest:
            continue
        ends = {min(values): "lower", max(values): "upper"}  # type: ignore[type-var]
        for number, (item, value) in enumerate(zip(items, values, strict=True)):
            if value in ends:
                notes[number] += (
                    f"the chosen {tune.names[0]} = {item} is at the {ends[value]} end of its grid, "
                    "so a value beyond it may be better still",
                )
    return notes
