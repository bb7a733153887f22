"""Solves on a working set of columns, against the textbook model over all of them."""

import logging
import re
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from tables import INVESTED, is_tied, matrix, names, returns, solve

import psgrun
from psgrun.linalg.factors import RowFactors

BUDGET = "Constraint: budget, == 1\n linear(matrix_ones)\n"
LASSO = "minimize\n meansquare_err(matrix_fit)\n 0.3 * polynom_abs(matrix_ones)\n"
STATEMENTS = {
    "lasso": LASSO,
    "elastic net": f"{LASSO} 0.1 * polynom_abs(matrix_squares)\n",
    "square-root lasso": "minimize\n st_err(matrix_fit)\n 0.2 * lp_norm(1, matrix_ones)\n",
    "L1 limit": "minimize\n variance(matrix_fit)\nConstraint: <= 2\n polynom_abs(matrix_ones)\n",
    "sparse lasso": LASSO.replace("fit", "sparse").replace("0.3", "0.1"),
    "L1 logistic": "maximize\n logexp_sum(matrix_labels)\n -0.05 * polynom_abs(matrix_ones)\n",
    "variance": f"minimize\n variance(matrix_r)\n{INVESTED}",
    "small positions": f"minimize\n st_risk(matrix_r)\n{BUDGET}Box: >= 0, <= 0.0203\n",
    "turnover": (
        f"minimize\n variance(matrix_r)\nConstraint: <= 0.31\n polynom_abs(matrix_held)\n{INVESTED}"
    ),
    "semivariance with sectors": (
        "minimize\n pm2_dev(0, matrix_r)\n"
        f"Constraint: >= 0.3, <= 0.4\n linearmulti(matrix_sectors)\n{INVESTED}"
    ),
    "risk limit": f"maximize\n avg_g(matrix_r)\nConstraint: <= 0.9\n st_dev(matrix_r)\n{INVESTED}",
}


def data(seed, rows=120, columns=320):
    rng, ones = np.random.default_rng(seed), np.ones(columns)
    values = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) / 2
    target, p = values[:, :4] @ [2, -1, 1, -2] + rng.normal(size=rows), rng.dirichlet([9] * rows)
    header, thinned = matrix(values * (rng.random(values.shape) < 0.2), target)
    return {
        "matrix_fit": matrix(values, target, p),
        "matrix_sparse": (header, sparse.csr_array(thinned)),
        "matrix_labels": matrix(values, target > 0),
        "matrix_r": matrix(100 * returns(rng, rows, columns), None, p),
        "matrix_ones": matrix(ones),
        "matrix_squares": matrix([ones, 0 * ones, 2 * ones]),
        "matrix_held": matrix([ones, rng.dirichlet(ones)]),
        "matrix_sectors": matrix(np.arange(columns) % 3 == np.arange(2)[:, None]),
    }


def textbook_optimum(statement, given):
    (model,) = psgrun.to_cvxpy(statement, given).values()
    return model.problem.solve(cp.CLARABEL)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")
@pytest.mark.parametrize("name", STATEMENTS)
def test_the_optimum_is_that_of_all_columns(name):
    result = solve(STATEMENTS[name], **data(1))
    assert (result.status, result.solver, result.notes) == ("optimal", "DAQP", ())
    assert result.objective == pytest.approx(textbook_optimum(STATEMENTS[name], data(1)), rel=1e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(8, 60), st.integers(4, 90), st.floats(0.05, 3))
def test_a_lasso_meets_its_optimality_conditions(seed, rows, columns, penalty):
    given = data(seed, rows, columns)
    x = solve(LASSO.replace("0.3", repr(penalty)), **given).coordinates
    values, (target, p) = given["matrix_fit"][1][:, :-2], given["matrix_fit"][1][:, -2:].T
    pulls = 2 * (p * (target - values @ x)) @ values
    assert pulls[x != 0] == pytest.approx(penalty * np.sign(x[x != 0]), rel=1e-9)
    assert np.abs(pulls).max() <= penalty * (1 + 1e-9)


@pytest.mark.parametrize(
    ("name", "bound"), [("turnover", "0.31"), ("risk limit", "0.9"), ("L1 limit", "<= 2")]
)
def test_a_dual_is_the_slope_of_the_optimum(name, bound):
    statement, number = STATEMENTS[name], bound.split()[-1]
    moved = statement.replace(bound, bound.replace(number, repr(float(number) + 1e-7)))
    result, other = solve(statement, **data(2)), solve(moved, **data(2))
    limit = next(iter(result.constraints.values()))
    assert limit.dual == pytest.approx((other.objective - result.objective) / 1e-7, rel=1e-4)


