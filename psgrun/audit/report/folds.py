"""In-sample against held-out values, fold by fold."""

from collections.abc import Sequence
from typing import Any

from matplotlib.ticker import MaxNLocator

from psgrun.audit.report import drawing
from psgrun.audit.report.drawing import SAMPLES, SAMPLES_LEGEND, Chart
from psgrun.output.overview.comparison import held_out_groups, other_groups
from psgrun.output.scores import Score


def charts(scores: Sequence[Score]) -> list[Chart]:
    return [_chart(group) for group in leading_groups(scores)]


def leading_groups(scores: Sequence[Score]) -> list[list[Score]]:
    """By function, the scores of each model's first function that has values on the split."""
    groups, drawn = [], set()
    for group in [*held_out_groups(scores), *other_groups(scores)]:
        fresh = [s for s in group if s.model not in drawn and any(map(s.values.get, SAMPLES))]
        drawn |= {score.model for score in fresh}
        groups += [fresh] if fresh else []
    return groups


def _chart(group: Sequence[Score]) -> Chart:
    scores = {(score.model, score.setting): score for score in group}
    keys, left_out = drawing.every_model(scores)
    panels = [_panel(scores[key]) for key in keys]
    drawing.share(panels, "y")
    failures = [f" ({scores[key].failed} failed)" * bool(scores[key].failed) for key in keys]
    titles = [drawing.title_of(key) + failed for key, failed in zip(keys, failures, strict=True)]
    pictures = drawing.pictures(zip(titles, panels, strict=True))
    return Chart(f"{group[0].function} in each fold.{left_out}", pictures, SAMPLES_LEGEND)


def _panel(score: Score) -> Any:
    panel = drawing.new_panel(2.1)
    for sample, look in SAMPLES.items():
        if values := score.values.get(sample):
            folds = range(1, max(score.folds, *values) + 1)  # a failed fold leaves a gap
            panel.plot(folds, list(map(values.get, folds)), **look | drawing.markers(len(folds)))
    panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    panel.set_xlabel("fold")
    return panel
