"""How each walk-forward portfolio would have done, on the rows that all of them hold out."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psgrun.common.arrays import Indices
from psgrun.common.sheet import Cell, Sheet, apart, setting_columns
from psgrun.data.timeline import Timeline, rows_per_year
from psgrun.evaluation.pooling import common_places, timeline_of
from psgrun.output.passes import Passes
from psgrun.output.record import gains_of, track_of
from psgrun.output.rows import Setting

FIGURES = ("mean", "volatility", "sharpe", "max_drawdown", "turnover")


@dataclass(frozen=True)
class Performance:
    model: str
    setting: Setting
    mean: float | None = None
    volatility: float | None = None
    sharpe: float | None = None
    max_drawdown: float | None = None
    turnover: float | None = None
    per_year: float | None = None  # rows, if they are dated; the first three are then per year


def performance_of(studied: Sequence[Passes]) -> tuple[list[Performance], list[str]]:
    """In the statement's order, with notes."""
    tracks = ((passes, track_of(passes)) for passes in studied if passes.is_walk)
    walks = [passes for passes, track in tracks if track and not track.has_benchmark]
    rivals = defaultdict(list)
    for passes in walks:
        rivals[passes.outer].append(passes)
    found: dict[Passes, Performance] = {}
    notes = []
    for group in rivals.values():
        windows = [passes.windows for passes in group]
        timeline = timeline_of(windows)
        common, remarks = common_places(windows, timeline)
        notes += remarks
        found |= {passes: _performance(passes, timeline, common) for passes in group}
    return [found[passes] for passes in walks], notes


def _performance(passes: Passes, timeline: Timeline, common: Indices | None) -> Performance:
    places, gains = gains_of(passes, timeline)
    trades = [w for w in passes.windows if w.traded is not None]
    if common is not None:
        gains = gains[np.isin(places, common)]
        trades = [w for w in trades if w.places(w.rows, timeline).min() in common]
    if passes.has_failed or not len(gains) or not np.isfinite(gains).all():
        return Performance(passes.model, passes.setting)
    per_year = rows_per_year(passes.windows[0].rows.matrix)
    mean = float(gains.mean()) * (per_year or 1)
    volatility = float(gains.std(ddof=1)) * math.sqrt(per_year or 1) if len(gains) > 1 else None
    totals = np.r_[0, np.cumsum(gains)]
    return Performance(
        passes.model,
        passes.setting,
        mean,
        volatility,
        mean / volatility if volatility else None,
        float((np.maximum.accumulate(totals) - totals).max()),
        sum(window.traded or 0.0 for window in trades) / len(trades) if trades else None,
        per_year,
    )


def performance_table(lines: Sequence[Performance]) -> Sheet:
    names, items = setting_columns([line.setting for line in lines])
    rows: list[list[Cell]] = [
        [line.model, *own, *(getattr(line, figure) for figure in FIGURES)]
        for line, own in zip(lines, items, strict=True)
    ]
    return Sheet(["model", *apart(names, ["model", *FIGURES]), *FIGURES], rows)
