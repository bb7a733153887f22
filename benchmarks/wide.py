"""Wide convex problems beside their peers, or in passes over the matrix, as a Markdown table."""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist

import numpy as np

from benchmarks import generate
from benchmarks.generate import Data
from benchmarks.processes import ROOT, interpreter, measured
from benchmarks.workloads import BY_NAME, INVESTED

BUDGET = "Constraint: == 1\n linear(matrix_ones)\n"
CVAR = "minimize\n cvar_risk(0.95, matrix_d)\n"
LASSO = "minimize\n meansquare_err({})\n {} * polynom_abs(matrix_ones)\n"
PENALTY, LOGISTIC_PENALTY, LEVEL = 0.2, 0.005, 0.75
GRID = np.geomspace(0.004, 4, 20)
HEADER = (
    "| workload | psgrun | passes | beside | its time | times faster | target "
    "| answers differ by | peak MB (allowed) |\n" + "|---" * 9 + "|"
)


def effects(rng: np.random.Generator, rows: int, columns: int) -> Data:
    """Normal columns, 20 of which have an effect, and heavy-tailed noise."""
    values = rng.normal(size=(rows, columns))
    chosen = rng.choice(columns, 20, replace=False)
    return Data(values, values[:, chosen] @ rng.normal(size=20) + rng.standard_t(5, rows))


def labels(rng: np.random.Generator, rows: int, columns: int) -> Data:
    data = effects(rng, rows, columns)
    return Data(data.values, 1.0 * (data.target > 0))


def returns(rng: np.random.Generator, rows: int, columns: int) -> Data:
    return generate.returns(rng, rows, columns, "")


def credit(rng: np.random.Generator, rows: int, columns: int) -> Data:
    """A spread, less 0.6 on default. Defaults share one Gaussian factor of loading 0.45."""
    rates = rng.uniform(0.002, 0.04, columns)
    worth = rng.normal(0, np.sqrt(1 - 0.45**2), (rows, columns)) + rng.normal(0, 0.45, (rows, 1))
    defaults = worth < np.array([NormalDist().inv_cdf(rate) for rate in rates])
    return Data(0.6 * (rates * rng.uniform(1, 2, columns) - defaults))


@dataclass(frozen=True)
class Case:
    title: str
    make: Callable[[np.random.Generator, int, int], Data]
    rows: int
    columns: int
    statement: str  # or nothing, for the one of the workload `limit-qp`
    peer: str = ""
    target: str = ""
    limits_memory: bool = False


CASES = {
    "lasso": Case(
        "lasso", effects, 500, 5000, LASSO.format("matrix_d", PENALTY), "scikit-learn", "2x"
    ),
    "logistic": Case(
        *("L1 logistic", labels, 5000, 500),
        f"maximize\n logexp_sum(matrix_d)\n {-LOGISTIC_PENALTY} * polynom_abs(matrix_ones)\n",
        *("scikit-learn", "2x"),
    ),
    "tuned": Case(
        *("lasso, 20 penalties x 5 folds", effects, 1000, 200),
        "for {#fit; #test} = CrossValidation(5, matrix_d)\n"
        f"for {{#v}} = {', '.join(f'{{{value!r}}}' for value in GRID.tolist())}\n"
        + LASSO.format("#fit", "#v"),
        *("scikit-learn", "1x"),
    ),
    "quantile": Case(
        *("quantile regression", effects, 10_000, 300),
        *(f"minimize\n kb_err({LEVEL}, matrix_d)\n", "quantreg", "4x"),
    ),
    "variance": Case(
        *("minimum variance", returns, 4000, 2000, f"minimize\n variance(matrix_d)\n{INVESTED}"),
        target="100 passes",
    ),
    "turnover": Case(
        *("minimum variance, turnover limit", returns, 756, 100),
        f"minimize\n variance(matrix_d)\nConstraint: <= 0.3\n polynom_abs(matrix_held)\n{INVESTED}",
    ),
    "credit": Case(
        *("credit CVaR", credit, 10_000, 3000),
        f"minimize\n cvar_risk(0.99, matrix_d)\n{BUDGET}Box: >= 0, <= 0.005\n",
        target="100 passes",
        limits_memory=True,
    ),
    "cvar": Case("minimum CVaR", returns, 10_000, 1000, CVAR + INVESTED, limits_memory=True),
    "gross": Case(
        *("CVaR, long and short", returns, 2500, 500),
        f"{CVAR}{BUDGET}Constraint: <= 1.6\n polynom_abs(matrix_ones)\n",
        limits_memory=True,
    ),
    "limit-qp": Case("CVaR limit, quadratic", returns, 40_000, 100, "", "cvqp", "2x"),
}


