import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rational import HARD, digits, exact_coefficients, exact_fit, hard_problem
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from psgrun import InputError, linear_regression

pytestmark = pytest.mark.filterwarnings("error")

NIST = Path(__file__).parents[3] / "shared" / "reference" / "nist"
LIMITS = {
    "norris": 14.1,
    "longley": 14.6,
    "wampler1": 15.0,
    "wampler3": 15.0,
    "noint1": 14.7,
    "pontius": 13.5,
}


def noisy(rows=30, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(rows, columns))
    return A, 2 + A @ np.arange(1.0, columns + 1) + rng.normal(size=rows)


def with_ones(A):
    return np.column_stack([A, np.ones(len(A))])


def refitted(A, b, weights):
    """Each row's residual from NumPy's fit to the other rows."""
    residuals = []
    for row in range(len(b)):
        root = np.sqrt(np.where(np.arange(len(b)) == row, 0, weights))
        x = np.linalg.lstsq(A * root[:, None], b * root, rcond=1e-12)[0]
        residuals.append(b[row] - A[row] @ x)
    return np.array(residuals)


@pytest.mark.skipif(not NIST.is_dir(), reason="NIST's data sets are not at hand")
@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize("own_intercept", [False, True])
def test_nist(name, own_intercept):
    certified = json.loads((NIST / "certified.json").read_text())[name]
    table = pd.read_csv(NIST / f"matrix_{name}.txt", sep="\t")
    b = table.pop("scenario_benchmark")
    intercept = own_intercept and "intercept" in table
    fit = linear_regression(table.iloc[:, int(intercept) :], b, intercept)
    names = [*fit.names, "intercept"][: table.shape[1]]
    found = np.append(fit.coefficients, fit.intercept)[: len(names)]
    assert digits(found, [certified["coefficients"][n] for n in names]) > LIMITS[name] - 0.5
    assert digits(fit.standard_errors, [certified["std_errors"][n] for n in names]) > 13


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("weighted", [False, True])
def test_hard_problems_match_rational_arithmetic(name, weighted):
    A, b = hard_problem(name, 30)
    A = np.roll(A, -1, axis=1)
    weights = np.random.default_rng(0).integers(1, 1000, 30) / 7 if weighted else None
    coefficients, errors, loo = exact_fit(A, b, weights)
    for intercept in (False, True):
        fit = linear_regression(A[:, :-1] if intercept else A, b, intercept, weights)
        assert fit.rank == A.shape[1]
        assert digits(np.append(fit.coefficients, fit.intercept)[: fit.rank], coefficients) > 14
        assert digits(fit.standard_errors, errors) > 10
        assert digits(fit.loo_residuals, loo) > 9.5


@pytest.mark.parametrize("name", [*HARD, "plain"])
def test_tall_copies_of_a_problem_have_its_solution(name):
    A, b = hard_problem(name)
    copies = 10**7 // A.size // A.shape[1]
    fit = linear_regression(np.tile(A[:, 1:], (copies, 1)), np.tile(b, copies))
    assert digits(np.append(fit.intercept, fit.coefficients), exact_coefficients(A, b)) > 12.5


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 99), st.sampled_from([12, 300]), st.tuples(*[st.booleans()] * 3))
def test_leave_one_out_equals_refits(seed, rows, flags):
    intercept, weighted, degenerate = flags
    A, b = noisy(rows, seed=seed)
    A = np.column_stack([A, A[:, 0] - 2 * A[:, 1], np.full(rows, 0.1)]) if degenerate else A
    weights = np.random.default_rng(seed).uniform(size=rows) ** 3 if weighted else np.ones(rows)
    weights[0] = not weighted
    fit = linear_regression(A, b, intercept, weights)
    expected = refitted(with_ones(A) if intercept else A, b, weights)
    assert fit.loo_residuals == pytest.approx(expected, rel=1e-9, abs=1e-11)
    assert fit.residuals == pytest.approx(b - fit.predict(A), abs=1e-12)
    for prefix, residuals in (("", fit.residuals), ("loo_", expected)):
        sizes = np.abs(residuals[weights > 0])
        assert getattr(fit, f"{prefix}rms_error") == pytest.approx(np.sqrt(np.mean(sizes**2)))
        assert getattr(fit, f"{prefix}mean_abs_error") == pytest.approx(sizes.mean())
        relative = np.mean(sizes / np.abs(b[weights > 0]))
        assert getattr(fit, f"{prefix}mean_rel_error") == pytest.approx(relative)


