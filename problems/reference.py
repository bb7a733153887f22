"""Write the gallery's expected answers without psgrun. Needs statsmodels and scikit-learn."""

import json
from itertools import combinations
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.interpolate import make_lsq_spline
from scipy.optimize import nnls, root
from scipy.stats import gmean
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, QuantileRegressor
from sklearn.metrics import log_loss, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict

GALLERY = Path(__file__).parent


def read(entry, name):
    """A table's variables, and its benchmark if it has one."""
    table = pd.read_csv(GALLERY / entry / f"matrix_{name}.csv")
    benchmark = table.pop("scenario_benchmark") if "scenario_benchmark" in table else None
    return table, benchmark


def folds(count, a, b):
    for k, (train, test) in enumerate(KFold(count).split(a), 1):
        yield k, a.iloc[train], b.iloc[train], a.iloc[test], b.iloc[test]


def named(table, values):
    return dict(zip(table.columns, values, strict=True))


def save_regress(entry, fields):
    (GALLERY / entry / "expected_regress.json").write_text(json.dumps(fields, indent=2) + "\n")


def save_table(entry, name, table):
    options = {"float_format": lambda v: f"{v + 0:.10g}", "lineterminator": "\n"}
    table.to_csv(GALLERY / entry / name, index=False, **options)


def invested(x, objective, *limits):
    problem = cp.Problem(objective, [cp.sum(x) == 1, x >= 0, *limits])
    problem.solve(cp.HIGHS)
    assert problem.status == cp.OPTIMAL
    return problem.value


def cvar(losses, level):
    threshold = cp.Variable()
    return threshold + cp.mean(cp.pos(losses - threshold)) / (1 - level)


def cvar_limit():
    returns, _ = read("cvar_limit", "returns")
    x = cp.Variable(5)
    gains = returns.to_numpy() @ x
    best = invested(x, cp.Maximize(cp.mean(gains)), cvar(-gains, 0.95) <= 0.04)
    yield "portfolio", best, {"cvar_risk(0.95,matrix_returns)": 0.04} | named(returns, x.value)


def efficient_frontier():
    returns, _ = read("efficient_frontier", "returns")
    x = cp.Variable(5)
    gains = returns.to_numpy() @ x
    for points in range(20, 81, 10):
        best = invested(x, cp.Minimize(cvar(-gains, 0.95)), cp.mean(gains) >= points / 10_000)
        yield f"target_{points}", best, named(returns, x.value)


def drawdown_limit():
    returns, _ = read("drawdown_limit", "returns")
    x, peak = cp.Variable(5), cp.Variable(len(returns))
    wealth = returns.cumsum().to_numpy() @ x
    mean = cp.Maximize(returns.mean().to_numpy() @ x)
    for percent in (5, 10, 20):
        limits = [peak >= wealth, peak[1:] >= peak[:-1], peak - wealth <= percent / 100]
        best = invested(x, mean, *limits)
        yield f"limit_{percent}", best, named(returns, x.value)


def index_tracking():
    returns, index = read("index_tracking", "returns")

    def tracked(held):
        x = cp.Variable(10)
        errors = index.to_numpy() - returns.to_numpy() @ x
        caps = np.where(returns.columns.isin(held), 1, 1e-6)  # up to 1e-6 does not count as held
        best = invested(x, cp.Minimize(cp.mean(cp.abs(errors))), x <= caps)
        return best, named(returns, x.value)

    yield "tracker", *min(map(tracked, combinations(returns, 3)), key=lambda fit: fit[0])


def weekly_returns(entry):
    prices, _ = read(entry, "prices")
    return prices.set_index("date").pct_change().iloc[1:]


def backtest():
    returns = weekly_returns("backtest")
    quarters = pd.factorize(pd.to_datetime(returns.index).to_period("Q"))[0]
    record = {}
    for limit, pace in ((0.1, "slow"), (2, "free")):
        previous, gains = None, []
        for k, now in enumerate(range(4, quarters.max() + 2), 1):
            x, past = cp.Variable(6), returns[(now - 4 <= quarters) & (quarters < now)]
            limits = [] if previous is None else [cp.norm1(x - previous) <= limit]
            best = invested(x, cp.Minimize(cvar(-past.to_numpy() @ x, 0.9)), *limits)
            gains.append(returns[quarters == now] @ x.value)
            if previous is not None:
                gains[-1].iloc[:1] -= 0.002 * np.abs(x.value - previous).sum()
            previous = x.value
            yield f"{pace}_{k}", best, named(returns, x.value)
        record[pace] = pd.concat(gains)
    save_table("backtest", "expected_held_out.csv", pd.DataFrame(record).reset_index())


def best_sharpe():
    """The best ratio lies along the least-squares fit of a constant by the returns (x >= 0)."""
    returns = weekly_returns("best_sharpe")
    x, _ = nnls(returns, np.ones(len(returns)))
    gains = returns @ x
    yield "sharpe", gains.mean() / gains.std(ddof=0), named(returns, x / x.sum())


