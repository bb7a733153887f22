"""Measures of normal losses, against quadrature and a general optimizer."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import norm
from tables import INVESTED, matrix, names, solve

import psgrun
from psgrun.functions.evaluator import Evaluator, Variables

RNG = np.random.default_rng(4)
MEANS, VARIANCES = RNG.normal(0.3, 0.5, (3, 4)), RNG.uniform(0.3, 2, (3, 4))
ROOT, WEIGHTS = RNG.normal(size=(6, 4)), np.array([0.5, 0.2, 0.3])


def data(unit=1.0):
    return {
        "matrix_m": matrix(unit * MEANS[0]),
        "matrix_v": matrix(unit**2 * VARIANCES[0]),
        "matrix_cov": matrix(unit**2 * ROOT.T @ ROOT / 6),
        "matrix_mm": matrix(unit * MEANS, None, WEIGHTS),
        "matrix_vv": matrix(unit**2 * VARIANCES),
        "matrix_ones": matrix(np.ones(4)),
        "matrix_cost": matrix([1, 2, 3, 4]),
    }


CONVEX = [
    "pm_pen_ni({w}, matrix_m, matrix_v)",
    "pm_nd_dev(0, matrix_m, matrix_cov)",
    "pm_pen_nd_g({w}, matrix_m, matrix_cov)",
    "pm2_pen_nd_g({w}, matrix_m, matrix_cov)",
    "meanabs_pen_ni(matrix_m, matrix_v)",
    "avg_pm_pen_ni({w}, matrix_mm, matrix_vv)",
    "avg_cvar_risk_ni(0.9, matrix_mm, matrix_vv)",
    "avg_cvar_ni_dev(0.6, matrix_mm, matrix_vv)",
    "-wcvar_ni(0.7, matrix_m, matrix_v)",
]


def by_slsqp(call):
    (term,) = psgrun.check(f"minimize\n {call}", data()).problems[0].objective
    variables, budget = Variables(names(4)), {"type": "eq", "fun": lambda x: x.sum() - 1}
    return minimize(
        lambda x: term.coefficient * Evaluator(variables, x).value(term.call),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints=budget,
        tol=1e-14,
    )


@pytest.mark.parametrize("unit", [1, 1e-6, 1e5])
@pytest.mark.parametrize("call", CONVEX)
def test_the_optimum_in_any_units(call, unit):
    expected, degree = by_slsqp(call.format(w=0.2)), 1 + ("pm2" in call)
    result = solve(f"minimize\n {call.format(w=0.2 * unit)}\n{INVESTED}", **data(unit))
    assert result.status == "optimal"
    assert result.objective / unit**degree == pytest.approx(expected.fun, rel=1e-8)
    assert result.coordinates == pytest.approx(expected.x, abs=1e-4)


@pytest.mark.parametrize("call", [call.format(w=0.2) for call in CONVEX])
def test_as_a_limit(call):
    least = by_slsqp(call).fun
    statement = "minimize\n linear(matrix_cost)\nConstraint: risk, <= {}\n" + f" {call}\n{INVESTED}"
    result = solve(statement.format(least + 1e-3), **data())
    assert result.status == "optimal"
    assert result.constraints["risk"].value == pytest.approx(least + 1e-3, rel=1e-8)
    assert solve(statement.format(least - 1e-3), **data()).status == "infeasible"


@pytest.mark.parametrize("call", ["pm_pen_ni(0", "pm2_pen_ni(0", "avg_cvar_risk_ni(0.99"])
def test_an_optimum_without_any_risk(call):
    given = data() | {"matrix_m": matrix([0, 0.01, 0.01, 0.01]), "matrix_v": matrix([0, 1, 1, 1])}
    result = solve(f"minimize\n {call}, matrix_m, matrix_v)\n{INVESTED}", **given)
    assert (result.status, result.objective) == ("optimal", pytest.approx(0, abs=1e-9))


def test_the_tail_of_a_mixture_by_quadrature():
    x = np.array([0.1, 0.5, -0.3, 0.7])
    m, s = -MEANS @ x, np.sqrt(VARIANCES @ x**2)
    calls = "".join(f" avg_{k}_risk_ni(0.9, matrix_mm, matrix_vv)\n" for k in ("var", "cvar"))
    point = dict(zip(names(4), x, strict=True))
    var, cvar = solve(
        f"calculate\nPoint: point_x\n{calls}", **data(), point_x=point
    ).functions.values()
    assert WEIGHTS @ norm.sf(var, m, s) == pytest.approx(0.1, rel=1e-12)
    tails = [norm(*pair).expect(lb=var) for pair in zip(m, s, strict=True)]
    assert cvar == pytest.approx(WEIGHTS @ tails / 0.1, rel=1e-8)


def test_columns_and_labelled_rows_are_matched_by_name():
    statement = f"minimize\n avg_cvar_risk_ni(0.9, matrix_mm, matrix_vv)\n{INVESTED}"
    means, variances = (pd.DataFrame(t, list("abc"), names(4)) for t in (MEANS, VARIANCES))
    plain, turned = (
        solve(statement, **data() | {"matrix_mm": means, "matrix_vv": given})
        for given in (variances, variances.iloc[::-1, ::-1])
    )
    assert turned.coordinates == pytest.approx(plain.coordinates)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            "avg_pr_pen_ni(0, matrix_mm, matrix_vv)",
            "neither convex nor concave.*cannot be minimized",
        ),
        ("prmulti_pen_nd(0, matrix_mm, matrix_cov)", "a covariance for each of the rows"),
        ("avg_pm_pen_ni(0, matrix_mm, matrix_v)", "3 rows, but matrix_v has 1"),
        ("pm_pen_ni(0, matrix_mm, matrix_vv)", "1 row, but matrix_mm has 3"),
        ("avg_pm_pen_ni(0, matrix_mm, matrix_mm)", "a variance of 0 or more"),
        ("wcvar_ni(0.9, matrix_m, matrix_v)", "is concave"),
    ],
)
def test_misuse_is_refused(call, words):
    with pytest.raises(psgrun.InputError, match=words):
        psgrun.run(f"minimize\n {call}", data())
