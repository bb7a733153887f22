"""What the solving layers pass down, and what they pass back."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from psgrun.common.arrays import Flags, Floats
from psgrun.common.wording import joined
from psgrun.evaluation.box import Points, bounds_of, per_variable
from psgrun.evaluation.recheck import (
    closeness,
    degree,
    excess,
    magnitude,
    outside_box,
    total,
)
from psgrun.evaluation.values import variables_for
from psgrun.functions.derive import scenario_count
from psgrun.functions.evaluator import Evaluator, Variables, factored_matrices
from psgrun.functions.record import Call, Term, UndefinedError
from psgrun.functions.scenarios import Scenarios
from psgrun.language.syntax import Sense
from psgrun.problem import Constraint, Problem, SelectionOptions
from psgrun.result import Status
from psgrun.solve import tolerances as tol


@dataclass(frozen=True, eq=False)
class Task:
    """Minimize the objective's terms."""

    variables: Variables
    objective: tuple[Term, ...]
    constraints: tuple[Constraint, ...]
    lower: Floats
    upper: Floats
    integer: Flags
    deadline: float = math.inf  # on the clock of time.monotonic
    stages: int = 6  # with 0, a search is one quick pass and attempts no proof
    start: Floats | None = None  # a good point, for a search to begin with
    spelling: Mapping[str, str] = field(default_factory=dict)  # of the variables' names
    selection: SelectionOptions | None = None
    solver: str = ""  # the user's choice
    hidden: int = 0  # so many last variables are not the user's
    is_diagnostic: bool = False  # it only helps to explain a conflict

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return self.objective + tuple(term for c in self.constraints for term in c.terms)

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        return tuple(term.call for term in self.terms)

    @cached_property
    def most_scenarios(self) -> int:
        """The number of rows of the tallest matrix that is screened."""
        counts = (
            scenario_count(argument)
            for call in self.calls
            for argument in call.arguments
            if isinstance(argument, Scenarios)
            and (call.function.screened or not argument.is_affine)
        )
        return max(counts, default=0)

    @property
    def origin(self) -> Floats:
        """The point of the box that is nearest to 0."""
        return np.minimum(np.maximum(0.0, self.lower), self.upper)

    @property
    def reach(self) -> Floats:
        """How far from 0 the box lets each variable go."""
        return np.maximum(np.abs(self.lower), np.abs(self.upper))

    @cached_property
    def is_discrete(self) -> bool:
        bounded = (term for c in self.constraints if c.is_bounded for term in c.terms)
        searches = (t.coefficient and t.call.function.discrete for t in (*self.objective, *bounded))
        return bool(self.integer.any() or any(searches))

    def with_terms(self, change: Callable[[Term], Term]) -> "Task":
        constraints = tuple(replace(c, terms=tuple(map(change, c.terms))) for c in self.constraints)
        return replace(self, objective=tuple(map(change, self.objective)), constraints=constraints)

    def with_constraints(self, constraints: Sequence[Constraint]) -> "Task":
        changed = tuple(constraints)
        return self if changed == self.constraints else replace(self, constraints=changed)

    def extended(self, names: Sequence[str]) -> "Task":
        """With further variables, which are free and real."""
        added = 0, len(names)
        return replace(
            self,
            variables=Variables((*self.variables.names, *names), factored_matrices(self.calls)),
            lower=np.pad(self.lower, added, constant_values=-np.inf),
            upper=np.pad(self.upper, added, constant_values=np.inf),
            integer=np.pad(self.integer, added),
            start=None if self.start is None else np.pad(self.start, added),
        )

    def named(self, variables: Iterable[int]) -> str:
        """These variables, as a message lists them."""
        names = (self.variables.names[variable] for variable in variables)
        return joined([self.spelling.get(name, name) for name in names])

    @property
    def is_timed(self) -> bool:
        return self.deadline < math.inf

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    def at(self, x: Floats) -> Evaluator:
        return Evaluator(self.variables, x)


@dataclass(frozen=True, eq=False)
class Conflict:
    """A proof that no point is feasible: weights with which some conditions add up to 0 <= -1.

    A weight is positive on an upper bound, and negative on a lower one.
    """

    rows: dict[str, Any]  # by constraint, for those that take part
    bounds: Floats
    is_edge: bool  # it comes from the simplex method


@dataclass(frozen=True, eq=False)
class Outcome:
    status: Status
    at: Evaluator | None = None  # the point; for an unbounded task, one far out
    bound: float | None = None  # no feasible point has a lower objective
    duals: dict[str, float | Floats] = field(default_factory=dict)  # slopes, by constraint
    tied: tuple[str, ...] = ()  # the variables that differ among the optima
    conflict: Conflict | None = None
    unseen_slope: float = 0.0  # in the program's units, the cost that spoilt the proof
    prices: Floats | None = None  # per variable, in any one unit: how hard it presses on a count
    ray: Floats | None = None  # in scaled units, a direction that improves without end
    notes: tuple[str, ...] = ()
    solver: str = ""
    is_final: bool = False  # no other attempt can do better: time is up, or a solver is missing

    @property
    def x(self) -> Floats:
        assert self.at is not None
        return self.at.x


def task_of(problem: Problem, points: Points) -> Task:
    """Its time limit runs from now."""
    settings, sign = problem.settings, -1 if problem.sense is Sense.MAXIMIZE else 1
    lower, upper = bounds_of(problem, points)
    types = per_variable(problem, problem.box.types, points, 0)
    if problem.box.types:
        lower = np.where(types == 1, np.maximum(lower, 0), lower)
        upper = np.where(types == 1, np.minimum(upper, 1), upper)
    return Task(
        variables_for(problem),
        tuple(Term(sign * term.coefficient, term.call) for term in problem.objective),
        problem.constraints,
        lower,
        upper,
        types > 0,
        time.monotonic() + settings.timelimit,
        settings.stages,
        spelling=dict(zip(problem.variables, problem.spelled, strict=True)),
        selection=settings.selection,
        solver=settings.solver,
    )


def infeasibility(task: Task, at: Evaluator) -> float:
    """The worst relative violation; infinite where a function has no value."""
    try:
        if not math.isfinite(total(task.objective, at)):
            return np.inf
        excesses = [0.0, *(excess(constraint, at) for constraint in task.constraints)]
    except UndefinedError:
        return np.inf
    broken = any(map(math.isnan, excesses)) or outside_box(at.x, task.lower, task.upper).any()
    return np.inf if broken else max(excesses)


def is_feasible(task: Task, at: Evaluator) -> bool:
    return infeasibility(task, at) <= tol.PROMISE


def meets(task: Task, at: Evaluator, bound: float, noise: float = 0.0) -> bool:
    """Whether the objective at the point is as low as a bound on it, but for rounding."""
    value, constant = total(task.objective, at), task.variables.constant(task.objective)
    if abs(value - bound) <= max(tol.PROMISE * abs(value - constant), noise):
        return True
    # A square is far more exact than its parts where it is far smaller.
    share = tol.ROUNDING * closeness(task.objective, at) ** (degree(task.objective, at) - 1)
    rounding = (share + tol.EPSILON) * magnitude(task.objective, at) + tol.EPSILON * abs(constant)
    return bool(abs(value - bound) <= rounding)


def lone_level_set(terms: tuple[Term, ...]) -> Term | None:
    return terms[0] if len(terms) == 1 and terms[0].call.function.level_set else None


def surrogate_terms(call: Call, level: float) -> tuple[Term, ...]:
    """What is minimized to bring such a function below the level."""
    assert call.function.level_set is not None
    return (Term(1.0, call.function.level_set(call, level)[0]),)
