"""What the report's charts draw, read back from their panels."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from studies import cvar, data, folds, returns

import psgrun
from psgrun.audit.report import curves, drawing, frontiers, history

MODEL = """Problem: m{0}_#k, minimize
  cvar_risk(0.{0}, #past)
Constraint: == 1
  linear(ones(matrix_r))
Value:
  cvar_risk(0.9, #next)
Box: >= 0
"""
WALK = "for {#past; #next; #k} = WalkForward(30, 10, matrix_r)\n"
DATED = {"matrix_r": returns().set_axis(pd.bdate_range("2021-01-01", periods=60))}


@pytest.fixture
def panels(monkeypatch):
    """Charts keep their panels, and draw no pictures."""
    monkeypatch.setattr(drawing, "pictures", list)


def test_every_model_is_drawn_above_the_conflicts(tmp_path):
    models = "".join(map(MODEL.format, range(5, 10)))
    unmet = "end for\nProblem: unmet\nConstraint: >= 4\n linear(ones(matrix_r))\nBox: <= 1\n"
    psgrun.run(WALK + models + unmet, DATED, tmp_path, jobs=1)
    html = psgrun.report(tmp_path, DATED).read_text("utf-8")
    for number in range(5, 10):  # its weights, folds, losses and variables
        assert html.count(f"<h3>problem_m{number}_*</h3>") == 4
    landmarks = ["Held-out cvar_risk", "Performance", "Cumulative gain", "Drawdown", "Weights over"]
    places = [*map(html.index, landmarks), html.rindex("<svg"), html.index(">Conflicts<")]
    assert places == sorted(places)


def test_gain_drawdown_and_weights_are_those_of_the_walk(panels):
    study = psgrun.run(WALK + MODEL.format(8), DATED)
    points = np.array([result.coordinates for result in study])
    totals = np.cumsum((returns().to_numpy()[30:] * points.repeat(10, axis=0)).sum(axis=1))
    (chart,) = history.gain_charts(study.record)
    gain, drawdown = (panel.lines[0] for _, panel in chart.panels)
    assert (gain.get_xdata() == DATED["matrix_r"].index[30:]).all()
    assert gain.get_ydata() == pytest.approx(totals)
    peaks = [max(0, *totals[: k + 1]) for k in range(30)]
    assert drawdown.get_ydata() == pytest.approx(totals - peaks)

    (chart,) = history.weight_charts(study.rows, {result.name: result for result in study})
    largest = points.sum(axis=0).argmax()
    assert next(iter(chart.legend)) == study[0].variables[largest]
    heights = chart.panels[0][1].collections[0].get_paths()[0].vertices[:, 1]
    assert set(heights) == {0, *points[:, largest]}


def test_a_failed_fold_leaves_a_gap():
    totals, falls = history.path_of(np.array([-1, 3, np.nan, -1.0]))
    np.testing.assert_array_equal([totals, falls], [[-1, 2, np.nan, 1], [1, 0, np.nan, 1]])


@pytest.mark.parametrize("values", ["", "Value:\n cvar_risk(0.8, #b)\n avg_g(#b)\n"])
def test_a_frontier_with_folds_is_drawn_in_and_out_of_sample(panels, values):
    text = """for {#gain; #n} = {0.004; 1}, {0.008; 2}
    for {#a; #b; #k} = CrossValidation(3, matrix_r)
    Problem: p#n_#k
      cvar_risk(0.8, #a)
    Constraint: == #gain
      avg_g(#a)
    Constraint: == 1
      linear(matrix_one)
    """
    study = psgrun.run(text + values, data())
    (chart,) = frontiers.charts(study.rows, study.findings.scores, study.record)
    inside, outside = (line.get_xydata() for line in chart.panels[0][1].lines)
    for n, target in enumerate((0.004, 0.008)):
        results = study[3 * n : 3 * n + 3]
        parts = zip(np.split(returns().to_numpy(), 3), results, strict=True)
        gains = np.concatenate([part @ result.coordinates for part, result in parts])
        assert inside[n] == pytest.approx([np.mean([r.objective for r in results]), target])
        assert outside[n] == pytest.approx([cvar(-gains, 0.8), gains.mean()])


def test_threads_draw_the_same_page(tmp_path):
    places = [tmp_path / name for name in "ab"]
    for place in places:
        psgrun.run(folds(), data(), place)
    with ThreadPoolExecutor() as threads:
        pages = {path.read_bytes() for path in threads.map(psgrun.report, places)}
    assert pages == {psgrun.report(places[0]).read_bytes()}


def test_the_tuning_curve_rings_the_winner(panels):
    text = """Problem: fit, minimize
      cvar_risk(#level, matrix_r)
    Constraint: == 1
      linear(matrix_one)
    Tune: {#level} = {0.9}, {0.5}, {0.7}
    Score: CrossValidation(3, matrix_r)
      st_dev(matrix_r)
    """
    (result,) = study = psgrun.run(text, data())
    (chart,) = curves.tuning_charts(study.rows, {result.name: result})
    curve, ring = (line.get_xydata().tolist() for line in chart.panels[0][1].lines)
    assert curve == sorted(result.tuning[["#level", "score"]].to_numpy().tolist())
    assert ring == [min(curve, key=lambda mark: mark[1])]
