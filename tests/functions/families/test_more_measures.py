"""EVaR, Gini's mean difference, the ulcer index, `lmax` and the distances, against definitions."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from scipy.stats import wasserstein_distance
from tables import INVESTED, matrix, names, returns, solve
from textbook import cvar, drawdowns, even, optimum

import psgrun

RNG = np.random.default_rng(6)
R, OTHER, P = returns(RNG, 500, 5), returns(RNG, 500, 5), RNG.dirichlet(np.ones(500))
X = RNG.dirichlet(np.ones(5))
DATA = {
    "matrix_r": matrix(R),
    "matrix_p": matrix(R, None, P),
    "matrix_o": matrix(OTHER),
    "matrix_ones": matrix(np.ones(5)),
    "point_x": dict(zip(names(5), X, strict=True)),
    "vector_ends": [-0.01, 0.02],
}


def value(call, **data):
    (found,) = solve(f"calculate\nPoint: point_x\n {call}", **DATA | data).functions.values()
    return found


def evar(z, p, level):
    def bound(log_t):
        return np.exp(log_t) * (logsumexp(z / np.exp(log_t), b=p) - np.log(1 - level))

    return minimize_scalar(bound, bounds=(-25, 5), options={"xatol": 1e-10}).fun


def test_values():
    z, flat = -R @ X, np.full(500, 1 / 500)
    fall = np.cumsum(z) - np.minimum.accumulate(np.cumsum(z))
    expected = {
        "evar_risk(0.9, matrix_p)": evar(z, P, 0.9),
        "evar_dev_g(0.3, matrix_p)": evar(P @ z - z, P, 0.3),
        "evar_risk(0.999, matrix_r)": z.max(),
        "evar_risk(0, matrix_p)": P @ z,
        "edar_dev(0.8, matrix_p)": evar(fall, flat, 0.8),
        "ulcer_dev(matrix_r)": np.sqrt(flat @ fall**2),
        "gini_dev(matrix_p)": P @ np.abs(z[:, None] - z) @ P,
        "geomean(matrix_ones)": X.prod() ** 0.2,
    }
    assert {call: value(call) for call in expected} == pytest.approx(expected, rel=1e-9)


def evar_model(z, level, more):
    t, scale, terms = cp.Variable(), cp.Variable(), cp.Variable(z.size)
    more += [cp.ExpCone(z - t, scale * np.ones(z.size), terms), cp.mean(terms) <= scale]
    return t - scale * np.log(1 - level)


MODELS = {
    "evar_risk(0.9, M)": lambda z, _, more: evar_model(z, 0.9, more),
    "evar_risk(0.97, M)": lambda z, _, more: evar_model(z, 0.97, more),
    "evar_risk(0.5, abs(M))": lambda z, _, more: evar_model(above(more, z), 0.5, more),
    "edar_dev(0.8, M)": lambda z, _, more: evar_model(drawdowns(z, more), 0.8, more),
    "ulcer_dev(M)": lambda z, _, more: cp.norm(drawdowns(z, more)) / np.sqrt(z.size),
    "cvar_risk(0.9, lmax(M, O))": lambda z, o, _: cvar(cp.maximum(z, o), even(z), 0.9),
    "avg_g(lmax(M, G(O)))": lambda z, o, _: cp.mean(cp.maximum(-z, o)),
    "max_dev(lmax(abs(M), O))": lambda z, o, _: cp.max(
        cp.maximum(cp.abs(z - cp.mean(z)), o - cp.mean(o))
    ),
    "pm2_pen(0, lmax(M, O))": lambda z, o, _: cp.sum_squares(cp.maximum(z, o, 0)) / z.size,
}


def above(more, z):
    sizes = cp.Variable(z.size)
    more.append(sizes >= cp.abs(z))
    return sizes


@pytest.mark.parametrize("rows", [60, 150])
@pytest.mark.parametrize("call", MODELS)
def test_optima_in_small_units(call, rows):
    x = cp.Variable(5, nonneg=True)
    more = [cp.sum(x) == 1]
    expected = optimum(MODELS[call](-100 * R[:rows] @ x, -100 * OTHER[:rows] @ x, more), more)[1]
    data = {"matrix_r": matrix(1e-4 * R[:rows]), "matrix_o": matrix(1e-4 * OTHER[:rows])}
    text = call.replace("M", "matrix_r").replace("O", "matrix_o")
    result = solve(f"minimize\n {text}\n{INVESTED}", **DATA | data)
    assert result.status == "optimal"
    assert result.objective * 1e6 ** (1 + ("pm2" in call)) == pytest.approx(expected, rel=1e-6)


def test_gini_as_a_limit():
    x, first, second = cp.Variable(5, nonneg=True), *np.triu_indices(40, 1)
    gini = 2 * cp.norm1((R[first] - R[second]) @ x) / 40**2
    bound = 1.2 * optimum(gini, [cp.sum(x) == 1])[1]
    expected = -optimum(-R[:40].mean(axis=0) @ x, [cp.sum(x) == 1, gini <= bound])[1]
    statement = (
        f"maximize\n avg_g(matrix_r)\nConstraint: <= {bound}\n gini_dev(matrix_r)\n{INVESTED}"
    )
    result = solve(statement, **DATA | {"matrix_r": matrix(R[:40])})
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected))


@pytest.mark.parametrize("units", [(1, 1), (1e-9, 1e-9), (1e9, 1e9), (1e-4, 1e4)])
def test_geomean_spends_a_budget_by_its_powers(units):
    prices = np.array([2 * units[0], units[1], 1])
    data = {"matrix_a": matrix([1, 3, 0]), "matrix_prices": matrix(prices)}
    statement = "maximize\n geomean(matrix_a)\nConstraint: <= 8\n linear(matrix_prices)\nBox: >= 0"
    result = solve(statement, **data)
    assert result.status == "optimal"
    best = (2 / prices[0]) ** 0.25 * (6 / prices[1]) ** 0.75
    assert result.objective == pytest.approx(best, rel=1e-9, abs=0)


def test_a_probability_of_lmax_is_searched_as_that_of_several_matrices():
    data = DATA | {"matrix_r": matrix(R[:15]), "matrix_o": matrix(OTHER[:15])}
    calls = "pr_pen(0.01, lmax(matrix_r, matrix_o))", "prmulti_pen(0.01, matrix_r, matrix_o)"
    ours, theirs = (solve(f"minimize\n {call}\n{INVESTED}", **data) for call in calls)
    assert (ours.status, ours.objective) == (theirs.status, pytest.approx(theirs.objective))
    assert ours.status.succeeded


def test_lmax_pairs_rows_by_date():
    dates = pd.date_range("2020-01-01", periods=500)
    frames = {"matrix_r": pd.DataFrame(R, dates, names(5))}
    frames["matrix_o"] = pd.DataFrame(OTHER, dates, names(5))[::-1]
    expected = np.maximum(-R @ X, -OTHER @ X).mean()
    assert value("avg(lmax(matrix_r, matrix_o))", **frames) == pytest.approx(expected)


def test_the_mean_distance_of_cdfs_is_wassersteins():
    atoms, y, q = RNG.normal(size=5), RNG.normal(size=900).round(1), RNG.dirichlet(np.ones(900))
    data = {"matrix_k": matrix(atoms), "vector_y": y, "vector_q": q}
    call, span = "ksm_avg(matrix_k, vector_y, vector_q)", np.ptp(np.append(y, atoms))
    assert value(call, **data) == pytest.approx(wasserstein_distance(atoms, y, X, q) / span)
    nearest = q @ np.abs(y[:, None] - atoms).min(axis=1) / span
    assert solve(f"minimize\n {call}\n{INVESTED}", **DATA | data).objective == pytest.approx(
        nearest
    )


def test_a_mixture_is_fitted_to_many_atoms():
    means, shares = np.arange(5.0) * 3, np.array([0.1, 0.4, 0, 0.3, 0.2])
    y = RNG.normal(RNG.choice(means, 5000, p=shares))
    data = {"matrix_k": matrix(means), "vector_y": y, "vector_q": np.full(5000, 1 / 5000)}
    statement = f"minimize\n ksm_max_ni(matrix_k, matrix_ones, vector_y, vector_q)\n{INVESTED}"
    result = solve(statement, **DATA | data)
    assert result.status == "optimal"
    assert result.coordinates == pytest.approx(shares, abs=0.03)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("avg(ltranche(matrix_r, vector_ends))", r"ltranche\(..\) is not convex"),
        ("avg(ltranche(matrix_r, vector_one))", "lower end, then its upper end"),
        ("meansquare(lmax(matrix_r, matrix_o))", r"lmax\(..\) keeps only measures convex"),
        ("cdar_dev(0.5, lmax(matrix_r, matrix_o))", "neither convex nor concave"),
        ("cvar_risk_g(0.5, lmax(abs(matrix_r), matrix_o))", "neither convex nor concave"),
        ("st_dev(lmax(matrix_r, matrix_o))", "cannot take lmax"),
        ("avg(lmax(matrix_r, matrix_ones))", "same number of rows, but have 500, 1"),
        ("avg(G(lmax(matrix_r, matrix_o)))", "put it around each matrix"),
        ("avg(lmax(L(matrix_r) - L(matrix_o)))", "a matrix or a spline"),
        ("ksm_max(matrix_ones, vector_ends, vector_ends)", "0 or more in vector_ends"),
        ("ksm_max_ni(matrix_ones, matrix_ones, vector_ends)", "takes 4 to 5 arguments, not 3"),
        ("-geomean(matrix_short)", "an entry of 0 or more"),
    ],
)
def test_misuse_is_refused(call, words):
    with pytest.raises(psgrun.InputError, match=words):
        psgrun.run(
            f"minimize\n {call}", DATA | {"vector_one": [1.0], "matrix_short": matrix([1, -1])}
        )