@pytest.mark.parametrize("columns", [80, 400])
def test_a_column_with_no_reduced_cost_shares_a_tie(columns):
    given = data(3, 40, columns)
    alone = solve(LASSO, **given).coordinates
    assert alone[0] != 0 == alone[79]
    given["matrix_fit"][1][:, 79] = given["matrix_fit"][1][:, 0]
    result = solve(LASSO, **given)
    assert is_tied(result)
    assert result.coordinates[[0, 79]] == pytest.approx([alone[0] / 2] * 2, rel=1e-6)


def test_units_do_not_matter():
    given, units = data(4), 10.0 ** np.random.default_rng(0).uniform(-6, 6, 320)
    usual = solve(STATEMENTS["variance"], **given)
    given["matrix_r"][1][:, :-1] *= 1e-9 * units
    result = solve(STATEMENTS["variance"], **given | {"matrix_ones": matrix(units)})
    assert result.solver == "DAQP"
    assert result.coordinates * units == pytest.approx(usual.coordinates, abs=1e-11)


def test_limits_that_no_set_can_meet_are_proved_infeasible():
    statement = f"minimize\n variance(matrix_r)\n{BUDGET}Box: >= 0, <= 0.01\n"
    result = solve(statement, **data(5, 30, 90))
    assert result.status == "infeasible"
    assert "no nearer than 0.9," in result.conflicts[1]


def test_a_chosen_solver_takes_the_whole_program():
    (result,) = psgrun.run(LASSO, data(6, 30, 40), solver="CLARABEL", jobs=1)
    assert result.solver == "Clarabel"


def test_columns_outside_the_set_are_neither_factored_nor_copied(monkeypatch, caplog):
    monkeypatch.setattr(RowFactors, "moments", None)
    values = returns(np.random.default_rng(7), 2000, 1000)
    given = {"matrix_r": (names(1000), values), "matrix_ones": matrix(np.ones(1000))}
    tracemalloc.start()
    with caplog.at_level(logging.DEBUG, "psgrun"):
        result = solve(STATEMENTS["variance"], **given)
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert result.status == "optimal"
    assert max(map(int, re.findall(r"DAQP on (\d+) of", caplog.text))) < 200
    assert peak < 2 * values.nbytes


def test_a_fold_gives_the_same_bytes_alone():
    given, fit = data(8, 150, 40), LASSO.replace("matrix_fit", "{}")
    cycle = f"for {{#fit; #test}} = CrossValidation(3, matrix_fit)\n{fit.format('#fit')}"
    alone = solve(fit.format("cutout(2, 3, matrix_fit)"), **given)
    assert psgrun.run(cycle, given, jobs=1)[1].coordinates.tobytes() == alone.coordinates.tobytes()


def test_a_lasso_that_nearly_fits_exactly_keeps_its_set_within_the_rows(caplog):
    statement, given = LASSO.replace("0.3", "0.04"), data(7)
    with caplog.at_level(logging.DEBUG, "psgrun"):
        result = solve(statement, **given)
    (model,) = psgrun.to_cvxpy(statement, given).values()
    assert result.objective == pytest.approx(model.problem.solve(cp.CLARABEL), rel=1e-6)
    assert 100 < max(map(int, re.findall(r"on (\d+) of", caplog.text))) < 120


@pytest.mark.parametrize("bound", [None, 0.9])
@pytest.mark.parametrize(
    "call", ["pm_pen_ni(0,", "meanabs_pen_ni(", "avg_cvar_risk_ni(0.9,", "meansquare_ni("]
)
def test_normal_measures_reach_the_optimum_that_the_whole_program_has(call, bound):
    rng, term = np.random.default_rng(0), f" {call} matrix_means, matrix_variances)\n"
    given = {
        "matrix_means": matrix(rng.uniform(-1, 1, 60)),
        "matrix_variances": matrix(rng.uniform(4, 9, 60)),
        "matrix_other": matrix(rng.normal(size=60)),
        "matrix_ones": matrix(np.ones(60)),
    }
    limited = f"maximize\n linear(matrix_other)\nConstraint: <= {bound}\n{term}"
    statement = (limited if bound else f"minimize\n{term}") + INVESTED
    result, (whole,) = solve(statement, **given), psgrun.run(statement, given, solver="CLARABEL")
    assert (result.status, result.solver, whole.status) == ("optimal", "DAQP", "optimal")
    assert result.coordinates == pytest.approx(whole.coordinates, abs=1e-6)


def test_a_limit_far_below_its_usual_size_is_met_on_the_set(caplog):
    rng = np.random.default_rng(0)
    given = {
        "matrix_means": matrix(rng.uniform(0, 1, 200)),
        "matrix_variances": matrix(np.ones(200)),
        "matrix_ones": matrix(np.ones(200)),
    }
    limit = "Constraint: <= 1e-7\n pm2_pen_ni(0, matrix_means, matrix_variances)\n"
    with caplog.at_level(logging.DEBUG, "psgrun"):
        result = solve(f"minimize\n linear(matrix_means)\n{limit}{INVESTED}", **given)
    assert result.status == "optimal" and "strategy" not in caplog.text
