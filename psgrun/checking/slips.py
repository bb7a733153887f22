"""Statements that PSG's rules allow, but that their data show to be wrong."""

from collections.abc import Iterator

import numpy as np

from psgrun.common.errors import InputError, did_you_mean, located
from psgrun.common.wording import listed
from psgrun.data.dates import agreed
from psgrun.data.fold import Fold
from psgrun.evaluation.values import optimized_calls, result_at
from psgrun.functions import variables_of
from psgrun.functions.record import Call, Curvature, Slot, leaves_of
from psgrun.functions.scenarios import Pairs, Scenarios, fold_of, folds_in, parts_of
from psgrun.functions.usage import is_fit, square_places
from psgrun.language.syntax import Sense
from psgrun.problem import Constraint, Problem
from psgrun.result import Status

CASH = "cash"  # the one variable that a budget may name without any data


def refuse_call_slips(call: Call) -> None:
    for argument in call.arguments:
        if isinstance(argument, Scenarios) and isinstance(argument.source, Pairs):
            _refuse_all_pairs(call, argument.source)
    if call.function.classifies:
        _refuse_other_labels(call, fold_of(call.arguments[0].source))


def refuse_problem_slips(problem: Problem) -> None:
    if problem.sense is Sense.CALCULATE:
        return
    for constraint in problem.constraints:
        if _may_be_budget(constraint):
            _check_budget(problem, constraint)
        elif constraint.is_per_row:
            _refuse_groups_of_strangers(problem, constraint.terms[0].call)
    _refuse_fit_to_nothing(problem)


def _refuse_all_pairs(call: Call, pairs: Pairs) -> None:
    first, second = fold_of(pairs.first), fold_of(pairs.second)
    ours, theirs = first.dates(), second.dates()
    if pairs.sign > 0 or first.matrix is second.matrix or not (ours and theirs):
        return
    with located(call.span):
        if agreed(
            lambda one, other: np.array_equal(np.unique(one), np.unique(other)), ours, theirs
        ):
            raise InputError(
                f"{first.label} and {second.label} have the same dates, "
                "but L(..) - L(..) takes all pairs of their rows",
                hint=f"to pair the rows by date, write benchmark({second.label}, {first.label})",
            )


def _refuse_other_labels(call: Call, fold: Fold) -> None:
    labels = fold.benchmark()
    for position in np.flatnonzero((labels < 0) | (labels > 1))[:1]:
        raise fold.matrix.row_error(
            int(fold.indices()[position]),
            f"{call.name} needs labels from 0 to 1, but the benchmark is {labels[position]:g}",
            "Write the two classes as the labels 0 and 1.",
        )


def _may_be_budget(constraint: Constraint) -> bool:
    call = constraint.terms[0].call
    if len(constraint.terms) > 1 or call.function.slots[0] is not Slot.MATRIX:
        return False
    is_one_row = call.function.curvature is Curvature.LINEAR and call.arguments[0].row_count == 1
    return is_one_row and bool(constraint.lower == constraint.upper)


def _is_linear_in_rows(call: Call) -> bool:
    """Whether it is `linear`, `linearmulti` or `variable`, and no mean over scenarios."""
    return (
        call.function.curvature is Curvature.LINEAR and call.function.slots[0] is not Slot.SCENARIOS
    )


def _scenario_folds(problem: Problem) -> Iterator[Fold]:
    """Those that the problem optimizes over, and the covariances that stand for such."""
    for call in leaves_of(optimized_calls(problem)):
        for place, argument in enumerate(call.arguments):
            if isinstance(argument, Scenarios):
                yield from (part for part in parts_of(argument) if isinstance(part, Fold))
            elif place in square_places(call) and argument.row_count > 1:
                yield argument


