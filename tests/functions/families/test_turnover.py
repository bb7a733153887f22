import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from tables import INVESTED, matrix, names, returns, solve
from textbook import cvar, even, optimum

import psgrun

R = returns(np.random.default_rng(2), 120, 4)
DATA = {"matrix_r": matrix(R), "matrix_ones": matrix(np.ones(4))}
CHAIN = f"""\
Problem: first, minimize
 cvar_risk(0.9, rows(1, 60, matrix_r))
{INVESTED}
Problem: second, minimize
 cvar_risk(0.9, rows(61, 120, matrix_r))
Constraint: trading, <= 0.1
 turnover(point_problem_first, matrix_ones)
{INVESTED}"""


def test_a_limit_from_an_earlier_point_is_solved_verified_and_resumed(tmp_path):
    assert psgrun.check(CHAIN, DATA).problems[1].needs == ("problem_first",)
    first, second = psgrun.run(CHAIN, DATA, tmp_path, jobs=1)
    x = cp.Variable(4, nonneg=True)
    limits = [cp.sum(x) == 1, cp.norm1(x - first.coordinates) <= 0.1]
    z = -R[60:] @ x
    assert second.objective == pytest.approx(optimum(cvar(z, even(z), 0.9), limits)[1])
    assert second.constraints["trading"].value == pytest.approx(0.1)
    assert not psgrun.verify(tmp_path, DATA).differences
    moved = CHAIN.replace("rows(1, 60", "rows(1, 30")
    first, again = psgrun.run(moved, DATA, tmp_path, jobs=1, resume=True)
    assert np.abs(again.coordinates - first.coordinates).sum() == pytest.approx(0.1)


def test_it_does_not_run_without_the_earlier_point():
    study = psgrun.run(CHAIN.replace(">= 0", ">= 1", 1), DATA, jobs=1)
    assert [result.status for result in study] == ["infeasible", "not_run"]


def test_weights_and_missing_entries():
    data = {"matrix_a": matrix([1, 2, 0]), "point_p": {"x1": 1, "x3": 5, "gone": 1}}
    point = dict(zip(names(3), (0.5, -1, 1), strict=True))
    result = solve("calculate\nPoint: point_x\n turnover(point_p, matrix_a)", **data, point_x=point)
    assert list(result.functions.values()) == [0.5 + 2]
    assert "ignores 'gone'" in result.notes[0]


def test_a_holding_that_is_no_longer_listed_goes_to_the_others():
    frame = pd.DataFrame(R, columns=names(4))
    frame.iloc[-1, 3] = np.nan
    statement = "minimize\n st_dev(listed(matrix_r))\nConstraint: <= 0\n"
    statement += f" turnover(point_p, matrix_ones)\n{INVESTED}"
    held = dict(zip(names(4), (0.1, 0.2, 0.2, 0.5), strict=True))
    result = solve(statement, **DATA | {"matrix_r": frame, "point_p": held})
    assert result.coordinates == pytest.approx([0.2, 0.4, 0.4, 0])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("turnover(matrix_ones, matrix_ones)", "a point"),
        ("turnover(point_p, matrix_r)", "1 row"),
        ("turnover(point_p, matrix_short)", "a weight of 0 or more"),
        ("turnover(point_open, matrix_ones)", "infinite in 'x1'"),
    ],
)
def test_misuse_is_refused(call, words):
    more = {"point_p": {"x1": 1}, "point_open": {"x1": np.inf}, "matrix_short": matrix([1, -1])}
    with pytest.raises(psgrun.InputError, match=words):
        psgrun.run(f"minimize\n {call}", DATA | more)
