"""`to_cvxpy` and the fast path must agree, though they share only the functions' formulas."""

from contextlib import suppress
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from studies import grid
from tables import INVESTED, matrix, names, solve

import psgrun
from psgrun.functions import CATALOGUE
from psgrun.functions.families import normal_mixtures
from psgrun.functions.record import Curvature, Slot

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")

RNG = np.random.default_rng(3)
SHARES = np.array([3, 1, 2, 5, 0, 4, 1, 2]) / 18
LABELS = np.array([0, 1, 0, 1, 1, 0, 0, 1])
DATA = {
    **{f"matrix_s{k}": matrix(RNG.normal(0.4, 1, (8, 3)), LABELS, SHARES) for k in (1, 2)},
    "matrix_gains": matrix(RNG.uniform(1.5, 4, (8, 3)), LABELS, SHARES),
    "matrix_even": matrix(RNG.normal(size=(9, 3))),
    "matrix_odd": matrix(RNG.normal(size=(9, 3)), None, RNG.dirichlet(np.ones(9))),
    "matrix_sparse": (names(3), sparse.csr_array([[1.0, 0, -2], [0, -1, 0], [-3, 0, 1]])),
    "matrix_row": matrix([0.4, 1.5, 2.0]),
    "matrix_cost": matrix([3, -1, 2], [7]),
    "matrix_ones": matrix([1, 1, 1]),
    "matrix_square": matrix([[2, 1, 0], [1, 3, 1], [0, 1, 2], [0.5, 0, 0.2]], [0.5, 0, 0.2, 1]),
    "matrix_mix": (["k1", "k2"], np.array([[0.3, 0.7], [0.4, 0.8]])),
    "matrix_curve": matrix(np.linspace(0, 1, 30)[:, None], np.sin(np.linspace(0, 6, 30))),
    "matrix_shape": matrix([[2], [3], [2], [0.6]]),
    "vector_top": [0.5, np.inf, 0.2],
    "vector_atoms": [0.5, 0.3, 0.2],
    "point_kinds": {"x1": 2, "x2": 1},
    "point_even": dict.fromkeys(names(3), 1 / 3),
}
CHOICES = {
    Slot.SCENARIOS: ["matrix_s1", "matrix_gains"],
    Slot.MATRIX: ["matrix_square", "matrix_row"],
    Slot.TABLE: ["matrix_mix"],
    Slot.VARIABLE: ["x1"],
    Slot.POINT: ["point_kinds"],
    Slot.VECTOR: ["vector_atoms"],
}
NOT_CONIC = (*normal_mixtures.OF_ONE, *normal_mixtures.FUNCTIONS)
CONVEX = [f for f in CATALOGUE.values() if f.model and not f.discrete and f not in NOT_CONIC]


def call_of(function):
    """The first arguments for its slots with which it has a value."""
    parameter = function.parameter
    first = [str(next(filter(parameter.allows, (0.7, 2.5))))] if parameter else []
    for arguments in product(*(CHOICES[slot] for slot in function.slots)):
        call = (
            f"{function.name}({','.join([*first, *arguments, *['matrix_s2'] * function.variadic])})"
        )
        with suppress(psgrun.InputError):
            result = solve(f"calculate\nPoint: point_even\n {call}", **DATA)
            if result.status == "calculated":
                return call, result.functions[call]
    raise AssertionError(f"no arguments suit {function.name}")


def assert_agree(statement):
    (model,) = psgrun.to_cvxpy(statement, DATA).values()
    model.problem.solve(cp.HIGHS if model.problem.is_mixed_integer() else cp.CLARABEL)
    result = solve(statement, **DATA)
    assert (result.status, model.problem.status) == ("optimal", "optimal")
    assert model.problem.value == pytest.approx(result.objective, rel=2e-6, abs=2e-6)
    assert model.variables == result.variables


@pytest.mark.parametrize("function", CONVEX, ids=lambda f: f.name)
def test_every_convex_function_agrees_as_an_objective_and_as_a_limit(function):
    call, value = call_of(function)
    concave = function.curvature is Curvature.CONCAVE
    assert_agree(f"{'maximize' if concave else 'minimize'}\n 2*{call}\n{INVESTED}")
    limit = f">= {value - 0.01}" if concave else f"<= {value + 0.01}"
    assert_agree(f"minimize\n linear(matrix_cost)\nConstraint: {limit}\n {call}\n{INVESTED}")


@pytest.mark.parametrize(
    "statement",
    [
        f"minimize\n cvar_risk(0.6, abs(matrix_s1))\n 0*st_dev(matrix_s2)\n{INVESTED}",
        f"minimize\n cvar_risk(0.6, G(matrix_s1))\n pm2_pen(-0.5, abs(matrix_s2))\n{INVESTED}",
        f"minimize\n cvar_dev(0.6, L(matrix_s1) - L(matrix_even))\n{INVESTED}",
        f"minimize\n cvar2_risk(0.6, abs(matrix_even))\n cvar2_err(0.3, matrix_even)\n{INVESTED}",
        f"minimize\n meanabs_dev(matrix_sparse)\n st_dev(cutout(1, 3, matrix_even))\n{INVESTED}",
        f"maximize\n avg(matrix_s1)\nConstraint: <= vector_top\n"
        f" linearmulti(matrix_sparse)\n{INVESTED}",
        "maximize\n linear(matrix_cost)\nConstraint: >= 1, <= 3.7\n linear(matrix_row)\n"
        "Box: >= -1.5, <= 4.5, types = point_kinds",
        "minimize\n meansquare_err(spline_sum(matrix_shape, matrix_curve))",
    ],
)
def test_the_rest_of_the_language_agrees(statement):
    assert_agree(statement)


def test_a_constraint_can_be_added():
    statement = f"Problem: mine, minimize\n linear(matrix_cost)\n{INVESTED}"
    model = psgrun.to_cvxpy(statement, DATA)["problem_mine"]
    cap = model.x[model.variables.index("x2")] <= 0.25
    problem = cp.Problem(model.problem.objective, [*model.problem.constraints, cap])
    assert problem.solve(cp.CLARABEL) == pytest.approx(7 - 0.25 + 1.5)
    assert model.x.value == pytest.approx([0, 0.25, 0.75], abs=1e-6)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("minimize\n var_risk(0.7, matrix_even)\nBox: >= 0, <= 1", r"2:2.*var_risk\(.*search"),
        ("minimize\n bpoe(0.7, matrix_even)", r"bpoe\(.*level sets"),
        ("minimize\n cvar2_risk(0.7, matrix_odd)", r"cvar2_risk\(.*common divisor"),
        ("calculate\nPoint: point_even\n avg(matrix_even)", "optimizes nothing"),
        ("minimize\n meansquare_err(matrix_curve)\nSolver: predictive", "predictive"),
        (
            grid().replace("matrix_r", "matrix_even").replace("matrix_one", "matrix_ones"),
            "problem_score_1_1 has no cvxpy model.*point of problem_fit_1_1",
        ),
    ],
)
def test_what_has_no_model_is_refused_by_name(statement, words):
    with pytest.raises(psgrun.InputError, match=words):
        psgrun.to_cvxpy(statement, DATA)
