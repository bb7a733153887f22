import json
import math
from pathlib import Path

import numpy as np
import pytest
from statements import DATA, calls_of, check

from psgrun.checking import check_statement, check_syntax
from psgrun.functions.scenarios import Pairs
from psgrun.problem import Box, Earlier, SelectionOptions, Settings
from psgrun.readers.store import Store

CONFORMANCE = Path(__file__).parents[1] / "conformance"


def terms(section):
    return [(term.coefficient, term.call.label) for term in section]


@pytest.mark.parametrize("name", ["statements", "functions"])
def test_both_checks_agree_on_the_conformance_cases(name):
    for case in json.loads((CONFORMANCE / f"{name}.json").read_text()):
        if "error" not in case:
            store = Store(CONFORMANCE / "data" / case["data"])
            names = [p.name for p in check_statement(case["statement"], "s.txt", store)]
            assert names == [expected["problem"] for expected in case["expect"]]
            assert check_syntax(case["statement"], "s.txt") == len(names)


def test_signs_and_labels():
    (problem,) = check(
        "calculate\n -AVG_x( matrix_r ) - -2*pm_pen(-0.50, matrix_r)-3e0*variable(Z)"
    )
    expected = [(-1, "avg_x(matrix_r)"), (2, "pm_pen(-0.5,matrix_r)"), (-3, "variable(z)")]
    assert terms(problem.objective) == expected
    assert problem.variables == ("x", "y", "z")


def test_multiconstraint_pairs_its_parts_and_numbers_them():
    (problem,) = check(
        "minimize\nConstraint: <= 1\n avg(matrix_r)\n"
        "MultiConstraint: <= vector_two\n -vector_two*avg(cut(2, matrix_r))\n variable(t)\n"
        "MultiConstraint: cap, >= 0\n variable(w08,...,w10)\n"
        "MultiConstraint: rows, <= 1\n linearmulti(matrix_r)"
    )
    names = ["constraint_1", "constraint_2", "constraint_3", "cap_1", "cap_2", "cap_3", "rows"]
    assert [constraint.name for constraint in problem.constraints] == names
    third = problem.constraints[2]
    assert terms(third.terms) == [(-2, "avg(takein(2,2,matrix_r))"), (1, "variable(t)")]
    assert (third.lower, third.upper) == (-math.inf, 2)
    assert problem.variables[-3:] == ("w08", "w09", "w10")


def test_a_function_of_several_matrices_takes_the_list_itself():
    (problem,) = check("minimize\n cvar_max_risk(vector_levels, matrix_t1,...,matrix_t2)")
    assert [len(term.call.arguments) for term in problem.objective] == [2, 2, 2]
    assert problem.objective[1].call.label == "cvar_max_risk(0.75,matrix_t1,matrix_t2)"


def test_scenario_arguments():
    (problem,) = check(
        "calculate\nValue:\n avg(L(matrix_r))\n avg(abs(G(matrix_r)))\n"
        " pr_pen(0, L(matrix_r) - L(takein(1, 2, matrix_t1)))"
    )
    loss, gain, difference = (call.arguments[0] for call in problem.values)
    assert (loss.gain, loss.absolute, gain.gain, gain.absolute) == (False, False, True, True)
    assert loss.source is gain.source
    assert isinstance(difference.source, Pairs)
    assert (difference.source.sign, difference.source.second.row_count) == (-1, 6)
    assert problem.values[2].label == "pr_pen(0,l(matrix_r)-l(takein(1,2,matrix_t1)))"


def test_block():
    text = "minimize\n avg(block(2, matrix_s))\n"
    first, second = (calls_of(problem)[0].arguments[0].source for problem in check(text * 2))
    assert first.matrix is second.matrix
    assert first.columns == ("u_1", "v_1", "u_2", "v_2")
    assert first.dense().tolist() == [[1, 2, 0, 0], [0, 3, 0, 0], [0, 0, 1, 2], [0, 0, 0, 3]]
    assert first.benchmark().tolist() == [5, 6, 5, 6]
    assert first.probability().tolist() == [0.25] * 4


def test_a_problem_s_point_replaces_an_input_from_then_on():
    text = "Problem: a\n avg(matrix_r)\nBox: >= point_problem_a\n"
    text += "minimize\n avg(matrix_r)\nBox: >= point_problem_a"
    first, second = check(text, {**DATA, "point_problem_a": {"x": 1.0}})
    assert first.needs == ()
    assert second.box == Box(lower=Earlier("problem_a"))


def test_a_calculate_problem_may_start_with_its_point():
    (problem,) = check(
        "calculate\nPoint: point_part\n max_risk(matrix_r)\nObjective: o\n avg(matrix_r)\n"
        "Constraint: <= 1\n linear(matrix_one)\nPoint: point_a"
    )
    assert problem.point.name == "point_a"
    assert [call.name for call in calls_of(problem)] == ["avg", "linear", "max_risk"]


def test_solver_items():
    (problem,) = check(
        "minimize\n meansquare_err(benchmark(y, matrix_r))\nConstraint: watch\n variable(x)\n"
        "Box: <= Infinity\nSolver: predictive, numtrials = 5, seed = 3\nSolver: timelimit = 2.5"
    )
    assert problem.settings == Settings(
        timelimit=2.5, selection=SelectionOptions(numtrials=5, seed=3)
    )


def test_a_large_bound_stays_finite():
    (problem,) = check("minimize\nConstraint: <= 2e20\n variance(matrix_r)")
    assert problem.constraints[0].upper == 2e20


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("minimize\nConstraint: <= 1\n avg(matrix_r)", "has no objective"),
        ("minimize\n 0*avg(matrix_r)", "avg(matrix_r) has the coefficient 0"),
        ("minimize\n avg(matrix_r)\nConstraint: c\n avg(matrix_r)", "c has no finite bound"),
        ("minimize\n avg(cutout(1, 1, matrix_r))", "is the whole matrix"),
        ("minimize\n avg(matrix_r)\nBox: >= point_part", "ignores 'other' of point_part"),
        ("calculate\nPoint: point_part\n avg(matrix_r)", "the point lacks 'y'"),
        ("calculate\n avg(matrix_r)", "every variable is 0"),
        ("minimize\n avg(matrix_a) + avg(matrix_b)", "typo"),
    ],
)
def test_notes(text, note):
    near = {"matrix_a": (["bond"], np.ones((1, 1))), "matrix_b": (["bonds"], np.ones((1, 1)))}
    (only,) = check(text, DATA | near)[0].notes
    assert note in only


def test_folds_share_what_has_the_size_of_the_data():
    problems = check(
        "for {#a; #b} = CrossValidation(11, matrix_r, shuffle = 1)\n"
        "minimize\n avg(#a)\nValue:\n avg(#b)\n max_risk(#b)"
    )
    folds = [call.arguments[0].source for problem in problems for call in calls_of(problem)]
    assert len({id(fold) for fold in folds}) == 22
    assert len({id(fold.order) for fold in folds}) == 1
    assert len({id(problem.variables) for problem in problems}) == 1
