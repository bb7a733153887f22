"""Puts the rows of a call's matrices, and of its bounds, in the order that their labels ask for."""

from dataclasses import replace
from functools import partial
from typing import Any

from psgrun.common.arrays import Floats
from psgrun.common.errors import located
from psgrun.data.fold import Fold
from psgrun.data.matching import Keys, matched
from psgrun.data.objects import Vector
from psgrun.data.operations.workbench import Workbench
from psgrun.data.reshape import standing_for, with_rows
from psgrun.data.squares import as_square
from psgrun.functions.record import Call
from psgrun.functions.scenarios import RowMaximum, Scenarios, fold_of, folds_in, with_parts
from psgrun.functions.usage import follows_time, pairs_rows, square_places


def aligned(call: Call, bench: Workbench) -> Call:
    function, squares = call.function, square_places(call)
    has_members = any(map(_is_row_maximum, call.arguments))
    if not (squares or has_members or follows_time(function) or pairs_rows(function)):
        return call
    with located(call.span):
        arguments = [_with_paired_members(argument, bench) for argument in call.arguments]
        if follows_time(function):
            arguments = [
                with_parts(one, lambda part: _on(part, bench.in_time_order(fold_of(part))))
                for one in arguments
            ]
        elif pairs_rows(function):
            arguments[1:] = [_paired(arguments[0], other, bench) for other in arguments[1:]]
        for place in squares:
            fold = arguments[place]
            arguments[place] = bench.once((fold, "square"), partial(as_square, fold, bench.notes))
    return call if tuple(arguments) == call.arguments else replace(call, arguments=tuple(arguments))


def bounds_for(vector: Vector, fold: Fold) -> Floats:
    """The vector's entries in the order of the rows that they bound."""
    keys = Keys(vector.name, vector.dates, vector.row_names, vector.ids)
    rows = matched(Keys.of(fold), keys, "give each row one bound; Infinity leaves it free")
    return vector.values if rows is None else vector.values[rows]


def _is_row_maximum(argument: Any) -> bool:
    return isinstance(argument, Scenarios) and isinstance(argument.source, RowMaximum)


def _with_paired_members(argument: Any, bench: Workbench) -> Any:
    if not _is_row_maximum(argument):
        return argument
    first, *others = argument.members
    return Scenarios(RowMaximum((first, *(_paired(first, other, bench) for other in others))))


def _paired(first: Any, other: Any, bench: Workbench) -> Any:
    if len(folds_in(first)) != 1 or len(folds_in(other)) != 1:
        return other
    (ours,), (theirs,) = folds_in(first), folds_in(other)

    def reordered() -> Fold:
        rows = matched(Keys.of(ours), Keys.of(theirs), "give all its matrices the same rows")
        if rows is None:
            return theirs
        return standing_for(theirs, theirs.label, with_rows(theirs.matrix, theirs.indices()[rows]))

    fold = bench.once((ours, theirs), reordered)
    return fold if isinstance(other, Fold) else with_parts(other, lambda part: _on(part, fold))


def _on(part: Any, fold: Fold) -> Any:
    """A fold or a spline, on other rows."""
    if fold is fold_of(part):
        return part
    return fold if isinstance(part, Fold) else replace(part, data=fold)
