"""Return against risk, over the settings of a cycle."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from psgrun.audit.report import drawing
from psgrun.audit.report.drawing import COLOURS, SAMPLES, SAMPLES_LEGEND, Chart
from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.evaluation.values import result_at
from psgrun.output.calls import Part
from psgrun.output.overview.section import shortened
from psgrun.output.record import HeldOutRecord
from psgrun.output.rows import Row
from psgrun.output.scores import Score
from psgrun.plan import check

_RETURNS = {"avg_g": 1, "avg": -1}  # the sign that makes a gain of each


def charts(
    rows: Sequence[Row], scores: Sequence[Score], record: HeldOutRecord | None
) -> list[Chart]:
    return [*_with_folds(scores, record), *_without_folds(rows)]


def _with_folds(scores: Sequence[Score], record: HeldOutRecord | None) -> list[Chart]:
    models: dict[str, dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        if any(map(score.values.get, SAMPLES)):
            models[score.model][score.function].append(score)
    panels = []
    for model, functions in models.items():
        # Of each kind, the first function that is known in both samples, or else in-sample.
        ranked = sorted(functions.values(), key=lambda g: [s not in g[0].values for s in SAMPLES])
        gains = next((group for group in ranked if _sign(group)), [])
        risks = next((group for group in ranked if not _sign(group)), [])
        if len(gains) == len(risks) > 1:
            panels.append((model, _in_and_out(gains, risks, record)))
    caption = (
        "Frontier in and out of sample: return against risk, with a mark per setting. In-sample "
        "figures are means over the folds, and held-out ones are pooled."
    )
    return [Chart(caption, drawing.pictures(panels), SAMPLES_LEGEND)] if panels else []


def _sign(group: Sequence[Score]) -> int:
    return _RETURNS.get(group[0].function.partition("(")[0], 0)


def _in_and_out(
    gains: Sequence[Score], risks: Sequence[Score], record: HeldOutRecord | None
) -> Any:
    panel = drawing.new_panel(2.8)
    for sample, look in SAMPLES.items():
        risk, gain = (_figures(group, sample, record) for group in (risks, gains))
        panel.plot(risk, _sign(gains) * gain, **look | drawing.markers(len(risks)))
    panel.set(xlabel=shortened(risks[0].function, 50), ylabel="mean return")
    return panel


def _figures(group: Sequence[Score], sample: Part, record: HeldOutRecord | None) -> Floats:
    if sample is Part.IN_SAMPLE or record is None:  # format 1 has no pooled values
        return np.array([score.estimate(sample)[0] for score in group], float)
    return np.array([s.pooled if sample in s.values else _on(record, s) for s in group], float)


def _on(record: HeldOutRecord, score: Score) -> float | None:
    """A function that the statement asks for in-sample only, on the record's gains."""
    keys = [(track.model, track.setting) for track in record.tracks]
    function = score.function
    for name, item in sorted(score.setting, reverse=True):
        function = function.replace(name, item)
    if score.failed or (score.model, score.setting) not in keys or function.count("(") != 1:
        return None
    gains = record.gains[:, keys.index((score.model, score.setting))]
    matrix = function.removesuffix(")").replace("(", ",").rpartition(",")[2]
    try:
        data = {matrix: (["x"], gains[np.isfinite(gains)])}
        (problem,) = check(f"calculate\n{function}\n", data).problems
    except InputError:
        return None
    return result_at(problem, {}, np.ones(1)).objective


def _without_folds(rows: Sequence[Row]) -> list[Chart]:
    models: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.fit_period is None and row.fold is None and row.own_point and row.setting:
            models[row.model] += [row] if row.objective is not None else []
    return [_frontier(passes) for passes in models.values() if len(passes) > 1]


def _frontier(passes: Sequence[Row]) -> Chart:
    series = {c: np.array([row.values.get(c) for row in passes], float) for c in passes[0].values}
    moving = [c for c, v in series.items() if np.ptp(v) > 1e-7 * np.abs(v).max()][:2]
    look = {"color": COLOURS[0], "marker": "o"} | drawing.markers(len(passes))
    panel = drawing.new_panel()
    places = drawing.setting_axis(panel, [row.setting for row in passes])
    order = np.argsort(places)
    panel.plot(places[order], [passes[place].objective for place in order], **look)
    panels = [("The objective at each setting", panel)]
    if len(moving) == 2:
        across, up = sorted(moving, key=lambda column: column.partition("(")[0] in _RETURNS)
        panel = drawing.new_panel()
        panel.plot(series[across][order], series[up][order], **look)
        panel.set_xlabel(shortened(across, 50))
        panels.append((up, panel))
    return Chart(f"Frontier of {passes[0].model}.", drawing.pictures(panels))
