"""`CrossValidation` and `WalkForward` in the header of a cycle."""

from collections.abc import Callable
from dataclasses import dataclass

from psgrun.checking.matrices import Matrices
from psgrun.checking.operands import (
    SPLIT_OPTIONS,
    Operand,
    arguments_of,
    fold_label,
    one_matrix,
    split_options,
)
from psgrun.common.errors import did_you_mean
from psgrun.data.splits import Arrangement, Walk
from psgrun.language.limits import PROBLEMS
from psgrun.language.syntax import Apply, Line


@dataclass(frozen=True)
class CrossValidation:
    matrix: Operand
    count: int
    arrangement: Arrangement
    gap: int

    def labels(self, fold: int) -> tuple[str, str]:
        rest = fold, self.count, self.matrix.label, self.arrangement, self.gap
        return fold_label("cutout", *rest), fold_label("takein", *rest)


@dataclass(frozen=True)
class WalkForward:
    matrix: Operand
    walk: Walk

    @property
    def count(self) -> int:
        return self.walk.count

    def labels(self, fold: int) -> tuple[str, str]:
        fit, held_out = (
            f"rows({start + 1},{stop},{self.matrix.label})"
            for start, stop in self.walk.windows(fold)
        )
        return fit, held_out


class Headers:
    """Reads splits. Without `matrices` it reads no data, and takes a walk to have one fold."""

    def __init__(self, matrices: Matrices | None = None) -> None:
        self._matrices = matrices
        self.groups: set[tuple[str, str]] = set()  # each matrix split by a column, and that column

    def read(self, line: Line, call: Apply) -> CrossValidation | WalkForward:
        readers: dict[str, Callable[[Line, Apply], CrossValidation | WalkForward]] = {
            "crossvalidation": self._cross_validation,
            "walkforward": self._walk_forward,
        }
        name = line.name(call.name)
        if name not in readers:
            hint = did_you_mean(name, readers) or "use CrossValidation, WalkForward or tuples"
            raise line.error(f"unknown split '{name}'", call.name, hint)
        split = readers[name](line, call)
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
            source = self._matrices.fold(line, matrix)
            lineup = self._matrices.lineup(source, arrangement, line.span(given.get("group", node)))
            lineup.check(count, gap, span)
            for k in range(1, count + 1) if gap else ():
                if not lineup.around(k, count, gap):
                    message = f"gap = {gap} leaves fold {k} of {matrix.label} no rows to fit on"
                    raise line.error(message, given["gap"])
        return CrossValidation(matrix, count, arrangement, gap)

    def _walk_forward(self, line: Line, call: Apply) -> WalkForward:
        usage = "WalkForward(rows to fit on, rows to hold out, matrix)"
        (first, second, node), given = arguments_of(line, call, usage, ("gap", "expanding"))
        matrix = one_matrix(line, node)
        fit = line.whole(first, "the number of rows to fit on", 1)
        held_out = line.whole(second, "the number of rows to hold out", 1)
        _, gap = split_options(line, given)
        expanding = "expanding" in given and line.whole(given["expanding"].value, "expanding", 0, 1)
        needed = fit + gap + held_out
        rows = self._matrices.fold(line, matrix).row_count if self._matrices else needed
        walk = Walk(rows, fit, held_out, gap, bool(expanding))
        if not walk.count:
            message = f"no complete fold: one needs {needed} rows, and {matrix.label} has {rows}"
            raise line.error(message, call)
        return WalkForward(matrix, walk)
