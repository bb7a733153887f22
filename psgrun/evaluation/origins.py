"""The points that `turnover` measures from, once they are known."""

from dataclasses import replace

import numpy as np

from psgrun.data.objects import Point
from psgrun.evaluation.box import Points
from psgrun.evaluation.recheck import TOLERANCE
from psgrun.functions.record import Call, Slot
from psgrun.problem import Earlier, Problem


def with_origins(problem: Problem, points: Points) -> Problem:
    """The problem with a Point wherever a call takes one. Doing it twice changes nothing."""
    if not problem.origins:
        return problem

    def resolved(call: Call) -> Call:
        if call.function.slots[0] is not Slot.POINT:
            return call
        given, weights = call.arguments
        point = points[given.problem] if isinstance(given, Earlier) else given
        kept = _without(point, problem.absent, weights.columns)
        if np.abs(kept.values).sum() < TOLERANCE * np.abs(point.values).sum():
            # All that was held has left, so the portfolio starts afresh.
            free = replace(weights.matrix, values=0 * weights.matrix.values)
            weights = replace(weights, matrix=free)
        return call if kept is given else replace(call, arguments=(kept, weights))

    return problem.with_leaves(resolved)


def _without(point: Point, absent: tuple[str, ...], traded: tuple[str, ...]) -> Point:
    """A holding that is no longer listed cannot be kept, so the others take its place."""
    is_gone = np.isin(point.components, absent)
    if not point.values[is_gone].any():
        return point
    values = np.where(is_gone | np.isin(point.components, traded), point.values, 0)
    before, after = values.sum(), values[~is_gone].sum()
    has_sum = before * after > 0 and min(abs(before), abs(after)) > TOLERANCE * abs(values).sum()
    return replace(point, values=np.where(is_gone, 0, values * (before / after if has_sum else 1)))
