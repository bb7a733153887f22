"""Regression inside problem files: least squares, selection, splines and smooth likelihoods."""

import json
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
import textbook
from scipy.special import expit
from tables import is_tied, matrix, solve

import psgrun

NIST = Path(__file__).parents[4] / "shared" / "reference" / "nist"
RNG = np.random.default_rng(9)
FACTORS = RNG.normal(size=(6000, 5))
TARGET = FACTORS @ [2, 0, -1, 0, 0.02] + RNG.normal(size=6000)


@pytest.mark.skipif(not NIST.is_dir(), reason="NIST's data are not part of the project")
@pytest.mark.parametrize("box", ["", "Box: >= -1e9, <= 1e9"])
@pytest.mark.parametrize("name", ["norris", "longley", "wampler1", "wampler3", "noint1", "pontius"])
def test_twelve_nist_digits(name, box):
    certified = json.loads((NIST / "certified.json").read_text())[name]["coefficients"]
    (result,) = psgrun.run(f"minimize\n meansquare_err(matrix_{name})\n{box}", NIST)
    assert (result.status, is_tied(result)) == ("optimal", False)
    assert result.point.to_dict() == pytest.approx(certified, rel=1e-12, abs=0)


@pytest.mark.parametrize(("rows", "folds"), [(40, 40), (6000, 3)])
def test_folds_equal_explicit_refits(rows, folds):
    cycle = (
        f"for {{#a; #b}} = CrossValidation({folds}, matrix_d)\n"
        "minimize\n st_err(#a)\nValue:\n meansquare_err(#b)"
    )
    study = psgrun.run(cycle, {"matrix_d": matrix(FACTORS[:rows], TARGET[:rows])})
    for result, held in zip(study, np.split(np.arange(rows), folds), strict=True):
        fit = np.delete(np.arange(rows), held)
        x = np.linalg.lstsq(FACTORS[fit], TARGET[fit])[0]
        errors = [np.mean((TARGET[part] - FACTORS[part] @ x) ** 2) for part in (fit, held)]
        assert list(result.functions.values()) == pytest.approx(
            [errors[0] ** 0.5, errors[1]], rel=1e-10
        )


def test_the_lasso_gives_exact_zeros_and_meets_its_optimality_conditions():
    statement = "minimize\n meansquare_err(matrix_d)\n 0.2 * polynom_abs(matrix_ones)"
    x = solve(
        statement, matrix_d=matrix(FACTORS, TARGET), matrix_ones=matrix(np.ones(5))
    ).point.to_numpy()
    slopes = 2 * FACTORS.T @ (TARGET - FACTORS @ x) / 6000
    assert (x != 0).tolist() == [True, False, True, False, False]
    assert slopes[[0, 2]] == pytest.approx([0.2, -0.2], abs=1e-11)


def test_logistic_regression_has_no_slope_left():
    labels = 1.0 * (TARGET > 0)
    result = solve("maximize\n logexp_sum(matrix_d)", matrix_d=matrix(FACTORS, labels))
    assert result.status == "optimal"
    assert FACTORS.T @ (labels - expit(FACTORS @ result.point)) / 6000 == pytest.approx(0, abs=1e-9)


def test_predictive_selection_sees_only_its_own_fold():
    cycle = (
        "for {#a; #b} = CrossValidation(2, matrix_d)\nminimize\n"
        " meansquare_err(#a)\nSolver: predictive, seed = 3"
    )
    first, _ = psgrun.run(cycle, {"matrix_d": matrix(FACTORS[:200], TARGET[:200])})
    fit = psgrun.predictive_least_squares(FACTORS[100:200], TARGET[100:200], seed=3)
    assert first.status == "feasible"
    assert np.flatnonzero(first.point).tolist() == list(fit.columns)
    assert {0, 2} <= set(fit.columns) != set(range(5))
    assert first.point.iloc[list(fit.columns)].to_numpy() == pytest.approx(
        np.asarray(fit.coefficients)
    )


def test_optimizing_over_pairs_equals_the_matrix_of_all_pairs():
    a, b = FACTORS[:40, :3] + 0.5, FACTORS[40:70, :3]
    result = solve(
        "minimize\n pm_pen(-1, L(matrix_a) - L(matrix_b))", matrix_a=matrix(a), matrix_b=matrix(b)
    )
    x, pairs = cp.Variable(3), (a[:, None] - b).reshape(-1, 3)
    assert result.objective == pytest.approx(
        textbook.optimum(cp.mean(cp.pos(1 - pairs @ x)), [])[1]
    )


F = np.array([1, 2, 4, 5, 7, 8, 10, 13, 14, 17, 20.0])
Y = np.array([1, 3, 2, 5, 4, 8, 7, 12, 9, 15, 11.0])
SPLINE = "minimize\n meansquare_err(spline_sum(matrix_p, matrix_d))\n"


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (2000, 1), (0, 1e-9), (0, 1e10)])
@pytest.mark.parametrize(("smoothing", "error"), [(0, 2.232996), (1, 2.383849), (2, 2.444800)])
def test_least_squares_splines(smoothing, error, shift, unit):
    data = {
        "matrix_p": matrix([[2], [2], [smoothing]]),
        "matrix_d": matrix((F[:, None] + shift) * unit, Y),
    }
    result = solve(SPLINE, **data)
    assert (result.status, result.objective) == ("optimal", pytest.approx(error, abs=1e-6))


def test_bounds_on_raw_spline_coefficients_hold():
    data = {"matrix_p": matrix([[1], [2], [1]]), "matrix_d": matrix(F[:, None], Y)}
    result = solve(SPLINE + "Box: <= point_cap", point_cap={"x1_1_1": 0.5}, **data)
    x = cp.Variable(3)
    fitted = x[0] + x[1] * np.minimum(F, 7.5) + x[2] * np.maximum(F - 7.5, 0)
    best = textbook.optimum(cp.sum_squares(Y - fitted) / 11, [x[1] <= 0.5])[1]
    assert (result.objective, result.point["x1_1_1"]) == (pytest.approx(best), 0.5)


@pytest.mark.parametrize("option", ["tolerance = 1", "numtrials = 10001"])
def test_a_selection_option_out_of_range_is_refused_before_solving(option):
    statement = f"minimize\n meansquare_err(matrix_d)\nSolver: predictive, {option}"
    with pytest.raises(psgrun.InputError, match=f":3:.*{option.split()[0]}"):
        psgrun.check(statement, {"matrix_d": matrix(FACTORS[:50], TARGET[:50])})
