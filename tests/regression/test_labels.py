"""Fits on tables with text, missing cells and labelled rows, against NumPy's lstsq."""

import json

import numpy as np
import pandas as pd
import pytest
from labelled import gains
from studies import cli

import psgrun


def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"Age": rng.normal(size=30), "Region": ["south", "North", "west"] * 10})
    table["Name"] = [f"person {k}" for k in range(30)]
    table["Member"] = rng.random(30) < 0.5
    return table.assign(y=table.Age + 5 * (table.Region == "west") + rng.normal(size=30) / 9)


def lstsq(table, target):
    design = pd.get_dummies(table.drop(columns="Name"), drop_first=True, dtype=float).astype(float)
    found = np.linalg.lstsq(design.assign(one=1), target)[0]
    return dict(zip(design, found, strict=False)), design @ found[:-1] + found[-1]


def test_text_of_few_levels_is_coded_and_the_model_keeps_them(tmp_path):
    table = people()
    A = table.drop(columns="y")
    coefficients, fitted = lstsq(A, table.y)
    psgrun.linear_regression(A, table.y).save(tmp_path / "m.json")
    model = psgrun.load_model(tmp_path / "m.json")
    assert dict(zip(model.names, model.coefficients, strict=True)) == pytest.approx(coefficients)
    assert model.levels == {"Region": ("North", "south", "west")}
    assert model.predict(A[2:3]) == pytest.approx(fitted[2:3].to_numpy())
    with pytest.raises(psgrun.InputError, match="'east', a level that is unknown"):
        model.predict(A.assign(Region="east"))
    chosen = psgrun.predictive_least_squares(A, table.y, intercept=True)
    assert chosen.names == ("Age", "Region_west")
    assert chosen.predict(A) == pytest.approx(table.y.to_numpy() - chosen.residuals)


def test_the_commands_code_text_and_drop_missing_rows(tmp_path):
    table, path, saved = people(), tmp_path / "t.csv", tmp_path / "m.json"
    table.loc[3, "Age"], table.loc[7, "Region"] = np.nan, None
    table.to_csv(path, index_label="rownames")
    done = cli("regress", path, "--target", "y")
    assert done.exit_code == 2 and ":5: error" in done.stderr and "--drop-missing" in done.stderr
    done = cli("regress", path, "--target", "y", "--drop-missing", "--json", "--save", saved)
    table = table.dropna()
    coefficients, fitted = lstsq(table.drop(columns="y"), table.y)
    assert json.loads(done.stdout)["coefficients"] == pytest.approx(coefficients)
    table.to_csv(path, index=False)
    lines = cli("predict", saved, path).stdout.splitlines()[1:]
    assert [float(line.split(",")[-1]) for line in lines] == pytest.approx(fitted.tolist())


def test_a_text_target_with_two_values_is_0_and_1(tmp_path):
    table = people()
    A, target = table.drop(columns="y"), table.y.gt(1).map({True: "yes", False: "no"})
    coefficients = lstsq(A, 1.0 * table.y.gt(1))[0]
    assert psgrun.linear_regression(A, target).coefficients == pytest.approx(
        [*coefficients.values()]
    )
    A.assign(y=target).to_csv(tmp_path / "t.csv", index=False)
    done = cli("regress", tmp_path / "t.csv", "--target", "y", "--json")
    assert json.loads(done.stdout)["coefficients"] == pytest.approx(coefficients)


@pytest.mark.parametrize(
    "index", [gains().index, pd.RangeIndex(24), list("abcdefghijklmnopqrstuvwx")]
)
def test_rows_are_matched_by_their_index(index):
    table = gains().set_axis(index)
    A, b, weights = table[["Bond"]], table.Gold, table.Equity.abs()
    expected = psgrun.linear_regression(A.to_numpy(), b.to_numpy(), weights=weights.to_numpy())
    found = psgrun.linear_regression(A, b[::-1], weights=weights.sample(frac=1, random_state=0))
    assert found.coefficients == pytest.approx(expected.coefficients)
    with pytest.raises(psgrun.InputError, match=r"A has '(2024-01-01|0|a)' and b does not"):
        psgrun.linear_regression(A[:-1], b[1:])
