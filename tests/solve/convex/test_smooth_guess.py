"""Wide tasks with hinges: the guess is near, and the program after it is exact."""

import logging
import re

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from tables import INVESTED, is_tied, matrix, returns, solve

import psgrun
from psgrun.solve.convex import warm_start
from psgrun.solve.model.call_scaling import WarmStart

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")

BUDGET = "Constraint: budget, == 1\n linear(matrix_ones)\n"
CVAR = "minimize\n cvar_risk(0.9, matrix_r)\n"
LIMIT = "Constraint: risk, <= {}\n cvar_risk(0.9, matrix_r)\n"
STATEMENTS = {
    "CVaR": CVAR + INVESTED,
    "credit": f"minimize\n cvar_risk(0.95, matrix_credit)\n{BUDGET}Box: >= 0, <= 0.021\n",
    "gross limit": f"{CVAR}{BUDGET}Constraint: <= 1.3\n polynom_abs(matrix_ones)\n",
    "CVaR limit": f"maximize\n avg_g(matrix_r)\n{LIMIT.format(0.9)}{INVESTED}",
    "quadratic": f"minimize\n avg(matrix_r)\n variance(matrix_r)\n{LIMIT.format(0.5)}{INVESTED}",
    "worst case": f"minimize\n max_dev(matrix_r)\n{INVESTED}",
    "absolute": f"minimize\n cvar_risk(0.8, abs(matrix_r))\n{INVESTED}",
    "largest": f"minimize\n avg_max_risk(matrix_r, matrix_other)\n{INVESTED}",
    "tail of the largest": f"minimize\n cvar_max_dev(0.8, matrix_r, matrix_other)\n{INVESTED}",
    "worst CVaR": f"minimize\n max_cvar_risk(0.9, matrix_r, matrix_other)\n{INVESTED}",
    "worst CVaR limit": "maximize\n avg_g(matrix_r)\nConstraint: <= 2\n"
    f" max_cvar_dev(0.9, matrix_r, matrix_other)\n{INVESTED}",
    "tied thresholds": f"minimize\n ro_err(matrix_r, matrix_mix)\n{INVESTED}",
    "sparse pieces": f"minimize\n cvar_max_dev(0.8, matrix_sparse, matrix_thin)\n{INVESTED}",
    "sparse maximum": f"minimize\n max_dev(abs(matrix_sparse))\n{INVESTED}",
    "sparse": f"minimize\n cvar_dev(0.8, matrix_sparse)\n{INVESTED}",
    "quantile": "minimize\n kb_err(0.9, matrix_fit)\n",
    "L1 quantile": "minimize\n kb_err(0.3, matrix_fit)\n 0.02 * polynom_abs(matrix_ones)\n",
}


def data(seed, rows=700, columns=150):
    rng = np.random.default_rng(seed)
    values, rates = rng.normal(size=(rows, columns)), rng.uniform(0.01, 0.05, columns)
    defaults = rng.random((rows, columns)) < rates * rng.exponential(size=(rows, 1))
    gains, p = 100 * returns(rng, rows, columns), rng.dirichlet([9] * rows)
    return {
        "matrix_r": matrix(gains, None, p),
        "matrix_credit": matrix(rates * rng.uniform(0.6, 1, columns) - 0.6 * defaults),
        "matrix_fit": matrix(values, values[:, :3].sum(axis=1) + rng.standard_t(3, rows)),
        "matrix_ones": matrix(np.ones(columns)),
        "matrix_other": matrix(100 * returns(rng, rows, columns), None, p),
        "matrix_sparse": (matrix(gains)[0], sparse.csr_array(gains * (values > 1.5))),
        "matrix_thin": (matrix(gains)[0], sparse.csr_array(gains * (values < -1.5))),
        "matrix_mix": matrix(np.array([[0.7, 0.3], [0.9, 0.95]])),
    }


def textbook_optimum(statement, given):
    (model,) = psgrun.to_cvxpy(statement, given).values()
    return model.problem.solve(cp.CLARABEL)


@pytest.mark.parametrize("name", STATEMENTS)
def test_few_small_programs_reach_the_optimum_of_the_whole(name, caplog):
    with caplog.at_level(logging.DEBUG, "psgrun"):
        result = solve(STATEMENTS[name], **data(1))
    assert result.status == "optimal"
    assert result.objective == pytest.approx(textbook_optimum(STATEMENTS[name], data(1)), rel=1e-6)
    heights = list(map(int, re.findall(r" on (\d+) rows", caplog.text)))
    assert len(heights) <= 4 and max(heights) < 500


@pytest.mark.parametrize(
    ("objective", "is_guessed"),
    [
        ("meanabs_dev(matrix_r)", True),
        ("max_cvar_risk(0.9, matrix_r, matrix_other)", True),
        ("cvar2_risk(0.9, matrix_fit)", True),
        ("meanabs_dev(cutout(1, 9, matrix_r))", False),
        ("cvar_risk(0.9, matrix_r)", False),
    ],
)
def test_tall_data_go_to_samples_for_a_lone_tail_and_for_folds(objective, is_guessed, caplog):
    with caplog.at_level(logging.DEBUG, "psgrun"):
        result = solve(f"minimize\n {objective}\n{INVESTED}", **data(5, 9000, 30))
    assert (
        result.status == "optimal" and bool(re.search(r"of 3\d columns", caplog.text)) == is_guessed
    )


def park_all_but_the_last(monkeypatch):
    def guess(task):
        return WarmStart(np.eye(len(task.lower))[-1], 0.0)

    monkeypatch.setattr(warm_start, "smooth_guess", guess)


def test_parked_columns_are_priced_however_bad_the_guess(monkeypatch):
    usual = solve(STATEMENTS["CVaR"], **data(2))
    park_all_but_the_last(monkeypatch)
    assert solve(STATEMENTS["CVaR"], **data(2)).coordinates == pytest.approx(usual.coordinates)


def test_parked_columns_take_part_in_ties_and_conflicts(monkeypatch):
    given = data(3, 200, 120)
    best = int(solve(STATEMENTS["CVaR"], **given).coordinates.argmax())
    given["matrix_r"][1][:, best - 1] = given["matrix_r"][1][:, best]
    park_all_but_the_last(monkeypatch)
    result = solve(STATEMENTS["CVaR"], **given)
    assert is_tied(result)
    assert result.coordinates[best - 1] == pytest.approx(result.coordinates[best], rel=1e-6)
    means = given["matrix_r"][1][:, -1] @ given["matrix_r"][1][:, :-1]
    for share, status in ((0.999, "optimal"), (1.001, "infeasible")):
        floor = f"Constraint: >= {share * means.max()}\n avg_g(matrix_r)\n"
        assert solve(CVAR + floor + INVESTED, **given).status == status


def test_a_limit_out_of_reach_is_refuted_without_a_failed_program(caplog):
    statement = f"maximize\n avg_g(matrix_r)\n{LIMIT.format(0.01)}{INVESTED}"
    least = solve(STATEMENTS["CVaR"], **data(4, 100, 300)).objective
    with caplog.at_level(logging.DEBUG, "psgrun"):
        result = solve(statement.replace("0.01", repr(least / 2)), **data(4, 100, 300))
    assert result.status == "infeasible"
    assert f"risk comes no nearer than {least:.9g}" in "".join(result.conflicts)
    assert "verdict: failed" not in caplog.text
