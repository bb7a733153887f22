"""Each function's mean and standard error over the folds of a cross-validation."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from psgrun.common.sheet import Cell, Sheet, apart, setting_columns
from psgrun.output.calls import Part
from psgrun.output.rows import Row, Setting

_STATISTICS = [f"{sample}_{figure}" for sample in Part for figure in ("mean", "se")]


@dataclass(frozen=True)
class Score:
    """One function of one model at one setting."""

    model: str
    function: str
    setting: Setting
    folds: int
    failed: int  # folds in which some problem of the model did not succeed
    values: Mapping[Part, Mapping[int, float]]  # by fold, where there is a value
    pooled: float | None = None  # on the joined held-out rows; their mean if they cannot be joined
    place: int = 0  # of its model and setting in the statement

    def estimate(self, sample: Part) -> tuple[float | None, float | None]:
        """The folds' plain mean, and their standard deviation over the root of their count."""
        values = list(self.values.get(sample, {}).values())
        count = len(values)
        if not count:
            return None, None
        mean = sum(values) / count
        if count == 1:
            return mean, None
        return mean, math.hypot(*(value - mean for value in values)) / math.sqrt(count**2 - count)


def scores_of(rows: Sequence[Row]) -> list[Score]:
    """The scores of one model and function follow each other, in the order of their settings."""
    folds: dict[tuple[str, Setting], set[int]] = defaultdict(set)
    failed: dict[tuple[str, Setting], set[int]] = defaultdict(set)
    values: dict[tuple[str, str], dict[Setting, dict[Part, dict[int, float]]]] = defaultdict(dict)
    for row in rows:
        if row.fold is None:
            continue
        setting = row.setting
        folds[row.model, setting].add(row.fold)
        if not row.status.succeeded:
            failed[row.model, setting].add(row.fold)
        for column, (function, sample) in row.roles.items():
            by_fold = values[row.model, function].setdefault(setting, {}).setdefault(sample, {})
            if (value := row.values[column]) is not None:
                by_fold[row.fold] = value
    places = {key: place for place, key in enumerate(folds)}
    return [
        Score(model, function, setting, len(folds[key]), len(failed[key]), by, place=places[key])
        for (model, function), settings in values.items()
        for setting, by in settings.items()
        for key in [(model, setting)]
    ]


def scores_table(scores: Sequence[Score]) -> Sheet:
    names, items = setting_columns([score.setting for score in scores])
    rows: list[list[Cell]] = [
        [score.model, score.function, *own, score.pooled]
        + [figure for sample in Part for figure in score.estimate(sample)]
        + [score.folds, score.failed]
        for score, own in zip(scores, items, strict=True)
    ]
    before, after = ["model", "function"], ["held_out_pooled", *_STATISTICS, "folds", "failed"]
    return Sheet([*before, *apart(names, before + after), *after], rows)


def comparisons(scores: Sequence[Score]) -> list[list[Score]]:
    """For each held-out function, its models and settings, in the statement's order."""
    groups = defaultdict(list)
    for score in scores:
        if Part.HELD_OUT in score.values:
            groups[score.function].append(score)
    return [sorted(group, key=lambda score: score.place) for group in groups.values()]
