"""A walk-forward over time: what it would have gained and lost, and what it held."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.ticker import MaxNLocator

from psgrun.audit.report import drawing
from psgrun.audit.report.drawing import COLOURS, Chart, Key, Look
from psgrun.common.arrays import Floats
from psgrun.output.record import HeldOutRecord
from psgrun.output.rows import Row
from psgrun.result import Result

_MOST_LINES = 12  # of one model
_OTHERS = {"color": "#c3c9d0"}


def gain_charts(record: HeldOutRecord | None) -> list[Chart]:
    walks = {
        (track.model, track.setting): gains
        for track, gains in (zip(record.tracks, record.gains.T, strict=True) if record else ())
        if track.is_walk and np.isfinite(gains).any()
    }
    if not (record and walks):
        return []
    keys, left_out = drawing.every_model(walks, _MOST_LINES)
    rows = _common_period(list(walks.values()))
    times = _times(record.labels)[rows]
    gain, drawdown = drawing.new_panel(2.7), drawing.new_panel(2.7)
    legend = {drawing.title_of(key): drawing.look_of(number) for number, key in enumerate(keys)}
    for key, look in zip(keys, legend.values(), strict=False):
        totals, falls = path_of(walks[key][rows])
        gain.plot(times, totals, **look)
        drawdown.plot(times, -falls, **look)
    for panel in (gain, drawdown):
        _time_axis(panel, times)
    caption = "The held-out gains, after costs, summed from the first row that all models hold out."
    if any(track.has_benchmark for track in record.tracks if track.is_walk):
        caption += " Where there is a benchmark, a gain is the excess over it."
    panels = drawing.pictures([("Cumulative gain", gain), ("Drawdown", drawdown)])
    return [Chart(caption + left_out, panels, legend)]


def path_of(gains: Floats) -> tuple[Floats, Floats]:
    """The running sum from 0, and its fall from its peak. A failed fold leaves a gap in both."""
    totals = np.nancumsum(gains)
    falls = np.maximum.accumulate(np.maximum(totals, 0)) - totals
    return np.where(np.isnan(gains), np.nan, totals), np.where(np.isnan(gains), np.nan, falls)


def _common_period(walks: Sequence[Floats]) -> slice:
    ends = np.array([np.flatnonzero(np.isfinite(gains))[[0, -1]] for gains in walks])
    first, last = ends[:, 0].max(), ends[:, 1].min()
    return slice(first, last + 1) if first < last else slice(None)


def weight_charts(rows: Sequence[Row], results: Mapping[str, Result]) -> list[Chart]:
    walks: dict[Key, list[Row]] = defaultdict(list)
    for row in rows:
        if row.is_walk and row.own_point and row.held_out_period:
            walks[row.model, row.setting].append(row)
    held = (k for k, own in walks.items() if any(results[row.problem].variables for row in own))
    keys, left_out = drawing.every_model(held)
    if not keys:
        return []
    tables = [pd.DataFrame([_weights(results[row.problem]) for row in walks[key]]) for key in keys]
    sizes = pd.concat(tables).abs().sum()
    named = sizes[sizes > 0].nlargest(len(COLOURS)).index
    legend = {name: {"color": colour} for name, colour in zip(named, COLOURS, strict=False)}
    panels = [
        (drawing.title_of(key), _weights_panel(walks[key], table, legend))
        for key, table in zip(keys, tables, strict=True)
    ]
    if others := (sizes > 0).sum() - len(named):
        legend[f"{others:,} other{'s' * int(others > 1)}"] = _OTHERS
    caption = f"Weights over time: the point in each held-out window.{left_out}"
    return [Chart(caption, drawing.pictures(panels), legend)]


def _weights(result: Result) -> pd.Series:
    return pd.Series(dtype=float) if result.point is None else result.point


def _weights_panel(passes: Sequence[Row], table: pd.DataFrame, looks: Mapping[str, Look]) -> Any:
    """Parts of a fixed sum are stacked, short positions downwards. Other points get lines."""
    periods = [row.held_out_period for row in passes if row.held_out_period]
    edges = _times(np.array([*(first for first, _ in periods), periods[-1][1]]))
    table = pd.concat([table, table.tail(1)])  # the last step needs an end
    named, rest = table.reindex(columns=list(looks)), table.drop(columns=looks, errors="ignore")
    colours = [look["color"] for look in (*looks.values(), _OTHERS)]
    panel, sums = drawing.new_panel(2.3), table.dropna(how="all").sum(axis=1)
    if np.allclose(sums, sums.iloc[0], rtol=1e-6, atol=1e-9):
        for side in (np.maximum, np.minimum):
            layers = [*side(named.fillna(0), 0).to_numpy().T, side(rest, 0).sum(axis=1).to_numpy()]
            if np.any(layers):
                panel.stackplot(edges, layers, colors=colours, step="post", linewidth=0)
    else:
        for name, look in looks.items():
            panel.step(edges, named[name], where="post", **look)
    _time_axis(panel, edges)
    return panel


def _times(labels: np.ndarray) -> np.ndarray:
    """Dates or row numbers. Dates that could be read in two ways are counted instead."""
    if labels.dtype.kind in "iM":
        return labels
    if all(map(str.isdigit, labels)):
        return labels.astype(int)
    times = pd.to_datetime(labels, format="ISO8601", errors="coerce")
    return np.arange(1, len(labels) + 1) if times.hasnans else times.to_numpy()


def _time_axis(panel: Any, times: np.ndarray) -> None:
    locator: Any
    if times.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        locator = MaxNLocator(5, integer=True)
        panel.set_xlabel("row")
    panel.xaxis.set_major_locator(locator)
    panel.set_xmargin(0)
