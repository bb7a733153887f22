"""The other ways to do each workload. Each returns a function that gives the objectives.

Imports happen before that function is made, so that they count only in whole commands.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.generate import Data, equal_weight_cvar
from benchmarks.workloads import LEVELS, PENALTY, PORTFOLIOS, Workload

Job = Callable[[], list[float]]
INTEGER_SECONDS = 60
HIGHS_SECONDS = 180  # on a linear program, which it can work at for far longer than Clarabel


def _each_fold(workload: Workload, data: Data, fit: Callable[[Data], float]) -> Job:
    if workload.folds == 1:
        return lambda: [fit(data)]
    return lambda: [fit(data.take(rows)) for rows in data.training_parts(workload.folds)]


def _textbook(cp: Any, workload: Workload, whole: Data, part: Data) -> Any:
    kind, level, p, (rows, columns) = workload.kind, workload.level, part.weights, part.values.shape
    x = cp.Variable(columns, nonneg=kind in PORTFOLIOS)
    constraints = [cp.sum(x) == 1] if kind in PORTFOLIOS else []
    losses = -part.values @ x if part.target is None else part.target - part.values @ x

    def cvar(z: Any, level: float) -> Any:
        threshold = cp.Variable()
        return threshold + p @ cp.pos(z - threshold) / (1 - level)

    if "limit" in kind:
        levels = LEVELS if kind.startswith("three") else (level,)
        constraints += [cvar(losses, each) <= equal_weight_cvar(whole, each) for each in levels]
        return cp.Problem(cp.Maximize(p @ part.values @ x), constraints)
    if kind == "minimum CDaR":
        drawdown = cp.Variable(rows, nonneg=True)
        constraints.append(drawdown[1:] >= drawdown[:-1] + losses[1:])
        objective = cvar(drawdown, level)
    elif kind == "minimum VaR":
        objective, given_up = cp.Variable(), cp.Variable(rows, boolean=True)
        floor = np.sort(-part.values.max(axis=1))[round(level * rows) - 1]
        heights = np.maximum(-part.values.min(axis=1) - floor, 0)
        constraints.append(losses <= objective + cp.multiply(heights, given_up))
        constraints.append(cp.sum(given_up) <= round((1 - level) * rows))
    elif kind == "semivariance":
        # In percent, since the solver's absolute tolerance is too coarse for squared returns.
        objective = cp.sum_squares(cp.pos(100 * (p @ part.values - part.values) @ x)) / rows
    elif kind == "minimum variance":
        objective = cp.sum_squares(100 * (part.values - p @ part.values) @ x) / rows
    elif kind == "quantile regression":
        objective = p @ cp.pos(losses) - (1 - level) * (p @ part.target - p @ part.values @ x)
    elif kind == "absolute error":
        objective = p @ cp.abs(losses)
    else:
        objective = cvar(losses, level)
    if kind == "10 assets at most":
        held = cp.Variable(columns, boolean=True)
        constraints += [x <= 1e-6 + (1 - 1e-6) * held, cp.sum(held) <= 10]
    return cp.Problem(cp.Minimize(objective), constraints)


def cvxpy_loop(workload: Workload, data: Data, solver: str = "CLARABEL") -> Job:
    import cvxpy as cp

    def fit(part: Data) -> float:
        problem = _textbook(cp, workload, data, part)
        seconds = INTEGER_SECONDS if problem.is_mixed_integer() else HIGHS_SECONDS
        with warnings.catch_warnings(action="ignore"):
            problem.solve(solver, **({"time_limit": seconds} if solver == "HIGHS" else {}))
        if problem.status == cp.USER_LIMIT:
            has_point = problem.solver_stats.extra_stats.primal_solution_status == 2
            if not (has_point and problem.is_mixed_integer()):
                return float("inf")
        return problem.value / (1e4 if "variance" in workload.kind else 1)

    return _each_fold(workload, data, fit)


def covariance_loop(workload: Workload, data: Data) -> Job:
    """Minimum variance as someone who knows the shortcut writes it."""
    import cvxpy as cp

    def fit(part: Data) -> float:
        x, covariance = cp.Variable(workload.columns, nonneg=True), np.cov(part.values.T, bias=True)
        problem = cp.Problem(cp.Minimize(cp.quad_form(x, 1e4 * covariance, True)), [cp.sum(x) == 1])
        return problem.solve("CLARABEL") / 1e4

    return _each_fold(workload, data, fit)


def skfolio_loop(workload: Workload, data: Data) -> Job:
    from skfolio import RiskMeasure
    from skfolio.optimization import MeanRisk

    def fit(part: Data) -> float:
        model = MeanRisk(risk_measure=RiskMeasure.CVAR, cvar_beta=workload.level)
        return model.fit(part.values).problem_values_["risk"]

    return _each_fold(workload, data, fit)


def cvqp_loop(workload: Workload, data: Data, unit: float) -> Job:
    """Its speed and accuracy depend on the unit of the returns, so several are tried."""
    import cvqp
    from scipy import sparse

    def fit(part: Data) -> float:
        values, count = unit * part.values, part.values.shape[1]
        mean, covariance = values.mean(axis=0), np.cov(values.T, bias=True) / unit
        rows = sparse.vstack([np.ones((1, count)), sparse.eye(count)])
        lower, upper = np.eye(1, count + 1)[0], np.append(1, np.full(count, np.inf))
        limit = unit * equal_weight_cvar(data, workload.level)
        found = cvqp.solve(covariance, -mean, -values, rows, lower, upper, workload.level, limit)
        return -found.value / unit

    return _each_fold(workload, data, fit)


def scikit_learn(workload: Workload, data: Data, variant: int) -> Job:
    """`variant` picks one of its solvers. The fastest at equal answers is reported."""
    from sklearn import linear_model, model_selection

    def penalized(part: Data) -> float:
        if workload.kind == "lasso":
            model = linear_model.Lasso(
                PENALTY / 2, precompute=not variant, fit_intercept=False, copy_X=False
            )
        else:
            solver = ("cholesky", "lsqr")[variant]
            model = linear_model.Ridge(
                PENALTY * len(part.values), solver=solver, fit_intercept=False, copy_X=False
            )
        x = model.fit(part.values, part.target).coef_
        penalty = np.abs(x).sum() if workload.kind == "lasso" else x @ x
        return np.mean((part.target - part.values @ x) ** 2) + PENALTY * penalty

    def logistic(part: Data) -> float:
        solver = ("newton-cholesky", "lbfgs")[variant]
        model = linear_model.LogisticRegression(C=np.inf, solver=solver, fit_intercept=False)
        z = part.values @ model.fit(part.values, part.target).coef_[0]
        return np.mean(part.target * z - np.logaddexp(0, z))

    def folds() -> list[float]:
        model = linear_model.LinearRegression(fit_intercept=False)
        options = {"cv": workload.folds, "scoring": "neg_mean_squared_error"}
        return list(-model_selection.cross_val_score(model, data.values, data.target, **options))

    def leave_one_out() -> list[float]:
        model = linear_model.RidgeCV([1e-9], fit_intercept=False).fit(data.values, data.target)
        return [(-model.best_score_) ** 0.5]

    def selection() -> list[float]:
        with warnings.catch_warnings(action="ignore"):
            linear_model.LassoCV().fit(data.values, data.target)
        return []

    whole = {"least squares": folds, "leave-one-out": leave_one_out, "selection": selection}
    fit = logistic if workload.kind == "logistic regression" else penalized
    return whole.get(workload.kind) or _each_fold(workload, data, fit)


def variants(peer: str, workload: Workload) -> int:
    if peer == "cvqp":
        return 3
    return (
        2
        if peer == "scikit-learn" and workload.kind in ("lasso", "ridge", "logistic regression")
        else 1
    )


def job_of(peer: str, workload: Workload, data: Data, variant: int) -> Job:
    if peer == "cvqp":
        return cvqp_loop(workload, data, (1, 10, 100)[variant])
    if peer == "scikit-learn":
        return scikit_learn(workload, data, variant)
    if peer == "cvxpy on HiGHS":
        return cvxpy_loop(workload, data, "HIGHS")
    return {
        "cvxpy": cvxpy_loop,
        "cvxpy on the covariance": covariance_loop,
        "skfolio": skfolio_loop,
    }[peer](workload, data)
