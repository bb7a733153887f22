"""Folds share passes over the matrix, and none can tell whether it did."""

import numpy as np
import pytest
from tables import INVESTED, matrix, returns

import psgrun

FOLDS = "for {fit; test} = CrossValidation(4, matrix_r)\n"


@pytest.fixture
def data():
    values = returns(np.random.default_rng(2), 20_000, 5)
    return {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(5))}


@pytest.mark.parametrize("options", ["", ", shuffle=1"])
@pytest.mark.parametrize("call", ["cvar_risk(0.9, fit)", "cvar_dev_g(0.8, fit)", "max_risk(fit)"])
def test_a_fold_alone_has_the_same_bytes(data, call, options):
    head = FOLDS.replace(")", f"{options})")
    plan = psgrun.check(f"{head}minimize\n {call}\n{INVESTED}", data)
    for problem, result in zip(plan.problems, psgrun.run(plan, jobs=1), strict=True):
        (alone,) = psgrun.run(problem.text, data)
        assert alone.coordinates.tobytes() == result.coordinates.tobytes()
        assert (alone.status, alone.objective) == ("optimal", result.objective)
