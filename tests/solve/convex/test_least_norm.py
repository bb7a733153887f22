"""Of several optima, the one of least norm is returned and flagged; a unique one is left alone."""

from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
import textbook
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import INVESTED, is_tied, matrix, returns, solve

import psgrun


def test_psg_example_has_a_segment_of_optima_in_its_second_fold():
    study = psgrun.run(
        Path(__file__).parents[3] / "problems/psg_example/problem_crossvalidation.txt"
    )
    assert [is_tied(result) for result in study] == [False, True, False]
    assert study[1].point.to_numpy() == pytest.approx([55 / 27, 49 / 27], abs=1e-11)


def test_a_constant_fitted_to_four_numbers():
    result = solve(
        "minimize\n meanabs_err(matrix_d)", matrix_d=matrix(np.ones((4, 1)), [1, 2, 3, 4])
    )
    assert (result.point["x1"], is_tied(result)) == (pytest.approx(2, abs=1e-12), True)


@pytest.mark.parametrize("rows", [60, 3000])
@pytest.mark.parametrize(
    "head",
    [
        *("minimize\n cvar_risk(0.9, M)", "minimize\n variance(M)", "minimize\n st_dev(M)"),
        *("minimize\n pm2_dev(0, M)", "minimize\n max_risk(M)", "minimize\n cdar_dev(0.8, M)"),
        *("maximize\n exp_eut(50, M)", "minimize\n bpoe(0.015, M)", "minimize\n cvar2_dev(0.8, M)"),
        "minimize\n cvar_dev(0.9, M)\nConstraint: <= 1\n pm2_pen(0, M)",
        "maximize\n avg_g(M)\nConstraint: <= 0.034\n cvar_dev(0.9, M)",
    ],
)
def test_identical_assets_get_equal_weights(head, rows):
    values = returns(np.random.default_rng(4), rows, 3)
    statement = f"{head}\n{INVESTED}".replace("M)", "matrix_r)")
    alone = solve(statement, matrix_r=matrix(values), matrix_ones=matrix(np.ones(3)))
    twin = int(alone.point.to_numpy().argmax())
    both = solve(
        statement, matrix_r=matrix(values[:, [0, 1, 2, twin]]), matrix_ones=matrix(np.ones(4))
    )
    expected = np.append(alone.point, 0)
    expected[[twin, 3]] = expected[twin] / 2
    assert (is_tied(alone), is_tied(both), both.status) == (False, True, "optimal")
    assert both.point.to_numpy() == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("call", ["meansquare_err(", "meanabs_err("])
@pytest.mark.parametrize("box", ["", "Box: >= 0"])
def test_the_norm_is_in_the_users_units(call, box):
    x = np.arange(1.0, 6)
    result = solve(
        f"minimize\n {call}matrix_d)\n{box}", matrix_d=matrix(np.column_stack([x, 10 * x]), 101 * x)
    )
    assert (result.point.tolist(), is_tied(result)) == (pytest.approx([1, 10]), True)


@pytest.mark.parametrize("call", ["pm_pen(0.5, ", "pm2_pen(0.5, ", "bpoe(0.5, "])
def test_a_region_where_the_objective_is_zero(call):
    values = np.random.default_rng(6).uniform(0.5, 2, (2000, 3))
    result = solve(f"minimize\n {call}matrix_s)", matrix_s=matrix(values, np.ones(2000)))
    x = cp.Variable(3)
    textbook.optimum(cp.sum_squares(x), [values @ x >= 0.5])
    assert (result.status, is_tied(result)) == ("optimal", True)
    assert result.point.to_numpy() == pytest.approx(x.value, abs=1e-6)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from([4, 8, 600]),
    st.sampled_from(list(textbook.PIECEWISE_LINEAR)),
)
def test_coarse_data_against_a_two_stage_solve(seed, rows, call):
    rng = np.random.default_rng(seed)
    values, benchmark = rng.integers(-1, 2, (rows, 3)), rng.integers(-3, 4, rows)
    statement = f"minimize\n {call}\nBox: >= -4, <= 4".replace("M)", "matrix_s)")
    result = solve(statement, matrix_s=matrix(values, benchmark))
    x, more = cp.Variable(3, bounds=[-4, 4]), []
    model = textbook.MODELS[call](benchmark - values @ x, np.full(rows, 1 / rows), more)
    more.append(model <= textbook.optimum(model, more)[1] + 1e-10)
    ends = [textbook.optimum(sign * np.array([1, 0.37, -0.71]) @ x, more)[1] for sign in (1, -1)]
    textbook.optimum(cp.sum_squares(x), more)
    assert result.point.to_numpy() == pytest.approx(x.value, abs=1e-4)
    assert is_tied(result) == (-sum(ends) > 1e-5)


