"""R squared, t statistics and p-values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import cli

from psgrun import linear_regression, load_model, predictive_least_squares

pytestmark = pytest.mark.filterwarnings("error")

FIXTURES = Path(__file__).parent / "fixtures"


def sample(rows=40):
    rng = np.random.default_rng(3)
    A = rng.normal(1, 1, (rows, 3))
    return A, 2 + A @ [1, 0, -0.4] + rng.normal(size=rows), rng.uniform(0.1, 3, rows)


def textbook(design, b, weights, centred):
    inverse = np.linalg.inv(design.T * weights @ design)
    x = inverse @ (design.T * weights @ b)
    misfit, freedom = weights @ (b - design @ x) ** 2, len(b) - len(x)
    t = x / np.sqrt(inverse.diagonal() * misfit / freedom)
    total = weights @ (b - centred * np.average(b, weights=weights)) ** 2
    return 1 - misfit / total, t, 2 * stats.t.sf(np.abs(t), freedom)


@pytest.mark.parametrize("rows", [40, 3000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_they_follow_the_textbook(rows, weighted, intercept):
    A, b, weights = sample(rows)
    fit = linear_regression(A, b, intercept, weights if weighted else None)
    design = np.column_stack([A, np.ones(rows)]) if intercept else A
    expected = textbook(design, b, weights if weighted else np.ones(rows), intercept)
    for found, value in zip((fit.r_squared, fit.t_statistics, fit.p_values), expected, strict=True):
        assert found == pytest.approx(value, rel=1e-8, abs=1e-300)


@pytest.mark.parametrize("dummies", [1, 2])
def test_columns_that_span_a_constant_count_as_an_intercept(dummies):
    A, b, _ = sample()
    A = np.column_stack([A, np.eye(dummies)[np.arange(len(b)) % dummies]])
    expected = textbook(A, b, np.ones(len(b)), centred=True)[0]
    assert linear_regression(A, b, intercept=False).r_squared == pytest.approx(expected)


def test_units_and_rows_of_weight_zero_change_nothing():
    A, b, weights = sample()
    plain = linear_regression(A[5:], b[5:], weights=weights[5:])
    weights[:5] = 0
    other = linear_regression(A * 1e-40, b * 1e90, weights=weights)
    assert other.r_squared == pytest.approx(plain.r_squared)
    assert other.p_values == pytest.approx(plain.p_values)


def test_what_is_undefined(tmp_path):
    A, b, _ = sample()
    assert linear_regression(A, np.full(len(b), 0.1)).r_squared is None
    exact = linear_regression(A[:4], b[:4])
    assert (exact.r_squared, exact.t_statistics, exact.p_values) == (1, None, None)
    (tmp_path / "t.csv").write_text("x,c,y\n1,5,2\n2,5,4\n3,5,6\n4,5,8\n")
    record = json.loads(cli("regress", tmp_path / "t.csv", "--target", "y", "--json").stdout)
    assert (record["r_squared"], record["p_values"][:2]) == (1, [0, None])


def test_a_selection_has_the_r_squared_of_its_columns():
    A, b, _ = sample()
    chosen = predictive_least_squares(A, b, intercept=True)
    assert chosen.r_squared == pytest.approx(linear_regression(A[:, chosen.columns], b).r_squared)


def test_the_command_and_a_model_of_format_1_give_them():
    table = pd.read_csv(FIXTURES / "desks.csv", index_col="id").to_numpy(float)
    design = np.column_stack([table[:, :3], np.ones(8)])
    r_squared, t, p = textbook(design, table[:, 3], np.ones(8), centred=True)
    old = load_model(FIXTURES / "linear_v1.json")
    assert [old.r_squared, *old.t_statistics, *old.p_values] == pytest.approx([r_squared, *t, *p])
    assert load_model(FIXTURES / "selection_v1.json").r_squared is None
    new = json.loads(cli("regress", FIXTURES / "desks.csv", "--json").stdout)
    found = [new["r_squared"], *new["t_statistics"], *new["p_values"]]
    assert found == pytest.approx([r_squared, *t, *p])
    shown = cli("regress", FIXTURES / "desks.csv").stdout
    assert f"R squared {r_squared:.6g}" in shown
    assert shown.splitlines()[3].split()[-2:] == [f"{t[0]:.4g}", f"{p[0]:.3g}"]
