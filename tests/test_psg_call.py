"""A script written for PSG's own Python call."""

import numpy as np
import pandas as pd
import pytest

import psgrun as psg

STATEMENT = (
    "maximize\n linear(matrix_gain)\nConstraint: room, <= parameter_room\n linear(matrix_size)\n"
    "Value:\n L(matrix_rows)\nBox: >= 0, <= point_most"
)
PROBLEM = {
    "problem_name": "problem_knapsack_0.20",
    "problem_statement": STATEMENT,
    "matrix_gain": [["x", "y"], np.array([3.0, 5.0])],
    "matrix_size": [["x", "y"], np.array([[2.0, 3.0]])],
    "matrix_rows": [["x", "scenario_benchmark"], np.array([[1.0, 1.0], [2.0, 0.0]])],
    "point_most": [["x", "y"], np.array([9.0, 2.0])],
    "parameter_room": np.float64(7),
}


def test_the_result_has_psgs_order_and_shapes(capsys):
    result = psg.psg_solver(PROBLEM, False, True)
    name, status, statement, output, (names, point) = list(result.values())[:5]
    assert (name, status, names) == ("problem_1", "optimal", ["x", "y"])
    assert point == pytest.approx([0.5, 2])
    assert statement[2] == "Constraint: room, <= 7"
    assert output[3].startswith("Objective: objective = 11.5")
    assert result["point_dual_constraints_problem_1"][1] == pytest.approx([1.5])
    assert result["vector_l_problem_1"] == pytest.approx([0.5, -1])
    assert (list(result)[4], list(result)[-1]) == ("point_problem_1", "log")
    assert "warnings" not in result
    assert capsys.readouterr() == ("", "")


def test_several_problems_give_a_list_and_a_conflict_is_a_warning(capsys):
    body = STATEMENT.replace("parameter_room", "#room").split("\n")
    lines = ["for {#room} = {7}, {-1}", *body, "end for"]
    good, bad = psg.psg_solver(PROBLEM | {"problem_statement": lines})
    assert (good["solution_status"], bad["solution_status"]) == ("optimal", "infeasible")
    assert list(bad)[4:] == ["warnings", "log"]
    assert bad["warnings"][0] in capsys.readouterr().err


def test_an_object_outside_the_dict_is_not_looked_for():
    lacking = {key: value for key, value in PROBLEM.items() if key != "matrix_size"}
    with pytest.raises(psg.InputError, match=r"(?s)matrix_size.*must be in the dict"):
        psg.psg_solver(lacking, True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"parameter_room": [1, 2]}, "one number or one line"),
        ({"parameter_room": "7\nBox: == 0"}, "one number or one line"),
        ({"problem_statement": f"parameter_room = 1\n{STATEMENT}"}, ":1: .* also among the data"),
        ({"point_most": [["x", "y"], np.ones(3)]}, "2 names, but 3 values"),
    ],
)
def test_slips_are_named(change, cause):
    with pytest.raises(psg.InputError, match=cause):
        psg.psg_solver(PROBLEM | change)


def test_files_come_in_as_psgs_dict(tmp_path):
    text = "minimize\n max_risk(matrix_d)\nConstraint: <= vector_b\n linearmulti(matrix_a)\n"
    text += "Box: >= point_p"
    (tmp_path / "problem_a.txt").write_text(text)
    (tmp_path / "matrix_d.txt").write_text("id x scenario_benchmark\n1 1 4\n2 -1 0\n")
    (tmp_path / "matrix_a.txt").write_text("x\n1\n2\n")
    (tmp_path / "point_p.txt").write_text("component_name value\nx -1\n")
    np.savetxt(tmp_path / "vector_b.txt", [5, 3])
    problem = psg.psg_importfromtext(str(tmp_path / "problem_a.txt"))
    assert problem["problem_statement"] == text.split("\n")
    assert problem["matrix_d"][0] == ["x", "scenario_benchmark"]
    assert problem["vector_b"].tolist() == [5, 3]
    problem["problem_statement"] = "\n".join(problem["problem_statement"])
    assert psg.psg_solver(problem, False, True)["point_problem_1"][1] == pytest.approx([1.5])


def test_imported_dates_and_gaps_still_count(tmp_path):
    (tmp_path / "s.txt").write_text("calculate\n avg(complete(returns(matrix_p)))\nPoint: point_p")
    (tmp_path / "point_p.txt").write_text("component_name value\na 1\n")
    rows = "Date,A,B\n2024-01-04,12,1\n2024-01-03,8,1\n2024-01-02,4,\n"
    (tmp_path / "matrix_p.csv").write_text(rows)
    problem = psg.psg_importfromtext(tmp_path / "s.txt")
    assert isinstance(problem["matrix_p"], pd.DataFrame)
    assert psg.run(problem["problem_statement"], problem)[0].objective == pytest.approx(-0.5)