def test_covariance_has_the_intercept_last_and_ignores_the_scale_of_weights():
    A, b = noisy()
    weights = np.arange(30.0)
    fit = linear_regression(A, b, weights=1e-9 * weights)
    design = with_ones(A)
    variance = weights @ fit.residuals**2 / (29 - 4)
    assert fit.degrees_of_freedom == 25
    assert fit.covariance == pytest.approx(variance * np.linalg.inv(design.T * weights @ design))
    assert fit.standard_errors == pytest.approx(np.sqrt(fit.covariance.diagonal()))


def test_relative_errors_skip_zero_targets():
    A, b = noisy()
    b[:5] = 0
    fit = linear_regression(A, b)
    assert fit.mean_rel_error == pytest.approx(np.abs(fit.residuals[5:] / b[5:]).mean())
    assert linear_regression(A, 0 * b).mean_rel_error is None


def test_copies_share_the_effect_in_standard_units():
    A, b = noisy()
    plain = linear_regression(A, b)
    frame = pd.DataFrame({"X": A[:, 0], "Y": A[:, 1], "Z": A[:, 2], "ten": 10 * A[:, 0], "c": 0.1})
    fit = linear_regression(frame, b)
    x, y, z = plain.coefficients
    assert fit.coefficients == pytest.approx([x / 2, y, z, x / 20, 0], rel=1e-12)
    assert fit.intercept == pytest.approx(plain.intercept, rel=1e-12)
    x, y, z, constant = plain.standard_errors
    assert fit.standard_errors == pytest.approx([x / 2, y, z, x / 20, 0, constant], rel=1e-12)
    assert (fit.rank, list(fit.dependent_columns)) == (4, [0, 3, 4])
    assert "'X', 'ten', 'c'" in fit.notes[0]


def test_a_copy_in_other_units_is_dependent_despite_its_rounding():
    A, b = noisy()
    fit = linear_regression(np.column_stack([A, A[:, 0] * 1.8 + 1e6, A[:, 1] / 3]), b)
    assert (fit.rank, list(fit.dependent_columns)) == (4, [0, 1, 3, 4])
    assert fit.loo_rms_error == pytest.approx(linear_regression(A, b).loo_rms_error)


@pytest.mark.parametrize("rows", [30, 3000])
def test_a_full_set_of_dummies(rows):
    A, b = noisy(rows, 1)
    A = np.column_stack([A, np.eye(3)[np.arange(rows) % 3]])
    fit, reduced = linear_regression(A, b), linear_regression(A[:, :-1], b)
    assert (fit.rank, list(fit.dependent_columns)) == (4, [1, 2, 3])
    assert fit.predict(A) == pytest.approx(reduced.predict(A[:, :-1]), abs=1e-12)
    assert fit.loo_residuals == pytest.approx(reduced.loo_residuals, abs=1e-12)


@pytest.mark.parametrize("columns", [5, 6, 40])
def test_no_degree_of_freedom(columns):
    A, b = noisy(6, columns)
    fit = linear_regression(A, b)
    standard = (A - A.mean(axis=0)) / A.std(axis=0)
    expected = np.linalg.pinv(standard, rcond=1e-12) @ (b - b.mean()) / A.std(axis=0)
    assert fit.coefficients == pytest.approx(expected)
    assert fit.predict(A) == pytest.approx(b)
    assert fit.rank == 6
    assert fit.standard_errors is fit.covariance is fit.loo_rms_error is fit.loo_residuals is None
    assert "no degree of freedom" in fit.notes[-1]


