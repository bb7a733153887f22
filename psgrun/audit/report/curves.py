"""How results change with the setting of an outer cycle: validation curves and frontiers."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from psgrun.audit.report import drawing
from psgrun.audit.report.drawing import COLOURS, MOST_CHARTS, SAMPLES, Chart
from psgrun.audit.report.folds import on_split
from psgrun.output.rows import Row, Setting
from psgrun.output.scores import Score
from psgrun.output.table import typed

_MOST_MARKERS = 40
_MOST_TICKS = 10


def charts(rows: Sequence[Row], groups: Sequence[Sequence[Score]]) -> list[Chart]:
    models = defaultdict(list)
    for row in rows:
        if row.fold is None and row.own_point and row.setting and row.objective is not None:
            models[row.model].append(row)
    frontiers = [passes for passes in models.values() if len(passes) > 1][:MOST_CHARTS]
    curves = [group for group in on_split(groups) if len(group) > 1]
    return [*map(_validation_curve, curves), *map(_frontier, frontiers)]


def _validation_curve(group: Sequence[Score]) -> Chart:
    figure, (panel,) = drawing.panels(1, height=2.9)
    places = _setting_axis(panel, [score.setting for score in group])
    order = np.argsort(places)
    for sample, look in SAMPLES.items():
        if any(score.values.get(sample) for score in group):
            mean, error = np.array([score.estimate(sample) for score in group], float)[order].T
            panel.plot(places[order], mean, **look | _markers(len(group)))
            band = (mean - error, mean + error)
            panel.fill_between(places[order], *band, color=look["color"], alpha=0.13, linewidth=0)
    drawing.legend(figure)
    failed = sum(score.failed for score in group)
    caption = (
        f"Validation curve: {group[0].function} for {group[0].model}, as the mean over the folds "
        f"with one standard error on each side.{f' Failed folds: {failed}.' if failed else ''}"
    )
    return Chart(caption, drawing.svg(figure))


def _frontier(passes: Sequence[Row]) -> Chart:
    series = {c: np.array([row.values.get(c) for row in passes], float) for c in passes[0].values}
    moving = [c for c, v in series.items() if np.ptp(v) > 1e-7 * np.abs(v).max()][:2]
    figure, axes = drawing.panels(2 if len(moving) == 2 else 1, height=3.0)
    look = {"color": COLOURS[0], "marker": "o"} | _markers(len(passes))
    places = _setting_axis(axes[0], [row.setting for row in passes])
    order = np.argsort(places)
    axes[0].plot(places[order], [passes[place].objective for place in order], **look)
    axes[0].set_ylabel("objective")
    caption = f"Frontier of {passes[0].model}: the objective at each setting"
    if len(moving) == 2:
        first, second = moving
        axes[1].plot(series[second][order], series[first][order], **look)
        axes[1].set(xlabel=drawing.short(second, 60), ylabel=drawing.short(first, 36))
        caption += ", and its first two changing functions against each other"
    return Chart(f"{caption}.", drawing.svg(figure))


def _markers(count: int) -> dict[str, Any]:
    return {} if count <= _MOST_MARKERS else {"marker": None}


def _setting_axis(panel: Any, settings: Sequence[Setting]) -> np.ndarray:
    """Each setting's place on the x axis: a number that tells them all apart, or else its turn."""
    for name, _ in settings[0]:
        items = typed([dict(setting).get(name, "") for setting in settings])
        if not isinstance(items[0], str) and len(set(items)) == len(items):
            places = np.array(items, float)
            if places.min() > 0 and np.median(places) < places.max() / 8:
                panel.set_xscale("log")
                panel.xaxis.set_major_formatter("{x:g}")
                panel.xaxis.set_minor_formatter("")
            panel.set_xlabel(name)
            return places
    ticks = drawing.spread(range(len(settings)), _MOST_TICKS)
    labels = ["\n".join(drawing.short(item, 14) for _, item in settings[k][:4]) for k in ticks]
    panel.set_xticks(ticks, labels)
    panel.set_xlabel(drawing.short(", ".join(name for name, _ in settings[0][:4]), 60))
    return np.arange(len(settings))
