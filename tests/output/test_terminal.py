"""What the terminal and a notebook show."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import cvar, data, folds, grid, returns

import psgrun
from psgrun.common.sheet import Sheet
from psgrun.output.overview.section import Section
from psgrun.output.terminal import as_text
from psgrun.study import Study

DAYS = pd.bdate_range("2021-01-01", periods=129)
WALK = "for {#past; #next; #k} = WalkForward(2, 1, matrix_r, by = month)\n"
STRATEGY = """Problem: {0}_#k, minimize
  {0}(#past)
Constraint: == 1
  linear(ones(matrix_r))
Value:
  cvar_risk(0.9, #next)
  drawdown_dev_max(#next)
  avg_g(#next)
"""


@pytest.fixture(autouse=True)
def usual_width(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture(scope="module")
def strategies():
    text = WALK + "".join(map(STRATEGY.format, ["variance", "max_risk", "meanabs_dev"]))
    return psgrun.run(text, {"matrix_r": returns(129).set_axis(DAYS)})


def tables(study):
    """By title, the cells of each line."""
    parts = [part.splitlines() for part in repr(study).split("\n\n")]
    return {title: [line.split() for line in lines] for title, *lines in parts}


def test_three_strategies_stand_in_one_comparison_at_the_top(strategies):
    shown = tables(strategies)
    assert list(shown) == [
        "Held-out cvar_risk(0.9,matrix_r)",
        "Performance out of sample",
        "Other held-out values, pooled",
        "12 problems: 12 optimal",
    ]
    comparison, performance, others, _ = shown.values()
    assert comparison[0][:2] == ["model", "pooled"]
    frame = returns(129).set_axis(DAYS)
    for line, name in enumerate(["variance", "max_risk", "meanabs_dev"], 1):
        points = (strategies[f"problem_{name}_{k}"].point for k in range(1, 5))
        gains = pd.concat(frame[DAYS.month == m] @ x for m, x in enumerate(points, 3))
        assert comparison[line][0] == performance[line][0] == f"problem_{name}_*"
        assert float(comparison[line][1]) == pytest.approx(cvar(-gains, 0.9), rel=1e-4)
        assert float(others[line][2]) == pytest.approx(gains.mean(), rel=1e-4)


def test_a_fold_is_shown_by_its_dates_or_rows_or_number(strategies):
    assert "problem_variance_1     optimal  2021-03-01 to 2021-03-31" in repr(strategies)
    assert "cutout" not in (text := repr(psgrun.run(folds(), data()))) and "rows 21-40" in text
    shuffled = psgrun.run(folds(split="CrossValidation(3, matrix_r, shuffle = 1)"), data())
    assert [line[2] for line in tables(shuffled)["3 problems: 3 optimal"]] == ["fold", *"123"]


@pytest.mark.parametrize("width", [40, 60, 80, 200])
def test_the_text_fits_the_terminal(strategies, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    for study in (strategies, psgrun.run(grid(), data())):
        assert max(map(len, repr(study).splitlines())) <= width


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("ab_(,", max_size=120), min_size=1, max_size=6), st.integers(30, 120))
def test_any_table_fits_and_keeps_its_numbers(names, width):
    table = Sheet(["name", *names], [[name, *range(7000, 7000 + len(names))] for name in names])
    text = as_text([Section(names[0], table)], width)
    assert max(map(len, text.splitlines())) <= width
    assert all(text.count(str(7000 + k)) == len(names) for k in range(len(names)))


def test_a_point_is_shown_by_its_largest_positions():
    sizes = np.r_[np.zeros(160), np.arange(1.0, 41) * (-1) ** np.arange(40)]
    point = pd.Series(np.random.default_rng(0).permutation(sizes)).add_prefix("X")
    given = {"point_p": point, "matrix_a": point.to_frame().T}
    study = psgrun.run("calculate\n linear(matrix_a)\nPoint: point_p", given)
    _, *lines, rest = tables(study)["The point"]
    assert [name for name, _ in lines] == point.abs().nlargest(15).index.tolist()
    assert " ".join(rest) == "and 185 more variables, 160 of them 0"


def test_a_feasible_result_shows_its_gap():
    for text in (folds(), "minimize\n cvar_risk(0.8, matrix_r)\nBox: >= 1"):
        plan = psgrun.check(text, data())
        first, *rest = psgrun.run(plan)
        for gap, expected in ((0.00125, "0.00125"), (None, "unknown")):
            results = [replace(first, status=psgrun.Status.FEASIBLE, gap=gap), *rest]
            shown = repr(Study(plan.problems, results, ())).split()
            assert "gap" in shown and expected in shown


def test_a_frontier_repeats_no_column():
    text = """for {#gain; #n} = {0.001; 1}, {0.002; 2}
    Problem: p#n
      variance(matrix_r)
    Constraint: == #gain
      avg_g(matrix_r)
    Constraint: == 1
      linear(matrix_one)
    """
    heading, _, _, remark = tables(psgrun.run(text, data()))["2 problems: 2 optimal"]
    assert heading == ["problem", "status", "objective", "#gain", "#n", "avg_g(matrix_r)"]
    assert " ".join(remark) == "objective: variance(matrix_r); in each: linear(matrix_one) = 1"


def test_a_notebook_shows_the_same_tables_and_keeps_text_as_text(strategies):
    html = strategies._repr_html_()
    places = [html.index(title) for title in tables(strategies)]
    assert places == sorted(places)
    odd = psgrun.run("minimize\n avg(matrix_a)\nBox: == 1", {"matrix_a": (["<i>"], [[1.0]])})
    assert "&lt;i&gt;" in odd._repr_html_()


def test_a_tuned_walk_ends_in_its_choice_and_its_position():
    text = """for {#past; #next; #k} = WalkForward(2, 1, matrix_r, by = month, final = 1)
    Problem: fit_#k, minimize
      cvar_risk(#level, #past)
    Constraint: == 1
      linear(ones(matrix_r))
    Tune: {#level} = Grid(0.5, 0.9, 4)
    Score: CrossValidation(2, #past)
      st_dev(#past)
    """
    study = psgrun.run(text, {"matrix_r": returns(129).set_axis(DAYS)})
    *_, problems, counts, (title, scores), (position, weights) = tables(study).items()
    assert problems[1][-1][2:4] == ["after", "2021-06-30"]
    assert counts[0] == "Chosen in the folds" and sum(int(n[-1]) for n in counts[1][1:]) == 4
    level = f"{float(study[-1].chosen['#level']):.7g}"
    assert title == f"Chosen for problem_fit_5: #level = {level}"
    assert [line[0] for line in scores if line[-1] == "chosen"] == [level]
    assert [float(n[1]) for n in scores[1:]] == pytest.approx(study[-1].tuning["score"].tolist())
    assert position == "The position to take, fitted up to 2021-06-30"
    assert {name: float(x) for name, x in weights[1:]} == pytest.approx(study[-1].point.to_dict())
