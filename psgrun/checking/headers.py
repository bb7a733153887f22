"""`CrossValidation` and `WalkForward` in the header of a cycle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from psgrun.checking.matrices import Matrices
from psgrun.checking.operands import (
    Operand,
    arguments_of,
    fold_label,
    in_time_order,
    object_name,
    one_matrix,
    split_options,
)
from psgrun.common.errors import did_you_mean, located
from psgrun.data.dates import PERIODS, label_texts
from psgrun.data.fold import Fold
from psgrun.data.operations.rows import dates_of
from psgrun.data.splits import SPLIT_OPTIONS, Arrangement, Walk
from psgrun.language.grids import GRIDS
from psgrun.language.limits import PROBLEMS
from psgrun.language.syntax import Apply, Item, Line, Step, Trading

_WALK_OPTIONS = ("gap", "expanding", "by", "start", "cost", "final")


@dataclass(frozen=True)
class CrossValidation:
    matrix: Operand
    count: int
    arrangement: Arrangement
    gap: int

    def step(self, fold: int) -> Step:
        rest = fold, self.count, self.matrix.label, self.arrangement, self.gap
        return Step(0, (), (), fold, fold_label("cutout", *rest), fold_label("takein", *rest))


@dataclass(frozen=True)
class WalkForward:
    matrix: Operand
    walk: Walk
    edges: Sequence[int]  # the row at which each of the walk's steps starts, and the last ends
    trading: Trading
    final: bool

    @property
    def count(self) -> int:
        return self.walk.count + self.final

    def step(self, fold: int) -> Step:
        if fold <= self.walk.count:
            fit, held_out = (self._label(*window) for window in self.walk.windows(fold))
            return Step(0, (), (), fold, fit, held_out, self.trading)
        fit = self._label(*self.walk.latest)
        # Rows that no other pass names, and that still tell `ones` the variables.
        return Step(0, (), (), fold, fit, f"rows(1,1,{fit})", self.trading, is_final=True)

    def _label(self, start: int, stop: int) -> str:
        return f"rows({self.edges[start] + 1},{self.edges[stop]},{self.matrix.label})"


class Headers:
    """Reads splits. Without `matrices` it reads no data, and takes a walk to have one fold."""

    def __init__(self, matrices: Matrices | None = None) -> None:
        self._matrices = matrices
        self.groups: set[tuple[str, str]] = set()  # each matrix split by a column, and that column

    def read(
        self, line: Line, call: Apply, in_score: bool = False
    ) -> CrossValidation | WalkForward:
        readers: dict[str, Callable[[Line, Apply], CrossValidation | WalkForward]] = {
            "crossvalidation": self._cross_validation,
            "walkforward": self._walk_forward,
        }
        name = line.name(call.name)
        if name not in readers:
            hint = did_you_mean(name, [*readers, *GRIDS * (not in_score)])
            hint = hint or "use CrossValidation" + (
                " or WalkForward" if in_score else ", WalkForward or tuples"
            )
            raise line.error(f"unknown split '{name}'", call.name, hint)
        split = readers[name](line, call)
        for item in call.arguments if in_score else ():
            if isinstance(item, Item) and line[item.key] in ("start", "final"):
                raise line.error(f"the option '{line[item.key]}' has no meaning in Score:", item)
        self.groups.update(split.matrix.groups())
        return split

    def _cross_validation(self, line: Line, call: Apply) -> CrossValidation:
        (number, node), given = arguments_of(
            line, call, "CrossValidation(N, matrix)", SPLIT_OPTIONS
        )
        matrix = one_matrix(line, node)
        count = line.whole(number, "the number of folds", 1)
        arrangement, gap = split_options(line, given)
        if arrangement.group is not None:
            self.groups.add((matrix.root, arrangement.group))
        span = line.span(number)
        PROBLEMS.check(count, span)
        if self._matrices:
            matrix = self._timed(line, matrix) if gap else matrix
            source = self._matrices.fold(line, matrix)
            lineup = self._matrices.bench.lineup(
                source, arrangement, line.span(given.get("group", node))
            )
            lineup.check(count, gap, span)
            for k in range(1, count + 1) if gap else ():
                if not lineup.around(k, count, gap):
                    message = f"gap = {gap} leaves fold {k} of {matrix.label} no rows to fit on"
                    raise line.error(message, given["gap"])
        return CrossValidation(matrix, count, arrangement, gap)

    def _walk_forward(self, line: Line, call: Apply) -> WalkForward:
        usage = "WalkForward(rows to fit on, rows to hold out, matrix)"
        (first, second, node), given = arguments_of(line, call, usage, _WALK_OPTIONS)
        matrix = one_matrix(line, node)
        fit = line.whole(first, "the number of rows to fit on", 1)
        held_out = line.whole(second, "the number of rows to hold out", 1)
        _, gap = split_options(line, given)
        expanding = "expanding" in given and line.whole(given["expanding"].value, "expanding", 0, 1)
        period = _period(line, given["by"]) if "by" in given else ""
        final = "final" in given and line.whole(given["final"].value, "final", 0, 1) == 1
        trading = _trading(line, given)
        needed = fit + gap + held_out
        if not self._matrices:
            walk = Walk(needed, fit, held_out, gap)
            return WalkForward(matrix, walk, range(needed + 1), trading, final=False)
        timed = self._timed(line, matrix)
        source = self._matrices.fold(line, timed)
        edges: Sequence[int] = range(source.row_count + 1)
        if period:
            with located(line.span(given["by"])):
                edges = [*dates_of(source).starts(period).tolist(), source.row_count]
        walk = Walk(len(edges) - 1, fit, held_out, gap, bool(expanding))
        if not walk.count:
            amounts = f"one needs {needed} {period or 'row'}s, and {matrix.label} has {walk.rows}"
            raise line.error(f"no complete fold: {amounts}", call)
        if not period:
            _refuse_cut_dates(line, call, source, walk, final)
        return WalkForward(timed, walk, edges, trading, final)

    def _timed(self, line: Line, matrix: Operand) -> Operand:
        """`by_date` of the matrix if it is out of order, so that each fold's text says so."""
        assert self._matrices is not None
        source = self._matrices.fold(line, matrix)
        return (
            matrix
            if self._matrices.bench.in_time_order(source) is source
            else in_time_order(matrix)
        )


def _trading(line: Line, given: dict[str, Item]) -> Trading:
    cost = line.real(given["cost"].value) if "cost" in given else 0.0
    if cost < 0:
        raise line.error("cost must be 0 or more", given["cost"].value)
    return Trading(
        cost, object_name(line, given["start"].value, "point") if "start" in given else ""
    )


def _period(line: Line, item: Item) -> str:
    period = line[item.value]
    if period not in PERIODS:
        hint = did_you_mean(period, PERIODS) or f"it takes {', '.join(PERIODS)}"
        raise line.unexpected("a calendar period", item.value, hint)
    return period


def _refuse_cut_dates(line: Line, call: Apply, source: Fold, walk: Walk, final: bool) -> None:
    dates = source.dates()
    if dates is None or len(starts := dates.starts()) == source.row_count:
        return
    allowed = {*starts.tolist(), source.row_count}
    passes = [*map(walk.windows, range(1, walk.count + 1)), *[(walk.latest,)] * final]
    for fold, windows in enumerate(passes, 1):
        for row in (edge for run in windows for edge in run if edge not in allowed):
            date = label_texts(dates.labels[row : row + 1])[0]
            message = f"fold {fold} would cut through the rows of {date}"
            raise line.error(message, call, "with by = date, the lengths count dates and not rows")
