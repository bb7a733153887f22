import json
import pickle

import numpy as np
import pandas as pd
import pytest
from studies import ASSETS, cvar, data, folds, grid, returns

import psgrun
from psgrun.output import summary


def held_out_cvars(points, level):
    parts = np.split(returns().to_numpy(), 3)
    return [cvar(-part @ point, level) for part, point in zip(parts, points, strict=True)]


def test_folds_line_up_under_the_calls_as_written(tmp_path):
    study = psgrun.run(folds(), data(), tmp_path)
    table = study.summary()
    assert list(table) == [
        *("problem", "status", "objective", "#train", "#test", "#k"),
        *("cvar_risk(0.8,#train)", "linear(matrix_one)", "cvar_risk_out(0.8,#test)"),
    ]
    assert table["#k"].tolist() == [1, 2, 3]
    assert table["#test"][1] == "takein(2,3,matrix_r)"
    points = [result.coordinates for result in study]
    assert table["cvar_risk_out(0.8,#test)"].tolist() == pytest.approx(held_out_cvars(points, 0.8))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "summary.csv"), table, check_exact=True)
    written = pd.read_csv(tmp_path / "points.csv")
    pd.testing.assert_frame_equal(written, study.points(), check_exact=True)
    assert np.array_equal(written[ASSETS], points)


def test_each_setting_has_in_sample_beside_held_out():
    study = psgrun.run(grid(), data())
    scores = study.cross_validation().query("function == 'cvar_risk(#level,matrix_r)'")
    assert scores["#level"].tolist() == [0.7, 0.9]
    for _, line in scores.iterrows():
        fits = [study[f"problem_fit_{line['#n']}_{k}"] for k in (1, 2, 3)]
        expected = {
            "in_sample": [fit.objective for fit in fits],
            "held_out": held_out_cvars([fit.coordinates for fit in fits], line["#level"]),
        }
        for sample, values in expected.items():
            assert line[f"{sample}_mean"] == pytest.approx(np.mean(values))
            assert line[f"{sample}_se"] == pytest.approx(np.std(values, ddof=1) / 3**0.5)
        assert (line["model"], line["folds"], line["failed"]) == ("problem_fit_*", 3, 0)


def test_two_models_in_one_cycle_are_not_mixed():
    second = "Problem: even_#k\n avg(#train)\nValue:\n cvar_risk(0.8, #test)\nBox: == 0.25\nend for"
    scores = psgrun.run(folds().replace("end for", second), data()).cross_validation()
    lines = scores.query("function == 'cvar_risk(0.8,matrix_r)'").set_index("model")
    assert list(lines.index) == ["problem_fit_*", "problem_even_*"]
    expected = np.mean(held_out_cvars([np.full(3, 0.25)] * 3, 0.8))
    assert lines["held_out_mean"]["problem_even_*"] == pytest.approx(expected)


def test_a_failed_fold_is_counted_and_shown():
    statement = """for {#train; #test; #k} = CrossValidation(3, matrix_r)
    Problem: fit_#k
      avg(#train)
    Constraint: <= 1.5
      max_risk(#train)
    Value:
      avg(#test)
    Box: == -1
    """
    study = psgrun.run(statement, {"matrix_r": (["x"], np.array([[0.0], [1.0], [2.0]]))})
    assert [result.status for result in study] == ["infeasible", "infeasible", "optimal"]
    line = study.cross_validation().iloc[0]
    assert (line["folds"], line["failed"], line["held_out_mean"]) == (3, 2, pytest.approx(2))
    assert "3 problems: 2 infeasible, 1 optimal" in repr(study)
    assert not study.succeeded


def test_members_of_a_function_set_each_get_a_column():
    statement = "calculate\nPoint: point_p\nValue:\n cvar_risk(vector_levels, matrix_r)"
    given = data() | {"vector_levels": [0.5, 0.9], "point_p": dict.fromkeys(ASSETS, 1.0)}
    values = psgrun.run(statement, given).summary().iloc[0, 3:]
    losses = -returns().sum(axis=1)
    assert values.tolist() == pytest.approx([cvar(losses, 0.5), cvar(losses, 0.9)])