def test_held_out_rows_do_not_leak_through_the_shared_guess():
    rng = np.random.default_rng(7)
    values = returns(rng, 3000, 3)[:, [0, 1, 2, 2]]
    points = []
    for better in (2, 3):  # the twins differ in the held-out rows alone
        changed = values.copy()
        changed[:1000, better] += 0.05
        statement = f"minimize\n cvar_risk(0.9, cutout(1, 3, matrix_r))\n{INVESTED}"
        points.append(
            solve(statement, matrix_r=matrix(changed), matrix_ones=matrix(np.ones(4))).point
        )
    assert points[0].to_numpy() == pytest.approx(points[1].to_numpy(), abs=1e-10)
    assert points[0]["x3"] == pytest.approx(points[0]["x4"])


@pytest.mark.parametrize("seed", range(8))
def test_rounding_in_large_duals_does_not_hide_a_tie(seed):
    values = returns(np.random.default_rng(seed), 6000, 2) + 0.01  # drawdowns of gains grow large
    data = {"matrix_r": matrix(values[:, [0, 1, 0, 1]]), "matrix_ones": matrix(np.ones(4))}
    result = solve(f"minimize\n drawdown_dev_max_g(matrix_r)\n{INVESTED}", **data)
    assert is_tied(result)
    assert result.coordinates[:2] == pytest.approx(result.coordinates[2:], abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_optima_without_end_do_not_inflate_the_scale(seed):
    """An interior point lies far out among them, and further in every larger scale."""
    rng = np.random.default_rng(seed)
    values, target = rng.standard_t(4, (50, 50)), 8 * rng.normal(size=50)
    result = solve("minimize\n pm2_pen(0, matrix_d)\n", matrix_d=matrix(values, target))
    x = cp.Variable(50)
    cp.Problem(cp.Minimize(cp.sum_squares(x)), [values @ x >= target]).solve(cp.CLARABEL)
    assert result.status == "optimal" and is_tied(result)
    assert result.coordinates == pytest.approx(x.value, abs=1e-5)


@pytest.mark.parametrize(
    "term", ["cvar_dev(0.9, ", "variance(", "st_dev(", "lp_norm_stochastic(3, "]
)
def test_a_wide_tie_at_no_risk(term):
    gains = returns(np.random.default_rng(5), 25, 160)
    gains = (gains - gains.mean(axis=0)) * np.tile([1, -1], 80)
    given = {"matrix_r": matrix(gains), "matrix_ones": matrix(np.ones(160))}
    result, x = solve(f"minimize\n {term}matrix_r)\n{INVESTED}", **given), cp.Variable(160)
    conditions = [100 * gains @ x == 0, cp.sum(x) == 1, x >= 0]
    cp.Problem(cp.Minimize(100 * cp.sum_squares(x)), conditions).solve(cp.CLARABEL)
    assert result.status == "optimal" and is_tied(result)
    assert result.coordinates == pytest.approx(x.value, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_riskless_asset_shares_with_the_mixtures_that_have_no_risk(seed):
    gains = np.tile(returns(np.random.default_rng(seed), 21, 40), (2, 1))
    gains[:, 0] = 0.001
    limits = "Constraint: == 1\n linear(matrix_ones)\nConstraint: <= 1.5\n polynom_abs(matrix_ones)"
    given = {"matrix_r": matrix(gains), "matrix_ones": matrix(np.ones(40))}
    result, x = solve(f"minimize\n meanabs_dev(matrix_r)\n{limits}", **given), cp.Variable(40)
    conditions = [100 * (gains - gains.mean(axis=0)) @ x == 0, cp.sum(x) == 1, cp.norm1(x) <= 1.5]
    cp.Problem(cp.Minimize(100 * cp.sum_squares(x)), conditions).solve(cp.CLARABEL)
    assert result.status == "optimal" and is_tied(result)
    assert result.coordinates == pytest.approx(x.value, abs=1e-6)