@pytest.mark.parametrize("rows", [20, 2000])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_row_with_its_own_dummy_is_defective(rows, offset):
    A, b = noisy(rows)
    fit = linear_regression(np.column_stack([A, offset + (np.arange(rows) == 7)]), b)
    without = linear_regression(np.delete(A, 7, axis=0), np.delete(b, 7))
    assert list(fit.defective_rows) == [7]
    assert np.isnan(fit.loo_residuals[7])
    assert fit.loo_rms_error == pytest.approx(without.loo_rms_error, rel=1e-9)
    assert "row 7" in fit.notes[0]


@pytest.mark.parametrize("outlier", [1e3, 1e5, 1e7])
def test_leverage_near_one_is_noted_and_keeps_its_digits(outlier):
    A, b = noisy(20)
    A[4, 1] = outlier
    fit = linear_regression(A, b)
    assert not len(fit.defective_rows)
    assert "near 1: row 4" in fit.notes[0]
    assert digits(fit.loo_residuals, exact_fit(with_ones(A), b)[2]) > 9


def test_weights_of_very_different_sizes():
    A, b = noisy(20)
    weights = np.geomspace(1e-13, 0.3, 20)
    coefficients, errors, loo = exact_fit(with_ones(A), b, weights)
    fit = linear_regression(A, b, weights=weights)
    assert digits(np.append(fit.coefficients, fit.intercept), coefficients) > 14
    assert digits(fit.standard_errors, errors) > 12
    assert digits(fit.loo_residuals, loo) > 9


@pytest.mark.parametrize(("of_A", "of_b"), [(1e-9, 1e10), (1e200, 1e100), (1e-200, 1e-200)])
def test_units_do_not_matter(of_A, of_b):
    A, b = noisy(400)
    fit, plain = linear_regression(A * of_A, b * of_b), linear_regression(A, b)
    assert fit.coefficients * of_A / of_b == pytest.approx(plain.coefficients, rel=1e-12)
    assert fit.loo_rms_error / of_b == pytest.approx(plain.loo_rms_error, rel=1e-12)
    assert fit.standard_errors[-1] / of_b == pytest.approx(plain.standard_errors[-1], rel=1e-12)


def test_all_forms_of_a_matrix_agree_and_stay_unchanged():
    A, b = noisy(300)
    A = np.round(10 * A)
    expected = exact_coefficients(with_ones(A), b)[:-1]
    A.flags.writeable = b.flags.writeable = False
    strided = np.repeat(A, 2, axis=1)[:, ::2]
    for form in (A, A.tolist(), A.astype(np.int8), strided, sparse.coo_array(A), pd.DataFrame(A)):
        fit = linear_regression(form, b[:, None])
        assert fit.coefficients == pytest.approx(expected, rel=1e-13)
        assert fit.predict(form).tobytes() == fit.predict(A).tobytes()
    assert linear_regression([1, 2, 3], [3, 5, 7]).predict([10, 20]).tolist() == [21, 41]


def test_data_frames_keep_names_and_set_labels_aside():
    A, b = noisy()
    frame = pd.DataFrame({"Date": 20210101 + np.arange(30), "S&P 500": A[:, 0], "desk": "rates"})
    frame["Bonds"] = A[:, 1]
    fit = linear_regression(frame, pd.Series(b))
    assert (fit.names, list(fit.columns)) == (("S&P 500", "Bonds"), [1, 3])
    assert "'date'" in fit.notes[0]
    expected = linear_regression(A[:, :2], b).predict(A[:, :2])
    assert fit.predict(frame[["Bonds", "S&P 500"]].assign(more=np.nan)) == pytest.approx(expected)
    assert fit.predict(A[:, :2]) == pytest.approx(expected)
    assert fit.predict(frame.iloc[3]) == pytest.approx(expected[3:4])
    with pytest.raises(InputError, match=r"(?s)needs column 'Bonds'.*did you mean 'bond'"):
        fit.predict(frame.rename(columns={"Bonds": "Bond"}))
    with pytest.raises(InputError, match="fitted on 2 columns, but is given 3"):
        fit.predict(A)