def test_points_with_little_in_common_are_listed_by_entry(monkeypatch):
    monkeypatch.setattr(summary, "_MOST_EMPTY_CELLS", 1)
    statement = "for {#k} = {1}, {2}\nProblem: p#k\n variable(x#k)\nBox: >= #k"
    entries = psgrun.run(statement).points().to_numpy().tolist()
    assert entries == [["problem_p1", "x1", 1], ["problem_p2", "x2", 2]]


def test_a_long_run_prints_a_short_table():
    header = "for {#train; #test; #k} = CrossValidation(300, matrix_r)\n"
    study = psgrun.run(header + "calculate\nValue:\n avg(#test)", data(300))
    assert len(repr(study).splitlines()) < 35
    assert "... 294 more" in repr(study)
    assert study._repr_html_().count("<tr") < 35
    assert len(study.summary()) == 300


def test_a_study_pickles_without_its_data():
    study = psgrun.run(folds(), data(3000))
    content = pickle.dumps(study)
    assert len(content) < 3000 * 3 * 8  # the record has two numbers a row, and the data three
    pd.testing.assert_frame_equal(pickle.loads(content).summary(), study.summary())


@pytest.mark.parametrize(
    "split",
    [
        "CrossValidation(3, matrix_r)",
        "CrossValidation(4, matrix_r, gap = 2)",
        "CrossValidation(4, matrix_r, shuffle = 1)",
        "WalkForward(20, 15, matrix_r)",
    ],
)
def test_the_manifest_has_each_folds_rows(tmp_path, split):
    """Row j has the loss j, so the loss vectors say which rows a part holds."""
    statement = f"for {{#a; #b}} = {split}\ncalculate\nValue:\n L_a(#a)\n L_b(#b)"
    matrix = pd.DataFrame({"x": 0.0, "scenario_benchmark": np.arange(1.0, 61)})
    study = psgrun.run(statement, {"matrix_r": matrix}, tmp_path)
    recorded = json.loads((tmp_path / "study.json").read_text())["folds"]
    for result, (_, row) in zip(study, study.summary().iterrows(), strict=True):
        for part in "ab":
            spans = [span.split("-") for span in recorded[row[f"#{part}"]].split(",")]
            rows = [j for span in spans for j in range(int(span[0]), int(span[-1]) + 1)]
            assert rows == result.vectors[f"vector_l_{part}"].tolist()


def test_a_short_table_of_settings_shows_the_best():
    settings = ", ".join(f"{{{abs(n - 27)}; {n}}}" for n in range(60))
    statement = f"""for {{#x; #n}} = {settings}
    for {{#train; #test}} = CrossValidation(2, matrix_r)
    minimize
      avg(#test)
    Box: == #x
    """
    study = psgrun.run(statement, {"matrix_r": (["x"], -np.ones((2, 1)))})
    means = repr(study).partition("\n\n")[0].splitlines()
    assert ["0", "27", "0", "0", "0", "2"] in map(str.split, means)
    assert len(means) < 30


def test_notes_on_the_data_reach_the_study_and_its_results():
    study = psgrun.run(folds(), data() | {"matrix_r": returns().assign(date=range(60))})
    (note,) = study.notes
    assert "'date'" in note and note in study[0].notes


def test_settings_inside_a_split_may_name_its_parts():
    statement = """for {#train; #test} = WalkForward(30, 10, matrix_r)
    for {#f} = {avg(#test)}, {max_risk(#test)}
    minimize
      #f
    Box: == 1
    """
    scores = psgrun.run(statement, data()).cross_validation()
    losses = -returns().sum(axis=1).to_numpy()[30:].reshape(3, 10)
    assert scores["#f"].tolist() == ["avg(#test)", "max_risk(#test)"]
    assert scores["held_out_mean"].tolist() == pytest.approx([losses.mean(), losses.max(1).mean()])
