"""The answer does not depend on the units of the data."""

import numpy as np
import pytest
from tables import INVESTED, is_tied, matrix, names, returns, solve

RNG = np.random.default_rng(3)
RETURNS = returns(RNG, 700, 4)
FACTORS = np.column_stack([np.ones(700), RNG.normal(size=(700, 3))])
TARGET = FACTORS @ [1, 2, -1, 0.5] + RNG.standard_t(4, 700)
MIXED = np.array([1e-6, 1e9, 1, 1e-3])


def same(result, expected, factor=1.0):
    assert (
        (result.status, is_tied(result))
        == (expected.status, is_tied(expected))
        == ("optimal", False)
    )
    assert result.point.to_numpy() * factor == pytest.approx(expected.point.to_numpy(), abs=1e-6)


# {1} and {2} are a loss and its square, which change with the units.
PORTFOLIOS = [
    *("minimize\n cvar_risk(0.9, M)", "minimize\n variance(M)", "minimize\n st_risk(M)"),
    *("minimize\n pm2_pen({1}, M)", "minimize\n max_dev(M)", "minimize\n cdar_dev(0.9, M)"),
    *(
        "minimize\n bpoe({1}, M)",
        "minimize\n lp_norm_stochastic(3, M)",
        "minimize\n cvar2_risk(0.9, M)",
    ),
    "maximize\n avg_g(M)\nConstraint: <= {1}\n 0.3 * cvar_risk(0.9, M)",
    "maximize\n avg_g(M)\nConstraint: <= {2}\n 0.4 * variance(M)",
    "maximize\n avg_g(M)\nConstraint: <= {2}\n 0.9 * pm2_dev(0, M)",
    "maximize\n exp_eut({0}, M)",
    "minimize\n var_risk(0.9, takein(1, 35, M))",
]


@pytest.mark.parametrize("factor", [1e-9, 1e10])
@pytest.mark.parametrize("head", PORTFOLIOS)
def test_all_data_in_other_units(head, factor):
    def solved(k):
        statement = f"{head}\n{INVESTED}".format(20 / k, 0.01 * k, 1e-4 * k * k).replace(
            "M)", "matrix_r)"
        )
        statement = statement.replace("== 1", f"== {k}")
        return solve(statement, matrix_r=matrix(k * RETURNS), matrix_ones=matrix(np.full(4, k)))

    same(solved(factor), solved(1.0))


@pytest.mark.parametrize("head", PORTFOLIOS)
def test_variables_in_mixed_units(head):
    statement = f"{head}\n{INVESTED}".format(20, 0.01, 1e-4).replace("M)", "matrix_r)")
    plain, mixed = (
        solve(statement, matrix_r=matrix(RETURNS * k), matrix_ones=matrix(k))
        for k in (np.ones(4), MIXED)
    )
    same(mixed, plain, MIXED)


@pytest.mark.parametrize("box", ["", "Box: >= -1e19, <= 1e19"])
@pytest.mark.parametrize("target_unit", [1e-9, 1, 1e10])
@pytest.mark.parametrize(
    "call", ["meanabs_err(", "kb_err(0.3, ", "meansquare_err(", "lp_norm_stochastic(1.5, "]
)
def test_regression_in_mixed_units(call, target_unit, box):
    statement = f"minimize\n {call}matrix_d)\n{box}"
    mixed = solve(statement, matrix_d=matrix(FACTORS * MIXED, TARGET * target_unit))
    same(mixed, solve(statement, matrix_d=matrix(FACTORS, TARGET)), MIXED / target_unit)


def test_logistic_regression_in_mixed_units():
    labels = 1.0 * (TARGET > 1)
    plain, mixed = (
        solve("maximize\n logexp_sum(matrix_d)", matrix_d=matrix(FACTORS * k, labels))
        for k in (1, MIXED)
    )
    same(mixed, plain, MIXED)


@pytest.mark.parametrize("call", ["cvar_dev(0.9, ", "st_dev("])
def test_assets_of_very_different_risk_under_one_budget(call):
    """Nearly all goes to the two small assets, which must still be weighed against each other."""
    sizes, statement = np.array([1e-6, 1e-6, 1e9, 1e9]), f"minimize\n {call}matrix_r)\n{INVESTED}"
    mixed = solve(statement, matrix_r=matrix(RETURNS * sizes), matrix_ones=matrix(np.ones(4)))
    same(
        mixed,
        solve(statement, matrix_r=matrix(RETURNS), matrix_ones=matrix([1, 1, 0, 0])),
        sizes / 1e-6,
    )


def test_duals_come_back_in_the_users_units():
    def solved(limit):
        statement = (
            f"maximize\n avg_g(matrix_r)\nConstraint: tail, <= {limit}\n"
            " cvar_risk(0.9, matrix_big)\n"
        )
        return solve(
            statement + INVESTED,
            matrix_r=matrix(RETURNS * 1e-7),
            matrix_big=matrix(RETURNS * 1e8),
            matrix_ones=matrix(np.ones(4)),
        )

    slope = (solved(3e6 + 1).objective - solved(3e6).objective) / 1
    assert slope > 0
    assert solved(3e6).constraints["tail"].dual == pytest.approx(slope, rel=1e-4, abs=0)


@pytest.mark.parametrize("call", ["cvar_risk(0.9, ", "meanabs_dev(", "st_dev("])
def test_probabilities_of_very_different_sizes(call):
    p = np.exp(np.random.default_rng(0).uniform(np.log(1e-13), np.log(1e-2), 700))
    p[0] = 0.3
    statement, ones, likely = (
        f"minimize\n {call}matrix_r)\n{INVESTED}",
        matrix(np.ones(4)),
        p > 1e-11,
    )
    result = solve(statement, matrix_r=matrix(RETURNS, None, p), matrix_ones=ones)
    same(
        result,
        solve(statement, matrix_r=matrix(RETURNS[likely], None, p[likely]), matrix_ones=ones),
    )
    assert list(result.point.index) == names(4)


@pytest.mark.parametrize("rows", [300, 700])
def test_errors_that_are_tiny_beside_the_data(rows):
    noise, factors = 1e-2 * TARGET[:rows], FACTORS[:rows, :2]
    statement = "minimize\n meanabs_err(matrix_d)"
    result = solve(statement, matrix_d=matrix(factors, 1e6 + noise))
    plain = solve(statement, matrix_d=matrix(factors, noise))
    assert (result.status, result.objective) == ("optimal", pytest.approx(plain.objective))
    assert result.point["x2"] == pytest.approx(plain.point["x2"], abs=1e-8)
