"""The variables that leave a problem: those not `listed`, and those that only `groups` knows.

A variable that leaves is held at 0. For scenarios and linear functions that is the same as having
no column, and spares a copy of a tall matrix. All other matrices lose the column.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from psgrun.common.wording import joined
from psgrun.data.fold import Fold
from psgrun.data.missing import unlisted
from psgrun.data.objects import Matrix
from psgrun.data.operations.workbench import Workbench
from psgrun.data.reshape import own_matrix, with_columns
from psgrun.data.squares import square_without
from psgrun.evaluation.values import optimized_calls
from psgrun.functions import variables_of
from psgrun.functions.families.linear import LINEARMULTI
from psgrun.functions.record import Call, Curvature, Slot
from psgrun.functions.scenarios import folds_in, with_parts
from psgrun.functions.usage import square_places
from psgrun.language.syntax import Sense
from psgrun.problem import Problem


def with_listing(problem: Problem, bench: Workbench, absent: Collection[str] = ()) -> Problem:
    """The problem without the variables that are not on the market in the rows that decide it.

    Those that are `absent` leave it too.
    """
    anywhere = _unlisted(problem.calls, bench)
    if not (anywhere or absent):
        return problem
    gone = frozenset(_unlisted(optimized_calls(problem), bench)).union(absent)
    problem = replace(problem, unlisted=tuple(name for name in anywhere if name not in gone))
    if not gone:
        return problem

    names = [
        shown
        for name, shown in zip(problem.variables, problem.spelled, strict=True)
        if name in gone
    ]
    note = f"left out and reported as 0, for not being listed in every row used: {joined(names)}"
    selected = problem.objective[0].call if problem.settings.selection else None
    return replace(
        problem.with_leaves(lambda call: _without(call, gone, bench, call is selected)),
        absent=tuple(name for name in problem.variables if name in gone),
        notes=(*problem.notes, note),
    )


def without_strangers(problem: Problem) -> Problem:
    """A member of a group that has no other part in the problem must not fill the group's floor."""
    calls = problem.calls
    floors = [call for call in calls if _is_by_group(call)]
    if not floors or problem.sense is Sense.CALCULATE:
        return problem
    known = {name for call in calls if call not in floors for name in variables_of(call)}
    strangers = {
        n: s for n, s in zip(problem.variables, problem.spelled, strict=True) if n not in known
    }
    if not (strangers and known):
        return problem
    note = f"reported as 0, since only their groups name them: {joined(list(strangers.values()))}"
    return replace(problem, absent=(*problem.absent, *strangers), notes=(*problem.notes, note))


def _is_by_group(call: Call) -> bool:
    return call.function is LINEARMULTI and call.arguments[0].matrix.is_membership


def _unlisted(calls: Iterable[Call], bench: Workbench) -> dict[str, None]:
    names: dict[str, None] = {}
    for fold in (fold for call in calls for fold in folds_in(call)):
        if fold.matrix.missing:
            names |= dict.fromkeys(bench.once((fold, "unlisted"), partial(unlisted, fold)))
    return names


def _without(call: Call, gone: frozenset[str], bench: Workbench, selects: bool) -> Call:
    """`selects`: the call's columns are chosen from, whatever their bounds."""
    function = call.function

    def narrowed(fold: Any, is_square: bool = False) -> Any:
        if gone.isdisjoint(fold.columns) or gone.issuperset(fold.columns):
            return fold
        key = fold.matrix if fold.is_whole else fold, gone, is_square
        matrix = bench.once(key, lambda: _narrowed(own_matrix(fold), gone, is_square))
        return Fold(matrix, ((0, matrix.row_count),), fold.label, made_from=fold.lineage)

    arguments = list(call.arguments)
    for place, slot in enumerate(function.slots_for(len(arguments))):
        if slot is Slot.MATRIX and function.curvature is not Curvature.LINEAR:
            arguments[place] = narrowed(arguments[place], place in square_places(call))
        elif slot is Slot.SCENARIOS and selects:
            arguments[place] = with_parts(arguments[place], narrowed)
    return replace(call, arguments=tuple(arguments))


def _narrowed(matrix: Matrix, gone: Collection[str], is_square: bool) -> Matrix:
    if is_square:
        return square_without(matrix, gone)
    return with_columns(matrix, [name for name in matrix.columns if name not in gone])
