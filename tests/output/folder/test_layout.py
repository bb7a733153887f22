import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import contents, data, folds, grid, saved

import psgrun
from psgrun.common.files import as_text, write_whole
from psgrun.data.writing import point_text
from psgrun.output.folder.layout import digest, read_back, result_files
from psgrun.readers.points import read_point, read_vector
from psgrun.result import ConstraintValue, Result, Status

LINEAR = {
    "matrix_gain": (["x", "y"], np.array([[3.0, 2.0]])),
    "matrix_sum": (["x", "y"], np.array([[1.0, 1.0]])),
    "matrix_rows": (["x", "y"], np.array([[1.0, 0.0], [0.0, 1.0]])),
}


def test_solution_file_has_psg_layout():
    result = Result(
        "problem_1",
        Status.OPTIMAL,
        objective=3.0,
        gap=0.0,
        variables=("x",),
        coordinates=np.array([1.0]),
        lines=(("linear(matrix_c)", 3.0), ("linearmulti(matrix_a)", "vector_constraint_2")),
        constraints={
            "constraint_1": ConstraintValue(6.0, -4.0, 0.0),
            "constraint_2": ConstraintValue(np.ones(2), np.zeros(2)),
        },
        notes=("the optimum is not unique",),
    )
    assert result_files(result, "objective")["solution_problem_1.txt"].splitlines() == [
        "Problem: problem_1, solution_status = optimal",
        "Timing: data_loading_time = 0.00, preprocessing_time = 0.00, solving_time = 0.00",
        "Variables: optimal_point = point_problem_1",
        "Objective: objective = 3.00000000000 [0.00000000000]",
        "Constraint: constraint_1 =  6.000000000000E+00 [-4.000000000000E+00]",
        "Constraint: constraint_2 = vector_constraint_2",
        "Function: linear(matrix_c) =  3.000000000000E+00",
        "Function: linearmulti(matrix_a) = vector_constraint_2",
        "Note: the optimum is not unique",
    ]


@pytest.mark.parametrize(
    ("objective", "shown"),
    [(-0.0, "0.00000000000"), (1 / 3, "0.333333333333"), (-2e-9, "-2.000000000000E-09")],
)
def test_objective_without_a_bound_has_no_bracket(objective, shown):
    result = Result("problem_1", Status.FEASIBLE, objective, None, ("x",), np.zeros(1))
    text = result_files(result, "cost")["solution_problem_1.txt"]
    assert f"Objective: cost = {shown}\n" in text


def test_constraints_slacks_duals_and_vectors_are_written(tmp_path):
    statement = """maximize
      linear(matrix_gain)
    Constraint: total, <= 4
      linear(matrix_sum)
    Constraint: each, <= 3
      linearmulti(matrix_rows)
    """
    psgrun.run(statement, LINEAR, tmp_path)
    for name, expected in {"": 4, "slack_": 0, "dual_": 2}.items():
        point = read_point(tmp_path / f"point_{name}constraints_problem_1.txt")
        assert point.components == ("total",)
        assert point.values == pytest.approx([expected], abs=1e-8)
    for name, expected in {"": [3, 1], "slack_": [0, -2], "dual_": [1, 0]}.items():
        vector = read_vector(tmp_path / f"vector_{name}each_problem_1.txt")
        assert vector.values == pytest.approx(expected, abs=1e-8)
    assert not (tmp_path / "problem_1.txt").exists()


def test_no_point_means_no_numbers(tmp_path):
    statement = "minimize\nlinear(matrix_gain)\nConstraint: >= 5\nlinear(matrix_sum)\nBox: <= 1"
    psgrun.run(statement, LINEAR, tmp_path)
    files = contents(tmp_path)
    assert set(files) == {"solution_problem_1.txt", "summary.csv", "points.csv", "study.json"}
    first, *rest = files["solution_problem_1.txt"].decode().splitlines()
    assert first == "Problem: problem_1, solution_status = infeasible"
    assert rest and all(line.startswith(("Conflict: ", "Note: ")) for line in rest)


@pytest.mark.parametrize(("text", "name"), [(folds(), "fit_2"), (grid(), "score_2_3")])
def test_a_folds_problem_file_runs_alone(tmp_path, text, name):
    statement = saved(tmp_path / "in", text)
    psgrun.run(statement, out=tmp_path / "all")
    psgrun.run(tmp_path / "all" / f"problem_{name}.txt", statement.parent, tmp_path / "one")
    together, alone = (
        read_point(tmp_path / d / f"point_problem_{name}.txt") for d in ("all", "one")
    )
    assert alone.values == pytest.approx(together.values, abs=1e-9)


def test_each_fold_has_its_own_vector(tmp_path):
    study = psgrun.run(folds().replace("Box", "  L_out(#test)\nBox"), data(), tmp_path)
    for k, result in enumerate(study):
        written = read_vector(tmp_path / f"vector_l_out_problem_fit_{k + 1}.txt").values
        assert written == pytest.approx(-data()["matrix_r"][20 * k : 20 * k + 20] @ result.point)


def test_only_the_timing_numbers_are_outside_the_hash():
    result = Result("problem_1", Status.FAILED, seconds=1.5)
    ((name, text),) = result_files(result, "objective").items()
    assert digest(name, text.encode()) == digest(name, text.replace("1.50", "27.25").encode())
    assert digest(name, text.encode()) != digest(name, text.replace("1.50", "1.50 !").encode())


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.text('ab "\\,;\u00e9&', min_size=1), st.floats(allow_nan=False)))
def test_points_read_back_exactly(point):
    names, values = read_back(point_text(point, list(point.values())))
    assert dict(zip(names, values, strict=True)) == point


@pytest.mark.parametrize("cell", ["=1+1", "+a", "-a", "@sum(a)", " =1", "\t1", "\uff1d1"])
def test_formulas_become_text(cell):
    assert as_text(cell) == f"'{cell}"


def test_names_stay_text_and_numbers_stay_numbers(tmp_path):
    matrix = pd.DataFrame([[1.0, 1.0, 1.0]], columns=["=cmd|x", 'a,"b"', "problem"])
    statement = "for {#b; #n} = {-2; a}, {-0.5; b}\nProblem: p_#n\nlinear(matrix_a)\nBox: >= #b"
    psgrun.run(statement, {"matrix_a": matrix}, tmp_path)
    points = list(csv.reader((tmp_path / "points.csv").read_text().splitlines()))
    assert points[0] == ["problem", "'=cmd|x", 'a,"b"', "problem_"]
    assert points[1] == ["problem_p_a", "-2.0", "-2.0", "-2.0"]
    assert pd.read_csv(tmp_path / "summary.csv")["#b"].tolist() == [-2, -0.5]


def test_a_refused_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(psgrun.InputError, match=re.escape(f"cannot write {tmp_path / 'taken'}")):
        write_whole(tmp_path / "taken", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
