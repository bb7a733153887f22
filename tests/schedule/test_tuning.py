"""`Tune:` and `Score:`, against loops over SciPy's linear programs and NumPy's ridge fits."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import ASSETS, cli, contents, cvar, returns, saved
from walks import least_cvar

import psgrun
from psgrun import InputError
from psgrun.output.folder.layout import digest

LEVELS = (0.3, 0.6, 0.9)


def tuned(matrix="matrix_r", name="fit", more="", score="cvar_risk(0.8, {})", tune=None):
    return f"""
Problem: {name}, minimize
  cvar_risk(#level, {matrix})
Constraint: budget, == 1
  linear(ones(matrix_r))
{more}
Tune: {tune or "{#level} = {0.3}, {0.6}, {0.9}"}
Score: CrossValidation(3, {matrix})
  {score.format(matrix)}
Box: >= 0
"""


TRADING = "Constraint: trading, <= 0.1\n  turnover(previous, ones(matrix_r))"


def nested(split="WalkForward(30, 10, matrix_r, final = 1)", more=TRADING):
    body = tuned("#past", "fit_#k", more)
    return f"for {{#past; #next; #k}} = {split}{body}Value: cvar_risk(0.8, #next)\nend for\n"


def held_out_gains(gains, level):
    parts = np.array_split(np.arange(len(gains)), 3)
    return np.concatenate([gains[p] @ least_cvar(np.delete(gains, p, 0), level) for p in parts])


def scores(gains):
    return [cvar(-held_out_gains(np.asarray(gains), level), 0.8) for level in LEVELS]


def test_the_best_pooled_score_wins_and_is_fitted_on_all_rows():
    frame = returns(62)
    study = psgrun.run(tuned(), {"matrix_r": frame})
    (result,), expected = study, scores(frame)
    best = LEVELS[np.argmin(expected)]
    np.testing.assert_allclose(result.tuning.score, expected, rtol=1e-7)
    assert result.tuning["#level"].tolist() == list(LEVELS)
    assert result.chosen == {"#level": str(best)}
    np.testing.assert_allclose(result.point, least_cvar(frame, best), atol=1e-7)
    assert study.summary()["#level"].item() == best


def test_a_ratio_is_pooled_and_may_be_maximized():
    frame = returns()
    text = tuned(score="ratio(avg_g({0}), st_dev({0}))").replace("Score:", "Score: maximize,")
    (result,) = psgrun.run(text, {"matrix_r": frame})
    gains = [held_out_gains(frame.to_numpy(), level) for level in LEVELS]
    expected = [one.mean() / one.std() for one in gains]
    np.testing.assert_allclose(result.tuning.score, expected, rtol=1e-6)
    assert result.chosen == {"#level": str(LEVELS[np.argmax(expected)])}


def test_several_lines_give_every_combination_and_other_calls_keep_their_mean():
    frame = returns(40) * 100
    text = """
minimize
  meansquare_err(benchmark(tech, matrix_r)) + #a*quadratic(#m)
Tune: {#a; #n} = LogGrid(0.01, 100, 3)
Tune: {#m} = {matrix_i}, {matrix_j}
Score: CrossValidation(4, matrix_r)
  meansquare_err(benchmark(tech, matrix_r))
  2*variable(bond)
"""
    squares = {"matrix_i": np.eye(2), "matrix_j": np.diag([1.0, 9.0])}
    data = {name: pd.DataFrame(one, columns=ASSETS[:2]) for name, one in squares.items()}
    (result,) = psgrun.run(text, data | {"matrix_r": frame})
    x, y, expected = frame.iloc[:, :2].to_numpy(), frame.tech.to_numpy(), []
    for weight in (0.01, 1, 100):
        for square in squares.values():
            expected.append(0.0)
            for part in np.split(np.arange(40), 4):
                a, b = np.delete(x, part, 0), np.delete(y, part)
                fit = np.linalg.solve(a.T @ a / 30 + weight * square, a.T @ b / 30)
                expected[-1] += (np.mean((y[part] - x[part] @ fit) ** 2) + 2 * fit[0]) / 4
    np.testing.assert_allclose(result.tuning.score, expected, rtol=1e-7)
    assert result.tuning.columns.tolist() == ["#a", "#n", "#m", "score", "failed"]
    assert result.tuning["#n"].tolist() == [1, 1, 2, 2, 3, 3]


def capped(caps):
    text = tuned(tune=f"{{#cap}} = {caps}").replace("#level", "0.8")
    return psgrun.run(text.replace(">= 0", ">= 0, <= #cap"), {"matrix_r": returns()})[0]


def test_a_candidate_with_a_failed_fold_is_out_and_the_first_among_equals_wins():
    result = capped("{0.2}, {3}, {2}, {4}")
    assert result.chosen == {"#cap": "3"}
    assert result.tuning.failed.tolist() == [3, 0, 0, 0]
    assert result.tuning.score.isna().tolist() == [True, False, False, False]
    assert (
        "1 of 4 candidates are out; for #cap = 0.2, inner fold 1 is infeasible" in result.notes[0]
    )
    assert not any("end of" in note for note in result.notes)
    result = capped("{0.1}, {0.2}")
    assert (result.status, result.chosen, result.point) == ("failed", {}, None)


def test_a_winner_at_the_end_of_a_grid_gets_a_note():
    assert "#cap = 0.5 is at the upper end of its grid" in capped("Grid(0.1, 0.5, 3)").notes[-1]


@pytest.mark.parametrize(
    ("grid", "items"),
    [
        ("Grid(0.1, 0.5, 5)", ["0.1", "0.2", "0.3", "0.4", "0.5"]),
        ("Grid(1, -1, 4)", ["1", "0.3333333333333333", "-0.3333333333333333", "-1"]),
        ("LogGrid(1e-5, 10, 4), {7; 5}", ["1e-05", "0.001", "0.1", "10", "7"]),
        ("LogGrid(1, 2, 3)", ["1", "1.4142135623730951", "2"]),
    ],
)
def test_a_grid_stands_for_tuples_in_a_cycle(grid, items):
    text = f"for {{#v; #n}} = {grid}\nProblem: p#n, calculate\n  #v*variable(x)\nend for"
    found = [problem.steps[0].items for problem in psgrun.check(text).problems]
    assert found == [(item, str(number)) for number, item in enumerate(items, 1)]


def test_inside_a_walk_the_inner_folds_trade_freely_and_each_file_tunes_alone(tmp_path):
    data = {"matrix_r": returns(50)}
    study, previous = psgrun.run(nested(), data, tmp_path), None
    for result, first in zip(study, (0, 10, 20), strict=True):
        window = data["matrix_r"][first : first + 30]
        np.testing.assert_allclose(result.tuning.score, scores(window), rtol=1e-7)
        previous = least_cvar(window, float(result.chosen["#level"]), previous, 0.1)
        np.testing.assert_allclose(result.point, previous, atol=1e-7)
        (alone,) = psgrun.run(tmp_path / f"{result.name}.txt", data)
        assert (alone.trials, alone.functions) == (result.trials, result.functions)
    assert study.held_out().shape == (20, 1)
    assert psgrun.verify(tmp_path, data).ok


def test_a_term_leaves_a_line_that_also_has_a_tuned_name(tmp_path):
    text = nested(more="").replace(
        "(#level, #past)", "(#level, #past) + 0.01*turnover(previous, ones(matrix_r))"
    )
    data = {"matrix_r": returns(40)}
    for result in psgrun.run(text, data, tmp_path):
        (alone,) = psgrun.run(tmp_path / f"{result.name}.txt", data)
        assert (alone.trials, alone.functions) == (result.trials, result.functions)
    assert "turnover" not in (tmp_path / "problem_fit_1.txt").read_text()


def test_a_note_says_that_a_turnover_limit_cannot_be_tuned():
    text = nested().replace("(#level,", "(0.8,").replace("<= 0.1", "<= #level")
    second = psgrun.run(text, {"matrix_r": returns(40)})[1]
    assert "cannot tell the candidates apart" in second.notes[-1]


def test_a_tuned_name_may_start_like_a_cycles():
    text = nested("CrossValidation(2, matrix_r)", "").replace("#level", "#kappa")
    assert list(psgrun.run(text, {"matrix_r": returns()})[0].chosen) == ["#kappa"]


def test_a_variable_that_is_not_listed_is_out_of_the_inner_folds_too():
    frame = returns()
    frame.loc[:5, "bond"] = np.nan
    (result,) = psgrun.run(tuned("listed(matrix_r)"), {"matrix_r": frame})
    np.testing.assert_allclose(result.tuning.score, scores(frame[ASSETS[1:]]), rtol=1e-7)


def test_the_folder_is_the_same_however_it_is_run(tmp_path):
    statement = saved(tmp_path, nested(), {"matrix_r": returns(40)})
    assert cli("run", statement, "--out", tmp_path / "one", "--jobs", 1).exit_code == 0
    before = contents(tmp_path / "one")
    table = pd.read_csv(tmp_path / "one/tuning_problem_fit_1.csv")
    np.testing.assert_allclose(table.score, scores(returns(40)[:30]), rtol=1e-7)
    chosen = f"\nChosen: #level = {table['#level'][table.score.idxmin()]}\n"
    assert chosen.encode() in before["solution_problem_fit_1.txt"]
    study = psgrun.run(statement, out=tmp_path / "one", resume=True)
    assert (study.resumed, contents(tmp_path / "one")) == (2, before)
    statement.write_text(nested().replace("{0.6}", "{0.7}"))
    assert psgrun.run(statement, out=tmp_path / "one", resume=True).resumed == 0


def test_workers_tune_as_this_process_does(tmp_path):
    data, text = {"matrix_r": returns()}, nested("CrossValidation(2, matrix_r)", "")
    for jobs in (1, 2):
        psgrun.run(text, data, tmp_path / str(jobs), jobs)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_verify_checks_the_choice_against_its_table(tmp_path):
    data = {"matrix_r": returns()}
    (result,) = psgrun.run(tuned(), data, tmp_path)
    worst, name = repr(float(result.tuning.score.max())), "tuning_problem_fit.csv"
    (tmp_path / name).write_text(text := (tmp_path / name).read_text().replace(worst, "-1.0"))
    manifest = json.loads((tmp_path / "study.json").read_text().replace(worst, "-1.0"))
    manifest["problems"][0]["files"][name] = digest(name, text.encode())
    (tmp_path / "study.json").write_text(json.dumps(manifest))
    (difference,) = psgrun.verify(tmp_path, data).differences
    assert "not the best candidate" in difference


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2), st.integers(0, 1000), st.booleans(), st.sampled_from([0.1, 1, 100]))
def test_later_rows_never_change_a_folds_point_or_choice(fold, seed, delisted, scale):
    frame, end = returns(60), 30 + 10 * fold
    text = nested("WalkForward(30, 10, listed(matrix_r), cost = 0.01)")
    other = frame.copy()
    other[end:] = scale * returns(60, seed + 1)[end:]
    if delisted:
        other.iloc[end + seed % 10 :, seed % 3] = np.nan
    ours, theirs = (psgrun.run(text, {"matrix_r": one})[fold] for one in (frame, other))
    assert ours.chosen == theirs.chosen
    np.testing.assert_allclose(ours.tuning.score, theirs.tuning.score, rtol=1e-9)
    np.testing.assert_allclose(ours.point, theirs.point, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (nested().replace("(3, #past)", "(3, matrix_r)"), "do not fit on it"),
        (tuned().replace("(#level, matrix_r)", "(#level, rows(1, 9, matrix_r))"), "do not fit"),
        (nested().replace("(0.8, #past)", "(0.8, #next)"), "no term of Score: uses"),
        (nested().replace("(0.8, #past)", "(0.8, #past) avg(#next)"), "may use no rows"),
        (tuned(score="avg_g({})"), "Score: maximize, crossvalidation(3, matrix_r)"),
        (tuned(score="-st_dev({})"), "may well be better"),
        (tuned(score="ratio(avg({0}), st_dev({0}))"), "may well be better"),
        (tuned(score="L({})"), "gives a"),
        (tuned(score=""), "the score has no terms"),
        (tuned(name="fit_#level", tune="{#level} = {0}, {1}"), "name cannot depend"),
        (tuned().replace("minimize", "calculate"), "cannot be tuned"),
        (re.sub("Score.*\n.*", "", tuned()), "needs a Score:"),
        (re.sub("Tune.*", "", tuned()).replace("#level", "0.5"), "no candidates"),
        (tuned(tune="#level = 0.5"), "write: Tune: {#a; #b}"),
        (tuned(tune="{#level} = LogGrid(0, 1, 3)"), "same sign"),
        (tuned(tune="{#level} = Grid(0, 1)"), "takes 3 arguments"),
        (tuned(tune="{#level} = Grid(0, 1, 1000)\nTune: {#b} = Grid(0, 1, 1000)"), "limit of"),
        (tuned(tune="{#level} = {0.5}\nTune: {#level} = {1}"), "in use here already"),
        (
            tuned().replace(
                "CrossValidation(3, matrix_r)", "WalkForward(9, 9, matrix_r, final = 1)"
            ),
            "no meaning",
        ),
    ],
)
def test_misuse_is_refused(text, message):
    with pytest.raises(InputError) as raised:
        psgrun.check(text, {"matrix_r": returns()})
    assert message in str(raised.value)


def test_to_cvxpy_refuses_a_tuned_problem_by_name():
    with pytest.raises(InputError, match="problem_fit has no cvxpy model: it is tuned"):
        psgrun.to_cvxpy(tuned(), {"matrix_r": returns()})
