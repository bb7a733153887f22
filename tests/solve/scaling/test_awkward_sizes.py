"""Numbers that say nothing of the solution's size must not change the answer or its status."""

import numpy as np
import pytest
from tables import INVESTED, is_tied, matrix, returns, solve

RNG = np.random.default_rng(10)
FACTORS, NOISE = RNG.normal(size=(12, 3)).round(1), RNG.normal(size=12).round(1)


@pytest.mark.parametrize("types", [0, 2])
@pytest.mark.parametrize("constant", [0, 1e9])
def test_a_constant_in_the_objective_or_a_constraint(constant, types):
    statement = f"maximize\n linear(matrix_c)\nConstraint: <= {constant + 7}\n linear(matrix_a)\n"
    data = {"matrix_c": matrix([3, 5], [constant]), "matrix_a": matrix([2, 3], [constant])}
    result = solve(f"{statement}Box: >= 0, types = {types}", **data)
    assert result.status == "optimal"
    assert result.point.tolist() == pytest.approx([2, 1] if types else [0, 7 / 3])


@pytest.mark.parametrize(
    "extra",
    [
        "Constraint: <= 1e12\n st_dev(matrix_d)",
        "Constraint: <= 1e8\n max_risk(matrix_d)",
        "Constraint: >= 1e-12\n variable(x1) - variable(x2)",
        "Box: >= -1e9, <= 1e9",
        "Box: >= 1e-12",
    ],
)
@pytest.mark.parametrize("call", ["meanabs_err(", "pm2_pen(-9, ", "lp_norm_stochastic(3, "])
def test_limits_that_do_not_bind(call, extra):
    data = {"matrix_d": matrix(FACTORS, FACTORS @ [9, 6, 7] + NOISE)}
    plain, limited = (solve(f"minimize\n {call}matrix_d)\n{e}", **data) for e in ("", extra))
    assert (limited.status, is_tied(limited)) == ("optimal", is_tied(plain))
    assert limited.point.to_numpy() == pytest.approx(plain.point.to_numpy(), abs=1e-7)


def test_a_tiny_bound_does_not_hide_a_way_out():
    statement = (
        "minimize\n variable(z) - variable(x)\nConstraint: <= 1e-12\n variable(x) - variable(y)\n"
    )
    assert solve(statement + "Box: >= point_low", point_low={"z": 3}).status == "unbounded"


def test_a_small_term_beside_a_large_penalty():
    statement = "minimize\n lp_norm(2, matrix_a)\n 1e5 * pm2_pen(0.1, matrix_d)\nBox: >= 0"
    result = solve(statement, matrix_a=matrix([3, 3, 1]), matrix_d=matrix(FACTORS, -1 - NOISE**2))
    assert (result.status, result.point.tolist()) == ("optimal", [0, 0, 0])


def test_a_gross_outlier_does_not_move_a_median():
    data = matrix(np.ones((5, 1)), [1, 2, 3, 4, 1e12])
    assert solve("minimize\n meanabs_err(matrix_d)", matrix_d=data).point["x1"] == pytest.approx(3)


@pytest.mark.parametrize("size", [100, 100_000])
@pytest.mark.parametrize(
    "terms", ["meansquare(M)", "st_pen(M)", "pm2_pen(0, M) + pm2_pen_g(0, M)", "meanabs_pen(M)"]
)
def test_a_close_fit_with_large_integers(terms, size):
    pytest.importorskip("pyscipopt")
    statement = f"minimize\n {terms}\nBox: types = 2".replace("M)", "matrix_d)")
    shift = size * np.array([6, 2, 5])
    near, far = (
        solve(statement, matrix_d=matrix(FACTORS, FACTORS @ x + 3 * NOISE))
        for x in (0 * shift, shift)
    )
    assert (far.status, far.objective) == ("optimal", pytest.approx(near.objective))


def test_a_wide_box_gives_a_search_no_false_proof():
    statement = "minimize\n max_risk(matrix_d)\nConstraint: <= 0\n buyin(0.1, matrix_k)\n"
    data = {"matrix_d": matrix(FACTORS), "matrix_k": matrix([1, 1, 1])}
    assert solve(statement + "Box: >= -1e9, <= 1e9", **data).objective == 0


@pytest.mark.parametrize(
    ("statement", "runaway"),
    [
        ("minimize\n avg(matrix_a)", "x1, x2 rise"),
        ("maximize\n log_sum(matrix_a)\nBox: >= 0", "x1, x2 rise"),
        (
            "minimize\n linear(matrix_a)\nConstraint: == 1\n linear(matrix_b)",
            "x1 rises and x2 falls",
        ),
        ("minimize\n var_risk(0.2, matrix_d)", "x"),
    ],
)
def test_ways_of_being_unbounded(statement, runaway):
    data = {
        "matrix_a": matrix([1, 1.000001]),
        "matrix_b": matrix([1, 1]),
        "matrix_d": matrix(FACTORS),
    }
    result = solve(statement, **data)
    assert result.status == "unbounded"
    assert runaway in result.conflicts[0]


def test_a_very_flat_optimum_is_no_tie():
    result = solve("minimize\n polynom_abs(matrix_a)", matrix_a=matrix([[1, 1], [1, 2], [4, 4]]))
    assert (result.status, is_tied(result)) == ("optimal", False)
    assert result.objective == pytest.approx(0, abs=1e-11)


def test_a_spline_with_a_range_of_zero():
    rng = np.random.default_rng(1)
    factors, target = rng.normal(size=(40, 2)), rng.normal(size=40)
    shapes = matrix([[2, 1], [3, 1], [2, 1], [0, 100]])
    statement = "minimize\n meansquare(spline_sum(matrix_p, matrix_d))"
    result = solve(statement, matrix_p=shapes, matrix_d=matrix(factors, target))
    line = np.polyval(np.polyfit(factors[:, 1], target, 1), factors[:, 1])
    assert (result.status, result.point["x1_range"]) == ("optimal", 0)
    assert result.objective <= np.mean((target - line) ** 2)


@pytest.mark.parametrize("rounding", [0, 1e-17])
@pytest.mark.parametrize(
    "call", ["meanabs_dev(", "cvar_dev(0.9, ", "max_dev(", "st_dev(", "pm2_dev(0, "]
)
def test_all_goes_to_a_riskless_asset(call, rounding):
    values = 100 * returns(np.random.default_rng(2), 3000, 20)
    values[:, 0] = 0.05 + rounding * values[:, 0]
    data = {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(20))}
    result = solve(f"minimize\n {call}matrix_r)\n{INVESTED}", **data)
    assert (result.status, result.point["x1"]) == ("optimal", pytest.approx(1, abs=1e-9))
