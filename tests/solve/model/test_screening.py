"""The fast path is exact: it agrees with the textbook model on random problems."""

import logging
import re

import cvxpy as cp
import numpy as np
import pytest
import textbook
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from tables import INVESTED, matrix, names, returns, solve

import psgrun

SHAPES = ("plain", "ties", "sorted", "repeated", "periodic")


def scenarios(rng, rows, columns, shape, weighted):
    values = 100 * returns(rng, rows, columns)
    if shape == "ties":
        values = values.round()
    elif shape == "sorted":
        values = values[np.argsort(values.sum(axis=1))]
    elif shape == "repeated":
        values = values[rng.integers(0, rows // 20, rows)]
    elif shape == "periodic":
        values[::5] *= 6
    p = rng.exponential(size=rows) * (rng.random(rows) > 0.05) if weighted else np.ones(rows)
    return values, rng.normal(size=rows).round(1) * rng.integers(2), p / p.sum()


def compare(seed, shape, weighted, calls, limited, region, rows=900):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 7))
    values, benchmark, p = scenarios(rng, rows, count, shape, weighted)
    x, more = cp.Variable(count, integer=region == "integer"), []
    models = [textbook.MODELS[call](benchmark - values @ x, p, more) for call in calls]
    lines = [call.replace("M)", "matrix_s)") for call in calls]
    gains = rng.normal(size=count) * rng.choice([0.02, 0.3, 3])
    budget = 7 if region == "integer" else 1
    statement, objective = "minimize\n linear(matrix_c)\n", gains @ x
    for line, model in zip(lines[limited:], models[limited:], strict=True):
        statement, objective = f"{statement} 0.7 * {line}\n", objective + 0.7 * model
    data = {"matrix_s": matrix(values, benchmark, p), "matrix_c": matrix(gains)}
    for line, model in zip(lines[:limited], models[:limited], strict=True):
        even = dict.fromkeys(names(count), budget / count)
        at_even = solve(f"calculate\nPoint: point_even\n {line}\n", point_even=even, **data)
        limit = float(next(iter(at_even.functions.values())) * rng.choice([0.5, 0.95, 1.2, 3]))
        statement += f"Constraint: <= {limit!r}\n {line}\n"
        more.append(model <= limit)
    if region != "free":
        statement += f"Constraint: == {budget}\n linear(matrix_ones)\n"
        more.append(cp.sum(x) == budget)
    if region in ("long", "integer"):
        statement += f"Box: >= 0, types = {2 * (region == 'integer')}\n"
        more.append(x >= 0)
    result = solve(statement, matrix_ones=matrix(np.ones(count)), **data)
    status, value = textbook.optimum(objective, more)
    assert result.status == status, statement
    if status == "optimal":
        assert result.objective == pytest.approx(value, rel=1e-6, abs=1e-6), statement


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from(SHAPES),
    st.booleans(),
    st.lists(st.sampled_from(list(textbook.MODELS)), min_size=1, max_size=3, unique=True),
    st.integers(0, 2),
    st.sampled_from(["long", "budget", "free"]),
)
def test_continuous_problems_match_the_textbook(seed, shape, weighted, calls, limited, region):
    compare(seed, shape, weighted, calls, limited, region)


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from(SHAPES),
    st.booleans(),
    st.lists(st.sampled_from(list(textbook.PIECEWISE_LINEAR)[:10]), min_size=1, max_size=2),
    st.integers(0, 1),
)
def test_integer_problems_match_the_textbook(seed, shape, weighted, calls, limited):
    compare(seed, shape, weighted, calls, limited, "integer", rows=500)


def test_folds_that_share_a_guess_match_folds_solved_from_their_own_rows():
    values = returns(np.random.default_rng(1), 6000, 6)
    data = {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(6))}
    cycle = "for {#fit; #test} = CrossValidation(3, matrix_r)\nminimize\n cvar_risk(0.95, #fit)\n"
    for fold, result in enumerate(psgrun.run(cycle + INVESTED, data)):
        own = np.delete(values, slice(2000 * fold, 2000 * fold + 2000), axis=0)
        x = cp.Variable(6, nonneg=True)
        textbook.optimum(textbook.cvar(-own @ x, np.full(4000, 1 / 4000), 0.95), [cp.sum(x) == 1])
        assert result.point.to_numpy() == pytest.approx(x.value, abs=1e-7)


@pytest.mark.parametrize(
    "call", ["cvar_dev(0.9, M)", "meanabs_err(M)", "st_pen(M)", "pm2_pen(0, M)"]
)
def test_a_sparse_matrix_gives_the_dense_answer(call):
    rng = np.random.default_rng(2)
    columns, values = matrix(
        returns(rng, 1500, 5) * (rng.random((1500, 5)) < 0.3), rng.normal(0, 0.01, 1500)
    )
    ones = matrix(np.ones(5))
    statement = f"minimize\n {call}\n{INVESTED}"
    dense = solve(
        statement.replace("M)", "matrix_s)"), matrix_s=(columns, values), matrix_ones=ones
    )
    thin = solve(
        statement.replace("M)", "pmatrix_s)"),
        pmatrix_s=(columns, sparse.csr_array(values)),
        matrix_ones=ones,
    )
    assert thin.status == dense.status == "optimal"
    assert thin.point.to_numpy() == pytest.approx(dense.point.to_numpy(), abs=1e-8)


