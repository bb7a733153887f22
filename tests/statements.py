"""A small set of data objects, and ways to check statements against them."""

import numpy as np
import pandas as pd
import pytest

from psgrun.checking import check_statement
from psgrun.common.errors import InputError
from psgrun.readers.store import Store


def data():
    returns = np.random.default_rng(0).normal(size=(11, 2))
    frame = pd.DataFrame(returns, columns=["x", "y"])
    return {
        "matrix_r": frame,
        **{f"matrix_t{k}": frame + k for k in (1, 2, 3)},
        "matrix_one": pd.DataFrame({"x": [1.0], "y": [1.0]}),
        "matrix_g": frame.assign(firm=[7, 7, 3, 3, 3, 7, 5, 5, 9, 9, 9]),
        "matrix_p": frame.assign(scenario_probability=[0] * 4 + [1 / 7] * 7),
        "matrix_s": pd.DataFrame({"u_1": [1.0, 0], "v_1": [2.0, 3], "scenario_benchmark": [5, 6]}),
        "matrix_odd": pd.DataFrame({"S&P 500": [1.0], "Bond(X)": [2.0], "top 5%": [3.0]}),
        "point_a": {"x": 0.25, "y": 0.75},
        "point_part": {"x": 2.0, "other": 1.0},
        "point_open": {"x": np.inf},
        "vector_levels": [0.5, 0.75, 0.9],
        "vector_two": [1.0, 2.0],
    }


DATA = data()


def check(text, objects=DATA):
    return check_statement(text, "s.txt", Store(objects))


def refusal(text, objects=DATA):
    with pytest.raises(InputError) as caught:
        check(text, objects)
    return caught.value


def calls_of(problem):
    terms = [*problem.objective, *(t for c in problem.constraints for t in c.terms)]
    return [*(term.call for term in terms), *problem.values]


def meaning(problem):
    """All that a problem says, without where and how it was written."""

    def terms(section):
        return [(term.coefficient, term.call.label) for term in section]

    def item(value):
        if hasattr(value, "problem"):
            return f"point_{value.problem}"
        return getattr(value, "name", value)

    return (
        problem.name,
        problem.sense,
        problem.variables,
        problem.objective_name,
        terms(problem.objective),
        [
            (c.name, terms(c.terms), np.asarray(c.lower).tolist(), np.asarray(c.upper).tolist())
            for c in problem.constraints
        ],
        [call.label for call in problem.values],
        [item(part) for part in (problem.box.lower, problem.box.upper, problem.box.types)],
        item(problem.point),
        problem.settings,
    )
