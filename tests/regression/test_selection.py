import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from psgrun import InputError, predictive_least_squares

pytestmark = pytest.mark.filterwarnings("error")


def integers(rng, *shape):
    return rng.integers(-99, 100, shape).astype(float)


def test_maples_first_example():
    for seed in range(30):
        A = integers(np.random.default_rng(seed), 100, 100)
        fit = predictive_least_squares(A, A[:, :4] @ [1, 0.1, 0.5, -0.3], seed=seed)
        assert list(fit.columns) == [0, 1, 2, 3]
        assert fit.coefficients == pytest.approx([1, 0.1, 0.5, -0.3], abs=1e-15)


def test_maples_second_example():
    correlations = []
    for seed in range(200, 400):
        rng = np.random.default_rng(seed)
        Z, A, new_Z, new_A = (integers(rng, 50, width) for width in (10, 100, 10, 100))
        A[:, :5], new_A[:, :5], effects = Z[:, :5], new_Z[:, :5], 1 / np.arange(1, 11)
        fit = predictive_least_squares(A, Z @ effects)
        correlations.append(np.corrcoef(fit.predict(new_A), new_Z @ effects)[0, 1])
    assert np.median(correlations) >= 0.963
    assert np.quantile(correlations, 0.1) >= 0.94


@pytest.mark.parametrize("option", [{"numtrials": 1}, {"samplesize": 0.2}, {"seed": 1}])
def test_options_matter_where_the_choice_is_hard(option):
    changed = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        A = rng.normal(size=(40, 100))
        b = A[:, :10].sum(axis=1) + 0.3 * rng.normal(size=40)
        first, again, other = (predictive_least_squares(A, b, **o) for o in ({}, {}, option))
        assert first.coefficients.tobytes() == again.coefficients.tobytes()
        changed += list(first.columns) != list(other.columns)
    assert changed


@pytest.mark.parametrize(("tolerance", "kept"), [(1e-13, 4), (1e-10, 3), (1e-5, 2), (0.5, 1)])
def test_tolerance_is_relative_and_ignores_units(tolerance, kept):
    A = np.random.default_rng(0).normal(size=(60, 30))
    b = A[:, :4] @ [1, 0.1, 1e-7, 1e-12]
    fit = predictive_least_squares(A * np.geomspace(1e9, 1e-30, 30), b, tolerance=tolerance)
    assert list(fit.columns) == list(range(kept))


def test_a_column_of_ones_acts_as_the_intercept():
    rng = np.random.default_rng(1)
    A = 1000 + rng.normal(size=(60, 80))
    b = 5 + A[:, 3] - 2 * A[:, 70] + 1e-4 * rng.normal(size=60)
    A[:, 10] = A[:, 11] = 1
    plain, centred = (predictive_least_squares(A, b, intercept=flag) for flag in (False, True))
    assert (list(plain.columns), list(centred.columns)) == ([3, 10, 70], [3, 70])
    assert centred.intercept == pytest.approx(plain.coefficients[1])


def test_weights_labels_and_least_squares_coefficients():
    rng = np.random.default_rng(2)
    A, weights = rng.normal(size=(80, 6)), rng.uniform(0.5, 1, 80)
    b = A[:, 1] - A[:, 4] + 0.1 * rng.normal(size=80)
    b[:20], weights[:20] = 100 * A[:20, 0], 0
    frame = pd.DataFrame(A, columns=list("ABCDEF"))
    frame.insert(0, "id", range(80))
    fit = predictive_least_squares(frame, b, weights=weights)
    assert {"B", "E"} <= set(fit.names) <= set("BCDEF")
    assert tuple(frame.columns[fit.columns]) == fit.names
    root, chosen = np.sqrt(weights), A[:, fit.columns - 1]
    assert fit.coefficients == pytest.approx(np.linalg.lstsq(chosen * root[:, None], b * root)[0])
    assert fit.predict(A) == pytest.approx(chosen @ fit.coefficients)
    assert not hasattr(fit, "loo_rms_error")


def test_many_weak_effects_are_kept():
    rng = np.random.default_rng(3)
    A = rng.normal(size=(200, 40))
    fit = predictive_least_squares(A, 0.16 * A.sum(axis=1) + rng.normal(size=200))
    assert len(fit.columns) > 30


def test_nothing_to_predict():
    A = np.random.default_rng(4).normal(size=(20, 5))
    fit = predictive_least_squares(A, np.full(20, 3.0), intercept=True)
    assert not len(fit.columns)
    assert fit.predict(A).tolist() == [3.0] * 20


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("numtrials", [0, 1.5, True, 10**9, "3"]),
        ("tolerance", [-1e-3, 1, np.nan, None]),
        ("samplesize", [0, 1, np.inf]),
        ("seed", [-1, 0.5]),
    ],
)
def test_options_out_of_range(name, values):
    for value in values:
        with pytest.raises(InputError, match=f"{name} must be"):
            predictive_least_squares(np.eye(5), np.ones(5), **{name: value})


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    arrays(
        float,
        st.tuples(st.integers(3, 12), st.integers(2, 9)),
        elements=st.floats(width=32, allow_nan=False, allow_infinity=False),
    ),
    st.booleans(),
)
def test_any_numbers_give_a_selection_or_too_few_rows(table, intercept):
    A, b = table[:, 1:], table[:, 0]
    if len(b) < 4:
        with pytest.raises(InputError, match="too few rows"):
            predictive_least_squares(A, b)
    else:
        assert np.isfinite(predictive_least_squares(A, b, intercept=intercept).predict(A)).all()
