"""`previous`, `start`, `cost` and `final`, against a loop over SciPy's linear programs."""

import numpy as np
import pandas as pd
import pytest
from studies import ASSETS, contents, cvar, returns
from walks import dated, least_cvar

import psgrun
from psgrun import InputError

NOW = pd.Series([0.2, 0.3, 0.5], ASSETS)


def walk(options="", lengths="30, 10", matrix="matrix_r", tag="#k"):
    return f"""
for {{#past; #next; #k}} = WalkForward({lengths}, {matrix}{options})
Problem: fit_{tag}, minimize
  cvar_risk(0.8, #past)
Constraint: budget, == 1
  linear(ones(#next))
Constraint: trading, <= 0.1
  turnover(previous, ones(matrix_r))
Value:
  cvar_risk(0.9, #next) avg(#past)
Box: >= 0
end for
"""


def chain(windows, start=None):
    points = []
    for rows in windows:
        points.append(start := least_cvar(rows, 0.8, start, 0.1))
    return np.array(points)


def points(study):
    return study.points()[ASSETS].to_numpy()


@pytest.mark.parametrize("start", [None, NOW])
def test_each_pass_trades_from_the_one_before_and_pays_for_it(start):
    frame = returns(65)
    options = ", cost = 0.01, final = 1" + ", start = point_now" * (start is not None)
    study = psgrun.run(walk(options), {"matrix_r": frame, "point_now": NOW})
    windows = [frame[first : first + 30] for first in (0, 10, 20, 30, 35)]
    expected = chain(windows, None if start is None else start.to_numpy())
    np.testing.assert_allclose(points(study), expected, atol=1e-7)

    before = np.vstack([expected[0] if start is None else start, expected[:3]])
    trades = np.abs(expected[:4] - before).sum(axis=1)
    gains = (frame[30:].to_numpy() * expected[:4].repeat(10, axis=0)[:35]).sum(axis=1)
    gains[::10] -= 0.01 * trades
    np.testing.assert_allclose(study.held_out().iloc[:, 0], gains, atol=1e-9)
    table = study.cross_validation().dropna(subset="held_out_pooled")
    assert table.held_out_pooled.item() == pytest.approx(cvar(-gains, 0.9))
    assert table.folds.item() == 4
    assert study.performance().turnover.item() == pytest.approx(trades[start is None :].mean())
    summary = study.summary()
    assert summary["turnover(previous,ones(matrix_r))"].notna().sum() == 4 + (start is not None)
    assert summary["cvar_risk(0.9,#next)"].notna().tolist() == [True] * 4 + [False]
    assert summary["#next"].notna().tolist() == [True] * 4 + [False]
    assert summary["avg(#past)"].notna().all()


def test_a_long_window_is_screened_from_the_previous_point():
    frame = returns(1500, seed=2)
    study = psgrun.run(
        walk(", start = point_now", "1300, 100"), {"matrix_r": frame, "point_now": NOW}
    )
    expected = chain([frame[:1300], frame[100:1400]], NOW.to_numpy())
    np.testing.assert_allclose(points(study), expected, atol=1e-7)


def test_windows_follow_the_calendar():
    frame = dated(130)
    study = psgrun.run(walk(", by = month, final = 1", "3, 1"), {"matrix_r": frame})
    windows = [frame[f"2021-0{month}" : f"2021-0{month + 2}"] for month in range(1, 6)]
    np.testing.assert_allclose(points(study), chain(windows), atol=1e-7)
    assert study.held_out().index.equals(frame["2021-04":].index)
    assert (study.rows[-1].is_final, study.rows[-1].fit_period[1]) == (True, "2021-07-02")


def test_each_folds_file_runs_alone(tmp_path):
    data = {"matrix_r": returns(50)}
    study = psgrun.run(walk(", final = 1"), data, tmp_path)
    first, second, final = ((tmp_path / f"{result.name}.txt").read_text() for result in study)
    assert "turnover" not in first
    assert "trading" not in first
    assert "turnover(point_problem_fit_1," in second
    assert "0.9" not in final
    for result in study:
        (alone,) = psgrun.run(tmp_path / f"{result.name}.txt", data)
        assert alone.functions == result.functions
    assert psgrun.verify(tmp_path, data).ok


def test_a_delisted_holding_is_sold_outside_the_limit():
    frame = returns(60, seed=1)
    frame.loc[35:, "bond"] = np.nan
    text = "matrix_l = listed(matrix_r)" + walk(", cost = 0.01", matrix="matrix_l")
    study = psgrun.run(text, {"matrix_r": frame})
    first, second, _ = points(study)
    assert 0.1 < first[0] < 0.9
    rest = least_cvar(frame.iloc[10:40, 1:], 0.8, first[1:] / first[1:].sum(), 0.1)
    np.testing.assert_allclose(second, [0, *rest], atol=1e-7)
    gain = frame.iloc[40, 1:] @ rest - 0.01 * np.abs(second - first).sum()
    assert study.held_out().iloc[10, 0] == pytest.approx(gain)


