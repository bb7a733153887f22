"""Backtests, tuned fits and ratios, beside skfolio and scikit-learn's LassoCV.

Run `python -m benchmarks.studies [NAME ...]`. Each contender runs in a process of its own, on one
core, from a DataFrame to the final weights; its time is the least CPU time of a few runs, or that
of one run if it is long. A row is printed only if the answers agree.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.processes import interpreter, measured

_LONG_SECONDS = 2.0
_THREADS = "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"
LEVELS = [round(0.8 + 0.02 * step, 2) for step in range(10)]
PENALTIES = np.geomspace(1, 1e-3, 20)
MOST_TRADED = 0.2
MONTH = 21  # rows

Job = Callable[[], np.ndarray]


def gains(rows: int, columns: int) -> pd.DataFrame:
    """Daily returns with three factors and heavy tails."""
    rng = np.random.default_rng(0)
    common = rng.standard_t(5, (rows, 3)) @ rng.normal(0.3, 0.4, (3, columns))
    own = rng.standard_t(4, (rows, columns)) * rng.uniform(0.5, 1.5, columns)
    dates = pd.bdate_range("2000-01-03", periods=rows)
    return pd.DataFrame(0.01 * (common + own) + 4e-4, dates).add_prefix("a")


def observations(rows: int, columns: int) -> pd.DataFrame:
    """Correlated columns, of which a fifth explain the last."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    slopes = rng.normal(size=columns) * (np.arange(columns) % 5 == 0)
    return pd.DataFrame(x).add_prefix("x").assign(y=x @ slopes + 3 * rng.normal(size=rows))


def backtest(risk: str, frame: pd.DataFrame) -> Job:
    import psgrun

    objective = {"cvar": "cvar_risk(0.95, #past)", "variance": "variance(#past)"}[risk]
    text = f"""
for {{#past; #next; #k}} = WalkForward(756, {MONTH}, matrix_r, start = point_even)
Problem: fit_#k, minimize
  {objective}
Constraint: == 1
  linear(ones(matrix_r))
Constraint: <= {MOST_TRADED}
  turnover(previous, ones(matrix_r))
Box: >= 0
end for"""
    data = {"matrix_r": frame, "point_even": pd.Series(1 / frame.shape[1], frame.columns)}
    return lambda: psgrun.run(text, data, jobs=1).held_out().iloc[:, 0].to_numpy()


def skfolio_backtest(risk: str, frame: pd.DataFrame) -> Job:
    """Its `max_turnover` limits each asset, so the limit on their sum is added in cvxpy."""
    import cvxpy as cp
    from skfolio import RiskMeasure
    from skfolio.model_selection import WalkForward
    from skfolio.optimization import MeanRisk

    def limit(held: np.ndarray) -> Callable:
        return lambda weights: cp.norm1(weights - held) <= MOST_TRADED

    def job() -> np.ndarray:
        held, found = np.full(frame.shape[1], 1 / frame.shape[1]), []
        for past, following in WalkForward(train_size=756, test_size=MONTH).split(frame):
            model = MeanRisk(risk_measure=RiskMeasure[risk.upper()], add_constraints=limit(held))
            held = model.fit(frame.iloc[past]).weights_
            found.append(frame.iloc[following].to_numpy() @ held)
        return np.concatenate(found)

    return job


def tuned_level(frame: pd.DataFrame) -> Job:
    import psgrun

    text = """
minimize
  cvar_risk(#level, matrix_r)
Constraint: == 1
  linear(ones(matrix_r))
Tune: {#level} = Grid(0.8, 0.98, 10)
Score: CrossValidation(5, matrix_r)
  avg(matrix_r)
Box: >= 0"""
    return lambda: psgrun.run(text, {"matrix_r": frame}, jobs=1)[0].coordinates


def skfolio_level(frame: pd.DataFrame) -> Job:
    """The score is the mean gain, which is the same pooled or by fold."""
    from skfolio import PerfMeasure, RiskMeasure
    from skfolio.metrics import make_scorer
    from skfolio.optimization import MeanRisk
    from sklearn.model_selection import GridSearchCV, KFold

    model, scorer = MeanRisk(risk_measure=RiskMeasure.CVAR), make_scorer(PerfMeasure.MEAN)
    search = GridSearchCV(model, {"cvar_beta": LEVELS}, scoring=scorer, cv=KFold(5))
    return lambda: search.fit(frame).best_estimator_.weights_


def tuned_lasso(frame: pd.DataFrame) -> Job:
    import psgrun

    text = """
minimize
  0.5*meansquare_err(matrix_a) + #weight*polynom_abs(ones(matrix_a))
Tune: {#weight} = LogGrid(1, 0.001, 20)
Score: CrossValidation(5, matrix_a)
  meansquare_err(matrix_a)"""
    data = {"matrix_a": frame.rename(columns={"y": "scenario_benchmark"})}
    return lambda: psgrun.run(text, data, jobs=1)[0].coordinates


