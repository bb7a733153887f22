"""Dated returns, and the portfolios of a walk as linear programs written out for SciPy."""

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from studies import returns


def dated(rows=80, freq="B"):
    return returns(rows).set_index(pd.date_range("2021-01-04", periods=rows, freq=freq))


def least_cvar(gains, level, previous=None, limit=None):
    """The long-only weights of sum 1 with the least CVaR, within `limit` of `previous`."""
    gains = np.asarray(gains)
    rows, n = gains.shape
    cost = np.r_[np.zeros(2 * n), 1, np.full(rows, 1 / rows / (1 - level))]
    left = [np.c_[-gains, np.zeros((rows, n)), -np.ones(rows), -np.eye(rows)]]
    right = [np.zeros(rows)]
    if previous is not None:
        rest, eye = np.zeros((n, rows + 1)), np.eye(n)
        left += [np.c_[eye, -eye, rest], np.c_[-eye, -eye, rest]]
        left += [[np.r_[np.zeros(n), np.ones(n), np.zeros(rows + 1)]]]
        right += [previous, -previous, [limit]]
    budget = [np.r_[np.ones(n), np.zeros(n + 1 + rows)]]
    bounds = [(0, None)] * (2 * n) + [(None, None)] + [(0, None)] * rows
    return linprog(cost, np.vstack(left), np.concatenate(right), budget, [1], bounds).x[:n]
