"""Random sparse programs whose answers are known by construction, with odd numbers in them."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from tables import names, solve

NOISE = 0.1 + 0.2 - 0.3
STATEMENT = (
    "minimize\n linear(matrix_c)\n{}Constraint: rows, >= vector_low, <= vector_high\n"
    " linearmulti(matrix_a)\nBox: >= point_low, <= point_high{}\n"
)


def solved(cost, a, rows, box, square=None, integer=False):
    columns = names(len(cost))
    data = {
        "matrix_c": (columns, cost),
        "matrix_a": (columns, sparse.csr_array(a)),
        "matrix_q": (columns, np.eye(len(cost)) if square is None else square),
        **dict(zip(("vector_low", "vector_high"), rows, strict=True)),
        "point_low": dict(zip(columns, box[0], strict=True)),
        "point_high": dict(zip(columns, box[1], strict=True)),
    }
    parts = " 0.5 * quadratic(matrix_q)\n" * (square is not None), ", types = 2" * integer
    return solve(STATEMENT.format(*parts), **data)


def some(rng, count, share):
    return rng.random(count) < share


def around(rng, values, duals, noise):
    """Bounds that are tight where there is a dual, and else near, far, vast or absent."""
    room = rng.choice([0, 1, 5, 1e9, 1e15, np.inf, np.inf], (2, len(values)))
    low = np.where(duals < 0, values, values - room[0])
    high = np.where(duals > 0, values, values + room[1])
    noise = rng.choice([-noise, 0, noise], len(values))
    return np.where(low == 0, noise, low), np.where(high == 0, noise, high)


def continuous(seed, quadratic, noise=NOISE):
    """A point, duals, and the costs and bounds that make them optimal."""
    rng = np.random.default_rng(seed)
    rows, count = rng.integers(2, 25, 2)
    a = rng.integers(-4, 5, (rows, count)) * some(rng, (rows, count), 0.3) * 1.0
    x = rng.integers(-3, 10, count) * some(rng, count, 0.6) * 1.0
    x[0] = 7
    y, z = (rng.integers(-5, 6, size) * some(rng, size, 0.5) * 1.0 for size in (rows, count))
    z *= np.where((x == 0) & some(rng, count, 0.3), 10.0 ** rng.integers(6, 16, count), 1)
    root = rng.integers(-2, 3, (count // 2 + 1, count)) * some(rng, count, 0.7) * quadratic
    square = 1.0 * root.T @ root
    cost = -(square @ x + y @ a + z)
    box = around(rng, x, z, noise)
    box = tuple(np.where((np.abs(z) > 5) & (np.abs(side) < 1e-9), 0, side) for side in box)
    optimum = cost @ x + x @ square @ x / 2
    return (cost, a, around(rng, a @ x, y, noise), box, square if quadratic else None), optimum, rng


@pytest.mark.parametrize("quadratic", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_a_continuous_optimum(seed, quadratic):
    parts, optimum, _ = continuous(seed, quadratic)
    result = solved(*parts)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, 1e-7, 1e-7))


@pytest.mark.parametrize("seed", [*range(60), 233])
def test_the_same_in_other_units(seed):
    (cost, a, rows, box, square), optimum, rng = continuous(seed, seed % 2 == 1, noise=0)
    per_row, per_column = (10.0 ** rng.integers(-6, 7, size) for size in a.shape)
    money = 10.0 ** rng.integers(-9, 10)
    result = solved(
        cost * per_column * money,
        a * np.outer(per_row, per_column),
        [side * per_row for side in rows],
        [side / per_column for side in box],
        None if square is None else square * np.outer(per_column, per_column) * money,
    )
    assert result.status == "optimal"
    assert result.objective / money == pytest.approx(optimum, 1e-7, 1e-7)


@pytest.mark.parametrize("seed", range(30))
def test_a_row_that_the_others_exclude_is_named(seed):
    (cost, a, (low, high), box, _), _, rng = continuous(seed, False)
    weights = rng.integers(1, 4, len(a)) * (np.abs(high) < 1e6)
    beyond = weights[weights > 0] @ high[weights > 0] + 0.5
    rows = np.append(low, beyond), np.append(high, np.inf)
    result = solved(cost, np.vstack([a, weights @ a]), rows, box)
    assert result.status == "infeasible"
    assert f"{len(a) + 1} of rows" in result.conflicts[0]


@pytest.mark.parametrize("seed", range(40))
def test_an_integer_optimum_beside_prohibitive_costs(seed):
    rng = np.random.default_rng(seed)
    grid = np.array(list(itertools.product(range(3), repeat=7)))
    a = rng.integers(-3, 6, (4, 7)) * some(rng, (4, 7), 0.7) * 1.0
    cost = rng.integers(-90, 40, 7) / 10 * 10.0 ** rng.integers(-9, 4)
    cost[0] = np.abs(cost).max() * 10.0 ** rng.integers(3, 12)
    cost[1] *= NOISE
    high = a @ grid[rng.integers(3**6)] + rng.choice([0, 0.5, 1e9], 4)
    optimum = (grid @ cost)[(grid @ a.T <= high).all(axis=1)].min()
    rows = np.full(4, -np.inf), np.where(high == 0, -NOISE, high)
    result = solved(cost, a, rows, (np.zeros(7), np.full(7, 2)), integer=True)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum, 1e-7, 1e-9 * np.abs(cost[2:]).max())
