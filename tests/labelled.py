"""Dated tables and short statements, for the tests of labelled data."""

import numpy as np
import pandas as pd
from statements import check

import psgrun

NAMES = ["Equity", "Bond", "Gold"]
LEAST_CVAR = (
    "minimize\n cvar_risk(0.75, {0})\nConstraint: budget, == 1\n linear(ones({0}))\nBox: >= 0\n"
)


def gains(rows=24, seed=0):
    days = pd.bdate_range("2024-01-01", periods=rows, name="date")
    return pd.DataFrame(np.random.default_rng(seed).normal(1e-3, 1e-2, (rows, 3)), days, NAMES)


def prices(rows=24, seed=0):
    return 100 * (1 + gains(rows, seed)).cumprod()


def solved(text, **data):
    """The result of a statement's only problem."""
    (result,) = psgrun.run(text, data, jobs=1)
    return result


def frame_of(operand, data):
    """What a matrix operand stands for, with NaN where a cell is missing."""
    (problem,) = check(f"calculate\nValue: linearmulti(listed({operand}))", data)
    fold = problem.values[0].arguments[0]
    matrix, values = fold.matrix, fold.dense()
    if matrix.missing:
        values = np.where(fold.pick(matrix.missing.flags[:, :-2]), np.nan, values)
    frame = pd.DataFrame(values, fold.row_labels(), [matrix.spelled(c) for c in fold.columns])
    return frame if matrix.benchmark is None else frame.assign(b=fold.benchmark())


def assert_same(found, expected):
    assert list(found.columns) == list(expected.columns)
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found.to_numpy(float), expected.to_numpy(float), 1e-12, 1e-15)
