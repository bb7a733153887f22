"""The folds of each model at each setting, with the point that is held in each."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from psgrun.evaluation.pooling import Window, chained
from psgrun.output.rows import Row, Setting
from psgrun.problem import Earlier, Problem
from psgrun.result import Result, point_of


@dataclass(frozen=True, eq=False)
class Passes:
    model: str
    setting: Setting
    problems: list[Problem]  # those that chose the points
    windows: list[Window]
    is_walk: bool
    has_failed: bool  # in some fold, a problem of the model did not succeed
    outer: Hashable  # the folds of the splits around it, within which alone it is compared


def passes_of(
    problems: Sequence[Problem], results: Sequence[Result], rows: Sequence[Row]
) -> list[Passes]:
    """In the statement's order."""
    by_name = {result.name: result for result in results}
    failed = {(r.model, r.setting) for r in rows if r.fold is not None and not r.status.succeeded}
    groups: dict[tuple[str, Setting], list[Problem]] = defaultdict(list)
    for problem, row in zip(problems, rows, strict=True):
        if row.fold is not None and row.own_point:
            groups[row.model, row.setting].append(problem)
    found = []
    for key, group in groups.items():
        first = group[0].split
        assert first is not None
        trading = first.step.trading
        folds = [
            (problem.split.held_out, point_of(by_name[problem.name]))
            for problem in group
            if problem.split and problem.split.held_out
        ]
        if trading:
            start = first.start
            start = point_of(by_name[start.problem]) if isinstance(start, Earlier) else start
            windows = chained(folds, trading.cost, start)
        else:
            windows = [Window(*fold) for fold in folds]
        outer = outer_folds(group[0])
        found.append(Passes(*key, group, windows, bool(trading), key in failed, outer))
    return found


def outer_folds(problem: Problem) -> Hashable:
    return tuple(step.fit for step in problem.steps if step.fold is not None)[:-1]