def psgrun_job(name: str, data: Data) -> Callable[[], float]:
    import psgrun

    count = data.values.shape[1]
    names = [f"x{number}" for number in range(1, count + 1)]
    given = {
        "matrix_d": (names, data.values),
        "matrix_ones": (names, np.ones((1, count))),
        "matrix_held": (names, np.outer([1, 1 / count], np.ones(count))),
    }
    if data.target is not None:
        table = np.column_stack([data.values, data.target])
        given["matrix_d"] = [*names, "scenario_benchmark"], table
    statement = CASES[name].statement or BY_NAME[name].statement(data)
    return lambda: psgrun.run(statement, given, jobs=1)[0].objective


def peer_jobs(name: str, data: Data) -> list[Callable[[], float]]:
    """Its variants, each of which gives the objective."""
    values, target = data.values, data.target
    if name == "limit-qp":
        from benchmarks.peers import job_of

        jobs = [job_of("cvqp", BY_NAME[name], data, variant) for variant in range(3)]
        return [lambda job=job: job()[0] for job in jobs]
    from sklearn import linear_model

    def lasso() -> float:
        x = linear_model.Lasso(PENALTY / 2, fit_intercept=False).fit(values, target).coef_
        return np.mean((target - values @ x) ** 2) + PENALTY * np.abs(x).sum()

    def logistic() -> float:
        options = {"C": 1 / (LOGISTIC_PENALTY * len(values)), "l1_ratio": 1, "solver": "liblinear"}
        x = (
            linear_model.LogisticRegression(fit_intercept=False, **options)
            .fit(values, target)
            .coef_
        )
        z = values @ x[0]
        return np.mean(target * z - np.logaddexp(0, z)) - LOGISTIC_PENALTY * np.abs(x).sum()

    def tuned() -> float:
        linear_model.LassoCV(alphas=GRID / 2, fit_intercept=False).fit(values, target)
        return np.nan  # it keeps no fold's fit

    return [{"lasso": lasso, "logistic": logistic, "tuned": tuned}[name]]


def run_contender(name: str, contender: str, path: str) -> None:
    data, times = Data(*np.load(path).values()), []
    jobs = [psgrun_job(name, data)] if contender == "psgrun" else 5 * peer_jobs(name, data)
    for job in jobs:
        started = time.process_time()
        answer = job()
        times.append((time.process_time() - started, answer))
    print(json.dumps({"seconds": min(times)[0], "answers": [float(min(times)[1])]}))


def peer_figures(name: str, data: Data, saved: Path) -> dict | None:
    peer = CASES[name].peer
    if not (peer and (program := interpreter(peer))):
        return None
    arguments = ["-m", "benchmarks.wide", name, "--contender", peer, "--data", saved]
    if peer == "quantreg":
        table, header = saved.with_suffix(".txt"), "\t".join("x" * (data.values.shape[1] + 1))
        cells = np.column_stack([data.values, data.target])
        np.savetxt(table, cells, delimiter="\t", header=header, comments="")
        arguments = [ROOT / "benchmarks/quantreg.R", table, 1, LEVEL, 1, 3]
    return json.loads(measured(program, *arguments).output)


def row(name: str, seed: int, saved: Path) -> str:
    from benchmarks.yardsticks import one_pass, timed

    case = CASES[name]
    data = case.make(np.random.default_rng(seed), case.rows, case.columns)
    np.savez(saved, *(part for part in (data.values, data.target) if part is not None))
    seconds, answer = timed(psgrun_job(name, data))
    beside, differ, memory = ["", "", ""], "", ""
    if other := peer_figures(name, data, saved):
        beside = [
            case.peer,
            f"{1000 * other['seconds']:.0f} ms",
            f"{other['seconds'] / seconds:.2g}",
        ]
        differ = f"{abs(other['answers'][0] / answer - 1):.0e}".replace("nan", "")
    if case.limits_memory:
        arguments = "-m", "benchmarks.wide", name, "--contender", "psgrun", "--data", saved
        peak = measured(sys.executable, *arguments).megabytes
        memory = f"{peak:.0f} ({250 + 3e-6 * data.values.nbytes:.0f})"
    title = f"{case.title}, {case.rows:,} x {case.columns:,}"
    own = f"{1000 * seconds:.0f} ms", f"{seconds / one_pass(data.values):,.0f}"
    return f"| {' | '.join((title, *own, *beside, case.target, differ, memory))} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.wide", description=__doc__)
    parser.add_argument("names", nargs="*", default=[*CASES], help=f"default: {' '.join(CASES)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    parser.add_argument("--data", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(CASES):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if options.contender:
        return run_contender(options.names[0], options.contender, options.data)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the peers, whose CPU time would count each
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names:
            print(row(name, options.seed, Path(folder, "data.npz")), flush=True)


if __name__ == "__main__":
    main()
