"""Each variable across the folds, or across the problems where there are no folds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from psgrun.audit.report import drawing
from psgrun.audit.report.drawing import COLOURS, INK, Chart, Key
from psgrun.common.sheet import Sheet
from psgrun.output.overview.section import Section, shortened
from psgrun.output.rows import Row
from psgrun.result import Result

_MOST_DRAWN, _MOST_LISTED = 30, 5000  # variables
_MOST_DOTS = 40  # per variable and panel


def charts(rows: Sequence[Row], results: Mapping[str, Result]) -> list[Chart]:
    points: dict[Key, list[Result]] = defaultdict(list)
    for row in rows:
        if row.own_point and results[row.problem].variables:
            setting = row.setting if row.fold is not None or row.is_final else ()
            points[row.model, setting].append(results[row.problem])
    keys, left_out = drawing.every_model(points)
    panels, numbers = [], []
    for model in dict.fromkeys(model for model, _ in keys):
        figures = _figures([r for key, own in points.items() if key[0] == model for r in own])
        size = figures[["min", "max"]].abs().max(axis=1)
        is_many = len(size) > _MOST_DRAWN and size.any()
        drawn = (size[size > 0].nlargest(_MOST_DRAWN) if is_many else size[:_MOST_DRAWN]).index
        own = {key: _panel(_entries(points[key]), drawn) for key in keys if key[0] == model}
        drawing.share(list(own.values()), "x")
        share = f" (the {len(drawn)} largest of {len(size):,} variables)" * (len(drawn) < len(size))
        panels += [(drawing.title_of(key) + share, panel) for key, panel in own.items()]
        numbers.append(_listed(model, figures))
    caption = f"Each variable's range over a model's points, with a bar at its mean.{left_out}"
    return [Chart(caption, drawing.pictures(panels), numbers=numbers)] if panels else []


def _figures(results: Sequence[Result]) -> pd.DataFrame:
    return _entries(results).groupby(level=0, sort=False).agg(["mean", "std", "min", "max"])


def _listed(model: str, figures: pd.DataFrame) -> Section:
    listed = figures.head(_MOST_LISTED)
    cells = listed.astype(object).where(listed.notna(), None).reset_index().to_numpy().tolist()
    table = Sheet(["variable", "mean", "std. deviation", "least", "greatest"], cells)
    return Section(f"The numbers for {model}", table)


def _entries(results: Sequence[Result]) -> pd.Series:
    """All coordinates in one series, indexed by their variables' names."""
    names = [name for result in results for name in result.variables]
    return pd.Series(np.concatenate([np.asarray(r.coordinates) for r in results]), names)


def _panel(entries: pd.Series, drawn: pd.Index) -> Any:
    panel = drawing.new_panel(0.5 + 0.16 * len(drawn))
    entries = entries[entries.index.isin(drawn)]
    figures = entries.groupby(level=0).agg(["mean", "min", "max"]).reindex(drawn)
    places = range(len(drawn))
    panel.hlines(places, figures["min"], figures["max"], color=COLOURS[0], alpha=0.25, linewidth=5)
    if len(entries) <= _MOST_DOTS * len(drawn):
        dots = {"color": COLOURS[0], "alpha": 0.6, "markeredgewidth": 0}
        panel.plot(entries.to_numpy(), drawn.get_indexer(entries.index), "o", **dots)
    panel.plot(figures["mean"].to_numpy(), places, "|", color=INK, markersize=8, mew=1.4)
    panel.set_yticks(places, [shortened(name, 28) for name in drawn])
    panel.set_ylim(len(drawn) - 0.4, -0.6)
    return panel
