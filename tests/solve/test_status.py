"""A status is earned, and a bad one is explained."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tables import INVESTED, matrix, names, returns, solve

from psgrun.solve.backends import highs_dual
from psgrun.solve.conic.answer import Answer, Stop

RETURNS = returns(np.random.default_rng(8), 1500, 10)
DATA = {"matrix_r": matrix(RETURNS), "matrix_ones": matrix(np.ones(10))}
LEAST_CVAR = f"minimize\n cvar_risk(0.9, matrix_r)\n{INVESTED}"


def test_ten_weights_just_over_a_tenth_are_infeasible():
    result = solve(LEAST_CVAR + "Box: >= 0.100001", **DATA)
    assert (result.status, result.objective, result.point, result.functions) == (
        "infeasible",
        None,
        None,
        {},
    )
    assert "1e-05 over 1" in result.conflicts[1]


def test_ten_weights_of_exactly_a_tenth_are_feasible():
    assert solve(LEAST_CVAR + "Box: >= 0.1", **DATA).point.tolist() == [0.1] * 10


def test_a_conflict_names_only_what_takes_part():
    statement = (
        "minimize\n cvar_risk(0.9, matrix_r)\n"
        f"Constraint: worst, <= 5\n max_risk(matrix_r)\n{INVESTED}"
    )
    text = "\n".join(solve(statement + "Box: <= 0.08", **DATA).conflicts)
    assert f"budget (== 1); the upper bounds of {', '.join(names(10))}\n" in text
    assert "0.2 short of 1" in text
    assert "worst" not in text and "lower" not in text


def test_a_risk_limit_out_of_reach_says_how_far():
    least = solve(LEAST_CVAR.replace("Box: >= 0", ""), **DATA).objective
    statement = (
        "maximize\n avg_g(matrix_r)\nConstraint: tail, <= 0.001\n"
        f" cvar_risk(0.9, matrix_r)\n{INVESTED}"
    )
    conflicts = solve(statement, **DATA).conflicts
    assert conflicts[0].endswith("tail (<= 0.001); budget (== 1)")
    assert f"{least - 0.001:.6g} over 0.001" in conflicts[1]


def test_a_conflict_names_rows_and_integer_types():
    rows = {
        "matrix_a": matrix([[1, 0], [2, 0], [0, 1]]),
        "vector_b": [9, 1, 5],
        "vector_c": [0, 1, 0],
    }
    statement = (
        "minimize\n variable(x2)\nConstraint: c, >= vector_c, <= vector_b\n"
        " linearmulti(matrix_a)\nBox: types = 2"
    )
    conflicts = solve(statement, **rows).conflicts
    assert conflicts[0].endswith("row 2 of c; the integer type of x1")
    assert "which is 1 " in conflicts[1]


@pytest.mark.parametrize("box", ["", ", types = 2"])
def test_an_unbounded_problem_names_the_variables_that_run_away(box):
    statement = (
        "maximize\n variable(up) - variable(down) + variable(held)\n"
        "Constraint: <= 1\n variable(held)\n"
    )
    result = solve(f"{statement}Constraint: >= 0\n variable(idle)\nBox: >= -Infinity{box}")
    assert (result.status, result.point) == ("unbounded", None)
    assert result.conflicts == ("the objective improves without end as up rises and down falls",)


def test_an_arbitrage_among_many_scenarios_is_unbounded():
    values = np.column_stack([RETURNS[:, :3], RETURNS[:, 0] + 0.001])
    statement = "minimize\n cvar_risk(0.9, matrix_r)\nConstraint: == 1\n linear(matrix_ones)"
    result = solve(statement, matrix_r=matrix(values), matrix_ones=matrix(np.ones(4)))
    assert result.status == "unbounded"
    assert "x4 rises and x1 falls" in result.conflicts[0]


def test_separable_labels_have_no_optimum():
    result = solve(
        "maximize\n logexp_sum(matrix_d)", matrix_d=matrix([[-2], [-1], [1], [3]], [0, 0, 1, 1])
    )
    assert result.status == "feasible"
    assert any("x1 rises" in note for note in result.notes)


def test_no_time_means_no_numbers():
    result = solve(LEAST_CVAR + "Solver: timelimit = 1e-9", **DATA)
    assert (result.status, result.objective, result.point) == ("failed", None, None)
    assert any("time limit" in note for note in result.notes)


def test_a_calculated_point_that_breaks_a_constraint_keeps_its_numbers():
    result = solve(
        "calculate\nConstraint: c, <= 1\n variable(x)\nPoint: point_p", point_p={"x": 1.000001}
    )
    assert (result.status, result.point["x"]) == ("infeasible", 1.000001)
    assert result.constraints["c"].slack == pytest.approx(1e-6)


@pytest.mark.parametrize("fault", ["fails", "breaks a constraint", "stops short"])
def test_the_next_solver_answers_when_the_first_is_wrong(fault, monkeypatch):
    expected, honest = solve(LEAST_CVAR, **DATA), highs_dual.SimplexOnDual.solve

    def faulty(self, form, limits):
        answer = honest(self, form, limits)
        if fault == "fails":
            return Answer(Stop.FAILED, "HiGHS")
        w = answer.w.copy()
        w[:10] = (
            w[:10] * 0.999
            if fault == "breaks a constraint"
            else w[:10] * 0.99 + 0.01 * w[:10].mean()
        )
        return replace(answer, w=w)

    monkeypatch.setattr(highs_dual.SimplexOnDual, "solve", faulty)
    result = solve(LEAST_CVAR, **DATA)
    assert (expected.solver, result.solver, result.status) == ("HiGHS", "Clarabel", "optimal")
    assert result.point.to_numpy() == pytest.approx(expected.point.to_numpy(), abs=1e-8)


WHOLE_LOTS = "minimize\n meansquare_err(matrix_d)\nBox: >= -5, <= 5, types = 2"
LOTS = matrix([[1, 0.9], [0.9, 1], [0.3, 0]], [2.6, 2.4, 0.9])


def test_integers_with_squares_go_to_scip():
    pytest.importorskip("pyscipopt")
    result, grid = solve(WHOLE_LOTS, matrix_d=LOTS), np.mgrid[-5:6, -5:6].reshape(2, -1)
    best = ((LOTS[1][:, 2:] - LOTS[1][:, :2] @ grid) ** 2).mean(axis=0).min()
    assert (result.status, result.solver, result.objective) == (
        "optimal",
        "SCIP",
        pytest.approx(best),
    )


@pytest.mark.parametrize(
    ("head", "bound"),
    [
        (
            "minimize\n cvar_risk(0.9, matrix_r)\nConstraint: c, >= {}, <= 1\n avg_g(matrix_r)",
            0.003,
        ),
        ("maximize\n avg_g(matrix_r)\nConstraint: c, <= {}\n 2 * st_dev(matrix_r)", 0.026),
        ("maximize\n avg_g(matrix_r)\nConstraint: c, >= {}\n -pm2_pen(0, matrix_r)", -6e-5),
        ("maximize\n avg_g(matrix_r)\nConstraint: c, <= {}\n bpoe(0.02, matrix_r)", 0.11),
        ("minimize\n bpoe(0.02, matrix_r)\nConstraint: c, >= {}\n avg_g(matrix_r)", 0.003),
        ("maximize\n exp_eut(30, matrix_r)\nConstraint: c, >= {}\n avg_g(matrix_r)", 0.0032),
    ],
)
def test_a_dual_is_the_objectives_slope_in_the_bound(head, bound):
    here, there = (
        solve(f"{head.format(b)}\n{INVESTED}", **DATA) for b in (bound, bound * (1 + 1e-6))
    )
    slope = (there.objective - here.objective) / (bound * 1e-6)
    assert slope != pytest.approx(0)
    assert here.constraints["c"].dual == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("power", [-3, -0.5, 0.5])
def test_a_limit_on_a_utility_whose_domain_excludes_zero(power):
    data = {**DATA, "matrix_g": matrix(1 + 3 * RETURNS)}
    limit = power * np.mean((1 + 3 * RETURNS.mean(axis=1)) ** power)
    head = f"minimize\n variable(x1)\nConstraint: c, >= {limit}\n pow_eut({power}, matrix_g)\n"
    result = solve(head + INVESTED, **data)
    assert (result.status, result.objective) == ("optimal", 0)
    assert result.constraints["c"].slack <= 1e-9


def test_messages_use_the_datas_own_names():
    rows = pd.DataFrame({"Ab": [1.0, -1.0], "Cd": [0.0, 0.0]}, ["Tech", "Banks"])
    statement = "minimize\n variable(cd)\nConstraint: c, <= -1\n linearmulti(matrix_a)"
    conflicts = solve(statement, matrix_a=rows).conflicts
    assert conflicts[0].endswith("rows Tech, Banks of c")
    assert "row Tech of c comes no nearer than 1," in conflicts[1]
    assert solve(statement.replace("-1", "1"), matrix_a=rows).conflicts[0].endswith("Cd falls")


@pytest.mark.parametrize("call", ["meansquare", "meanabs_err"])
def test_a_tie_names_the_variables_that_can_move(call):
    rng = np.random.default_rng(0)
    group, other = np.arange(31) % 2, rng.normal(size=31)
    frame = pd.DataFrame({"One": 1, "Z": other, "a": group, "b": 1 - group})
    frame["scenario_benchmark"] = other + group + rng.normal(size=31)
    (note,) = solve(f"minimize\n {call}(matrix_d)", matrix_d=frame).notes
    assert note.endswith("others differ in One, a, b")
