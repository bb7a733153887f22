"""`risk_contributions` and `pseudo_r2`, against their formulas."""

import numpy as np
import pytest
from scipy.special import xlogy
from tables import INVESTED, matrix, names, returns, solve

import psgrun

RNG = np.random.default_rng(7)
R, X = returns(RNG, 200, 6), np.array([0.3, -0.2, 0, 0.5, 0.1, 0.3])
A = np.column_stack([np.ones(201), RNG.normal(size=201)])
B = 1000 + A[:, 1] + RNG.standard_t(3, 201)
DATA = {
    "matrix_r": matrix(R),
    "matrix_ones": matrix(np.ones(6)),
    "matrix_fit": matrix(A, B),
    "matrix_labels": matrix(A, B > 1000.5),
    "point_x": dict(zip(names(6), X, strict=True)),
}


def test_contributions_away_from_corners():
    worst = np.argsort(R @ X)[:20]
    covariance = np.cov(R.T, bias=True)
    expected = {
        "cvar_risk(0.9, matrix_r)": -X * R[worst].mean(axis=0),
        "variance(matrix_r)": 2 * X * (covariance @ X),
        "avg_g(matrix_r)": X * R.mean(axis=0),
    }
    for call, shares in expected.items():
        statement = f"calculate\nPoint: point_x\n variable(x6)\n risk_contributions({call})"
        result = solve(statement.replace(" variable", "Value:\n variable"), **DATA)
        assert result.variables[0] == "x6"
        found = result.vectors["vector_risk_contributions"]
        assert found == pytest.approx(np.roll(shares, 1), rel=1e-7, abs=1e-15)


@pytest.mark.parametrize(
    "call",
    ["cvar_risk(0.95, M)", "max_risk(M)", "cdar_dev(0.9, M)", "meanabs_dev(M)", "gini_dev(M)"],
)
def test_contributions_add_up_at_the_corner_of_an_optimum(call, tmp_path):
    call = call.replace("M", "matrix_r")
    statement = f"minimize\n {call}\n{INVESTED}Value:\n risk_contributions({call})"
    (result,) = psgrun.run(statement, DATA, tmp_path, jobs=1)
    assert result.vectors["vector_risk_contributions"].sum() == pytest.approx(
        result.objective, 1e-9
    )
    assert not psgrun.verify(tmp_path, DATA).differences


def test_at_a_corner_they_are_those_of_one_piece():
    call = "max_risk(matrix_r)"
    result = solve(f"minimize\n {call}\n{INVESTED}Value:\n risk_contributions({call})", **DATA)
    pieces = -R * result.coordinates
    assert (pieces.sum(axis=1) > result.objective - 1e-12).sum() > 2
    assert np.abs(pieces - result.vectors["vector_risk_contributions"]).max(axis=1).min() < 1e-8


def pinball(z):
    return np.maximum(0.3 * z, -0.7 * z).mean()


SHARE = (B > 1000.5).mean()
CONSTANT_FITS = {
    "minimize\n meansquare_err(matrix_fit)": B.var(),
    "minimize\n meanabs_err(matrix_fit)": np.abs(B - np.median(B)).mean(),
    "minimize\n kb_err(0.3, matrix_fit)": min(pinball(B - c) for c in B),
    "minimize\n max_risk(abs(matrix_fit))": np.ptp(B) / 2,
    "minimize\n st_dev(matrix_fit)": B.std(),
    "maximize\n logexp_sum(matrix_labels)": xlogy(SHARE, SHARE) + xlogy(1 - SHARE, 1 - SHARE),
}


@pytest.mark.parametrize("fit", CONSTANT_FITS)
def test_pseudo_r2(fit):
    result = solve(f"{fit}\nValue:\n pseudo_r2({fit.split(maxsplit=1)[1]})", **DATA)
    expected = 1 - result.objective / CONSTANT_FITS[fit]
    assert list(result.functions.values())[-1] == pytest.approx(expected, abs=1e-11)


def test_a_constant_benchmark_has_no_r2():
    result = solve("calculate\n pseudo_r2(meansquare(matrix_r))", **DATA)
    assert result.status == "failed"
    assert "the benchmark is constant" in result.notes[-1]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("calculate\n pseudo_r2(cvar_risk(0.9, matrix_fit))", "needs an error of one matrix"),
        ("calculate\n pseudo_r2(linear(matrix_ones))", "needs an error of one matrix"),
        ("minimize\n pseudo_r2(st_err(matrix_fit))", "reported under Value:"),
        ("minimize\n risk_contributions(st_dev(matrix_r))", "a number per variable"),
        ("calculate\nValue:\n risk_contributions(cardn(0.1, matrix_ones))", "no slopes"),
    ],
)
def test_misuse_is_refused(statement, words):
    with pytest.raises(psgrun.InputError, match=words):
        psgrun.run(statement, DATA)
