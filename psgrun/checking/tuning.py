"""A problem with `Tune:` lines: its candidates, each on the whole matrix and on the inner folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from psgrun.checking.editing import rewritten, uses_of
from psgrun.checking.headers import Headers
from psgrun.checking.operands import object_name
from psgrun.checking.walks import PREVIOUS, without_point
from psgrun.common.errors import InputError
from psgrun.functions.record import Curvature, Slot, Term
from psgrun.functions.scenarios import Scenarios, folds_in
from psgrun.functions.usage import curvature_of
from psgrun.language.drafts import Draft, Parsed
from psgrun.language.substitution import NO_CYCLE
from psgrun.language.syntax import Apply, Item, Kind, Line, Sense, Step, Tree
from psgrun.problem import InnerFold

_SELECTIONS = {"rows", "cutout", "takein", "cut"}
_OPTIMIZED = (Kind.HEAD, Kind.OBJECTIVE, Kind.LONE_HINT, Kind.CONSTRAINT, Kind.MULTICONSTRAINT)
_VALUE = Tree(Kind.VALUE)


@dataclass(frozen=True, eq=False)
class Scoring:
    """A candidate's `Score:` section, and the lines that its inner folds are made of."""

    line: Line
    sense: str  # "" if none is stated
    matrix: str  # as written, without blanks
    steps: Sequence[Step]
    model: Sequence[Parsed]  # the head, the objective and the constraints
    terms: Sequence[Parsed]
    closing: Sequence[Parsed]  # the lines without terms


class Scorings:
    def __init__(self, headers: Headers) -> None:
        self._headers = headers
        self._steps: dict[str, list[Step]] = {}
        self._parts: dict[tuple[int, str, str, str], Parsed] = {}

    def read(self, draft: Draft) -> Scoring:
        (line, tree, _), *others = (s for s in draft.sections() if s[1].kind is Kind.SCORE)
        if others:
            raise others[0][0].error("the problem has a Score: already")
        assert tree.split is not None
        steps = self._steps_of(line, tree.split)
        matrix = line[next(n for n in reversed(tree.split.arguments) if not isinstance(n, Item))]
        if previous := _seen_point(line, tree) or draft.previous:
            draft = without_point(draft, previous)
        model, closing, terms = [], [], []
        for first, section, lines in draft.sections():
            if section.kind in _OPTIMIZED:
                model += [(first, section), *lines]
            elif section.kind is Kind.SCORE:
                terms = lines
            elif section.kind in (Kind.BOX, Kind.SOLVER, Kind.LABELS, Kind.POINT):
                closing.append((first, section))
        scoring = Scoring(line, tree.sense, matrix.replace(" ", ""), steps, model, terms, closing)
        _check_uses(scoring, tree.split)
        return scoring

    def inner_draft(self, draft: Draft, scoring: Scoring, step: Step) -> Draft:
        """The problem on a training part, with the terms of the score as its values."""
        lines = (
            *(self._on(parsed, scoring.matrix, step.fit) for parsed in scoring.model),
            (scoring.line, _VALUE),
            *(self._on(parsed, scoring.matrix, step.held_out) for parsed in scoring.terms),
            *scoring.closing,
        )
        return Draft(draft.name, draft.sense, lines, (), NO_CYCLE)

    def _on(self, parsed: Parsed, matrix: str, part: str) -> Parsed:
        line, tree = parsed
        key = line.number, line.text, matrix, part
        if key not in self._parts:
            nodes = [node for term in tree.terms for node, _ in uses_of(line, term.call, matrix)]
            self._parts[key] = rewritten(line, nodes, part) if nodes else parsed
        return self._parts[key]

    def _steps_of(self, line: Line, call: Apply) -> list[Step]:
        if line[call] not in self._steps:
            split = self._headers.read(line, call, in_score=True)
            self._steps[line[call]] = [split.step(fold) for fold in range(1, split.count + 1)]
        return self._steps[line[call]]


def without_score(draft: Draft) -> Draft:
    """The candidate on the whole matrix."""
    lines, is_score = [], False
    for line, tree in draft.lines:
        is_score = tree.kind is Kind.SCORE or (is_score and tree.kind is Kind.TERMS)
        if not is_score:
            lines.append((line, tree))
    return replace(draft, lines=tuple(lines))


def sense_of(scoring: Scoring, terms: Sequence[Term]) -> Sense:
    """Without a stated direction the least score wins, which must not be the worst."""
    for term in terms if not scoring.sense else ():
        if term.coefficient and _may_be_reward(term):
            raise InputError(
                f"the least score wins, but more of {term.call.name} here may well be better",
                term.call.span,
                f"say which is meant: 'Score: maximize, {_split_text(scoring)}' or 'minimize'",
            )
    return Sense(scoring.sense or Sense.MINIMIZE)


def check_score(fold: InnerFold, scoring: Scoring) -> None:
    """Rows of the split's matrix beyond the held-out part, as an outer fold's, must not choose."""
    held_out = fold.held_out
    for call in (term.call for term in fold.score):
        if call.function.vector:
            raise InputError(f"a score is one number, but {call.name} gives a vector", call.span)
        for rows in folds_in(call):
            lineage = dict(rows.lineage)
            if held_out.matrix.name in lineage.values() and held_out.label not in rows.label:
                message = f"a score may use no rows of {held_out.matrix.name} but its split's"
                hint = f"write {scoring.matrix}, which stands for the held-out part there"
                raise InputError(message, call.span, hint)


def _may_be_reward(term: Term) -> bool:
    call, is_added = term.call, term.coefficient > 0
    if call.function.slots[0] is Slot.CALL:
        return True
    curvature, first = curvature_of(call), call.arguments[0]
    if curvature is Curvature.LINEAR and isinstance(first, Scenarios):
        is_gain = call.function.name.endswith("_g") != first.gain
        return is_gain == is_added
    return curvature is (Curvature.CONCAVE if is_added else Curvature.CONVEX)


def _split_text(scoring: Scoring) -> str:
    return scoring.line.text.partition("score")[2].lstrip(": ").rstrip()


def _seen_point(line: Line, tree: Tree) -> str:
    """The point that a fold's problem file marks as what `previous` stood for."""
    for item in tree.items:
        if line[item.key] != PREVIOUS:
            hint = "the options of a split go inside its brackets"
            raise line.error(f"Score: has no option '{line[item.key]}'", item.key, hint)
        return object_name(line, item.value, "point")
    return ""


def _check_uses(scoring: Scoring, split: Apply) -> None:
    def uses(lines: Sequence[Parsed]) -> list[list[str]]:
        calls = ((line, term.call) for line, tree in lines for term in tree.terms)
        return [around for line, call in calls for _, around in uses_of(line, call, scoring.matrix)]

    line, matrix = scoring.line, scoring.matrix
    if not any(_SELECTIONS.isdisjoint(around) for around in uses(scoring.model)):
        raise line.error(
            f"Score: splits {matrix}, but the objective and the constraints do not fit on it",
            split,
            "split the matrix that they use, as it is written there: in a cycle, the training "
            "part. Inside ones(..) or a selection of rows it does not count",
        )
    if not uses(scoring.terms):
        hint = f"on the lines below it, {matrix} stands for the held-out part"
        raise line.error(f"no term of Score: uses the rows of {matrix}", split, hint)
