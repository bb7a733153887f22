"""Each variable across the folds, or across the problems where there are no folds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from psgrun.audit.report import drawing
from psgrun.audit.report.drawing import COLOURS, MOST_CHARTS, MOST_PANELS, Chart
from psgrun.output.rows import Row, Setting
from psgrun.output.table import Sheet
from psgrun.result import Result

_MOST_DRAWN, _MOST_LISTED = 30, 5000  # variables
_MOST_DOTS = 40  # per variable and panel


def charts(rows: Sequence[Row], results: Mapping[str, Result]) -> list[Chart]:
    models: dict[str, dict[Setting, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.own_point and results[row.problem].variables:
            setting = () if row.fold is None else row.setting
            models[row.model][setting].append(results[row.problem])
    return [_chart(model, settings) for model, settings in list(models.items())[:MOST_CHARTS]]


def _chart(model: str, settings: Mapping[Setting, list[Result]]) -> Chart:
    entries = {setting: _entries(results) for setting, results in settings.items()}
    figures = pd.concat(entries.values()).groupby(level=0, sort=False)
    figures = figures.agg(["mean", "std", "min", "max"])
    size = figures[["min", "max"]].abs().max(axis=1)
    drawn = size.index[size.index.isin(size.nlargest(_MOST_DRAWN).index)]

    chosen = drawing.spread(list(settings), MOST_PANELS)
    height = 0.9 + 0.2 * len(drawn)
    figure, axes = drawing.panels(len(chosen), height, sharex=True, sharey=True)
    for panel, setting in zip(axes, chosen, strict=True):
        _draw(panel, entries[setting], drawn)
        panel.set_title(drawing.setting_text(setting))
    axes[0].set_yticks(range(len(drawn)), [drawing.short(name, 28) for name in drawn])
    axes[0].set_ylim(len(drawn) - 0.4, -0.6)

    caption = f"The points of {model}: each variable's range, with a bar at its mean."
    if len(drawn) < len(figures):
        caption += f" The {len(drawn)} largest of {len(figures):,} variables are drawn."
    listed = figures.head(_MOST_LISTED)
    cells = listed.astype(object).where(listed.notna(), None).reset_index().to_numpy().tolist()
    table = Sheet(["variable", "mean", "std. deviation", "least", "greatest"], cells)
    return Chart(caption + drawing.share_shown(len(settings)), drawing.svg(figure), table)


def _entries(results: Sequence[Result]) -> pd.Series:
    """All coordinates in one series, indexed by their variables' names."""
    names = [name for result in results for name in result.variables]
    return pd.Series(np.concatenate([np.asarray(r.coordinates) for r in results]), names)


def _draw(panel: Any, entries: pd.Series, drawn: pd.Index) -> None:
    entries = entries[entries.index.isin(drawn)]
    figures = entries.groupby(level=0).agg(["mean", "min", "max"]).reindex(drawn)
    places = range(len(drawn))
    panel.hlines(places, figures["min"], figures["max"], color=COLOURS[0], alpha=0.25, linewidth=5)
    if len(entries) <= _MOST_DOTS * len(drawn):
        dots = {"color": COLOURS[0], "alpha": 0.6, "markeredgewidth": 0}
        panel.plot(entries.to_numpy(), drawn.get_indexer(entries.index), "o", **dots)
    panel.plot(figures["mean"].to_numpy(), places, "|", color="#1f2328", markersize=10, mew=1.6)
