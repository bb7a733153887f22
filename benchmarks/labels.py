"""`returns`, `listed`, `complete` and a join by date, beside the same steps in pandas.

Run `python -m benchmarks.labels`. psgrun's time is that of a whole `check` of a statement that
uses both results, from DataFrames; each time is the least CPU time of a few runs.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import psgrun

SHAPES = ((1_000_000, 20), (2_500, 2_000))
STATEMENT = """
matrix_r = returns(matrix_prices)
calculate
Value:
  avg(listed(matrix_r))
  avg(benchmark(matrix_index, complete(matrix_r)))
"""


def tables(rows: int, columns: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Prices with late listings and short gaps, and an index that lacks some of their dates."""
    rng = np.random.default_rng(0)
    dates = pd.date_range("2000-01-01", periods=rows, freq="min")
    prices = 100 * np.exp(rng.normal(0, 1e-3, (rows, columns)).cumsum(axis=0))
    prices[rng.random(prices.shape) < 0.001] = np.nan
    prices[: rows // 10, ::5] = np.nan
    index = pd.DataFrame({"index": rng.normal(0, 1e-3, rows)}, dates)
    return pd.DataFrame(prices, dates).add_prefix("a"), index[rng.random(rows) > 0.01]


def by_psgrun(prices: pd.DataFrame, index: pd.DataFrame) -> list[Any]:
    (problem,) = psgrun.check(STATEMENT, {"matrix_prices": prices, "matrix_index": index}).problems
    listed, joined = (call.arguments[0].source for call in problem.values)
    return [listed.dense(), joined.dense(), joined.benchmark()]


def by_pandas(prices: pd.DataFrame, index: pd.DataFrame) -> list[Any]:
    returns = (prices.ffill(limit=5) / prices.ffill().shift() - 1).iloc[1:]
    joined = returns.dropna().join(index, how="inner")
    return [returns.fillna(0), joined.iloc[:, :-1], joined["index"]]


def timed(steps: Callable[..., list[Any]], *given: pd.DataFrame) -> tuple[float, list[Any]]:
    seconds = []
    for _ in range(3):
        started = time.process_time()
        answer = steps(*given)
        seconds.append(time.process_time() - started)
    return min(seconds), answer


def main() -> None:
    print("| prices | psgrun | pandas | ratio |\n|---|---|---|---|")
    for rows, columns in SHAPES:
        given = tables(rows, columns)
        (ours, answer), (theirs, expected) = timed(by_psgrun, *given), timed(by_pandas, *given)
        for one, other in zip(answer, expected, strict=True):
            np.testing.assert_allclose(one, other, atol=1e-15)
        print(f"| {rows:,} x {columns:,} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
