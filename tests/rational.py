"""Least squares in exact rational arithmetic, and hard problems to try it on."""

from fractions import Fraction

import numpy as np


def exactly(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, float))


def solve_exactly(matrix, right):
    """Gauss-Jordan on a positive definite matrix of fractions."""
    table = np.column_stack([matrix, right])
    for k in range(len(table)):
        pivot_row = table[k] / table[k, k]
        table = table - np.outer(table[:, k], pivot_row)
        table[k] = pivot_row
    return table[:, len(table) :]


def exact_fit(A, b, weights=None):
    """Coefficients, standard errors and leave-one-out residuals, each rounded once."""
    A, b = exactly(A), exactly(b)
    weights = exactly(np.ones(len(b)) if weights is None else weights)
    weighted = A.T * weights
    inverse = solve_exactly(weighted @ A, exactly(np.eye(A.shape[1])))
    x = inverse @ (weighted @ b)
    residuals = b - A @ x
    variance = weights @ residuals**2 / (np.count_nonzero(weights) - A.shape[1])
    leverage = (A @ inverse * weighted.T).sum(axis=1)
    return (
        x.astype(float),
        np.sqrt((variance * inverse.diagonal()).astype(float)),
        (residuals / (1 - leverage)).astype(float),
    )


def exact_coefficients(A, b, weights=None):
    A, b = exactly(A), exactly(b)
    weighted = A.T if weights is None else A.T * exactly(weights)
    return solve_exactly(weighted @ A, weighted @ b)[:, 0].astype(float)


def digits(found, expected):
    """The fewest correct digits among the entries, at most 15."""
    expected = np.asarray(expected, float)
    error = np.abs(found - expected) / np.where(expected == 0, 1, np.abs(expected))
    return -np.log10(max(error.max(), 1e-15))


def hard_problem(name, rows=40):
    """A matrix whose first column is all ones, and a target."""
    rng = np.random.default_rng(7)
    noise = rng.normal(size=rows)
    if name == "degree ten":
        A = np.vander(rng.uniform(-9, -3, rows), 11, increasing=True)
        return A, np.sin(A[:, 1]) + 0.003 * noise
    if name == "years":
        A = np.vander(np.linspace(1950, 2020, rows), 6, increasing=True)
        return A, 50 + 10 * noise
    if name == "large residuals":
        A = np.vander(np.arange(rows) % 21.0, 8, increasing=True)
        away = noise - A @ exact_coefficients(A, noise)
        return A, A.sum(axis=1) + 1e9 * away
    A = np.column_stack([np.ones(rows), rng.normal(size=(rows, 4))])
    if name == "offsets":
        A[:, 1:] += [1e9, -1e12, 1e6, 0]
    elif name == "mixed units":
        A[:, 1:] *= [1e-6, 1e9, 1, 1e-3]
    elif name == "near copy":
        A[:, 2] = A[:, 1] + 1e-12 * A[:, 2]
    elif name == "tiny effect":
        return A, A @ [1e-9, 1, 1e-7, 3, 1e-11]
    return A, noise + A[:, 4]


HARD = (
    "degree ten",
    "years",
    "large residuals",
    "offsets",
    "mixed units",
    "near copy",
    "tiny effect",
)
