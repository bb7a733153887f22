"""Turns each draft of a statement into a Problem, in running order."""

import math
from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from psgrun.checking.constraints import binds, constraints_of, refuse_vectors
from psgrun.checking.files import FileNames
from psgrun.checking.items import SELECTION_KEYS, SELECTOR, Given, Items, items_of
from psgrun.checking.knots import Knots, ProblemKnots
from psgrun.checking.listing import with_listing, without_strangers
from psgrun.checking.matrices import Matrices
from psgrun.checking.points import Points, restricts
from psgrun.checking.slips import refuse_problem_slips
from psgrun.checking.split_rows import SplitBinder
from psgrun.checking.suspicions import constant_column_notes
from psgrun.checking.terms import Terms, TermSet
from psgrun.checking.written import Written
from psgrun.common.errors import InputError, Span, located
from psgrun.data.names import united
from psgrun.data.objects import Matrix, Point
from psgrun.functions import (
    check_bounds,
    check_constraint,
    check_objective,
    check_selection,
    variables_of,
)
from psgrun.functions.record import Term
from psgrun.language.drafts import Draft, Parsed, unused_names
from psgrun.language.outline import Outline
from psgrun.language.syntax import Kind, Line, Sense, Step, Tree
from psgrun.language.text import quoted
from psgrun.problem import Constraint, Earlier, InnerFold, Problem, SelectionOptions, Settings
from psgrun.readers.matrices import compare_columns

_DEFAULTS = Settings()
_SMOOTHING = "constraint_for_smoothing_spline"


@dataclass
class _Closing:
    """The lines of a problem that hold no terms. A later one overrides what it repeats."""

    box: dict[str, Given] = field(default_factory=dict)
    solver: dict[str, Given] = field(default_factory=dict)
    selector: Span | None = None  # where `predictive` stands
    point: tuple[str, Span] | None = None


@dataclass
class _Body:
    objective: list[Term] = field(default_factory=list)
    objective_name: str = "objective"
    constraints: dict[str, Constraint] = field(default_factory=dict)
    values: list[Term] = field(default_factory=list)
    sets: list[TermSet] = field(default_factory=list)


class _Names(NamedTuple):
    variables: tuple[str, ...]
    spelled: tuple[str, ...]
    notes: list[str]


