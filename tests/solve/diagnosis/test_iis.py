"""A named conflict cannot hold, but can without any one of its conditions."""

import re

import numpy as np
import pytest
from scipy.optimize import linprog
from tables import INVESTED, matrix, returns, solve

from psgrun.solve.backends import session
from psgrun.solve.conic.answer import Answer, Stop
from psgrun.solve.diagnosis import subsets

ROWS = "minimize\n variable(x1)\nConstraint: c, <= vector_b\n linearmulti(matrix_a)\nBox: >= 0"
TIGHT = (
    f"minimize\n avg(matrix_r)\nConstraint: risk, <= -0.01\n cvar_risk(0.9, matrix_r)\n{INVESTED}"
)


def numbers(pattern, line):
    found = re.search(pattern, line)
    return [int(number) - 1 for number in re.findall(r"\d+", found[1])] if found else []


@pytest.mark.parametrize("seed", range(15))
def test_a_linear_conflict_is_irreducible_and_its_distance_true(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(20, 6)).round(1), rng.normal(-1, 1, 20).round(1)
    named, distance, *_ = solve(ROWS, matrix_a=matrix(a), vector_b=b).conflicts
    rows, floors = numbers(r"rows? ([\d, ]+) of c", named), numbers(r"bounds? of (.*)", named)

    def least(cost, rows, floors):
        bounds = [(0 if k in floors else None, None) for k in range(6)]
        return linprog(cost, a[rows], b[rows], bounds=bounds)

    assert least(0 * a[0], rows, floors).status == 2
    for row in rows:
        assert least(0 * a[0], [k for k in rows if k != row], floors).status == 0
    for floor in floors:
        assert least(0 * a[0], rows, [k for k in floors if k != floor]).status == 0
    nearest = float(re.search(r"no nearer than (\S+),", distance)[1])
    assert nearest == pytest.approx(least(a[rows[0]], rows[1:], floors).fun, abs=1e-7)


def wide(count):
    values = returns(np.random.default_rng(0), 60, count)
    return {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(count))}


def test_many_bounds_stay_one_group(monkeypatch):
    honest, calls = session._ask, []
    monkeypatch.setattr(session, "_ask", lambda *given: calls.append(1) or honest(*given))
    result = solve(TIGHT, **wide(200))
    assert (result.status, result.notes) == ("infeasible", ())
    assert "risk (<= -0.01); budget (== 1); the lower bounds of" in result.conflicts[0]
    assert len(calls) < 60


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(subsets, "_MOST_SOLVES", 1)
    result = solve(TIGHT, **wide(200))
    assert result.status == "infeasible"
    assert any("budget of work" in note for note in result.notes)


def test_the_objectives_domain_is_no_conflict():
    statement = "maximize\n log_sum(matrix_a)\nConstraint: <= -1\n linear(matrix_a)"
    result = solve(statement, matrix_a=matrix([1, 1]))
    assert (result.status, result.conflicts) == ("failed", ())


def test_the_least_violation_stands_in_for_a_simplex_that_gives_up(monkeypatch):
    data = {"matrix_a": matrix([[1, 1], [1, 0], [-1, -2]]), "vector_b": [1, 5, -3]}
    usual, honest, calls = solve(ROWS, **data), session._ask, []

    def first_fails(*given):
        calls.append(1)
        return Answer(Stop.FAILED, "HiGHS") if len(calls) == 1 else honest(*given)

    monkeypatch.setattr(session, "_ask", first_fails)
    assert usual.conflicts[0].endswith("rows 1, 3 of c; the lower bound of x1")
    assert (solve(ROWS, **data).conflicts, len(calls)) == (usual.conflicts, 2)


def test_a_conflict_on_tall_data_never_poses_a_cone_per_row(caplog):
    text = (
        f"maximize\n avg_g(matrix_r)\nConstraint: risk, <= 0\n pm2_pen_g(0, matrix_r)\n{INVESTED}"
    )
    values = returns(np.random.default_rng(0), 20_000, 20)
    with caplog.at_level("DEBUG", "psgrun"):
        result = solve(text, matrix_r=matrix(values), matrix_ones=matrix(np.ones(20)))
    assert result.status == "infeasible"
    assert "risk (<= 0); budget (== 1)" in result.conflicts[0]
    assert "strategy" in caplog.text and "a cone per row" not in caplog.text
