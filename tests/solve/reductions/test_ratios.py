"""`ratio` against closed forms, and against the change of variables of Charnes and Cooper."""

import cvxpy as cp
import numpy as np
import pytest
from tables import INVESTED, matrix, names, returns, solve
from textbook import cvar, even, optimum

import psgrun

R = returns(np.random.default_rng(1), 600, 6) + 0.001
MEAN, COVARIANCE = R.mean(axis=0), np.cov(R.T, bias=True)
DATA = {"matrix_r": matrix(R), "matrix_ones": matrix(np.ones(6))}
SHARPE = "ratio(avg_g(matrix_r), st_dev(matrix_r))"
OVER_CVAR = "ratio(avg_g(matrix_r), cvar_risk(0.9, matrix_r))"
BUDGET = "Constraint: budget, == 1\n linear(matrix_ones)\n"


def best(statement, **data):
    result = solve(statement, **DATA | data)
    assert result.status == "optimal", result.notes
    return result


@pytest.mark.parametrize("unit", [1, 1e-6, 1e7])
def test_the_tangency_portfolio(unit):
    weights = np.linalg.solve(COVARIANCE, MEAN)
    result = best(f"maximize\n {SHARPE}\n{BUDGET}", matrix_r=matrix(unit * R))
    assert result.objective == pytest.approx(np.sqrt(MEAN @ weights), rel=1e-10)
    assert result.coordinates == pytest.approx(weights / weights.sum(), abs=1e-7)


@pytest.mark.parametrize("limits", ["", "Constraint: <= 1\n linear(matrix_ones)\n"])
def test_a_ratio_that_ignores_the_scale_needs_no_budget(limits):
    result = best(f"maximize\n {SHARPE}\n{limits}Box: >= 0")
    assert result.objective == pytest.approx(best(f"maximize\n {SHARPE}\n{INVESTED}").objective)
    assert 1e-3 < result.coordinates.sum() < 1e3


def test_under_a_convex_limit_it_agrees_with_charnes_and_cooper():
    y, t = cp.Variable(6, nonneg=True), cp.Variable(nonneg=True)
    limits = [cp.sum(y) == t, y <= 0.3 * t, MEAN @ y == 1e-3, cp.norm(y) <= 0.43 * t]
    least = 1e3 * optimum(cvar(-R @ y, even(-R @ y), 0.9), limits)[1]
    rest = f"Constraint: size, <= 0.43\n lp_norm(2, matrix_ones)\n{BUDGET}Box: >= 0, <= 0.3"
    most = best(f"maximize\n {OVER_CVAR}\n{rest}")
    assert most.objective == pytest.approx(1 / least, rel=1e-7)
    reverse = best(f"minimize\n 2*ratio(cvar_risk(0.9, matrix_r), avg_g(matrix_r))\n{rest}")
    assert reverse.objective == pytest.approx(2 * least, rel=1e-7)
    wider = best(f"maximize\n {OVER_CVAR}\n{rest.replace('0.43', '0.430001')}")
    slope = (wider.objective - most.objective) / 1e-6
    assert slope > 0
    assert most.constraints["size"].dual == pytest.approx(slope, rel=1e-2)


@pytest.mark.parametrize("budgets", [np.ones(6), np.arange(1.0, 7)])
def test_risk_parity_shares_the_risk_as_asked(budgets):
    statement = "minimize\n ratio(st_dev(matrix_r), geomean(matrix_b))\n"
    statement += f"{BUDGET}Value:\n risk_contributions(st_dev(matrix_r))"
    result = best(statement, matrix_b=matrix(budgets))
    x = result.coordinates
    shares = x * (COVARIANCE @ x) / np.sqrt(x @ COVARIANCE @ x)
    assert shares / shares.sum() == pytest.approx(budgets / budgets.sum(), abs=1e-7)
    assert result.vectors["vector_risk_contributions"] == pytest.approx(shares, rel=1e-8)


