"""Odd numbers and odd solvers must not earn a status."""

import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from tables import INVESTED, is_tied, matrix, returns, solve

from psgrun.solve.backends import via_cvxpy
from psgrun.solve.convex import least_norm

KNAPSACK = "maximize\n linear(matrix_v)\nConstraint: <= 10\n linear(matrix_w)\nBox: >= 0"
RETURNS = returns(np.random.default_rng(1), 300, 4)
DATA = {"matrix_r": matrix(RETURNS), "matrix_ones": matrix(np.ones(4))}


@pytest.mark.parametrize("unit", [1e-12, 1, 1e6])
@pytest.mark.parametrize("cost", [1e10, 1e13, 1e16])
@pytest.mark.parametrize("types", [0, 2])
def test_a_prohibitive_cost_hides_no_other(types, cost, unit):
    data = {"matrix_v": matrix(unit * np.array([-cost, 3, 5])), "matrix_w": matrix([1, 2, 3])}
    result = solve(f"{KNAPSACK}, types = {types}", **data)
    assert result.objective == pytest.approx(unit * (16 if types else 50 / 3))
    assert result.status == ("feasible" if types and cost > 1e15 else "optimal")


@pytest.mark.parametrize("penalty", [1e10, 1e15])
def test_nor_does_it_hide_a_risk(penalty):
    head = f"minimize\n cvar_risk(0.9, matrix_r)\n {penalty} * variable(x1)\n"
    barred = "minimize\n cvar_risk(0.9, matrix_r)\nConstraint: == 0\n variable(x1)\n"
    result, expected = (solve(text + INVESTED, **DATA) for text in (head, barred))
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected.objective))


@pytest.mark.parametrize("noise", [0.1 + 0.2 - 0.3, 0.3 - 0.2 - 0.1])
@pytest.mark.parametrize("objective", ["linear(matrix_c)", "max_risk(G(matrix_c))"])
def test_rounding_noise_in_a_right_side(objective, noise):
    arcs = matrix([[1, 0, 0, 1], [-1, 1, 0, 0], [0, -1, 1, 0], [0, 0, -1, -1]])
    data = {"matrix_c": matrix([5, 4, 9, 4]), "matrix_a": arcs, "vector_b": [10, noise, 0, -10]}
    statement = (
        f"minimize\n {objective}\nConstraint: == vector_b\n linearmulti(matrix_a)\nBox: >= 0"
    )
    result = solve(statement, **data)
    assert (result.status, result.objective) == ("optimal", pytest.approx(40))


def test_row_bounds_far_apart():
    statement = KNAPSACK.replace("<= 10\n linear", ">= vector_low, <= vector_high\n linearmulti")
    bounds = {"vector_low": [-np.inf, 1e-8, 1e-8], "vector_high": [1e6, np.inf, np.inf]}
    rows = matrix([[2, 3], [1, 0], [0, 1]])
    result = solve(statement, matrix_v=matrix([5, 3]), matrix_w=rows, **bounds)
    assert (result.status, result.objective) == ("optimal", pytest.approx(2.5e6))


def test_a_coefficient_that_highs_would_refuse_keeps_its_row():
    result = solve(KNAPSACK, matrix_v=matrix([1, 3, 5]), matrix_w=matrix([1e18, 2, 3]))
    assert (result.status, result.objective) == ("optimal", pytest.approx(50 / 3))


@pytest.mark.parametrize(
    ("call", "value"),
    [
        ("exp_eut(20, matrix_r)", lambda gains: -np.exp(-20 * gains).mean()),
        ("-pm2_pen(0, matrix_r)", lambda gains: -(np.minimum(gains, 0) ** 2).mean()),
    ],
)
def test_newton_steps_end_with_a_bound(call, value):
    result = solve(f"maximize\n {call}\n{INVESTED}", **DATA)
    budget, start = {"type": "eq", "fun": lambda x: x.sum() - 1}, np.full(4, 0.25)
    size = -value(RETURNS @ start)
    options = {"bounds": [(0, 1)] * 4, "constraints": budget, "tol": 1e-14}
    best = -size * minimize(lambda x: -value(RETURNS @ x) / size, start, **options).fun
    assert result.status == "optimal"
    assert 0 <= result.gap <= 1e-7 * abs(best)
    assert result.objective + result.gap >= best - 1e-13 * size


