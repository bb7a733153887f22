"""What a study says of its models and settings, beyond the result of each problem."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from psgrun.evaluation.pooling import Window, can_pool, common_places, pooled, timeline_of
from psgrun.functions.record import Call
from psgrun.output.calls import Part
from psgrun.output.passes import Passes, outer_folds
from psgrun.output.performance import Performance, performance_of
from psgrun.output.rows import Row, Setting, columns_of
from psgrun.output.scores import Score, scores_of
from psgrun.problem import Problem
from psgrun.result import Result, point_of

ScoreKey = tuple[str, str, Setting]  # model, function, setting


@dataclass(frozen=True, eq=False)
class Findings:
    """Plain records that hold none of the data."""

    rows: Sequence[Row]
    scores: Sequence[Score]
    performance: Sequence[Performance] = ()
    notes: tuple[str, ...] = ()


@dataclass
class _HeldOutCalls:
    """Those behind one score, by the label of their window."""

    calls: dict[str, Call] = field(default_factory=dict)
    windows: dict[str, Window] = field(default_factory=dict)


def findings_of(
    problems: Sequence[Problem],
    results: Sequence[Result],
    rows: Sequence[Row],
    studied: Sequence[Passes],
) -> Findings:
    scores = {(score.model, score.function, score.setting): score for score in scores_of(rows)}
    notes = []
    for rivals in _rivals(problems, results, rows, studied):
        lists = {k: (list(v.calls.values()), list(v.windows.values())) for k, v in rivals.items()}
        joinable = {key: pair for key, pair in lists.items() if can_pool(*pair)}
        groups = [windows for _, windows in joinable.values()]
        timeline = timeline_of(groups)
        common, remarks = common_places(groups, timeline)
        notes += remarks
        for key in (key for key in rivals if not scores[key].failed):
            if key in joinable:
                value = pooled(*joinable[key], timeline, common)
            else:
                value = scores[key].estimate(Part.HELD_OUT)[0]
            scores[key] = replace(scores[key], pooled=value)
    performance, remarks = performance_of(studied)
    return Findings(rows, list(scores.values()), performance, tuple(dict.fromkeys(notes + remarks)))


def _rivals(
    problems: Sequence[Problem],
    results: Sequence[Result],
    rows: Sequence[Row],
    studied: Sequence[Passes],
) -> list[dict[ScoreKey, _HeldOutCalls]]:
    """For each held-out function, the models and settings that share it."""
    costs = {
        (passes.model, passes.setting, window.rows.label): window.cost
        for passes in studied
        for window in passes.windows
    }
    found: dict[Hashable, dict[ScoreKey, _HeldOutCalls]] = defaultdict(dict)
    for problem, result, row in zip(problems, results, rows, strict=True):
        if not (problem.split and (held_out := problem.split.held_out)):
            continue
        cost = costs.get((row.model, row.setting, held_out.label), 0.0)
        window = Window(held_out, point_of(result), cost=cost)
        for column, call in columns_of(problem).items():
            function, part = row.roles[column]
            if part is Part.HELD_OUT:
                rivals = found[function, outer_folds(problem)]
                own = rivals.setdefault((row.model, function, row.setting), _HeldOutCalls())
                own.calls[held_out.label], own.windows[held_out.label] = call, window
    return list(found.values())
