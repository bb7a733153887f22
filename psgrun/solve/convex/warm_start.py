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
from psgrun.data.objects import Matrix
from psgrun.functions.evaluator import Variables, with_sources
from psgrun.functions.record import Slot, Term
from psgrun.functions.scenarios import Pairs, RowMaximum, Scenarios, Tranche, folds_in
from psgrun.functions.two_stage.recourse import Recourse
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.row_generation import generate_rows
from psgrun.solve.convex.smooth_guess import smooth_guess
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.relaxation import Relaxation
from psgrun.solve.scaling.scale import scale_for
from psgrun.solve.task import Task

_THINNING = 5  # each sample has this many times the rows of the one before
_FEWEST_ROWS = 400
_FEWEST_SHARED_ROWS, _MANY_FOLDS = 200, 15


def warm_start(task: Task, fixing: Fixing | None = None) -> WarmStart:
    """For folds, the solution on all rows, which they share. Otherwise that of a sample."""
    rows = task.most_scenarios
    if not (fixing or task.solver) and (guess := smooth_guess(task)):
        return guess
    # A point from a search, or one that time cuts short, may depend on the guess. That guess must
    # not have seen held-out rows.
    may_share = not (fixing or task.integer.any() or task.is_timed)
    if not needs_warm_start(task):
        is_shared = may_share and task.start is None and _is_one_of_many(task)
        return (is_shared and _common_guess(task)) or WarmStart(task.origin)
    if task.start is not None:
        return WarmStart(task.start, 1.0)
    if (held := _held(task)) is not None:
        return WarmStart(held, 1.0)
    return (may_share and _common_guess(task)) or _Samples(task, fixing).guess_for(rows)


def needs_warm_start(task: Task) -> bool:
    return task.most_scenarios > _enough_for_all(task)


def _is_one_of_many(task: Task) -> bool:
    """Whether it lacks so few rows that a guess for all folds pays even on small data."""
    folds = (fold for call in task.calls for fold in folds_in(call) if not fold.is_whole)
    return task.most_scenarios > _FEWEST_SHARED_ROWS and any(
        _MANY_FOLDS * (fold.matrix.row_count - fold.row_count) <= fold.matrix.row_count
        for fold in folds
    )


def _held(task: Task) -> Floats | None:
    """The point that a limit on turnover keeps the solution near, if there is one."""
    for term in (t for c in task.constraints if c.is_bounded for t in c.terms):
        if term.call.function.slots[0] is Slot.POINT and term.call.arguments[0].values.any():
            held = term.call.arguments[0].entries(task.variables.names)
            return np.clip(held, task.lower, task.upper)
    return None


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


def _common_guess(task: Task) -> WarmStart | None:
    """That of the task with each large training fold made whole, if it has any."""
    widened: list[Matrix] = []

    def whole(fold: Fold) -> Fold:
        if not fold.is_most:
            return fold
        widened.append(fold.matrix)
        return Fold.whole(fold.matrix)

    terms = {term: with_sources(term, whole) for term in task.terms}
    if not widened:
        return None
    bounds = [(len(c.terms), c.lower, c.upper) for c in task.constraints]
    parts = task.lower, task.upper, *bounds, *map(terms.get, task.terms)
    key = task.solver, task.variables.names, _key(parts)
    if (known := widened[0].memo.get(key)) is None:
        variables = Variables(task.variables.names, task.variables.factored)
        parent = replace(task.with_terms(terms.__getitem__), variables=variables)
        rows = parent.most_scenarios
        known = widened[0].memo[key] = _Samples(parent, None).solved_on(rows), rows
    guess, rows = known
    # Leaving out a share s of the rows moves the solution by sqrt(s) of its sampling error.
    left_out = max(1 - task.most_scenarios / rows, 0.01)
    return WarmStart(guess.x, guess.roughness * math.sqrt(left_out), is_common=True)


def _key(item: Any) -> Hashable:
    """What tells a part of a task from any other, wherever it was written."""
    if isinstance(item, float | int):
        return repr(item)
    if isinstance(item, tuple):
        return tuple([_key(member) for member in item])
    if isinstance(item, np.ndarray):
        return item.tobytes()
    if isinstance(item, Fold):  # a matrix that its own memo held would wait for the collector
        return ref(item.matrix), item.label
    if isinstance(item, Term):
        call = item.call
        numbers = item.coefficient, call.parameter
        return call.function.name, call.function.formula, _key((*numbers, *call.arguments))
    if isinstance(item, Scenarios | Pairs | RowMaximum | Tranche | Recourse):
        return _key((type(item), *[getattr(item, name) for name in item.__match_args__]))
    return item
