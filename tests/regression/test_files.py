"""Saved models, and the commands regress and predict."""

import csv
import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from psgrun import InputError, linear_regression, load_model, predictive_least_squares
from psgrun.cli import main

FIXTURES = Path(__file__).parent / "fixtures"
TABLE = FIXTURES / "desks.csv"
FRAME = pd.read_csv(TABLE, index_col="id")
A, B = FRAME.iloc[:, :3], FRAME["scenario_benchmark"]


def psgrun(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def numpy_fit(columns, b=B):
    design = np.column_stack([FRAME[columns], np.ones(8)])
    coefficients = np.linalg.lstsq(design, b)[0]
    return coefficients, design @ coefficients


@pytest.mark.parametrize("method", [linear_regression, predictive_least_squares])
@pytest.mark.parametrize("data", [(A, B), (np.eye(8), B), (A, 0 * B)])
def test_models_reload_bit_for_bit(tmp_path, method, data):
    fit = method(*data)
    fit.save(tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert type(loaded) is type(fit)
    for field in fields(fit):
        ours, theirs = getattr(fit, field.name), getattr(loaded, field.name)
        if isinstance(ours, np.ndarray):
            ours, theirs = ((x.shape, x.dtype, x.tobytes()) for x in (ours, theirs))
        assert ours == theirs


@pytest.mark.parametrize(
    ("name", "columns"), [("linear", ["Rate", "S&P 500", "Flag"]), ("selection", ["Rate"])]
)
def test_version_1_still_opens(name, columns):
    model = load_model(FIXTURES / f"{name}_v1.json")
    assert model.predict(FRAME) == pytest.approx(numpy_fit(columns)[1])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "invalid JSON"),
        (lambda text: "[" * 100_000, "not a model"),
        (lambda text: "[]", "not a saved model"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3"),
        (lambda text: text.replace('"coefficients": [', '"coefficients": [1, '), "checksum"),
    ],
)
def test_damaged_models(tmp_path, damage, cause):
    (tmp_path / "model.json").write_text(damage((FIXTURES / "linear_v1.json").read_text()))
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "model.json")


def test_regress_prints_a_table_and_json():
    expected = numpy_fit(["Rate", "S&P 500", "Flag"])[0]
    shown = psgrun("regress", TABLE)
    assert f"{expected[0]:.8f}"[:-1] in shown.stdout
    assert "leave-one-out" in shown.stdout
    assert "leverage 1: row 4" in shown.stderr
    record = json.loads(psgrun("regress", TABLE, "--json").stdout)
    assert list(record["coefficients"]) == ["Rate", "S&P 500", "Flag"]
    assert [*record["coefficients"].values(), record["intercept"]] == pytest.approx(expected)
    assert (record["defective_rows"], record["loo_residuals"][3]) == ([3], None)


def test_target_and_weights(tmp_path):
    (tmp_path / "t.csv").write_text("Y,x,scenario_probability\n1,1,0.5\n3,2,0.25\n2,4,0.25\n")
    shown = psgrun("regress", tmp_path / "t.csv", "--target", "Y", "--no-intercept", "--json")
    assert json.loads(shown.stdout)["coefficients"] == {"x": pytest.approx(4 / 5.5)}


def test_predict_matches_names_and_keeps_text_as_text(tmp_path):
    model, new = tmp_path / "model.json", tmp_path / "new.csv"
    assert "leave-one-out" not in psgrun("regress", TABLE, "--select", "--save", model).stdout
    new.write_text("scenario_benchmark,RATE,id,other\n,1.5,007,1\n,2.5,=1+1,2\n")
    header, *rows = csv.reader(psgrun("predict", model, new).stdout.splitlines())
    assert (header, [row[0] for row in rows]) == (["id", "prediction"], ["007", "'=1+1"])
    assert [float(row[1]) for row in rows] == pytest.approx(numpy_fit(["Rate"])[1][:2])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["regress", "t.csv", "--save", "./t.csv", "--target", "y"], "overwrite the input"),
        (["regress", "t.csv", "--save", "no/m.json", "--target", "y"], "cannot write"),
        (["regress", "t.csv"], "no column 'scenario_benchmark'"),
        (["regress", "t.csv", "--seed", "1"], "needs --select"),
        (["regress", TABLE, "--select", "--samplesize", "2"], "samplesize must be"),
        (["predict", "absent.json", "t.csv"], "cannot read the model"),
        (["predict", FIXTURES / "linear_v1.json", "t.csv"], "needs columns 'rate'"),
    ],
)
def test_refusals(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(text := "x,y\n1,2\n2,3\n4,4\n")
    shown = psgrun(*arguments)
    assert (shown.exit_code, shown.stdout) == (2, "")
    assert cause in shown.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_predict_refuses_a_row_of_totals(tmp_path):
    (tmp_path / "new.csv").write_text("id,rate\na,1\nb,2\nTotal,3\n")
    shown = psgrun("predict", FIXTURES / "selection_v1.json", tmp_path / "new.csv")
    assert shown.exit_code == 2
    assert "row of totals" in shown.stderr
