"""What must hold for every record of the catalogue."""

from pathlib import Path

import numpy as np
import pytest
from tables import matrix, names, solve

import psgrun
from psgrun.functions import CATALOGUE, find, reference
from psgrun.functions.catalogue import UNSUPPORTED
from psgrun.functions.record import Curvature, Slot

RNG = np.random.default_rng(5)
POINT = dict(zip(names(3), (0.5, 0.25, 1.0), strict=True))


def scenarios(positive=False, weighted=True):
    values = RNG.integers(1 if positive else -3, 4, (6, 3)).astype(float)[[0, 1, 2, 3, 4, 5, 0, 3]]
    p = np.array([3, 1, 2, 5, 0, 4, 1, 2]) / 18 if weighted else None
    return matrix(values, np.array([0, 1, 0, 1, 1, 0, 0, 1]), p)


DATA = {
    **{f"matrix_s{k}": scenarios() for k in (1, 2)},
    **{f"matrix_even{k}": scenarios(weighted=False) for k in (1, 2)},
    "matrix_gains": scenarios(positive=True),
    "matrix_row": matrix([0.4, 1.5, 2.0]),
    "matrix_poly": matrix([[1, 2, 0.5], [0.1, 0.5, -1], [1, 2, 2.5]], [0.3, 0, 0]),
    "matrix_square": matrix([[2, 1, 0], [1, 3, 1], [0, 1, 2], [0.5, 0, 0.2]], [0.5, 0, 0.2, 1]),
    "matrix_mix": (["k1", "k2"], np.array([[0.3, 0.7], [0.4, 0.8]])),
    "point_x": POINT,
}


def call_of(function):
    name, parameter = function.name, function.parameter
    arguments = []
    if parameter:
        wanted = {"level": 0.7, "q": 2.5, "r": 0.4, "w": 0.3}[parameter.name]
        arguments.append(str(5 if function.highest_bound < 1 else wanted))
    stem = "matrix_even" if function.discrete else "matrix_s"
    if function.slots == (Slot.MATRIX, Slot.MATRIX):
        arguments += ["matrix_row", "matrix_square" if "_nd" in name else "matrix_row"]
    elif function.slots[0] is Slot.MATRIX:
        special = {"polynom_abs": "matrix_poly", "quadratic": "matrix_square"}
        arguments.append(special.get(name.removeprefix("sqrt_"), "matrix_row"))
    elif function.slots[0] is Slot.VARIABLE:
        arguments.append("x1")
    else:
        arguments.append("matrix_gains" if name in ("log_eut", "pow_eut") else f"{stem}1")
        arguments += [f"{stem}2"] * function.variadic + ["matrix_mix"] * (
            Slot.TABLE in function.slots
        )
    return f"{name}({', '.join(arguments)})"


@pytest.mark.parametrize(
    "function", [f for f in CATALOGUE.values() if not f.vector], ids=lambda f: f.name
)
def test_the_model_agrees_with_the_numpy_value(function):
    """With x pinned, the least t that bounds the model is the solver's value of the function."""
    call, sign = call_of(function), "-" if function.curvature is Curvature.CONCAVE else "+"
    value = solve(f"calculate\nPoint: point_x\n {call}\n", **DATA).functions[call.replace(" ", "")]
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


@pytest.mark.parametrize("name", [name for names in UNSUPPORTED.values() for name in names])
@pytest.mark.parametrize("ending", ["", "_g", "_mine"])
def test_reserved_names_are_refused_by_name(name, ending):
    with pytest.raises(
        psgrun.InputError, match=f"'{name}(_g)?' is a PSG function that is not supported"
    ):
        find(name + ending)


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