def risk_parity():
    returns = weekly_returns("risk_parity")
    covariance = returns.cov(ddof=0).to_numpy()
    start = 1 / np.sqrt(covariance.diagonal())
    x = root(lambda x: x * (covariance @ x) - 1, start, tol=1e-14).x
    x /= x.sum()
    yield "parity", np.sqrt(x @ covariance @ x) / gmean(x), named(returns, x)


def tuned_lasso():
    a, b = read("tuned_lasso", "data")
    penalties = np.geomspace(0.01, 10, 10)
    grid = {"alpha": penalties / 2}  # scikit-learn halves the mean square
    search = GridSearchCV(
        Lasso(tol=1e-14, max_iter=10**6), grid, cv=5, scoring="neg_mean_squared_error"
    )
    fit = search.fit(a, b).best_estimator_
    scores = pd.DataFrame({"#penalty": penalties, "score": -search.cv_results_["mean_test_score"]})
    save_table("tuned_lasso", "expected_tuning_problem_lasso.csv", scores)
    best = np.mean((b - fit.predict(a)) ** 2) + 2 * fit.alpha * np.abs(fit.coef_).sum()
    yield "lasso", best, named(a, fit.coef_) | {"intercept": fit.intercept_}


def stack_loss():
    a, b = read("stack_loss", "plant")
    fit = sm.OLS(b, a).fit()
    yield "fit", fit.ssr / len(b), dict(fit.params)


def engel():
    a, b = read("engel", "households")
    for percent in (10, 25, 50, 75, 90):
        level = percent / 100
        fit = QuantileRegressor(quantile=level, alpha=0, fit_intercept=False).fit(a, b)
        error = mean_pinball_loss(b, fit.predict(a), alpha=level)
        yield f"quantile_{percent}", error, named(a, fit.coef_)


def leave_one_out():
    a, b = read("leave_one_out", "plant")
    model = LinearRegression(fit_intercept=False)
    for k, a_in, b_in, a_out, b_out in folds(len(b), a, b):
        model.fit(a_in, b_in)
        held_out = {"meansquare_err(#test)": np.mean((b_out - model.predict(a_out)) ** 2)}
        yield f"without_{k}", np.mean((b_in - model.predict(a_in)) ** 2), held_out
    residuals = b - cross_val_predict(model, a, b, cv=LeaveOneOut())
    fields = {
        "rms_error": np.sqrt(np.mean((b - model.fit(a, b).predict(a)) ** 2)),
        "loo_rms_error": np.sqrt(np.mean(residuals**2)),
        "loo_residuals": list(residuals),
    }
    save_regress("leave_one_out", fields)


def column_selection():
    a, b = read("column_selection", "data")
    effects = ["x2", "x7", "x15"]  # those that the simulation gave an effect
    for k, a_in, b_in, a_out, b_out in folds(5, a, b):
        for model, status, columns in (
            ("selected", "feasible", effects),
            ("full", "optimal", a.columns),
        ):
            fit = sm.OLS(b_in, a_in[columns]).fit()
            error = np.mean((b_out - fit.predict(a_out[columns])) ** 2)
            point = dict.fromkeys(a, 0) | dict(fit.params)
            values = {"status": status, "meansquare_err(#test)": error} | point
            yield f"{model}_{k}", fit.ssr / len(b_in), values
    save_regress("column_selection", {"coefficients": dict(sm.OLS(b, a[effects]).fit().params)})


def logistic_regression():
    a, b = read("logistic_regression", "loans")
    model = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-14)
    for k, a_in, b_in, a_out, b_out in folds(5, a, b):
        model.fit(a_in, b_in)
        held_out = {"logexp_sum(#test)": -log_loss(b_out, model.predict_proba(a_out))}
        likelihood = -log_loss(b_in, model.predict_proba(a_in))
        yield f"fit_{k}", likelihood, held_out | named(a, model.coef_[0])


def spline_fit():
    a, b = read("spline_fit", "curve")
    for k, x_in, y_in, x_out, y_out in folds(4, a.x, b):
        x, y = x_in.sort_values().to_numpy(), y_in.iloc[x_in.argsort()].to_numpy()
        cuts = np.arange(1, 5) * len(x) // 5
        knots = np.r_[[0] * 4, (x[cuts - 1] + x[cuts]) / 2, [10] * 4]
        spline = make_lsq_spline(x, y, knots, k=3)
        error = np.mean((y_out - spline(x_out)) ** 2)
        held_out = {"meansquare_err(spline_sum(matrix_shape,#test))": error}
        yield f"fit_{k}", np.mean((y - spline(x)) ** 2), held_out


ENTRIES = (
    *(cvar_limit, efficient_frontier, drawdown_limit, index_tracking),
    *(backtest, best_sharpe, risk_parity, tuned_lasso),
    *(stack_loss, engel, leave_one_out, column_selection, logistic_regression, spline_fit),
)

if __name__ == "__main__":
    np.seterr(invalid="ignore")  # cvxpy multiplies 0 by infinite bounds
    for entry in ENTRIES:
        rows = [
            {"problem": f"problem_{name}", "status": "optimal", "objective": objective} | values
            for name, objective, values in entry()
        ]
        save_table(entry.__name__, "expected.csv", pd.DataFrame(rows))
