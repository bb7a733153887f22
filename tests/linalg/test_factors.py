import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rational import HARD, digits, exact_coefficients, exactly, hard_problem
from scipy import sparse

from psgrun.common.errors import InputError
from psgrun.linalg.factors import RowFactors


def rows_of(runs, order=None):
    places = np.concatenate([np.arange(*run) for run in runs])
    return places if order is None else order[places]


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize(("rows", "weighted"), [(40, False), (40, True), (600, True)])
def test_hard_folds_match_rational_arithmetic(name, rows, weighted):
    A, b = hard_problem(name, rows)
    weights = np.random.default_rng(0).uniform(0.1, 1, rows) if weighted else None
    runs = ((0, 7), (9, rows))
    kept = rows_of(runs)
    expected = exact_coefficients(A[kept], b[kept], weights[kept] if weighted else None)
    found, unique = RowFactors(A, b, weights).least_squares(runs)
    assert unique
    assert digits(found, expected) >= 12.5
    found, unique = RowFactors(A[:, 1:].copy(), b, weights).least_squares(runs, centred=True)
    assert unique
    assert digits(found, expected[1:]) >= 12.5


@pytest.mark.parametrize("runs", [((3, 4),), ((0, 5), (6, 9)), ((0, 350),), ((351, 700),)])
def test_moments_of_awkward_columns(runs):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, 700))
    regime = np.where(np.arange(700) < 351, 1e9, 0.0)
    A = np.column_stack([1e-6 * x, 1e9 * y, x + y, 1e9 + x, np.full(700, 0.1), regime + y])
    A[350, 1] = 1e40  # left out of every fold
    b, weights = x - y, rng.uniform(size=700) ** 8
    moments = RowFactors(A, b, weights).moments(runs)
    table, p = exactly(np.column_stack([A, b])[rows_of(runs)]), exactly(weights[rows_of(runs)])
    p = p / p.sum()
    centred = table - p @ table
    spread = np.sqrt((p @ centred**2).astype(float))
    assert moments.mean == pytest.approx((p @ table).astype(float), rel=1e-13)
    for z in ([1e6, 1e-9, -1, 0, 5, 0, 0], [0, 0, 0, 1, 0, -1, -1], rng.normal(size=7)):
        expected = float(p @ (centred @ exactly(z)) ** 2) ** 0.5
        assert abs(np.linalg.norm(moments.triangle @ z) - expected) <= 1e-13 * spread @ np.abs(z)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    cuts=st.sets(st.integers(0, 9000), min_size=2, max_size=7),
    layout=st.sampled_from([np.ascontiguousarray, np.asfortranarray, sparse.csr_array]),
    flags=st.tuples(*[st.booleans()] * 4),
)
def test_any_runs_match_numpy_and_ignore_history(cuts, layout, flags):
    weighted, shuffled, centred, copied = flags
    rng = np.random.default_rng(2)
    A = rng.normal(size=(9000, 4)) * (rng.uniform(size=(9000, 4)) < 0.6)
    A[:, 3] = 3 * A[:, 0] if copied else A[:, 3]
    b = A.sum(axis=1) + rng.normal(size=9000)
    weights = rng.uniform(size=9000) if weighted else None
    order = rng.permutation(9000) if shuffled else None
    edges = sorted(cuts)
    runs = tuple(zip(edges[::2], edges[1::2], strict=False))
    fresh, used = (RowFactors(layout(A), b, weights, order) for _ in range(2))
    used.least_squares(((100, 8000),))
    found, unique = fresh.least_squares(runs, centred)
    assert found.tobytes() == used.least_squares(runs, centred)[0].tobytes()

    kept = rows_of(runs, order)
    p = weights[kept] if weighted else np.ones(len(kept))
    table = np.column_stack([A, b])[kept]
    about_mean = table - table[0] - np.average(table - table[0], axis=0, weights=p)
    root = np.sqrt(p / p.sum())[:, None]
    triangle = fresh.moments(runs).triangle
    assert triangle.T @ triangle == pytest.approx((root**2 * about_mean).T @ about_mean, abs=1e-12)
    table = root * (about_mean if centred else table)
    expected, _, rank, _ = np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=1e-11)
    assert found == pytest.approx(expected, abs=1e-9)
    assert unique == (rank == 4)


def test_ties_go_to_the_least_norm_in_raw_units():
    x, y, z, noise = np.random.default_rng(3).normal(size=(4, 50))
    b = x + y + z + noise
    big, small, plain = exact_coefficients(np.column_stack([1e9 * x, 1e-6 * y, z]), b)
    A = np.column_stack([1e9 * x, 1e-6 * y, 2e9 * x, z, 1e-6 * y, np.zeros(50), 1e-8 * z])
    found, unique = RowFactors(A, b).least_squares(((0, 50),))
    assert not unique
    assert digits(found, [big / 5, small / 2, 2 * big / 5, plain, small / 2, 0, 1e-8 * plain]) > 12


def test_more_columns_than_rows():
    rng = np.random.default_rng(4)
    A, b = rng.normal(size=(20, 300)) * rng.uniform(0.01, 100, 300), rng.normal(size=20)
    found, unique = RowFactors(A, b).least_squares(((0, 20),))
    assert not unique
    assert found == pytest.approx(np.linalg.pinv(A) @ b, abs=1e-15)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_extreme_units(size):
    A, b = hard_problem("plain", 400)
    found, _ = RowFactors(A * size, b).least_squares(((0, 400),))
    assert digits(found * size, exact_coefficients(A, b)) > 12


def test_no_benchmark_means_zero():
    A, _ = hard_problem("plain", 400)
    found, unique = RowFactors(A).least_squares(((0, 400),))
    assert unique
    assert not found.any()


def test_rows_without_weight_are_refused():
    A, b = hard_problem("plain", 400)
    with pytest.raises(InputError, match="weight 0"):
        RowFactors(A, b, (np.arange(400) > 300) * 1.0).moments(((0, 300),))