def test_the_number_of_threads_changes_no_bit_and_is_restored():
    A, b = noisy(20_000, 30)
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            before = threadpool_info()
            fits.append(linear_regression(A, b))
            assert threadpool_info() == before
    assert fits[0].loo_residuals.tobytes() == fits[1].loo_residuals.tobytes()


def test_arrays_need_neither_pandas_nor_cvxpy():
    code = (
        "import sys, psgrun; psgrun.linear_regression([1, 2, 4], [1, 2, 3]);"
        "sys.exit('pandas' in sys.modules or 'cvxpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


COLUMN = [1.0, 2.0, 4.0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1], [np.nan], [3]], COLUMN), r"A\[1, 0\] is NaN"),
        ((sparse.csr_array([[1], [0], [np.inf]]), COLUMN), r"A\[2, 0\] is infinite"),
        ((COLUMN, [1, np.inf, 2]), r"b\[1\] is infinite"),
        ((COLUMN, [1, None, 2]), r"b\[1\] is NaN"),
        ((COLUMN, [1, 2]), "A has 3 rows but b has 2 values"),
        ((COLUMN, COLUMN, True, [1, 1]), "weights has 2 values"),
        ((COLUMN, COLUMN, True, [1, -1, 1]), r"weights\[1\] is negative"),
        ((COLUMN, COLUMN, True, [0, 0, 0]), "needs 2 rows of positive weight, and has 0"),
        ((COLUMN, COLUMN, COLUMN), "intercept must be True or False"),
        (([[1, 2]], [1]), "too few rows"),
        (([], []), "too few rows"),
        ((np.ones((3, 0)), COLUMN), "no columns"),
        ((np.ones((3, 1, 1)), COLUMN), "rows and columns"),
        ((COLUMN, np.ones((3, 2))), "one value for each row"),
        (([[1, 2], [3], [4]], COLUMN), "not a rectangular array"),
        ((["a", "b", "c"], COLUMN), "not a rectangular array of numbers"),
        (([1j, 2, 3], COLUMN), "not real numbers"),
        ((np.ma.masked_equal(COLUMN, 2), COLUMN), "masked"),
        ((None, COLUMN), "A is None"),
        ((pd.DataFrame({"x": [1, None, 3]}), COLUMN), "row 2: column 'x'"),
        ((pd.DataFrame({"x": [1, "two", 3]}), COLUMN), "row 2: column 'x' holds 'two'"),
        ((pd.DataFrame({"x": COLUMN}), pd.Series(COLUMN, [3, 1, 0])), "A has '2' and b does not"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        linear_regression(*arguments)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    arrays(float, st.tuples(st.integers(2, 7), st.integers(3, 6)), elements=st.floats(width=32)),
    st.booleans(),
    st.booleans(),
)
def test_any_numbers_give_a_fit_or_an_input_error(table, intercept, weighted):
    weights = np.abs(table[:, 1]) if weighted else None
    try:
        fit = linear_regression(table[:, 2:], table[:, 0], intercept, weights)
    except InputError:
        return
    assert np.isfinite([*fit.coefficients, fit.intercept, fit.rms_error]).all()
    assert fit.rank <= len(table)


@pytest.mark.parametrize("intercept", [False, True])
def test_a_row_of_weight_zero_that_breaks_a_dependence_gets_the_residual_of_the_fit(intercept):
    A = np.array([[1.0, 1], [2, 2], [3, 3], [4, 4], [10, 0]])
    b = np.array([2.0, 4, 6, 8, 1])
    fit = linear_regression(A, b, intercept, weights=[1, 1, 1, 1, 0])
    assert fit.coefficients == pytest.approx([1, 1])
    assert fit.residuals == pytest.approx([0, 0, 0, 0, -9])
    assert fit.loo_residuals[-1] == pytest.approx(-9)
