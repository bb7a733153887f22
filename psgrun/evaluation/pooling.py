"""The held-out rows of several folds as one sample, each row at the point of its own fold."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.data.dates import label_texts
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix, Point
from psgrun.data.timeline import Timeline, rows_in
from psgrun.functions.evaluator import Evaluator, Variables
from psgrun.functions.record import Call, Slot, UndefinedError
from psgrun.functions.scenarios import Pairs, RowMaximum, Scenarios, fold_of

_FITTED = ("fitted",)  # the one variable of a joined matrix, whose value is 1


@dataclass(frozen=True, eq=False)
class Window:
    """A fold's held-out rows, and what is held in them."""

    rows: Fold
    point: Point | None
    traded: float | None = None  # to reach the point; None if there was no position before
    cost: float = 0.0  # of that trade; it is lost in the first row
    factored: Collection[Matrix] = ()  # the matrices that finding the point has factored

    def places(self, source: Any, timeline: Timeline) -> Indices:
        """Those of the rows behind some scenarios, which operations made from the window's."""
        return timeline.places(self.rows.matrix)[rows_in(self.rows.matrix, fold_of(source))]

    def losses(self, source: Any, timeline: Timeline) -> Floats:
        assert self.point is not None
        x = self.point.entries(source.columns)
        losses = Evaluator(Variables(source.columns), x).losses(source)
        if not self.cost:
            return losses
        is_first = self.places(source, timeline) == self.places(self.rows, timeline).min()
        return losses + self.cost * is_first


def chained(
    folds: Iterable[tuple[Fold, Point | None]], rate: float, start: Point | None = None
) -> list[Window]:
    """The windows of a walk, each with its trade from the latest point before it."""
    windows, held = [], start
    for rows, point in folds:
        traded = _distance(held, point) if held and point else None
        windows.append(Window(rows, point, traded, rate * (traded or 0.0)))
        held = point or held
    return windows


def timeline_of(groups: Sequence[Sequence[Window]]) -> Timeline:
    return Timeline(window.rows.matrix for windows in groups for window in windows)


def common_places(
    groups: Sequence[Sequence[Window]], timeline: Timeline
) -> tuple[Indices | None, list[str]]:
    """The places that every group holds out, or None if all hold out the same; and the note."""
    distinct = {tuple(window.rows.label for window in windows): windows for windows in groups}
    if len(distinct) < 2:
        return None, []
    each = [
        np.unique(np.concatenate([window.places(window.rows, timeline) for window in windows]))
        for windows in distinct.values()
    ]
    common = reduce(np.intersect1d, each)
    if len(common) == max(map(len, each)):
        return None, []
    note = "the models and settings hold out different rows"
    if not len(common):
        return common, [f"{note}, and none in common, so they have no pooled values"]
    first, last = label_texts(timeline.labels(common[[0, -1]]))
    return common, [
        f"{note}, so they are compared on the {len(common):,} common rows, from {first} to {last}"
    ]


def _sources_of(call: Call, held_out: str) -> list[Any]:
    """The scenarios of each of the call's leaves, or none if the call cannot be pooled.

    `held_out` is the label of the rows that they must all be made from.
    """
    sources = []
    for leaf in call.leaves:
        function, first = leaf.function, leaf.arguments[0]
        slots = function.slots_for(len(leaf.arguments))
        if slots[0] is not Slot.SCENARIOS or not set(slots[1:]) <= {Slot.TABLE, Slot.VECTOR}:
            return []
        if function.own or isinstance(first.source, Pairs | RowMaximum):
            return []
        if held_out not in dict(fold_of(first.source).lineage):
            return []
        sources.append(first.source)
    return sources


def can_pool(calls: Sequence[Call], windows: Sequence[Window]) -> bool:
    """Whether the calls, one per window, are one function of one scenario matrix each."""
    shapes = {
        tuple((leaf.function, repr(leaf.parameter)) for leaf in (call, *call.leaves))
        for call in calls
    }
    return len(shapes) == 1 and all(
        _sources_of(call, window.rows.label) for call, window in zip(calls, windows, strict=True)
    )


def pooled(
    calls: Sequence[Call],
    windows: Sequence[Window],
    timeline: Timeline,
    among: Indices | None = None,
) -> float | None:
    """The call on the joined losses, or on those at some places. None if it has no value there."""
    try:
        with np.errstate(all="ignore"):
            call = _joined(calls, windows, timeline, among)
            value = float(Evaluator(Variables(_FITTED), np.ones(1)).value(call))
    except UndefinedError:
        return None
    return value + 0.0 if np.isfinite(value) else None


def _joined(
    calls: Sequence[Call], windows: Sequence[Window], timeline: Timeline, among: Indices | None
) -> Call:
    first = calls[0]
    if first.function.slots[0] is Slot.CALL:
        inners = zip(*(call.arguments for call in calls), strict=True)
        return replace(first, arguments=tuple(_joined(c, windows, timeline, among) for c in inners))
    scenarios = first.arguments[0]
    is_plain = among is None and not any(window.cost for window in windows)
    if first.function.squares and is_plain and not scenarios.absolute and windows[0].factored:
        matrix = _summary(calls, windows)
    else:
        matrix = _rows(calls, windows, timeline, among)
    scenarios = replace(scenarios, source=Fold.whole(matrix))
    return replace(first, arguments=(scenarios, *first.arguments[1:]))


def _summary(calls: Sequence[Call], windows: Sequence[Window]) -> Matrix:
    """A few rows with the joined losses' mean and variance, from factors that are there anyway."""
    losses, weights = [], []
    for call, window in zip(calls, windows, strict=True):
        assert window.point is not None
        source, rows = call.arguments[0].source, fold_of(call.arguments[0].source)
        variables = Variables(source.columns, window.factored)
        at = Evaluator(variables, window.point.entries(source.columns))
        sample = at.distribution(Scenarios(source), call).listed()
        given = rows.matrix.probability
        mass = rows.row_count if given is None else rows.pick(given).sum()
        losses.append(sample.values)
        weights.append(mass * sample.probability)
    joined = np.concatenate(weights)
    return Matrix("", _FITTED, -np.concatenate(losses)[:, None], None, joined / joined.sum())


def _rows(
    calls: Sequence[Call], windows: Sequence[Window], timeline: Timeline, among: Indices | None
) -> Matrix:
    parts = []
    for call, window in zip(calls, windows, strict=True):
        source = call.arguments[0].source
        rows, weights = fold_of(source), fold_of(source).matrix.probability
        parts.append(
            (
                window.places(source, timeline),
                window.losses(source, timeline),
                rows.benchmark(),
                np.zeros(0) if weights is None else rows.pick(weights),
            )
        )
    places, losses, benchmark, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(places, kind="stable")
    if among is not None:
        order = order[np.isin(places[order], among)]
    if not len(order) or (len(weights) and not weights[order].any()):
        raise UndefinedError("no row is left")
    # The benchmark stays apart, since a likelihood takes it for the label.
    return Matrix(
        "",
        _FITTED,
        (benchmark - losses)[order, None],
        benchmark[order],
        weights[order] / weights[order].sum() if len(weights) else None,
    )


def _distance(first: Point, second: Point) -> float:
    names = tuple(dict.fromkeys(second.components + first.components))
    return float(np.abs(first.entries(names) - second.entries(names)).sum())
