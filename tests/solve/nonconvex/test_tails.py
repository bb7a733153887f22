"""VaR and probabilities on many rows, on pairs, with unequal probabilities and without a Box."""

import numpy as np
import pytest
from tables import INVESTED, matrix, returns, solve

from psgrun.solve.model.affine import PairLoss

BUDGET = "Constraint: == 1\n linear(matrix_ones)\n"
SEGMENT = np.linspace([0, 1], [1, 0], 4001)  # the portfolios of two assets
STATEMENTS = {
    "var": "minimize\n var_risk(0.9, matrix_r)\n",
    "probability": "minimize\n pr_pen(0.01, matrix_r)\n",
    "joint": "minimize\n prmulti_pen(0.01, matrix_r, matrix_s)\n",
    "sum": "minimize\n var_risk(0.9, matrix_r)\n 0.5 * st_dev(matrix_r)\n",
}


def interpolated(losses, p, level):
    order = np.argsort(losses, kind="stable")
    return np.interp(level, np.cumsum(p[order]), losses[order])


@pytest.mark.parametrize("kind", STATEMENTS)
def test_many_rows_do_as_well_as_a_fine_grid(kind):
    rng = np.random.default_rng(1)
    first, second = returns(rng, 2000, 2), returns(rng, 2000, 2)
    losses = -first @ SEGMENT.T
    values = {
        "var": lambda: np.sort(losses, axis=0)[1799],
        "probability": lambda: (losses > 0.01).mean(axis=0),
        "joint": lambda: (np.maximum(losses, -second @ SEGMENT.T) > 0.01).mean(axis=0),
        "sum": lambda: np.sort(losses, axis=0)[1799] + 0.5 * losses.std(axis=0),
    }[kind]()
    data = {"matrix_r": matrix(first), "matrix_s": matrix(second), "matrix_ones": matrix([1, 1])}
    assert solve(STATEMENTS[kind] + INVESTED, **data).objective <= values.min() * 1.001


@pytest.mark.parametrize(("losses", "positions"), [(1e6, 1.0), (1e-5, 1e4)])
def test_other_units_give_the_same_point(losses, positions):
    values = returns(np.random.default_rng(2), 3000, 6)
    plain, scaled = (
        solve(
            STATEMENTS["var"] + INVESTED.replace("== 1", f"== {b}"),
            matrix_r=matrix(a * values),
            matrix_ones=matrix(np.ones(6)),
        )
        for a, b in ((1, 1), (losses, positions))
    )
    assert scaled.point.to_numpy() / positions == pytest.approx(plain.point.to_numpy(), abs=1e-7)


@pytest.fixture
def classes(monkeypatch):
    """Two classes of normal scores, whose pairs may not be listed."""
    for name in ("values", "probability"):
        monkeypatch.setattr(PairLoss, name, property(lambda _: pytest.fail("pairs were listed")))
    rng = np.random.default_rng(3)
    first, second = rng.normal([1, 0.4], [1, 2], (300, 2)), rng.normal(0, [1, 2], (400, 2))
    wrong = [np.mean((first @ x)[:, None] < second @ x) for x in SEGMENT[::10]]
    data = {"matrix_a": matrix(first), "matrix_b": matrix(second), "matrix_ones": matrix([1, 1])}
    return data, np.array(wrong)


def test_the_area_under_the_curve_is_that_of_a_fine_grid(classes):
    data, wrong = classes
    result = solve(f"minimize\n pr_pen(0, L(matrix_a) - L(matrix_b))\n{BUDGET}", **data)
    assert result.objective == pytest.approx(wrong.min(), rel=1e-3)


def test_a_limit_on_pairs_is_met_and_used_up(classes):
    data, wrong = classes
    limit = "Constraint: <= 0.3\n pr_pen(0, L(matrix_a) - L(matrix_b))\n"
    result = solve(f"minimize\n variable(x1)\n{limit}{INVESTED}", **data)
    assert result.objective == pytest.approx(SEGMENT[::10][wrong <= 0.3, 0].min(), abs=0.003)