def lasso_cv(frame: pd.DataFrame) -> Job:
    from sklearn.linear_model import LassoCV

    model = LassoCV(alphas=PENALTIES, cv=5, fit_intercept=False, tol=1e-8, max_iter=100_000)
    x, y = frame.drop(columns="y"), frame.y
    return lambda: model.fit(x, y).coef_


INVESTED = "Constraint: == 1\n linear(ones(matrix_r))\nBox: >= 0"
PORTFOLIOS = {
    "return over CVaR": "maximize\n ratio(avg_g(matrix_r), cvar_risk(0.95, matrix_r))",
    "risk parity in CVaR": "minimize\n ratio(cvar_risk(0.95, matrix_r), geomean(ones(matrix_r)))",
    "EVaR": "minimize\n evar_risk(0.95, matrix_r)",
}


def portfolio(kind: str, frame: pd.DataFrame) -> Job:
    import psgrun

    text = f"{PORTFOLIOS[kind]}\n{INVESTED}"
    return lambda: psgrun.run(text, {"matrix_r": frame}, jobs=1)[0].coordinates


def skfolio_portfolio(kind: str, frame: pd.DataFrame) -> Job:
    from skfolio import RiskMeasure
    from skfolio.optimization import MeanRisk, ObjectiveFunction, RiskBudgeting

    best = ObjectiveFunction.MAXIMIZE_RATIO
    model = {
        "return over CVaR": MeanRisk(best, RiskMeasure.CVAR),
        "risk parity in CVaR": RiskBudgeting(risk_measure=RiskMeasure.CVAR),
        "EVaR": MeanRisk(risk_measure=RiskMeasure.EVAR),
    }[kind]
    return lambda: model.fit(frame).weights_


@dataclass(frozen=True)
class Study:
    title: str
    data: Callable[[], pd.DataFrame]
    ours: Callable[[pd.DataFrame], Job]
    peer: str
    theirs: Callable[[pd.DataFrame], Job]
    tolerance: float  # on the answers, relative to their largest entry


STUDIES = {
    **{
        f"backtest-{risk.lower()}": Study(
            f"backtest of least {risk} with a turnover limit, 756 x 100, 120 windows",
            partial(gains, 756 + 120 * MONTH, 100),
            partial(backtest, risk.lower()),
            "skfolio",
            partial(skfolio_backtest, risk),
            1e-2,  # the peer's interior points carry their error down the chain
        )
        for risk in ("CVaR", "variance")
    },
    "levels": Study(
        "10 CVaR levels x 5 folds and a refit, 2,500 x 50",
        *(partial(gains, 2500, 50), tuned_level, "skfolio", skfolio_level, 1e-3),
    ),
    **{
        f"lasso-{name}": Study(
            f"lasso, 20 penalties x 5 folds and a refit, {rows:,} x {columns}",
            *(partial(observations, rows, columns), tuned_lasso, "scikit-learn", lasso_cv, 1e-5),
        )
        for name, rows, columns in (("tall", 200_000, 50), ("wide", 1000, 200))
    },
    **{
        name: Study(
            f"{kind}, 20,000 x 50",
            *(partial(gains, 20_000, 50), partial(portfolio, kind)),
            *("skfolio", partial(skfolio_portfolio, kind), 1e-2),
        )
        for name, kind in zip(("ratio", "parity", "evar"), PORTFOLIOS, strict=True)
    },
}


def contend(name: str, side: str) -> None:
    """Print one contender's time and answer."""
    study = STUDIES[name]
    job, seconds = getattr(study, side)(study.data()), []
    while len(seconds) < 5 and min(seconds, default=0) < _LONG_SECONDS:
        started = time.process_time()
        answer = job()
        seconds.append(time.process_time() - started)
    print(json.dumps([min(seconds), answer.tolist()]))


def main(names: list[str]) -> None:
    os.environ.update(dict.fromkeys(_THREADS, "1"))
    print("| study | psgrun | peer | its time | ratio | answers differ by |\n" + "|---" * 6 + "|")
    for name in names or STUDIES:
        study = STUDIES[name]
        if (python := interpreter(study.peer)) is None:
            print(f"| {study.title} | | {study.peer} | not installed | | |")
            continue
        (ours, answer), (theirs, expected) = (
            json.loads(measured(program, "-m", __spec__.name, "--contend", name, side).output)
            for program, side in ((sys.executable, "ours"), (python, "theirs"))
        )
        apart = np.abs(np.subtract(answer, expected)).max() / np.abs(expected).max()
        assert apart <= study.tolerance, f"{name}: the answers differ by {apart:.1e}"
        times = f"{ours:.3g} s | {study.peer} | {theirs:.3g} s | {theirs / ours:.1f}"
        print(f"| {study.title} | {times} | {apart:.0e} |", flush=True)


if __name__ == "__main__":
    contend(*sys.argv[2:]) if sys.argv[1:2] == ["--contend"] else main(sys.argv[1:])
