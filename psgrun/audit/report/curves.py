"""How a score changes with a setting: that of an outer cycle, or a candidate of `Tune:`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from psgrun.audit.report import drawing
from psgrun.audit.report.drawing import COLOURS, INK, SAMPLES, Chart, Key
from psgrun.audit.report.folds import leading_groups
from psgrun.output.calls import Part
from psgrun.output.overview.choices import winner
from psgrun.output.overview.section import setting_text, shortened
from psgrun.output.rows import Row, Setting
from psgrun.output.scores import Score
from psgrun.result import Result

_POOLED = {"color": INK, "marker": "D"}
_LEGEND = {
    "held-out, pooled": _POOLED,
    "held-out, fold mean": SAMPLES[Part.HELD_OUT],
    "in-sample": SAMPLES[Part.IN_SAMPLE],
}
_FAINT = {"color": COLOURS[0], "alpha": 0.2, "linewidth": 0.8}
_MOST_FAINT_CURVES = 30


def validation_charts(scores: Sequence[Score]) -> list[Chart]:
    charts = []
    for group in leading_groups(scores):
        models = defaultdict(list)
        for score in group:
            models[score.model].append(score)
        panels = [(model, _validation(own)) for model, own in models.items() if len(own) > 1]
        failed = sum(score.failed for score in group)
        caption = (
            f"Validation curve of {group[0].function}. The bands reach one standard error from "
            f"the mean over the folds.{f' Failed folds: {failed}.' if failed else ''}"
        )
        charts += [Chart(caption, drawing.pictures(panels), _LEGEND)] if panels else []
    return charts


def _validation(scores: Sequence[Score]) -> Any:
    panel, markers = drawing.new_panel(), drawing.markers(len(scores))
    places = drawing.setting_axis(panel, [score.setting for score in scores])
    order = np.argsort(places)
    for sample, look in SAMPLES.items():
        if any(score.values.get(sample) for score in scores):
            mean, error = np.array([score.estimate(sample) for score in scores], float)[order].T
            panel.plot(places[order], mean, **look | markers)
            band = (mean - error, mean + error)
            panel.fill_between(places[order], *band, color=look["color"], alpha=0.13, linewidth=0)
    pooled = np.array([score.pooled for score in scores], float)
    panel.plot(places[order], pooled[order], **_POOLED | markers)
    return panel


def tuning_charts(rows: Sequence[Row], results: Mapping[str, Result]) -> list[Chart]:
    tuned: dict[Key, list[Result]] = defaultdict(list)
    for row in rows:
        if any(trial.score is not None for trial in results[row.problem].trials):
            tuned[row.model, row.setting].append(results[row.problem])
    keys, left_out = drawing.every_model(tuned)
    panels = []
    for passes in map(tuned.__getitem__, keys):
        choice = setting_text(tuple(passes[-1].chosen.items()))
        panels.append((f"{passes[-1].name} chose {choice}", _tuning(passes)))
    caption = "Tuning curve: each candidate's score, with a ring around the one that was chosen."
    if any(len(tuned[key]) > 1 for key in keys):
        caption += " Faint curves are those of earlier passes."
    return [Chart(caption + left_out, drawing.pictures(panels))] if panels else []


def _tuning(passes: Sequence[Result]) -> Any:
    """The last pass stands out. Several `Tune:` lines give a curve per item of the shorter ones."""
    panel, last = drawing.new_panel(), passes[-1]
    along, curves = _curves([trial.items for trial in last.trials])
    ticks = list(dict.fromkeys(along))
    places = drawing.setting_axis(panel, ticks)[list(map(ticks.index, along))]
    is_one = len(curves) == 1
    earlier = [result for result in passes[:-1] if is_one and len(result.trials) == len(along)]
    for result in [*drawing.spread(earlier, _MOST_FAINT_CURVES), last]:
        scores = np.array([trial.score for trial in result.trials], float)
        for number, (label, members) in enumerate(curves.items()):
            order = sorted(members, key=places.__getitem__)
            look = drawing.look_of(number) | {"marker": "o"} | drawing.markers(len(order))
            look = look if result is last else _FAINT
            panel.plot(places[order], scores[order], label=shortened(label, 36), **look)
    if (best := winner(last)) is not None:
        panel.plot(places[best], scores[best], "o", color=INK, fillstyle="none", markersize=10)
    if 1 < len(curves) <= len(COLOURS):
        panel.legend(fontsize=8)
    panel.set_ylabel("score")
    return panel


def _curves(candidates: Sequence[Mapping[str, str]]) -> tuple[list[Setting], dict[str, list[int]]]:
    """Each candidate's items along the axis, and by their other items the candidates of a curve."""
    names = list(candidates[0])

    def count(*some: str) -> int:
        return len({tuple(map(items.get, some)) for items in candidates})

    longest = max(names, key=count)
    along = [name for name in names if count(name, longest) == count(longest)]
    curves = defaultdict(list)
    for place, items in enumerate(candidates):
        others = tuple(pair for pair in items.items() if pair[0] not in along)
        curves[setting_text(others)].append(place)
    return [tuple((name, items[name]) for name in along) for items in candidates], curves
