"""Notes on calls that are right as written, but likely slips."""

import re
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from psgrun.common.arrays import Indices
from psgrun.common.wording import listed
from psgrun.data.dates import times_of
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.data.operations.workbench import Workbench
from psgrun.evaluation.values import optimized_calls
from psgrun.functions.record import Call, leaves_of
from psgrun.functions.scenarios import Pairs, Scenarios, fold_of, parts_of
from psgrun.functions.usage import is_fit
from psgrun.problem import Problem

_TAIL_MEASURE = re.compile(r"(?:.*_)?(?:cvar|var|cdar)(?:multi)?_(?!comp|err)")
_PRICE_ROWS = 200  # enough to tell prices from returns


def call_notes(call: Call, bench: Workbench) -> Iterator[str]:
    function = call.function
    is_level = function.parameter and function.parameter.name == "level"
    if is_level and 0 < call.parameter < 0.5 and _TAIL_MEASURE.match(function.name):
        yield (
            f"the level of {call.name} is {call.parameter:g}, so its tail is the worst "
            f"{1 - call.parameter:.4g} of the scenarios; for the worst {call.parameter:g}, "
            f"the level is {1 - call.parameter:.12g}"
        )
    for argument in call.arguments:
        if isinstance(argument, Scenarios) and isinstance(argument.source, Pairs):
            yield from _pair_notes(argument.source)
    for matrix in (fold.matrix for fold in _folds(call) if fold.matrix.dates):
        is_risk = not (function.vector or is_fit(function))
        if is_risk and bench.once((matrix, "prices"), partial(_looks_like_prices, matrix)):
            yield (
                f"{matrix.name} looks like prices, but {call.name} takes its rows for gains; "
                f"returns({matrix.name}) gives the returns"
            )


def _pair_notes(pairs: Pairs) -> Iterator[str]:
    """Those with just the same dates are refused, but holidays may differ."""
    first, second = fold_of(pairs.first), fold_of(pairs.second)
    ours, theirs = first.dates(), second.dates()
    if ours and theirs and pairs.sign < 0 and first.matrix is not second.matrix:
        shared = reduce(np.intersect1d, times_of(ours, theirs))
        if 2 * len(shared) > min(first.row_count, second.row_count):
            yield (
                f"L(..) - L(..) takes all pairs of rows, though {first.label} and {second.label} "
                f"share most dates; benchmark({second.label}, {first.label}) pairs them by date"
            )


def constant_column_notes(problem: Problem, bench: Workbench) -> Iterator[str]:
    for fold in dict.fromkeys(
        f for call in leaves_of(optimized_calls(problem)) for f in _folds(call)
    ):
        if 1 < fold.row_count < fold.matrix.row_count and isinstance(
            fold.matrix.values, np.ndarray
        ):
            names = [name for name in _constant_here(fold, bench) if name not in problem.absent]
            if names:
                yield (
                    f"constant in the training rows, but not in the other rows of "
                    f"{fold.matrix.name}: {listed(map(fold.matrix.spelled, names), 5)}"
                )


def _folds(call: Call) -> Iterator[Fold]:
    for argument in call.arguments:
        if isinstance(argument, Scenarios):
            yield from (part for part in parts_of(argument) if isinstance(part, Fold))


def _looks_like_prices(matrix: Matrix) -> bool:
    """Positive, and each row close to the last. So are gross returns, which stay around 1."""
    if not isinstance(matrix.values, np.ndarray) or matrix.row_count < 3 or not matrix.columns:
        return False
    assert matrix.dates is not None
    if matrix.values[:_PRICE_ROWS].min() < 0:
        return False
    rows = np.argsort(matrix.dates.readings[0], kind="stable")[-_PRICE_ROWS:]
    values = matrix.values[rows]
    given = ~matrix.missing.flags[rows, :-2] if matrix.missing else np.ones(values.shape, bool)
    both = given[1:] & given[:-1]
    if not both.any() or (values[given] <= 0).any():
        return False
    moves = np.abs(values[1:][both] / values[:-1][both] - 1)
    distance = np.median(np.abs(values[given] - 1))
    return bool(np.quantile(moves, 0.9) < 0.25 and distance > 2 * np.median(moves))


def _constant_here(fold: Fold, bench: Workbench) -> Iterator[str]:
    """The columns that are constant in the fold and not in its matrix, with no pass per fold."""
    matrix, order = fold.matrix, fold.order
    start, stop = fold.runs[0][0], fold.runs[-1][1]
    places = [start, (start + fold.runs[0][1]) // 2, (fold.runs[-1][0] + stop) // 2, stop - 1]
    places = places if order is None else order[places].tolist()
    if not np.count_nonzero(matrix.values[places[0]] == matrix.values[places[-1]]):
        return
    probes = matrix.values[places]
    outside = matrix.row_count - fold.row_count
    for column in np.flatnonzero((probes == probes[0]).all(axis=0)).tolist():
        value = probes[0, column]

        def others(column: int = column, value: float = value) -> Indices:
            differs = matrix.values[:, column] != value
            return np.flatnonzero(differs if order is None else differs[order])

        found = bench.once((matrix, id(order), column, value), others)
        if 0 < len(found) <= outside and not np.diff(np.searchsorted(found, fold.runs)).any():
            yield matrix.columns[column]
