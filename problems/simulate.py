"""Write the gallery's simulated tables. RandomState's streams are the same in every NumPy."""

from pathlib import Path

import numpy as np
import pandas as pd


def save(entry, name, table):
    path = Path(__file__).parent / entry / f"matrix_{name}.csv"
    table.round(4).replace(-0.0, 0).to_csv(path, index=False, lineterminator="\n")


def save_portfolio(entry, returns):
    save(entry, "returns", returns)
    assets = returns.columns.drop("scenario_benchmark", errors="ignore")
    save(entry, "budget", pd.DataFrame(1, [0], assets))


def assets():
    random = np.random.RandomState(1)
    market, noise = random.standard_t(5, 120), random.standard_t(5, (120, 5))
    shocks = np.outer(market, [0, -0.2, 0.2, 2, 3]) + noise * [0.1, 1, 3, 2, 1.5]
    percent = shocks - shocks.mean(axis=0) + [0.15, 0.3, 0.4, 0.65, 0.9]
    returns = pd.DataFrame(percent / 100, columns=["cash", "bonds", "gold", "property", "stocks"])
    for entry in ("cvar_limit", "efficient_frontier", "drawdown_limit"):
        save_portfolio(entry, returns)


def prices():
    random = np.random.RandomState(6)
    weeks = pd.date_range("2019-12-27", "2024-12-27", freq="W-FRI", name="date")
    market, noise = random.standard_t(4, len(weeks)), random.standard_t(4, (len(weeks), 6))
    shocks = np.outer(market, [1.2, 0.7, 0.5, 1, 1.4, 0.6]) + noise * [1.2, 1, 1.1, 1.6, 1.3, 0.9]
    percent = shocks - shocks.mean(axis=0) + [0.18, 0.16, 0.15, 0.05, 0.35, 0.12]
    names = ["Banks", "Food", "Health", "Oil", "Software", "Water"]
    table = 100 * (1 + pd.DataFrame(percent / 100, weeks, names)).cumprod().round(4)
    for entry in ("backtest", "best_sharpe", "risk_parity"):
        save(entry, "prices", table.set_axis(weeks.astype(str)).reset_index())


def tuned_lasso():
    random = np.random.RandomState(7)
    table = pd.DataFrame(random.normal(size=(60, 25)), columns=[f"x{i}" for i in range(1, 26)])
    target = 5 + 2 * table.x3 - 1.5 * table.x11 + table.x20 + 1.5 * random.normal(size=60)
    save("tuned_lasso", "data", table.assign(scenario_benchmark=target))


def column_selection():
    random = np.random.RandomState(2)
    table = pd.DataFrame(random.normal(size=(50, 20)), columns=[f"x{i}" for i in range(1, 21)])
    target = 3 * table.x2 - 2 * table.x7 + 1.5 * table.x15 + random.normal(size=50)
    save("column_selection", "data", table.assign(scenario_benchmark=target))


def logistic_regression():
    random = np.random.RandomState(3)
    loans = pd.DataFrame(random.normal(size=(200, 3)), columns=["debt", "income", "age"])
    chance = 1 / (1 + np.exp(1 - 1.5 * loans.debt + loans.income))
    defaulted = (random.rand(200) < chance).astype(int)
    save("logistic_regression", "loans", loans.assign(intercept=1, scenario_benchmark=defaulted))


def spline_fit():
    random = np.random.RandomState(4)
    x = random.uniform(0, 10, 100)
    y = np.sin(x) + 0.2 * random.normal(size=100)
    save("spline_fit", "curve", pd.DataFrame({"x": x, "scenario_benchmark": y}))


def index_tracking():
    random = np.random.RandomState(5)
    percent = np.outer(random.normal(0.2, 2, 60), np.linspace(0.6, 1.4, 10))
    percent += random.normal(0, 1.5, (60, 10))
    stocks = pd.DataFrame(percent / 100, columns=[f"stock{i}" for i in range(1, 11)])
    index = stocks @ (np.arange(10, 0, -1) / 55)
    save_portfolio("index_tracking", stocks.assign(scenario_benchmark=index))


if __name__ == "__main__":
    for simulate in (
        *(assets, prices, index_tracking),
        *(tuned_lasso, column_selection, logistic_regression, spline_fit),
    ):
        simulate()
