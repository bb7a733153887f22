"""VaR, probabilities and counts: optimal only with a proof, checked by enumeration."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
import textbook
from scipy.optimize import linprog
from tables import INVESTED, matrix, returns, solve


def portfolio(seed, rows, columns, p=None):
    values = returns(np.random.default_rng(seed), rows, columns)
    return values, {"matrix_r": matrix(values, None, p), "matrix_ones": matrix(np.ones(columns))}


@pytest.mark.parametrize("seed", range(3))
def test_least_var_equals_the_best_choice_of_rows_to_give_up(seed):
    values, data = portfolio(seed, 10, 3)
    kept = (np.delete(values, rows, axis=0) for rows in combinations(range(10), 2))
    box = [(0, 1)] * 3 + [(None, None)]
    best = min(
        linprog([0, 0, 0, 1], np.c_[-k, -np.ones(8)], np.zeros(8), [[1, 1, 1, 0]], [1], box).fun
        for k in kept
    )
    result = solve(f"minimize\n var_risk(0.8, matrix_r)\n{INVESTED}", **data)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, abs=1e-9))


@pytest.mark.parametrize("call", ["cvar_risk(0.9, M)", "st_dev(M)", "pm2_dev(0, M)"])
def test_a_cardinality_limit_equals_the_best_subset(call):
    if call.startswith("st_dev"):
        pytest.importorskip("pyscipopt")
    values, data = portfolio(3, 80, 5)
    best = np.inf
    for chosen in combinations(range(5), 2):
        x = cp.Variable(5, bounds=[0, np.where(np.isin(range(5), chosen), 1, 0.001)])
        model = textbook.MODELS[call](-100 * values @ x, np.full(80, 1 / 80), [])
        best = min(
            best, textbook.optimum(model, [cp.sum(x) == 1])[1] / 100 ** (1 + call.startswith("pm2"))
        )
    statement = f"minimize\n {call}\nConstraint: <= 2\n cardn(0.001, matrix_ones)\n{INVESTED}"
    result = solve(statement.replace("M)", "matrix_r)"), **data)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-6))
    assert (result.point > 0.001).sum() == 2  # counted strictly, with no tolerance


@pytest.mark.parametrize("call", ["cvar_risk(0.9, matrix_r)", "variance(matrix_r)"])
def test_a_threshold_below_the_solvers_tolerance(call):
    pytest.importorskip("pyscipopt")
    statement = f"minimize\n {call}\nConstraint: <= 2\n cardn({{}}, matrix_ones)\n{INVESTED}"
    data = portfolio(3, 80, 5)[1]
    tiny, small = (solve(statement.format(w), **data) for w in (1e-14, 1e-7))
    assert (tiny.status, tiny.objective) == ("optimal", pytest.approx(small.objective, rel=1e-5))
    assert (tiny.point > 1e-14).sum() == 2


def test_a_large_problem_is_feasible_with_a_true_gap_and_repeats():
    values, data = portfolio(4, 2000, 5)
    statement = f"minimize\n var_risk(0.95, matrix_r)\n{INVESTED}Solver: stages = 1"
    result = solve(statement, **data)
    tries = np.random.default_rng(0).dirichlet(np.ones(5), 2000)
    sampled = np.sort(-values @ tries.T, axis=0)[1899].min()
    assert result.status == "feasible"
    assert result.objective - result.gap < result.objective < sampled
    assert solve(statement, **data).point.tolist() == result.point.tolist()


def test_the_objective_bounds_a_fit_that_has_no_box():
    rng = np.random.default_rng(5)
    factors = rng.normal(size=(40, 40))
    data = {"matrix_d": matrix(factors, factors[:, :4] @ [3, 0, 0, -2] + rng.normal(0, 0.1, 40))}
    statement = "minimize\n meanabs_err(matrix_d)\nConstraint: <= 2\n cardn(1e-9, matrix_ones)"
    result = solve(statement, matrix_ones=matrix(np.ones(40)), **data)
    assert result.status == "optimal"
    assert result.point.to_numpy() == pytest.approx([3, 0, 0, -2] + [0] * 36, abs=0.05)


def test_too_few_positions_for_the_budget_are_explained():
    statement = (
        "minimize\n avg(matrix_r)\nConstraint: few, <= 2\n"
        f" cardn(1e-4, matrix_ones)\n{INVESTED}Box: <= 0.4"
    )
    result = solve(statement, **portfolio(7, 20, 4)[1])
    assert result.status == "infeasible"
    assert "few (<= 2); budget (== 1)" in result.conflicts[0]


def test_a_var_limit_that_its_cvar_cannot_meet():
    _, data = portfolio(8, 1000, 4)
    least = solve(f"minimize\n cvar_risk(0.9, matrix_r)\n{INVESTED}", **data).objective
    statement = (
        f"maximize\n avg_g(matrix_r)\nConstraint: c, <= {0.7 * least}\n"
        f" var_risk(0.9, matrix_r)\n{INVESTED}"
    )
    result = solve(statement + "Solver: stages = 1", **data)
    assert result.status in ("feasible", "optimal")
    assert result.constraints["c"].slack <= 1e-9
