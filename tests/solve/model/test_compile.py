"""The one module that reads cvxpy's internals: where each variable lands, and the offset."""

import math

import cvxpy as cp
import numpy as np
import pytest

from psgrun.solve.backends.clarabel import Clarabel
from psgrun.solve.conic.answer import Limits
from psgrun.solve.conic.program import Linear, ProgramBuilder
from psgrun.solve.model.compile import Placeholder, add_model

MODELS = {
    "affine": (lambda a, b: 2 * a - b[1] + 7, 2 * 2 - 4 + 7),
    "squares": (lambda a, b: cp.sum_squares(b) - a + 1, 25 - 2 + 1),
    "norm": (lambda a, b: cp.norm(b) + 3 * a - 5, 5 + 6 - 5),
    "exponential": (lambda a, b: cp.exp(a) + b[0], math.exp(2) + 3),
    "concave": (lambda a, b: cp.log(b[1]) - cp.abs(a) + 1, math.log(4) - 2 + 1),
}


@pytest.mark.parametrize("in_objective", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_a_compiled_model_has_the_value_of_its_expression(name, in_objective):
    model, value = MODELS[name]
    builder, given = ProgramBuilder(), np.array([2.0, 3.0, 4.0])
    columns = builder.add_columns(3, given, given)
    a = Placeholder(cp.Variable(), lambda _: Linear(columns[:1], np.ones(1)))
    b = Placeholder(cp.Variable(2), lambda _: Linear(columns[1:], np.eye(2), np.zeros(2)))
    weight = -2.0 if name == "concave" else 2.0
    expression = model(a.variable, b.variable)
    builder.minimize(add_model(builder, expression, [], [b, a], weight, in_objective))
    assert Clarabel().solve(builder.form(), Limits(math.inf)).bound == pytest.approx(weight * value)