def test_a_walk_starts_afresh_once_all_that_it_held_has_left():
    frame = returns(50)
    frame.loc[35:, "bond"] = np.nan
    study = psgrun.run(walk(matrix="listed(matrix_r)"), {"matrix_r": frame})
    expected = [[1, 0, 0], [0, *least_cvar(frame.iloc[10:40, 1:], 0.8)]]
    np.testing.assert_allclose(points(study), expected, atol=1e-7)


def test_a_window_too_short_for_its_own_ratio_counts_in_the_pooled_one():
    text = walk().replace("cvar_risk(0.9, #next)", "ratio(avg_g(#next), st_dev(#next))")
    study = psgrun.run(text, {"matrix_r": returns(41)})
    gains = study.held_out().iloc[:, 0]
    assert (study.succeeded, len(gains)) == (True, 11)
    pooled = study.cross_validation().held_out_pooled.dropna().item()
    assert pooled == pytest.approx(gains.mean() / gains.std(ddof=0))


def test_chains_of_settings_stay_apart_whoever_solves_them(tmp_path):
    data = {"matrix_r": returns(50)}
    text = f"for {{#w}} = {{30}}, {{20}}{walk(lengths='#w, 10', tag='#w_#k')}end for"
    study = psgrun.run(text, data, tmp_path / "one", jobs=1)
    shorter = chain([data["matrix_r"][first : first + 20] for first in (0, 10, 20)])
    np.testing.assert_allclose(points(study)[2:], shorter, atol=1e-7)
    psgrun.run(text, data, tmp_path / "two", jobs=2)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_previous_follows_a_problem_through_an_inner_cycle_and_stands_in_a_box():
    text = """
for {#past; #next; #k} = WalkForward(10, 10, matrix_r)
for {#part; #n} = {#past; 1}, {columns(bond, gold, #past); 2}
Problem: fit_#k_#n, minimize
  meansquare_err(benchmark(bond, #part))
Box: >= previous, <= 5
Solver: init_point = previous
end for
end for"""
    problems = psgrun.check(text, {"matrix_r": returns(30)}).problems
    assert [p.needs for p in problems] == [(), (), ("problem_fit_1_1",), ("problem_fit_1_2",)]
    assert [problem.box.upper for problem in problems] == [5] * 4


def test_a_problem_that_only_reports_turnover_starts_with_the_second_pass():
    report = "Problem: trade_#k, calculate\nPoint: point_problem_fit_#k\n"
    report += "turnover(previous, ones(#past))"
    study = psgrun.run(walk().replace("end for", report), {"matrix_r": returns(50)})
    assert [result.name[8:] for result in study] == ["fit_1", "fit_2", "trade_2"]
    traded = (study[1].point - study[0].point).abs().sum()
    assert list(study[2].functions.values()) == [pytest.approx(traded)]


def test_a_column_may_be_named_previous():
    frame = returns(30).rename(columns={"gold": "previous"})
    assert psgrun.run(
        "minimize\n meansquare_err(benchmark(previous, matrix_r))", {"matrix_r": frame}
    )


def test_a_final_pass_has_no_problem_that_only_scores():
    text = """
for {#past; #next; #k} = WalkForward(20, 10, matrix_r, final = 1, expanding = 1)
Problem: fit_#k, minimize
  meansquare_err(benchmark(bond, #past))
Problem: score_#k, calculate
Point: point_problem_fit_#k
  meansquare_err(benchmark(bond, #next))
end for"""
    problems = psgrun.check(text, {"matrix_r": returns(30)}).problems
    assert [p.name for p in problems] == ["problem_fit_1", "problem_score_1", "problem_fit_2"]
    assert "rows(1,30,matrix_r)" in problems[-1].text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (walk().replace("WalkForward(30, 10,", "CrossValidation(3,"), "only inside a WalkForward"),
        ("minimize\n turnover(previous, ones(matrix_r))", "only inside a WalkForward"),
        (walk(", cost = -1"), "cost must be 0 or more"),
        (walk(", final = 2"), "final must be a whole number from 0 to 1"),
        (walk(", start = now"), "expected a point"),
        (walk(", start = point_gone"), "point_gone"),
        (
            "for {#a; #b} = WalkForward(30, 10, matrix_r)\ncalculate\nPoint: previous\n avg(#b)",
            "no previous point",
        ),
    ],
)
def test_misuse_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        psgrun.check(text, {"matrix_r": returns()})
