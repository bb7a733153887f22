"""The distribution of the losses on the held-out rows, each at the point fitted without it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from psgrun.audit.report import drawing
from psgrun.audit.report.drawing import COLOURS, INK, Chart, Key
from psgrun.audit.saved import SavedStudy
from psgrun.common.arrays import Floats
from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError
from psgrun.data.fold import Fold
from psgrun.evaluation.box import per_variable
from psgrun.evaluation.values import result_at
from psgrun.functions import CATALOGUE
from psgrun.functions.record import Call
from psgrun.functions.scenarios import Pairs, Scenarios
from psgrun.language.syntax import Sense
from psgrun.output.calls import Part, fold_step, sample_of
from psgrun.plan import Data
from psgrun.problem import Problem
from psgrun.result import Result, point_of

_USUAL_LEVEL = 0.95


class _HeldOut(NamedTuple):
    problem: Problem
    call: Call
    scenarios: Scenarios
    fold: Fold


def charts(study: SavedStudy, results: Mapping[str, Result], data: Data) -> list[Chart]:
    if not any(role is Part.HELD_OUT for row in study.rows for _, role in row.roles.values()):
        return []
    try:
        problems, _ = study.problems(data)
    except InputError:
        problems = ()
    if not problems:  # the cause would name paths, and the page may be sent on
        return [Chart("This chart needs the study's inputs: 'psgrun verify' says what is amiss.")]
    held_out: dict[Key, dict[Any, _HeldOut]] = defaultdict(dict)
    for problem, row in zip(problems, study.rows, strict=False):
        if results[row.problem].coordinates is not None and (found := _held_out(problem)):
            held_out[row.model, row.setting].setdefault(row.fold, found)
    return [_chart(held_out, results)] if held_out else []


def _held_out(problem: Problem) -> _HeldOut | None:
    """A call on the held-out rows; one with a confidence level if there is any."""
    step = fold_step(problem)
    found = []
    for call in problem.calls if step else ():
        sample, fold = sample_of(call, step)  # type: ignore[arg-type]
        scenarios = call.arguments[0]
        if not isinstance(scenarios, Scenarios) or isinstance(scenarios.source, Pairs):
            continue
        if sample is Part.HELD_OUT and fold and len(call.arguments) == 1:
            found.append(_HeldOut(problem, call, scenarios, fold))
    return min(found, key=lambda held: _level(held.call) is None, default=None)


def _level(call: Call) -> float | None:
    parameter = call.function.parameter
    return call.parameter if parameter and parameter.name == "level" else None


def _chart(held_out: Mapping[Key, Mapping[Any, _HeldOut]], results: Mapping[str, Result]) -> Chart:
    keys, left_out = drawing.every_model(held_out)
    panels = [drawing.new_panel(2.1) for _ in keys]
    alike = defaultdict(list)  # losses on one matrix are drawn to one scale
    for panel, key in zip(panels, keys, strict=True):
        folds = list(held_out[key].values())
        _draw(panel, *_pooled(folds, results), _level(folds[0].call) or _USUAL_LEVEL)
        panel.set(xlabel="loss", ylabel="probability")
        alike[folds[0].fold.matrix.name].append(panel)
    for group in alike.values():
        drawing.share(group, "x")
    caption = (
        "The held-out rows of all folds together, before costs. The tail starts at the dashed "
        f"quantile, and its mean is dotted.{left_out}"
    )
    return Chart(caption, drawing.pictures(zip(map(drawing.title_of, keys), panels, strict=True)))


def _pooled(folds: Sequence[_HeldOut], results: Mapping[str, Result]) -> tuple[Floats, Floats]:
    """The losses, and their probabilities in the whole matrix, scaled to a sum of 1."""
    losses: list[Floats] = []
    weights = []
    for problem, call, scenarios, fold in folds:
        loss = replace(
            call, function=CATALOGUE["l"], name="l", arguments=(Scenarios(scenarios.source),)
        )
        alone = Problem(
            problem.name, Sense.CALCULATE, problem.variables, problem.span, values=(loss,)
        )
        point = point_of(results[problem.name])
        with one_thread():
            found = result_at(alone, {}, per_variable(problem, point, {}, 0.0))
        losses += found.vectors.values()
        given = fold.matrix.probability
        weights.append(np.ones(fold.row_count) if given is None else fold.pick(given))
    pooled = np.concatenate(weights)
    return np.concatenate(losses), pooled / pooled.sum()


def tail_of(losses: Floats, weights: Floats, level: float) -> tuple[float, float]:
    """The quantile at the level, and the mean of the losses beyond it (the CVaR)."""
    start = float(np.quantile(losses, level, weights=weights, method="inverted_cdf"))
    excess = float(np.sum(weights * np.maximum(losses - start, 0)))
    return start, start + (excess / (1 - level) if level < 1 else 0.0)


def _draw(panel: Any, losses: Floats, weights: Floats, level: float) -> None:
    start, mean = tail_of(losses, weights, level)
    bins = min(max(round(2 * len(losses) ** 0.5), 8), 50)
    step = max(float(np.ptp(losses)), 1e-9 * abs(start)) / bins or 1.0
    # One edge lies on the quantile, so that no bar is partly in the tail.
    places = np.floor((losses - start) / step).astype(int)
    first = places.min()
    heights = np.bincount(places - first, weights)
    edges = start + step * np.arange(first, first + len(heights) + 1)
    if first < 0:
        panel.stairs(heights[:-first], edges[: 1 - first], fill=True, color="#a9c9e2")
    panel.stairs(heights[-first:], edges[-first:], fill=True, color=COLOURS[1])
    quantile = panel.axvline(start, color=INK, linestyle="--", linewidth=1)
    beyond = panel.axvline(mean, color=COLOURS[1], linestyle=":")
    labels = [f"{level:g} quantile {start:.3g}", f"tail mean {mean:.3g}"]
    box = {"frameon": True, "edgecolor": "none", "framealpha": 0.75}
    panel.legend([quantile, beyond], labels, loc="upper left", fontsize=8, handlelength=1.4, **box)
    panel.set_ymargin(0.35)
