"""What must hold for every record of the catalogue."""

from pathlib import Path

import numpy as np
import pytest
from calls import DATA, POINT, call_of
from tables import solve

import psgrun
from psgrun.functions import CATALOGUE, find, reference
from psgrun.functions.evaluator import Evaluator, Variables
from psgrun.functions.record import Curvature

OPTIMIZED = [f for f in CATALOGUE.values() if f.model or f.level_set]


@pytest.mark.parametrize("function", OPTIMIZED, ids=lambda f: f.name)
def test_the_model_agrees_with_the_numpy_value(function):
    """With x pinned, the least t that bounds the model is the solver's value of the function."""
    (call, value), sign = call_of(function), "-" if function.curvature is Curvature.CONCAVE else "+"
    if function.model is None:  # it has only level sets, which must change hands at the value
        for bound, status in ((value + 1e-5, "optimal"), (value - 1e-5, "infeasible")):
            statement = f"minimize\n variable(t)\nConstraint: <= {bound}\n {call}\n"
            box = {"point_low": POINT | {"t": 0}, "point_high": POINT | {"t": 1}}
            assert (
                solve(statement + "Box: >= point_low, <= point_high", **DATA, **box).status
                == status
            )
        return
    statement = (
        f"minimize\n variable(t)\nConstraint: <= 0\n {sign}{call}\n -variable(t)\nBox: == point_x"
    )
    result = solve(statement, **DATA)
    assert result.status == "optimal"
    assert result.point["t"] == pytest.approx(float(f"{sign}1") * value, rel=1e-7, abs=1e-8)


@pytest.mark.parametrize(
    "function", [f for f in OPTIMIZED if f.model and not f.discrete], ids=lambda f: f.name
)
def test_the_values_have_the_shape_that_is_claimed(function):
    (call,) = psgrun.check(f"calculate\n {call_of(function)[0]}", DATA).problems[0].calls
    variables, rng = Variables(list(POINT)), np.random.default_rng(0)
    sign = -1 if function.curvature is Curvature.CONCAVE else 1
    for ends in rng.uniform(0.4, 2, (10, 2, 3)):
        left, right, middle = (Evaluator(variables, x).value(call) for x in (*ends, ends.mean(0)))
        assert sign * (left + right - 2 * middle) >= -1e-12 * (abs(left) + abs(right))


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("avg_g_1", "avg_g"),
        ("avg_gx", "avg"),
        ("avg_1_g", "avg"),
        ("cvar_risk_ni_x", "cvar_risk_ni"),
    ],
)
def test_the_longest_built_in_wins(name, meant):
    assert find(name).name == meant


@pytest.mark.parametrize(
    "name", ["st_dev_g", "st_dev_g_1", "linear_g", "avg_dev", "cvar_risk_dev", "linearx"]
)
def test_forms_that_do_not_exist_are_refused(name):
    with pytest.raises(psgrun.InputError, match=f"unknown function '{name}'"):
        find(name)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("maximize\n cvar_risk(0.9, matrix_s1)", "2:2.*is convex, so it cannot be maximized"),
        ("minimize\n -st_dev(matrix_s1)", "cannot be minimized with a negative coefficient"),
        ("minimize\nConstraint: == 1\n max_risk(matrix_s1)", "3:2.*bounded from below"),
        ("minimize\nConstraint: >= 0\n max_risk(matrix_s1)", "bounded from below"),
        ("minimize\n log_eut(matrix_gains)", "is concave"),
        ("minimize\n st_dev(abs(matrix_s1))", "neither convex nor concave"),
        ("minimize\n bpoe(1, matrix_s1)\n avg(matrix_s1)", "must be the only term"),
        ("minimize\n quadratic(matrix_poly)", "matrix_poly is not positive semidefinite"),
        ("minimize\nConstraint: <= 0.7\n pr_pen_ni(1, matrix_row, matrix_row)", "above 0.5"),
        ("minimize\n lp_norm(2, matrix_poly)", "1 row, but matrix_poly has 3"),
    ],
)
def test_a_wrong_use_is_refused_at_its_term(statement, words):
    with pytest.raises(psgrun.InputError, match=words):
        psgrun.run(statement, DATA)


def test_the_reference_page_is_up_to_date():
    page = Path(__file__).parents[2] / "docs" / "functions.md"
    assert page.read_text(encoding="utf-8") == reference.page() + "\n"
