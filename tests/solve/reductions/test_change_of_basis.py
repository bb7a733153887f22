"""Nearly dependent columns give the fit that their centred form gives."""

import numpy as np
import pytest
from tables import is_tied, matrix, solve

RNG = np.random.default_rng(4)
SECONDS, OTHER = np.arange(600.0), RNG.normal(size=600)
TARGET = 3 + 0.01 * SECONDS + OTHER + RNG.standard_t(3, 600)


@pytest.mark.parametrize("box", ["", "Box: >= -1e12, <= 1e12"])
@pytest.mark.parametrize("call", ["meanabs_err(", "kb_err(0.3, ", "max_risk(abs(", "-logexp_sum("])
def test_raw_timestamps_beside_an_intercept(call, box):
    target = 1.0 * (TARGET > 6) if "logexp" in call else TARGET
    statement = f"minimize\n {call}matrix_d{')' * call.count('(')}\n{box}"
    raw, centred = (
        solve(statement, matrix_d=matrix(np.c_[start + SECONDS, OTHER, np.ones(600)], target))
        for start in (1.7e9, 0)
    )
    assert (raw.status, is_tied(raw)) == ("optimal", is_tied(centred))
    assert raw.objective == pytest.approx(centred.objective, rel=1e-7)
    assert raw.point.to_numpy()[:2] == pytest.approx(centred.point.to_numpy()[:2], rel=1e-6)


def test_columns_that_differ_in_the_ninth_digit():
    statement = "minimize\n meanabs_err(matrix_d)"
    twins = solve(statement, matrix_d=matrix(np.c_[SECONDS, SECONDS + 2.0**-22 * OTHER], TARGET))
    plain = solve(statement, matrix_d=matrix(np.c_[SECONDS, OTHER], TARGET))
    assert (twins.status, is_tied(twins)) == ("optimal", False)
    assert twins.objective == pytest.approx(plain.objective, rel=1e-6)


def test_exactly_dependent_columns_stay_a_tie():
    values = np.c_[OTHER, 2 * OTHER, np.ones(600)]
    result = solve("minimize\n kb_err(0.31, matrix_d)", matrix_d=matrix(values, TARGET))
    assert is_tied(result)
    assert result.point["x2"] == pytest.approx(2 * result.point["x1"])


@pytest.mark.parametrize("seed", range(8, 16))
def test_columns_that_depend_exactly_are_a_tie_and_not_a_new_variable(seed):
    """Each row stands twice, so the rank is half the number of columns."""
    rng = np.random.default_rng(seed)
    values = np.tile(np.round(2 * rng.standard_t(4, (55, 110))), (2, 1))
    target = rng.normal(size=110)
    result = solve("minimize\n meanabs_err(matrix_d)\n", matrix_d=matrix(values, target))
    assert result.status == "optimal" and is_tied(result)
    assert result.objective == pytest.approx(np.abs(target[:55] - target[55:]).mean() / 2)
    assert np.abs(result.coordinates).max() < 10