class Binder:
    def __init__(
        self,
        outline: Outline,
        drafts: Sequence[Draft],
        matrices: Matrices,
        labels: Set[tuple[str, str]],
    ) -> None:
        """`labels` holds each matrix and column that the statement declares to be a label."""
        self._store = matrices.store
        self._definitions = matrices.definitions
        self._bench = matrices.bench
        self._labels = sorted(labels)
        self._points = Points(self._store, {draft.name for draft in drafts})
        self._terms = Terms(matrices, self._points.named, Written(outline))
        self._knots = Knots(matrices)
        self._splits = SplitBinder(matrices, self._points)
        self._files = FileNames()
        self._unused: dict[int, list[str]] = {}
        for number, name in unused_names(outline.parts):
            self._unused.setdefault(number, []).append(name)
        self._items: dict[int, tuple[Line, Items]] = {}
        self._variables: dict[tuple[Hashable, ...], _Names] = {}

    def bind(self, draft: Draft) -> Problem:
        problem = self._as_written(draft, self._knots)[0]
        if not self._store.legacy:
            refuse_problem_slips(problem)
            problem = without_strangers(with_listing(problem, self._bench))
            if constants := tuple(constant_column_notes(problem, self._bench)):
                problem = replace(problem, notes=problem.notes + constants)
        if split := self._splits.rows_of(problem):
            problem = replace(problem, split=split)
        return problem

    def bind_inner(self, draft: Draft, step: Step, whole: Problem) -> InnerFold:
        """A fold of the candidate that is `whole` on all rows. The values are its score."""
        problem, values = self._as_written(draft, self._knots.apart())
        problem = with_listing(problem, self._bench, whole.absent)
        score = [Term(t.coefficient, c) for t, c in zip(values, problem.values, strict=True)]
        held_out = self._splits.fold(step.held_out, problem.span)
        return InnerFold(replace(problem, values=(), text=""), held_out, tuple(score))

    def register(self, problem: Problem) -> Problem:
        """Make its files and its point known to the problems that follow."""
        self._files.claim(problem)
        variables = problem.variables
        if problem.tuning:
            others = [one.problem for one in problem.tuning.candidates]
            variables = tuple(dict.fromkeys(name for one in others for name in one.variables))
            self._knots.settle(problem.name, [one.matrices for one in others])
        self._points.variables[problem.name] = variables
        return problem

    def _as_written(self, draft: Draft, shared: Knots) -> tuple[Problem, list[Term]]:
        """The problem, and its values with their coefficients."""
        head = draft.lines[0][0].span()
        calculated = draft.sense is Sense.CALCULATE
        closing = self._closing(draft)
        box = self._points.box(closing.box)
        point = self._point(closing)
        fixed = (
            box.lower if isinstance(box.lower, Point | Earlier) and box.lower == box.upper else None
        )
        knots = shared.for_problem(draft.name, point if calculated else fixed)
        body = self._body(draft, knots)
        variables, spelled, column_notes = self._variables_of(body.sets, head)

        notes = [*self._cycle_notes(draft), *(note for one in body.sets for note in one.notes)]
        notes += [*column_notes, *knots.notes]
        notes += self._points.check_box(box, closing.box, variables)
        if calculated:
            place = closing.point[1] if closing.point else head
            notes += self._points.check_calculated(point, variables, place)
        else:
            notes += _check_model(body, draft.sense)
        problem = Problem(
            draft.name,
            draft.sense,
            variables,
            head,
            tuple(body.objective),
            body.objective_name,
            tuple(body.constraints.values()),
            tuple([term.call for term in body.values]),
            box,
            point,
            _settings(closing),
            self._text(knots.with_saved_names(draft.text()), body.sets, draft),
            draft.steps,
            tuple(dict.fromkeys(notes)),
            knots.finish(),
            spelled,
        )
        if problem.matrices and (taken := body.constraints.get(_SMOOTHING)):
            raise InputError(f"the name '{_SMOOTHING}' is reserved for the spline", taken.span)
        if closing.selector:
            _check_selection(problem, closing.selector)
        return problem, body.values

    def _items_of(self, line: Line, tree: Tree) -> Items:
        known = self._items.get(line.number)
        if known is None or known[0] is not line:
            known = self._items[line.number] = line, items_of(line, tree)
        return known[1]

    def _closing(self, draft: Draft) -> _Closing:
        closing = _Closing()
        for line, tree in draft.lines:
            items = self._items_of(line, tree) if tree.kind is not Kind.TERMS else {}
            if tree.kind is Kind.BOX:
                closing.box.update(items)
            elif tree.kind is Kind.SOLVER:
                closing.solver.update(items)
                if tree.name:
                    closing.selector = line.span(tree.name) if line[tree.name] == SELECTOR else None
            elif tree.kind is Kind.POINT and tree.name:
                closing.point = line[tree.name], line.span(tree.name)
                self._points.named(*closing.point)
        return closing

    def _point(self, closing: _Closing) -> Point | Earlier | None:
        start = None
        if given := closing.solver.get("init_point"):
            start = self._points.named(str(given.value), given.line.span(given.item.value))
        return self._points.named(*closing.point) if closing.point else start

    def _body(self, draft: Draft, knots: ProblemKnots) -> _Body:
        body = _Body()

        def bound(lines: list[Parsed], optimized: bool) -> list[TermSet]:
            knots.optimized = optimized and draft.sense is not Sense.CALCULATE
            sets = [one for parsed in lines for one in self._terms.of(*parsed, draft.scope, knots)]
            body.sets += sets
            return sets

        for line, tree, lines in draft.sections():
            if tree.kind in (Kind.HEAD, Kind.OBJECTIVE, Kind.LONE_HINT):
                sets = bound(lines, optimized=True)
                refuse_vectors(sets)
                body.objective += [term for one in sets for term in one.members]
                if tree.kind is Kind.OBJECTIVE and tree.name:
                    body.objective_name = line[tree.name]
            elif tree.kind in (Kind.CONSTRAINT, Kind.MULTICONSTRAINT):
                items, sets = self._items_of(line, tree), bound(lines, optimized=True)
                before = len(body.constraints)
                for constraint in constraints_of(line, tree, items, sets, self._store, before):
                    other = body.constraints.setdefault(constraint.name, constraint)
                    if other is not constraint:
                        message = f"duplicate constraint name '{constraint.name}'"
                        hint = f"the other is on line {other.span.line}"
                        raise InputError(message, constraint.span, hint)
            elif lines:
                body.values += [term for one in bound(lines, False) for term in one.members]
        return body

    def _variables_of(self, sets: list[TermSet], head: Span) -> _Names:
        """The variables and the notes on their names. All folds of a cycle share them."""
        key = tuple(dict.fromkeys([source for one in sets for source in one.sources]))
        if key not in self._variables:
            # Calls on the same sources have the same variables.
            distinct = {one.sources: one.members for one in sets}.values()
            names = united([variables_of(term.call) for members in distinct for term in members])
            matrices = [source for source in key if isinstance(source, Matrix)]
            with located(head):
                notes = compare_columns(matrices)
            spelled = names
            if any(matrix.spelling for matrix in matrices):
                spelling = {n: m.spelled(n) for m in reversed(matrices) for n in m.columns}
                spelled = tuple([spelling.get(name, name) for name in names])
            self._variables[key] = _Names(names, spelled, notes)
        return self._variables[key]

    def _cycle_notes(self, draft: Draft) -> list[str]:
        """Each is given once, with the first problem of its cycle."""
        return [
            f"the {what} on line {step.cycle} never uses its name '{name}'"
            for what, steps in (("cycle", draft.steps), ("Tune:", draft.choice))
            for step in steps
            for name in self._unused.pop(step.cycle, ())
        ]

    def standalone(self, text: str, drafts: Sequence[Draft]) -> str:
        """A tuned problem's lines, with the definitions and labels that its candidates need."""
        used = "".join(line.text.replace(" ", "") for draft in drafts for line, _ in draft.lines)
        return self._with_needs(text, used, drafts[0].labels())

    def _text(self, text: str, sets: list[TermSet], draft: Draft) -> str:
        if not (self._definitions or self._labels):
            return text
        used = "".join(term.call.label for one in sets for term in one.members)
        declared = {group for one in sets for group in one.groups} | draft.labels()
        return self._with_needs(text, used, declared)

    def _with_needs(self, text: str, used: str, declared: set[tuple[str, str]]) -> str:
        """The problem's lines, with the definitions and labels that it needs to run alone."""
        needed = [self._definitions[name] for name in self._definitions.needed_by(used + text)]
        used += "".join(f"{operand.label})" for _, operand in needed)
        declared.update(group for _, operand in needed for group in operand.groups())
        declared = self._definitions.resolved(declared)
        # These keep a group column from becoming a variable.
        labels = [
            f"labels: {matrix}, {quoted(column)}\n"
            for matrix, column in self._labels
            if (matrix, column) not in declared and any(matrix + end in used for end in ",)")
        ]
        return "".join([*(f"{line.text.strip()}\n" for line, _ in needed), text, *labels])