def test_a_limit_that_only_the_interpolated_var_meets():
    rows, p = [[4, 2], [0, -3], [-2, -5], [-5, -5]], [0.2, 0.3, 0.1, 0.4]
    statement = (
        f"minimize\n variable(x1)\nConstraint: <= 4.16\n var_risk(0.75, matrix_r)\n{INVESTED}"
    )
    result = solve(statement, matrix_r=matrix(rows, None, p), matrix_ones=matrix([1, 1]))
    # VaR = 5 - 3 x1 + 3 x1 (0.75 - 0.6) / 0.4
    assert (result.status, result.objective) == ("optimal", pytest.approx(0.84 / 1.875))


@pytest.mark.parametrize("seed", range(6))
def test_unequal_probabilities_reach_the_least_var_on_a_grid(seed):
    rng = np.random.default_rng(seed)
    values, p = rng.normal(0, 3, (7, 2)).round(seed % 2 * 3), rng.dirichlet(np.ones(7))
    data = {"matrix_r": matrix(values, None, p), "matrix_ones": matrix([1, 1])}
    least = float(min(interpolated(-values @ x, p, 0.7) for x in rng.dirichlet([1, 1], 500)))
    limit = f"Constraint: <= {least}\n var_risk(0.7, matrix_r)\n"
    assert solve(f"minimize\n variable(x1)\n{limit}{INVESTED}", **data).status.succeeded
    result = solve(f"minimize\n var_risk(0.7, matrix_r)\n{INVESTED}", **data)
    assert result.objective - result.gap - 1e-9 <= result.objective <= least + 1e-6
    assert result.objective - result.gap == pytest.approx(least, abs=0.1)


@pytest.mark.parametrize("box", ["Box: >= -1e9, <= 1e9", ""])
def test_a_wide_box_gives_the_point_of_a_narrow_one_and_names_what_a_proof_needs(box):
    values = np.random.default_rng(3).normal(0.5, 3, (20, 5)).round()
    data = {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(5))}
    statement = f"minimize\n var_dev(0.8, matrix_r)\n{BUDGET}"
    narrow, wide = (solve(statement + each, **data) for each in ("Box: >= -10, <= 10", box))
    assert (narrow.status, wide.status) == ("optimal", "feasible")
    assert wide.objective == pytest.approx(narrow.objective)
    assert any("bounds" in note and "x1" in note for note in wide.notes)


def test_below_the_median_the_best_portfolio_is_one_asset():
    values = returns(np.random.default_rng(0), 3000, 6)
    data = {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(6))}
    result = solve(f"minimize\n var_risk(0.3, matrix_r)\n{INVESTED}Solver: stages = 2", **data)
    assert result.objective <= np.sort(-values, axis=0)[899].min() + 1e-12


def test_more_pairs_than_could_be_listed():
    rng = np.random.default_rng(4)
    first, second = rng.normal([1, 1], [1, 2], (6000, 2)), rng.normal(0, [1, 2], (6000, 2))
    data = {"matrix_a": matrix(first), "matrix_b": matrix(second), "matrix_ones": matrix([1, 1])}
    result = solve(f"minimize\n pr_pen(0, L(matrix_a) - L(matrix_b))\n{BUDGET}", **data)
    assert result.point.to_numpy() == pytest.approx([0.8, 0.2], abs=0.02)  # Fisher's direction


def test_fewer_rows_than_variables():
    rng = np.random.default_rng(0)
    data = {name: matrix(returns(rng, 2, 7)) for name in ("matrix_a", "matrix_b")}
    limit = "Constraint: <= 2\n cardn(1e-7, matrix_ones)\n"
    statement = f"minimize\n pr_dev(0, L(matrix_a) - L(matrix_b))\n{limit}{INVESTED}"
    assert solve(statement, matrix_ones=matrix(np.ones(7)), **data).status.succeeded