def test_dependent_columns_in_a_market_neutral_problem():
    rng = np.random.default_rng(1348)
    values = rng.normal(0.005, 0.03, (200, 10))
    values[:, 1], values[:, -1] = values[:, 0], (values[:, 0] + values[:, 2]) / 2
    statement = (
        "minimize\n st_dev(M) + drawdown_dev_avg(M) + 0.1 * max_risk(M) + 5 * avg(M)\n"
        "Constraint: == 0\n linear(matrix_ones)\nBox: >= -0.5, <= 0.5"
    ).replace("M)", "matrix_r)")
    result = solve(statement, matrix_r=matrix(values), matrix_ones=matrix(np.ones(10)))
    assert (result.status, is_tied(result)) == ("optimal", True)
    assert result.point.to_numpy() == pytest.approx(0, abs=1e-9)


def test_a_time_limit_that_ends_the_tie_rule_says_so(monkeypatch):
    honest, clock = least_norm.open_direction, time.monotonic

    def slow(*given):
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 100)
        return honest(*given)

    monkeypatch.setattr(least_norm, "open_direction", slow)
    statement = f"minimize\n cvar_risk(0.9, matrix_r)\n{INVESTED}Solver: timelimit = 50"
    result = solve(statement, **DATA | {"matrix_r": matrix(RETURNS[:, [0, 0, 1, 1]])})
    assert result.status == "optimal"
    assert any("time limit" in note and "least norm" in note for note in result.notes)


def test_ctrl_c_that_scs_took_is_passed_on(monkeypatch):
    scs, pressed = pytest.importorskip("scs"), []
    honest = scs.solve

    def interrupted(*given, **options):
        found = honest(*given, **options)
        found["info"] |= {"status": "interrupted", "status_val": -5}
        return found

    monkeypatch.setattr(scs, "solve", interrupted)
    fake = SimpleNamespace(SIGINT=signal.SIGINT, raise_signal=pressed.append)
    monkeypatch.setattr(via_cvxpy, "signal", fake)
    monkeypatch.setattr("psgrun.solve.backends.session.solvers_for", only_scs)
    solve(KNAPSACK, matrix_v=matrix([1, 3]), matrix_w=matrix([1, 2]))
    assert signal.SIGINT in pressed


def only_scs(*_):
    return [("SCS", lambda: via_cvxpy.ViaCvxpy("SCS"))]


def test_runs_in_threads_leave_the_warning_filters_alone(monkeypatch):
    statement = f"minimize\n st_dev(matrix_r)\n{INVESTED}"
    solve(statement, **DATA)
    monkeypatch.setattr(warnings.catch_warnings, "__enter__", lambda _: 1 / 0)
    with ThreadPoolExecutor(3) as pool:
        statuses = {r.status for r in pool.map(lambda _: solve(statement, **DATA), range(6))}
    monkeypatch.undo()
    assert statuses == {"optimal"}


@pytest.mark.parametrize("columns", [4, 31])
@pytest.mark.parametrize("make", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    "term",
    [
        "cvar_dev(0.9, matrix_fit)",
        "meanabs_dev(matrix_fit)",
        "gini_dev(matrix_fit)",
        "meanabs_pen(L(matrix_first) - L(matrix_second))",
        "pm_pen(-1, L(matrix_first) - L(matrix_second))",
    ],
)
def test_an_intercept_that_cancels_is_a_tie_and_no_slope(term, make, columns):
    rng = np.random.default_rng(1)
    values, target = rng.normal(size=(120, columns)), rng.standard_t(3, 120)

    def fit(values):
        header, table = matrix(values, target)
        parts = {"fit": table, "first": table[:37], "second": table[37:100]}
        given = {f"matrix_{name}": (header, make(part)) for name, part in parts.items()}
        return solve(f"minimize\n {term}\n", **given)

    without, result = fit(values), fit(np.column_stack([values, np.full(120, 0.3)]))
    assert result.status == "optimal" and is_tied(result)
    assert result.objective == pytest.approx(without.objective, rel=1e-8)
    assert result.coordinates[-1] == pytest.approx(0, abs=1e-9)