def _check_model(body: _Body, sense: Sense) -> list[str]:
    """Refuse what is not convex. Returns notes."""
    check_objective(body.objective, sense is Sense.MAXIMIZE)
    notes = [] if body.objective else ["the problem has no objective: any feasible point will do"]
    terms = list(body.objective)
    for constraint in body.constraints.values():
        lower, upper = constraint.lower, constraint.upper
        check_constraint(constraint.terms, binds(lower), binds(upper))
        if isinstance(lower, float) and isinstance(upper, float):
            check_bounds(constraint.terms, lower, upper)
        if not (binds(lower) or binds(upper)):
            notes.append(f"{constraint.name} has no finite bound, so it is only reported")
        terms += constraint.terms
    notes += [
        f"{term.call.label} has the coefficient 0, so it is only reported"
        for term in terms
        if not term.coefficient
    ]
    return notes


def _settings(closing: _Closing) -> Settings:
    if not (closing.solver or closing.selector):
        return _DEFAULTS
    given: dict[str, Any] = {key: item.value for key, item in closing.solver.items()}
    options = {key: given[key] for key in SELECTION_KEYS if key in given}
    return Settings(
        given.get("stages", _DEFAULTS.stages),
        given.get("timelimit", math.inf),
        SelectionOptions(**options) if closing.selector else None,
    )


def _check_selection(problem: Problem, span: Span) -> None:
    if problem.sense is Sense.CALCULATE:
        raise InputError("Solver: predictive has nothing to select in a calculate problem", span)
    check_selection(problem.objective, span)
    hint = "it fits free, real coefficients"
    for constraint in problem.constraints:
        if binds(constraint.lower) or binds(constraint.upper):
            message = f"Solver: predictive cannot honour the constraint '{constraint.name}'"
            raise InputError(message, constraint.span, hint)
    if restricts(problem.box, problem.variables):
        message = "Solver: predictive cannot honour the bounds or integer types of the Box"
        raise InputError(message, span, hint)
