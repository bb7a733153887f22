"""A call of every function of the catalogue, on small data."""

from contextlib import suppress
from functools import cache
from itertools import product

import numpy as np
from tables import matrix, names, solve

import psgrun
from psgrun.functions.record import Slot

RNG = np.random.default_rng(5)
POINT = dict(zip(names(3), (0.5, 0.25, 1.0), strict=True))


def scenarios(positive=False, weighted=True):
    """With ties, and a row that cannot occur."""
    values = RNG.integers(1 if positive else -3, 4, (6, 3)).astype(float)[[0, 1, 2, 3, 4, 5, 0, 3]]
    p = np.array([3, 1, 2, 5, 0, 4, 1, 2]) / 18 if weighted else None
    return matrix(values, np.array([0, 1, 0, 1, 1, 0, 0, 1]), p)


DATA = {
    **{f"matrix_s{k}": scenarios() for k in (1, 2)},
    **{f"matrix_even{k}": scenarios(weighted=False) for k in (1, 2)},
    "matrix_gains": scenarios(positive=True),
    "matrix_row": matrix([0.4, 1.5, 2.0]),
    "matrix_poly": matrix([[1, 2, 0.5], [0.1, 0.5, -1], [1, 2, 2.5]], [0.3, 0, 0]),
    "matrix_variances": matrix([[1, 2, 0.5], [0.1, 0.5, 0], [1, 0.2, 3]], [0.3, 0, 0]),
    "matrix_square": matrix([[2, 1, 0], [1, 3, 1], [0, 1, 2], [0.5, 0, 0.2]], [0.5, 0, 0.2, 1]),
    "matrix_mix": (["k1", "k2"], np.array([[0.3, 0.7], [0.4, 0.8]])),
    "vector_y": [0.0, 2.5, 1.0, -1.0],
    "vector_q": [0.1, 0.4, 0.3, 0.2],
    "point_x": POINT,
    "point_held": {"x1": 0.2, "x2": 0.6},
}
CHOICES = {
    Slot.MATRIX: ["matrix_poly", "matrix_square", "matrix_variances", "matrix_row"],
    Slot.TABLE: ["matrix_mix"],
    Slot.VARIABLE: ["x1"],
    Slot.POINT: ["point_held"],
    Slot.VECTOR: ["vector_y", "vector_q"],
}
PARAMETERS = {"level": 0.7, "q": 2.5, "r": 0.4, "w": 0.3}


@cache
def call_of(function):
    """The first arguments with which it has a value at POINT, and that value."""
    stem, parameter = "matrix_even" if function.discrete else "matrix_s", function.parameter
    first = [5 if function.highest_bound < 1 else PARAMETERS[parameter.name]] if parameter else []
    choices = CHOICES | {Slot.SCENARIOS: [f"{stem}1", "matrix_gains"]}
    if "quadratic" in function.name or "_nd" in function.name:
        choices[Slot.MATRIX] = ["matrix_square", "matrix_row"]
    elif function.discrete:
        choices[Slot.MATRIX] = ["matrix_row"]
    more = [f"{stem}2"] * (function.variadic and function.slots[-1] is Slot.SCENARIOS)
    for arguments in product(*(choices[slot] for slot in function.slots)):
        call = f"{function.name}({','.join(map(str, [*first, *arguments, *more]))})"
        with suppress(psgrun.InputError):
            result = solve(f"calculate\nPoint: point_x\n {call}", **DATA)
            if result.status == "calculated":
                return call, result.functions[call]
    raise AssertionError(f"no arguments suit {function.name}")
