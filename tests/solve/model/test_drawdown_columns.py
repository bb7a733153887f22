"""Drawdowns of long sparse paths are written by their recursion, in one program."""

import logging
import re

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from tables import INVESTED, matrix, returns, solve

import psgrun


def rows_of_exact_solve(statement, given, caplog, solver, rel):
    """Check the optimum against the textbook model; give the rows of each program solved."""
    with caplog.at_level(logging.DEBUG, "psgrun"):
        result = solve(statement, **given)
    (model,) = psgrun.to_cvxpy(statement, given).values()
    assert result.status == "optimal"
    assert result.objective == pytest.approx(model.problem.solve(solver), rel=rel)
    return [int(rows) for rows in re.findall(r" on (\d+) rows", caplog.text)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")
@pytest.mark.parametrize("call", ["cdar_dev(0.9,", "drawdown_dev_avg(", "ulcer_dev("])
def test_sparse_paths_reach_the_textbook_optimum(call, caplog):
    rng = np.random.default_rng(0)
    header, gains = matrix(100 * returns(rng, 1600, 60) * (rng.random((1600, 60)) < 0.1))
    given = {"matrix_r": (header, sparse.csr_array(gains)), "matrix_ones": matrix(np.ones(60))}
    statement = f"minimize\n {call} matrix_r)\n{INVESTED}"
    assert len(rows_of_exact_solve(statement, given, caplog, cp.CLARABEL, rel=1e-6)) == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")
def test_a_path_that_keeps_losing_needs_no_row_per_drawdown(caplog):
    gains = 100 * returns(np.random.default_rng(1), 2000, 6) - 0.8
    given = {"matrix_r": matrix(gains), "matrix_ones": matrix(np.ones(6))}
    statement = f"minimize\n drawdown_dev_avg(matrix_r)\n 300 * cvar_dev(0.9, matrix_r)\n{INVESTED}"
    assert rows_of_exact_solve(statement, given, caplog, cp.HIGHS, rel=1e-8)[-1] < 500