def _check_budget(problem: Problem, budget: Constraint) -> None:
    row, folds = budget.terms[0].call.arguments[0], list(_scenario_folds(problem))
    if all(fold.columns == row.columns for fold in folds):
        return
    entries, names = row.dense()[0], set(row.columns)
    folds = [fold for fold in folds if 2 * len(names.intersection(fold.columns)) > len(names)]
    if not folds or len(set(entries[entries != 0].tolist())) != 1:
        return
    lacking = [name for fold in folds for name in fold.columns if name not in names]
    _refuse_phantoms(problem, budget, row, folds[0], lacking)
    if not entries.all():
        return
    held = {
        name
        for constraint in problem.constraints
        for term in constraint.terms
        if constraint.is_bounded and _is_linear_in_rows(term.call)
        for name in variables_of(term.call)
    }
    for fold in (fold for fold in folds if not _is_covariance(problem, fold)):
        if free := [n for n in fold.columns if n not in held and np.ptp(fold.column(n)) > 0]:
            raise InputError(
                f"the budget {row.label} lacks {listed(map(fold.matrix.spelled, free), 5)} of "
                f"{fold.label}, so the weights would not add up to its bound",
                budget.span,
                "add it to the budget, with a 0 if it is meant to stay outside",
            )


def _is_covariance(problem: Problem, fold: Fold) -> bool:
    return any(fold is argument for call in leaves_of(problem.calls) for argument in call.arguments)


def _refuse_phantoms(
    problem: Problem, budget: Constraint, row: Fold, scenarios: Fold, lacking: list[str]
) -> None:
    known = {CASH}
    for call in leaves_of(problem.calls):
        is_same_row = any(f.matrix is row.matrix for f in folds_in(call))
        if not (is_same_row or (call.function.vector and _is_linear_in_rows(call))):
            known.update(variables_of(call))
    entries = zip(row.columns, row.dense()[0], strict=True)
    if phantoms := [name for name, entry in entries if entry and name not in known]:
        guess = did_you_mean(phantoms[0], lacking)
        other = f"; {scenarios.label} has {listed(map(scenarios.matrix.spelled, lacking), 3)}"
        raise InputError(
            f"the budget {row.label} names {listed(map(row.matrix.spelled, phantoms), 5)}, which "
            f"no other function has, so it would be an asset without risk{other * bool(lacking)}",
            budget.span,
            f"{guess} give it a column, or name it in variable(..); '{CASH}' needs neither".strip(),
        )


def _refuse_groups_of_strangers(problem: Problem, call: Call) -> None:
    """Names from the wrong column of a table would leave each group's bound without effect."""
    table = call.arguments[0]
    if not (isinstance(table, Fold) and table.matrix.is_membership):
        return
    others = (one for one in problem.calls if one.function is not call.function)
    if (known := {n for one in others for n in variables_of(one)}) and known.isdisjoint(
        table.columns
    ):
        raise InputError(
            f"no member of {table.label} is a variable of another function: "
            + listed(map(table.matrix.spelled, table.columns), 5),
            call.span,
            "put the variables' names in the table's first column, or call their column 'id'",
        )


def _refuse_fit_to_nothing(problem: Problem) -> None:
    """Without a benchmark the best fit is 0, unless a bound or a reward keeps the point from it."""
    calls = [term.call for term in problem.objective if term.coefficient]
    fits = [call for call in calls if is_fit(call.function)]
    if not fits or problem.needs:
        return
    folds = [fold for call in calls for fold in folds_in(call)]
    is_rewarded = any(
        call.function.curvature is Curvature.LINEAR or Slot.SCENARIOS in call.function.slots
        for call in calls
        if call not in fits
    )
    if is_rewarded or any(fold.matrix.benchmark is not None for fold in folds):
        return
    if result_at(problem, {}, np.zeros(len(problem.variables))).status is Status.CALCULATED:
        label = folds_in(fits[0].arguments[0])[0].label
        raise InputError(
            f"{fits[0].name} has nothing to fit: {label} has no column scenario_benchmark",
            fits[0].span,
            f"name the column to predict, as in benchmark(y, {label})",
        )
