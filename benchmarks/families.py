"""`recourse` beside the full model in cvxpy, and `hmm_normal` beside hmmlearn.

Run `python -m benchmarks.families`, with hmmlearn installed. psgrun's time is that of a whole `run`
on data in memory; each time is the least CPU time of a few runs, on one thread.
"""

import time
from collections.abc import Callable
from functools import partial

import cvxpy as cp
import numpy as np
from threadpoolctl import threadpool_limits

import psgrun

CROPS = ["wheat", "corn", "beets"]
PLANTING = np.array([150.0, 230, 260])
# Buy wheat and corn; sell wheat, corn, beets within the quota, and beets beyond it.
TRADES = ["buy1", "buy2", "sell1", "sell2", "sell3", "sell4"]
PRICES = np.array([238.0, 210, -170, -150, -36, -10])
STOCKS = np.array([[1.0, 0, -1, 0, 0, 0], [0, 1, 0, -1, 0, 0], [0, 0, 0, 0, -1, -1]])
NEEDS, QUOTA, LAND = np.array([200.0, 240, 0]), 6000.0, 500.0
FARMER = """
minimize
  {}recourse(matrix_xfirst, matrix_subproblem, matrix_of_scenarios))
Constraint: <= 500
  linear(matrix_xfirst)
Box: >= 0
"""


def farmer_by_psgrun(yields: np.ndarray, level: float) -> float:
    table = np.zeros((6, 11))
    table[0, :9], table[1:4, 3:9], table[1:4, 9] = [*PLANTING, *PRICES], STOCKS, NEEDS
    table[1:4, 10] = table[5, 3:9] = 1e20
    table[5, 7] = QUOTA
    data = {
        "matrix_xfirst": (CROPS, np.ones((1, 3))),
        "matrix_subproblem": ([*CROPS, *TRADES, "lower_bounds", "upper_bounds"], table),
        "matrix_of_scenarios": ([f"{crop}({k})" for k, crop in enumerate(CROPS, 2)], yields),
    }
    (result,) = psgrun.run(FARMER.format(f"cvar_risk({level}, " if level else "avg("), data, jobs=1)
    assert result.status == "optimal"
    return result.objective


def farmer_by_cvxpy(yields: np.ndarray, level: float, solver: str) -> float:
    x, y = cp.Variable(3, nonneg=True), [cp.Variable(len(yields), nonneg=True) for _ in TRADES]

    def total(weights: np.ndarray) -> cp.Expression:
        return sum(weight * trade for weight, trade in zip(weights, y, strict=True) if weight)

    harvests = (yields[:, [k]] @ x[k : k + 1] for k in range(3))
    limits = [cp.sum(x) <= LAND, y[4] <= QUOTA]
    limits += [harvest + total(STOCKS[k]) >= NEEDS[k] for k, harvest in enumerate(harvests)]
    risk = cp.sum(total(PRICES)) / len(yields)
    if level:
        threshold = cp.Variable()
        risk = threshold + cp.sum(cp.pos(total(PRICES) - threshold)) / len(yields) / (1 - level)
    return cp.Problem(cp.Minimize(PLANTING @ x + risk), limits).solve(solver)


def regimes(means: list[float], deviations: list[float], stay: float) -> np.ndarray:
    rng = np.random.default_rng(1)
    states = np.cumsum(rng.random(12_000) > stay) % 2
    return rng.normal(np.take(means, states), np.take(deviations, states))


def markov_by_psgrun(observed: np.ndarray) -> float:
    (result,) = psgrun.run("maximize\n hmm_normal(2, vector_o)", {"vector_o": observed}, jobs=1)
    return result.objective


def markov_by_hmmlearn(observed: np.ndarray, implementation: str) -> float:
    from hmmlearn.hmm import GaussianHMM

    options = {"n_iter": 1000, "tol": 1e-4, "covars_prior": 0, "random_state": 0}
    model = GaussianHMM(2, implementation=implementation, **options)
    return model.fit(observed[:, None]).score(observed[:, None])


def timed(runs: int, solve: Callable[[], float]) -> tuple[float, float]:
    seconds = []
    for _ in range(runs):
        started = time.process_time()
        answer = solve()
        seconds.append(time.process_time() - started)
    return min(seconds), answer


def report(name: str, ours: Callable[[], float], peers: dict[str, Callable[[], float]]) -> None:
    seconds, answer = timed(3, ours)
    found = {peer: timed(2, solve) for peer, solve in peers.items()}
    peer = min(found, key=found.__getitem__)
    theirs, expected = found[peer]
    cells = f"{seconds:.3f} s", peer, f"{theirs:.3f} s", f"{theirs / seconds:.1f}"
    print("|", " | ".join([name, *cells, f"{answer:.10g}", f"{expected:.10g}"]), "|", flush=True)


def main() -> None:
    print("| problem | psgrun | best peer | its time | ratio | our value | its value |")
    print("|---" * 7 + "|")
    yields = np.array([2.5, 3, 20]) * np.random.default_rng(0).uniform(0.8, 1.2, (10_000, 3))
    for name, level in (("mean", 0.0), ("CVaR 0.9", 0.9)):
        peers = {s: partial(farmer_by_cvxpy, yields, level, s) for s in (cp.HIGHS, cp.CLARABEL)}
        report(f"farmer, 10,000 scenarios, {name}", partial(farmer_by_psgrun, yields, level), peers)
    for name, observed in (
        ("distinct means", regimes([0, 3], [1, 0.7], 0.95)),
        ("calm and wild", regimes([0.05, -0.1], [0.7, 2], 0.98)),
        ("overlapping", regimes([0, 1], [1, 1], 0.9)),
    ):
        ways = ("log", "scaling")
        peers = {f"hmmlearn, {way}": partial(markov_by_hmmlearn, observed, way) for way in ways}
        report(f"two states, 12,000 values, {name}", partial(markov_by_psgrun, observed), peers)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