def test_a_bound_on_a_ratio_binds_and_has_its_slope():
    floor = 0.98 * best(f"maximize\n {SHARPE}\n{INVESTED}").objective
    low, high = (
        best(f"maximize\n avg_g(matrix_r)\nConstraint: q, >= {bound}\n {SHARPE}\n{INVESTED}")
        for bound in (floor, floor + 1e-7)
    )
    assert low.constraints["q"].value == pytest.approx(floor, rel=1e-9)
    slope = (high.objective - low.objective) / 1e-7
    assert low.constraints["q"].dual == pytest.approx(slope, rel=1e-3)


def test_a_bound_beyond_the_best_ratio_is_a_conflict():
    result = solve(f"minimize\nConstraint: q, >= 5\n {SHARPE}\n{INVESTED}", **DATA)
    assert result.status == "infeasible"
    assert "q (>= 5)" in result.conflicts[0]


def test_whole_numbers():
    box = "Constraint: == 4\n linear(matrix_ones)\nBox: >= 0, <= 4, types = 2"
    data = {"matrix_r": matrix(R[:80])}
    x = np.array([x for x in np.ndindex((5,) * 6) if sum(x) == 4]).T
    gains = np.sort(R[:80] @ x, axis=0)
    expected = (gains.mean(axis=0) / -gains[:8].mean(axis=0)).max()
    assert best(f"maximize\n {OVER_CVAR}\n{box}", **data).objective == pytest.approx(expected)


def test_no_point_with_a_positive_mean_fails():
    result = solve(f"maximize\n {SHARPE}\n{INVESTED}", **DATA | {"matrix_r": matrix(R - 0.1)})
    assert result.status == "failed"
    assert "avg_g(matrix_r) is positive" in result.notes[-1]


@pytest.mark.parametrize("ratio", [SHARPE, OVER_CVAR])
def test_a_riskless_gain_leaves_no_optimum(ratio):
    data = {"matrix_r": matrix(np.column_stack([R[:, :5], np.full(600, 1e-4)]))}
    result = solve(f"maximize\n {ratio}\n{INVESTED}", **DATA | data)
    assert result.status == "unbounded"
    assert "no optimum" in result.notes[-1]


def test_a_best_ratio_that_only_endless_leverage_reaches_is_not_called_optimal():
    result = solve(f"maximize\n {SHARPE}\n{BUDGET}", **DATA | {"matrix_r": matrix(R - 0.01)})
    assert result.status == "feasible"
    assert "no point is optimal" in result.notes[-1]


def test_folds_and_function_sets_reach_inside():
    statement = (
        "calculate\nPoint: point_x\n ratio(avg_g(cut(2, matrix_r)), st_dev(cut(2, matrix_r)))"
    )
    result = solve(statement, **DATA, point_x=dict.fromkeys(names(6), 1))
    halves = R.sum(axis=1).reshape(2, -1)
    assert list(result.functions.values()) == pytest.approx(halves.mean(1) / halves.std(1))


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (f"minimize\n {SHARPE}", "convex call over a concave one, but st_dev.* is not concave"),
        (f"maximize\n {SHARPE}\n avg(matrix_r)", "must be the only term"),
        (f"minimize\nConstraint: >= -1\n {SHARPE}", "not by less than 0"),
        ("maximize\n ratio(avg_g(matrix_r), var_risk(0.9, matrix_r))", "var_risk.* is not convex"),
        ("maximize\n ratio(avg_g(matrix_r), matrix_r)", "a call of a function"),
        ("maximize\n ratio(avg_g(matrix_r))", "takes 2 arguments, not 1"),
        ("calculate\n ratio(l(matrix_r), avg(matrix_r))", "l gives a vector"),
    ],
)
def test_misuse_is_refused(statement, words):
    with pytest.raises(psgrun.InputError, match=words):
        psgrun.run(statement, DATA)