@pytest.mark.parametrize(
    "case",
    [
        (371, "periodic", True, ["cvar_risk(0.8, abs(M))", "max_dev(abs(M))"], 0, "budget", 300),
        (270, "sorted", False, ["cvar_risk(0.9, M)", "lp_norm_stochastic(3, M)"], 1, "long", 300),
        (593, "sorted", True, ["pm2_dev(0, M)"], 1, "budget", 2000),
    ],
    ids=["a hinge over several pieces", "a norm from its corner", "a smooth limit out of reach"],
)
def test_hard_starts(case):
    compare(*case)


@pytest.mark.parametrize("call", ["meansquare(M)", "st_dev(M)"])
def test_assets_left_out_of_a_conic_solve_come_back_when_needed(call):
    values, p = 100 * returns(np.random.default_rng(3), 1200, 50), np.full(1200, 1 / 1200)
    statement = f"minimize\n {call}\n 3 * avg(M)\n cvar_risk(0.9, M)\n{INVESTED}Box: <= 0.2"
    data = {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(50))}
    result, x = (
        solve(statement.replace("M)", "matrix_r)"), **data),
        cp.Variable(50, bounds=[0, 0.2]),
    )
    z = -values @ x
    objective = textbook.MODELS[call](z, p, []) + 3 * p @ z + textbook.cvar(z, p, 0.9)
    textbook.optimum(objective, [cp.sum(x) == 1])
    assert result.status == "optimal"
    assert result.point.to_numpy() == pytest.approx(x.value, abs=1e-5)


def programs_of(caplog, statement, **data):
    """The result, and the number of entries in each program that a solver was given."""
    with caplog.at_level(logging.DEBUG, "psgrun.solve.backends.session"):
        result = solve(statement, **data)
    return result, [int(count) for count in re.findall(r"(\d+) entries", caplog.text)]


def exported_optimum(statement, data):
    (model,) = psgrun.to_cvxpy(statement, data).values()
    return model.problem.solve(cp.CLARABEL)


@pytest.mark.parametrize("call", ["cvar_dev(0.8, M)", "max_dev_g(M)", "pm_dev(0.01, M)"])
def test_centring_leaves_sparse_rows_sparse(call, caplog):
    rng = np.random.default_rng(4)
    values = sparse.csr_array((1 + 100 * returns(rng, 600, 25)) * (rng.random((600, 25)) < 0.08))
    data = {"matrix_s": (names(25), values), "matrix_ones": matrix(np.ones(25))}
    statement = f"minimize\n {call.replace('M', 'matrix_s')}\n{INVESTED}"
    result, entries = programs_of(caplog, statement, **data)
    assert result.objective == pytest.approx(exported_optimum(statement, data), rel=1e-6)
    assert entries[-1] < 10 * int(re.findall(r"on (\d+) rows", caplog.text)[-1])


@pytest.mark.parametrize(
    "call",
    [
        "max_comp_abs(matrix_sizes)",
        "cvar_comp_abs(0.8, matrix_sizes)",
        "drawdown_dev_avg_g(matrix_r)",
        "cdarmulti_dev_g(0.8, matrix_r, G(matrix_r))",
        "ulcer_dev_g(matrix_r)",
        "edar_dev_g(0.8, matrix_r)",
        "evar_risk_g(0.9, matrix_r)",
        "pm2_pen_g(0, matrix_r)",
    ],
)
def test_a_square_problem_takes_few_programs(call, caplog):
    values = 100 * returns(np.random.default_rng(5), 40, 40)
    data = {"matrix_r": matrix(values), "matrix_sizes": matrix(values.std(axis=0))}
    data["matrix_ones"], statement = matrix(np.ones(40)), f"minimize\n {call}\n{INVESTED}"
    result, entries = programs_of(caplog, statement, **data)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(exported_optimum(statement, data), rel=1e-5)
    assert len(entries) <= 4


def test_a_maximum_over_resampled_rows_is_that_over_the_distinct_ones(caplog):
    rng = np.random.default_rng(3)
    gains, ones = returns(rng, 160, 80), matrix(np.ones(80))
    statement = "minimize\n max_risk(abs(matrix_r))\nConstraint: == 1\n linear(matrix_ones)\n"
    once = solve(statement, matrix_r=matrix(gains), matrix_ones=ones)
    resampled = matrix(gains[rng.permutation(8000) % 160])
    with caplog.at_level(logging.DEBUG, "psgrun"):
        result = solve(statement, matrix_r=resampled, matrix_ones=ones)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(once.objective, rel=1e-9)
    assert max(map(int, re.findall(r" on (\d+) rows", caplog.text))) < 700
