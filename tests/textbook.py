"""Textbook cvxpy models, with a variable per scenario: the answers that screening must match."""

import warnings

import cvxpy as cp
import numpy as np


def cvar(z, p, level):
    threshold = cp.Variable()
    return threshold + p @ cp.pos(z - threshold) / (1 - level)


def drawdowns(z, constraints):
    drawdown = cp.Variable(z.size, nonneg=True)
    constraints.append(drawdown[1:] >= drawdown[:-1] + z[1:])
    return drawdown


def even(z):
    return np.full(z.size, 1 / z.size)


# By the call, with M for the matrix: a model of losses z and probabilities p.
PIECEWISE_LINEAR = {
    "cvar_risk(0.9, M)": lambda z, p, _: cvar(z, p, 0.9),
    "cvar_risk_g(0.5, M)": lambda z, p, _: cvar(-z, p, 0.5),
    "cvar_dev(0.99, M)": lambda z, p, _: cvar(z - p @ z, p, 0.99),
    "cvar_risk(0.8, abs(M))": lambda z, p, _: cvar(cp.abs(z), p, 0.8),
    "max_risk(M)": lambda z, p, _: cp.max(z),
    "max_dev(abs(M))": lambda z, p, _: cp.max(cp.abs(z - p @ z)),
    "pm_pen(0.01, M)": lambda z, p, _: p @ cp.pos(z - 0.01),
    "meanabs_dev(M)": lambda z, p, _: p @ cp.abs(z - p @ z),
    "meanabs_risk(M)": lambda z, p, _: p @ z + p @ cp.abs(z - p @ z),
    "kb_err(0.25, M)": lambda z, p, _: p @ cp.pos(z) - 0.75 * p @ z,
    "cdar_dev(0.8, M)": lambda z, p, more: cvar(drawdowns(z, more), even(z), 0.8),
    "drawdown_dev_avg(M)": lambda z, p, more: even(z) @ drawdowns(z, more),
    "drawdown_dev_max_g(M)": lambda z, p, more: cp.max(drawdowns(-z, more)),
}
CURVED = {
    "st_dev(M)": lambda z, p, _: cp.norm(cp.multiply(np.sqrt(p), z - p @ z)),
    "meansquare(M)": lambda z, p, _: cp.sum_squares(cp.multiply(np.sqrt(p), z)),
    "pm2_dev(0, M)": lambda z, p, _: cp.sum_squares(cp.multiply(np.sqrt(p), cp.pos(z - p @ z))),
    "lp_norm_stochastic(3, M)": lambda z, p, _: cp.pnorm(cp.multiply(p ** (1 / 3), z), 3),
}
MODELS = PIECEWISE_LINEAR | CURVED


def optimum(objective, constraints):
    """The status, in psgrun's words, and the optimal value."""
    problem = cp.Problem(cp.Minimize(objective), constraints)
    with warnings.catch_warnings(action="ignore"):
        if problem.is_lp():
            problem.solve(cp.HIGHS, mip_rel_gap=1e-9, presolve="off")
        else:
            problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    return problem.status.removesuffix("_inaccurate"), problem.value
