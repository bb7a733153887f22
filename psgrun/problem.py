"""A checked problem: everything is expanded, bound to its data and ready to solve."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from psgrun.common.arrays import Floats
from psgrun.common.errors import Span
from psgrun.data.dates import label_texts
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix, Point
from psgrun.functions.record import Call, Slot, Term, leaves_of
from psgrun.language.syntax import Sense, Step


@dataclass(frozen=True)
class Earlier:
    """The point of an earlier problem, which is known only once that is solved."""

    problem: str  # "problem_fit_1"


@dataclass(frozen=True, eq=False)
class Constraint:
    """`lower <= sum of terms <= upper`. Only a lone `linearmulti` term takes arrays."""

    name: str
    terms: tuple[Term, ...]
    lower: float | Floats
    upper: float | Floats
    span: Span

    @property
    def is_screened(self) -> bool:
        return any(term.call.function.screened for term in self.terms)

    @property
    def is_discrete(self) -> bool:
        return any(term.call.function.discrete for term in self.terms)

    @property
    def is_per_row(self) -> bool:
        return self.terms[0].call.function.vector

    def row_name(self, row: int) -> str:
        """What messages call a row of `linearmulti`, from 0: its label, its date or its number."""
        labels = self.terms[0].call.arguments[0].row_labels()
        return str(row + 1) if labels is None else label_texts(labels[row : row + 1])[0]

    @property
    def is_bounded(self) -> bool:
        is_finite = (self.lower > -math.inf) | (self.upper < math.inf)
        return is_finite if isinstance(is_finite, bool) else bool(is_finite.any())


@dataclass(frozen=True)
class Box:
    """Each item is a number for every variable, or a point that may lack some."""

    lower: float | Point | Earlier = -math.inf
    upper: float | Point | Earlier = math.inf
    types: float | Point = 0  # 0 real, 1 boolean, 2 integer


@dataclass(frozen=True)
class SelectionOptions:
    """The options of `Solver: predictive`."""

    numtrials: int = 15
    tolerance: float = 1e-10
    samplesize: float = 0.55
    seed: int = 0


@dataclass(frozen=True)
class Settings:
    """The `Solver:` line. `precision` is absent because every solve aims at full accuracy."""

    stages: int = 6
    timelimit: float = math.inf
    selection: SelectionOptions | None = None
    solver: str = ""  # from `--solver`: cvxpy's name of the one that takes every program


@dataclass(frozen=True, eq=False)
class SplitRows:
    """The innermost fold that a problem lies in. Its result does not depend on this."""

    step: Step
    fit: Fold
    held_out: Fold | None = None  # None in a final pass
    scenarios: Any = None  # the source of the held-out rows' losses, if the problem has any
    start: Point | Earlier | None = None  # held before the first pass of a walk


@dataclass(frozen=True, eq=False)
class InnerFold:
    """A candidate on one fold of its `Score:` line."""

    problem: "Problem"  # on the training part
    held_out: Fold
    score: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Candidate:
    items: tuple[str, ...]  # for the tuning's names
    problem: "Problem"  # on the whole matrix
    folds: tuple[InnerFold, ...]
    cost: float = 0.0  # of turnover between the folds of a walk
    notes: tuple[str, ...] = ()  # for when it wins


@dataclass(frozen=True, eq=False)
class Tuning:
    names: tuple[str, ...]
    sense: Sense
    candidates: tuple[Candidate, ...]


@dataclass(frozen=True, eq=False)
class Problem:
    name: str  # "problem_fit_1"
    sense: Sense
    variables: tuple[str, ...]  # in order of first appearance
    span: Span  # the head
    objective: tuple[Term, ...] = ()
    objective_name: str = "objective"
    constraints: tuple[Constraint, ...] = ()
    values: tuple[Call, ...] = ()
    box: Box = field(default_factory=Box)
    point: Point | Earlier | None = None  # `Point:`, or else `init_point`
    settings: Settings = field(default_factory=Settings)
    text: str = ""  # a statement of this problem alone, which carries its name
    steps: tuple[Step, ...] = ()  # the cycles around it, outermost first
    notes: tuple[str, ...] = ()  # what checking found worth saying
    matrices: tuple[Matrix, ...] = ()  # made by the problem and saved with it: spline knots
    spelled: tuple[str, ...] = ()  # `variables` as the first header that has them spells them
    absent: tuple[str, ...] = ()  # variables that have left it, as by `listed`, and are held at 0
    unlisted: tuple[str, ...] = ()  # the others that are missing in some rows, and count 0 there
    split: SplitRows | None = None
    tuning: Tuning | None = None  # with it, all but `text` and `notes` are the first candidate's

    def __post_init__(self) -> None:
        if len(self.spelled) != len(self.variables):
            object.__setattr__(self, "spelled", self.variables)

    @property
    def calls(self) -> list[Call]:
        """Those of the objective, then of the constraints, then of `Value:`."""
        terms = [*self.objective, *(t for c in self.constraints for t in c.terms)]
        return [*(term.call for term in terms), *self.values]

    @property
    def origins(self) -> list[Point | Earlier]:
        """The points that its calls take."""
        leaves = leaves_of(self.calls)
        return [leaf.arguments[0] for leaf in leaves if leaf.function.slots[0] is Slot.POINT]

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The earlier problems whose points this one uses."""
        items = (self.box.lower, self.box.upper, self.point, *self.origins)
        names = [item.problem for item in items if isinstance(item, Earlier)]
        names += [name for one in self.variants if one is not self for name in one.needs]
        return tuple(dict.fromkeys(names))

    @property
    def variants(self) -> list["Problem"]:
        """Its candidates on the whole matrix, or else itself."""
        return [one.problem for one in self.tuning.candidates] if self.tuning else [self]

    def as_chosen(self, chosen: Mapping[str, str]) -> "Problem":
        """The candidate that has these items. Itself if there is none."""
        for one in self.tuning.candidates if self.tuning else ():
            if one.items == tuple(chosen.values()):
                return replace(one.problem, text=self.text)
        return self

    def for_solver(self, solver: str) -> "Problem":
        """Set to use that solver. Itself if none is named."""
        return replace(self, settings=replace(self.settings, solver=solver)) if solver else self

    def with_leaves(self, change: Callable[[Call], Call]) -> "Problem":
        """With each call on data changed, also inside a ratio."""

        def changed(terms: tuple[Term, ...]) -> tuple[Term, ...]:
            return tuple(Term(term.coefficient, term.call.with_leaves(change)) for term in terms)

        return replace(
            self,
            objective=changed(self.objective),
            constraints=tuple(replace(c, terms=changed(c.terms)) for c in self.constraints),
            values=tuple(call.with_leaves(change) for call in self.values),
        )
