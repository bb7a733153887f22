"""A first guess for screening. It depends on the task alone, and only the time depends on it."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any
from weakref import ref

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.functions.evaluator import Variables, with_sources
from psgrun.functions.record import Slot, Term
from psgrun.functions.scenarios import Scenarios, folds_in, with_parts
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.row_generation import generate_rows
from psgrun.solve.convex.smooth_guess import smooth_guess
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import Relaxation, most_scenarios
from psgrun.solve.scaling.scale import scale_for
from psgrun.solve.task import Task

_THINNING = 5  # each sample has this many times the rows of the one before
_FEWEST_ROWS = 400
_FEWEST_COLUMNS = 30  # for a smooth guess
_TALLEST = 250  # rows per column, likewise
_TALLEST_LIMIT = 350  # programs on samples cost more where scenarios are in a constraint


def warm_start(task: Task, fixing: Fixing | None = None) -> WarmStart:
    """For folds, the solution on all rows, which they share. Otherwise that of a sample."""
    rows = most_scenarios(task)
    if not (fixing or task.solver) and _is_wide(task, rows) and (guess := smooth_guess(task)):
        return guess
    if not needs_warm_start(task):
        return WarmStart(task.origin)
    if task.start is not None:
        return WarmStart(task.start, 1.0)
    if (held := _held(task)) is not None:
        return WarmStart(held, 1.0)
    # A point from a search, or one that time cuts short, may depend on the guess. That guess must
    # not have seen held-out rows.
    is_private = fixing or task.integer.any() or task.is_timed
    whole = None if is_private else _with_whole_matrices(task)
    if whole is None:
        return _Samples(task, fixing).guess_for(rows)
    parent, memo, key = whole
    if key not in memo:
        memo[key] = _Samples(parent, None).solved_on(parent.most_scenarios)
    # Leaving out a share s of the rows moves the solution by sqrt(s) of its sampling error.
    left_out = 1 - rows / most_scenarios(parent)
    roughness = memo[key].roughness * math.sqrt(max(left_out, 0.01))
    return replace(memo[key], roughness=roughness, is_common=True)


def needs_warm_start(task: Task) -> bool:
    return most_scenarios(task) > _enough_for_all(task)


def _held(task: Task) -> Floats | None:
    """The point that a limit on turnover keeps the solution near, if there is one."""
    for term in (t for c in task.constraints if c.is_bounded for t in c.terms):
        if term.call.function.slots[0] is Slot.POINT and term.call.arguments[0].values.any():
            held = term.call.arguments[0].entries(task.variables.names)
            return np.clip(held, task.lower, task.upper)
    return None


def _is_wide(task: Task, rows: int) -> bool:
    """Whether Newton steps on all rows are quicker than programs on samples of them."""
    count = len(task.lower)
    has_limit = any(constraint.is_screened for constraint in task.constraints)
    return (
        count >= _FEWEST_COLUMNS and 0 < rows <= (_TALLEST_LIMIT if has_limit else _TALLEST) * count
    )


def _enough_for_all(task: Task) -> int:
    """Up to so many rows, the whole model is as quick as a guess and a band."""
    return max(_FEWEST_ROWS, 3 * len(task.lower))


class _Samples:
    """Rough solutions on ever more rows. Limits give way, since a sample may not meet them."""

    def __init__(self, task: Task, fixing: Fixing | None) -> None:
        self.task, self.fixing = _with_few_limits(task), fixing
        self.scale, self.enough = scale_for(self.task), _enough_for_all(task)
        self.elastic = [c for c in self.task.constraints if c.is_screened or c.is_discrete]

    def guess_for(self, rows: int) -> WarmStart:
        if rows <= self.enough:
            return WarmStart(self.task.origin)
        fewer = max(rows // _THINNING, self.enough // 2)
        guess = self.solved_on(fewer)
        return replace(guess, roughness=guess.roughness * math.sqrt(rows / fewer - 1))

    def solved_on(self, rows: int) -> WarmStart:
        guess = self.guess_for(rows)
        if guess.roughness == math.inf and rows > self.enough:  # fewer rows found it needless
            return guess
        formulation = Formulation(self.scale, guess, rows, fixing=self.fixing, elastic=self.elastic)
        relaxation = Relaxation(self.task, formulation)
        if not relaxation.needs_guess:
            return guess
        found = generate_rows(relaxation, rough=True)
        if found.stop is not Stop.SOLVED:
            return replace(guess, roughness=min(guess.roughness, 3.0))
        return WarmStart(found.answer.w[: len(guess.x)] * relaxation.steps, 1.0)


def _with_few_limits(task: Task) -> Task:
    """Of many like limits on scenarios, a dozen that are spread evenly guide a guess as well."""
    kinds = defaultdict(list)
    for constraint in task.constraints:
        if constraint.is_screened and not constraint.is_discrete:
            kinds[tuple(term.call.function.name for term in constraint.terms)].append(constraint)
    dropped = {c for like in kinds.values() for c in set(like) - set(like[:: len(like) // 12 or 1])}
    return task.with_constraints([c for c in task.constraints if c not in dropped])


def _with_whole_matrices(task: Task) -> tuple[Task, dict[Hashable, Any], Hashable] | None:
    """The task with each large training fold made whole, where to keep its guess, and the key."""
    widened: list[Fold] = []

    def whole(fold: Fold) -> Fold:
        if not fold.matrix.row_count / 2 <= fold.row_count + 1 <= fold.matrix.row_count:
            return fold
        widened.append(fold)
        return Fold.whole(fold.matrix)

    parent = task.with_terms(lambda term: with_sources(term, whole))
    if not widened:
        return None
    parent = replace(parent, variables=Variables(task.variables.names, task.variables.factored))
    sections = (
        (parent.objective, 0, 0),
        *((c.terms, c.lower, c.upper) for c in parent.constraints),
    )
    key = (
        *(task.solver, task.variables.names, task.lower.tobytes(), task.upper.tobytes()),
        *(
            (tuple(map(_term_key, t)), np.array(a).tobytes(), np.array(b).tobytes())
            for t, a, b in sections
        ),
    )
    return parent, widened[0].matrix.memo, key


def _term_key(term: Term) -> Hashable:
    call = term.call
    return (
        term.coefficient,
        call.function.name,
        call.function.formula,
        repr(call.parameter),
        *map(_key, call.arguments),
    )


def _key(argument: Any) -> Hashable:
    form = repr(with_parts(argument, lambda _: None)) if isinstance(argument, Scenarios) else ""
    return (
        (form, *((ref(fold.matrix), fold.label) for fold in folds_in(argument)))
        if form or isinstance(argument, Fold)
        else argument
    )
