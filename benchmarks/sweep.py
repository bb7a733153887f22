"""Every convex family, as an objective and as a limit, on four shapes of data, beside cvxpy.

`python -m benchmarks.sweep` prints a Markdown table of the cases that take over 50 ms or go wrong.
The peer is `to_cvxpy` on the quicker of Clarabel and HiGHS. All times are CPU times on one thread.
"""

import argparse
import gc
import math
import multiprocessing
import re
import signal
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import psgrun
from benchmarks import generate
from benchmarks.workloads import INVESTED
from psgrun.evaluation.values import result_at
from psgrun.functions import CATALOGUE
from psgrun.functions.record import Curvature, Function, Slot
from psgrun.study import run

SHAPES = {"tall": (20_000, 10), "square": (250, 250), "wide": (80, 600), "sparse": (4000, 300)}
USES = ("objective", "limit")
_DENSITY = 0.02
_NOTICED = 0.05  # seconds
_LONGEST = 10.0  # seconds, for psgrun
_AGREEMENT = 1e-5  # relative, as the peers' default tolerances allow
_PARAMETERS = {"level": 0.9, "w": 0.0, "q": 3.0, "r": 0.5}
_CHOICES = {
    Slot.SCENARIOS: ["matrix_r", "matrix_gross", "matrix_labelled"],
    Slot.MATRIX: ["matrix_r", "matrix_covariance", "matrix_means", "matrix_sizes"],
    Slot.TABLE: ["matrix_mix"],
    Slot.VARIABLE: ["x1"],
    Slot.POINT: ["point_held"],
    Slot.VECTOR: ["vector_atoms", "vector_shares"],
}


def objects(shape: str, seed: int, distribution: str) -> dict[str, Any]:
    """Returns in percent, and whatever else some function takes."""
    rng, (rows, columns) = np.random.default_rng(seed), SHAPES[shape]
    names = [f"x{number}" for number in range(1, columns + 1)]

    def returns() -> np.ndarray:
        values = 100 * generate.returns(rng, rows, columns, distribution).values
        return values * (rng.random(values.shape) < _DENSITY) if shape == "sparse" else values

    def scenarios(values: np.ndarray, benchmark: np.ndarray | None = None) -> tuple[Any, Any]:
        header = names if benchmark is None else [*names, "scenario_benchmark"]
        table = values if benchmark is None else np.column_stack([values, benchmark])
        return header, sparse.csr_array(table) if shape == "sparse" else table

    values = returns()
    labels = values[:, :5].sum(axis=1) + rng.logistic(size=rows) > 0
    return {
        "matrix_r": scenarios(values),
        "matrix_second": scenarios(returns()),
        "matrix_gross": scenarios(values, np.full(rows, values.min() - 1)),
        "matrix_labelled": scenarios(values, 1.0 * labels),
        "matrix_covariance": (names, np.cov(values.T) + np.diag(values.var(axis=0)) / 10),
        "matrix_means": (names, values.mean(axis=0)[None]),
        "matrix_sizes": (names, values.std(axis=0)[None]),
        "matrix_ones": (names, np.ones((1, columns))),
        "matrix_mix": (["k1", "k2", "k3"], np.array([[0.5, 0.3, 0.2], [0.5, 0.75, 0.9]])),
        "point_held": dict(zip(names, rng.dirichlet(np.full(columns, 5.0)), strict=True)),
        "vector_atoms": np.sort(rng.normal(size=columns)),
        "vector_shares": rng.dirichlet(np.ones(columns)),
    }


def families() -> list[list[Function]]:
    """The names of one family differ only in the loss that they measure."""
    found = defaultdict(list)
    for function in CATALOGUE.values():
        if function.model and not function.discrete and set(function.slots) <= set(_CHOICES):
            plain = CATALOGUE.get(function.name.removesuffix("_g"), function)
            found[plain.formula.split("; Z =")[0], function.slots].append(function)
    return list(found.values())


def statement_for(function: Function, use: str, data: dict[str, Any]) -> str | None:
    """With the first arguments that it accepts. A limit is a little looser than equal weights."""
    sign = -1 if function.curvature is Curvature.CONCAVE else 1
    first = [str(_PARAMETERS[function.parameter.name])] if function.parameter else []
    last = ["matrix_second"] * function.variadic
    for arguments in product(*(_CHOICES[slot] for slot in function.slots)):
        term = f" {sign} * {function.name}({', '.join([*first, *arguments, *last])})\n"
        with suppress(psgrun.InputError):
            (problem,) = psgrun.check(objective := f"minimize\n{term}{INVESTED}", data).problems
            even = np.full(len(problem.variables), 1 / len(problem.variables))
            if (value := result_at(problem, {}, even).objective) is not None:
                limit = f"Constraint: <= {value + abs(value) / 50!r}\n{term}"
                bounded = f"maximize\n linear(matrix_means)\n{limit}{INVESTED}"
                return objective if use == "objective" else bounded
    return None


class Timing(NamedTuple):
    seconds: float
    status: str
    value: float = math.nan


def capped(job: Callable[[], tuple[str, float]], seconds: float) -> Timing:
    """In a process of its own, which the system ends if the first run takes longer."""

    def child() -> None:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        started, answer = time.process_time(), job()
        spent = time.process_time() - started
        signal.setitimer(signal.ITIMER_PROF, 0)
        if _NOTICED / 2 < spent < 0.5:  # the first run also fills caches
            started, _ = time.process_time(), job()
            spent = min(spent, time.process_time() - started)
        sender.send(Timing(spent, *answer))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    if receiver.poll():
        return receiver.recv()
    return Timing(seconds, "over the cap" if process.exitcode == -signal.SIGPROF else "crashed")


def by_psgrun(statement: str, data: dict[str, Any]) -> tuple[str, float]:
    (result,) = run(statement, data)
    return str(result.status), math.nan if result.objective is None else result.objective


def by_cvxpy(statement: str, data: dict[str, Any], solver: str) -> tuple[str, float]:
    try:
        (model,) = psgrun.to_cvxpy(statement, data).values()
        if solver == cp.HIGHS and not model.problem.is_lp():
            return "no model", math.nan
        with warnings.catch_warnings(action="ignore"):
            value = model.problem.solve(solver)
    except psgrun.InputError:
        return "no model", math.nan
    except (cp.SolverError, MemoryError):
        return "failed", math.nan
    return model.problem.status, value


@dataclass(frozen=True)
class Case:
    title: str
    own: Timing
    peer: Timing | None

    @property
    def verdict(self) -> str:
        own, peer = self.own, self.peer
        if own.status == "over the cap":
            return "UNFINISHED"
        if own.status != "optimal":
            return f"FAULT: {own.status}"
        if peer is None or peer.status != "optimal":
            return ""
        if abs(own.value - peer.value) > _AGREEMENT * max(abs(own.value), 0.1):
            return f"DIFFERS: {own.value:.8g} against {peer.value:.8g}"
        return "SLOWER" * (own.seconds > max(peer.seconds, _NOTICED))

    def __str__(self) -> str:
        peer = ""
        if self.peer and self.peer.status in ("optimal", "over the cap"):
            peer = f"{'over ' * (self.peer.status != 'optimal')}{self.peer.seconds:.3f}"
        elif self.peer:
            peer = self.peer.status
        return f"| {self.title} | {self.own.seconds:.3f} | {peer} | {self.verdict} |"


def best_peer(statement: str, data: dict[str, Any], cap: float) -> Timing:
    best = capped(lambda: by_cvxpy(statement, data, cp.CLARABEL), cap)
    cap = best.seconds if best.status == "optimal" else cap
    other = capped(lambda: by_cvxpy(statement, data, cp.HIGHS), cap)
    return other if other.status == "optimal" else best


def cases(options: argparse.Namespace) -> Iterator[Case]:
    """Each case takes the next name of its family, so that the sweep covers them all."""
    for place, shape in enumerate(SHAPES):
        data = objects(shape, options.seed, options.distribution)
        for family, (turn, use) in product(families(), enumerate(USES)):
            function = family[(options.seed + place + turn) % len(family)]
            if not re.search(options.only, title := f"{function.name}, {use}, {shape}"):
                continue
            if (statement := statement_for(function, use, data)) is None:
                yield Case(title, Timing(0.0, "no arguments suit it"), None)
                continue
            own = capped(partial(by_psgrun, statement, data), _LONGEST)
            cap = max(1.5 * own.seconds, options.cap)
            is_compared = own.seconds > options.over or own.status != "optimal"
            yield Case(title, own, best_peer(statement, data, cap) if is_compared else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the cases' titles")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--distribution", default="", choices=("normal", "skewed", "repeated"))
    parser.add_argument("--cap", type=float, default=0.1, help="the peer's least time, in seconds")
    parser.add_argument("--over", type=float, default=0.0, help="no peer for a quicker case")
    options, seen = parser.parse_args(), []
    threadpool_limits(1)
    # This loads what every case needs. It must not solve: a solver's threads would hang a fork.
    for model in psgrun.to_cvxpy("minimize\n st_dev(matrix_r)", objects("wide", 0, "")).values():
        model.problem.get_problem_data(cp.CLARABEL)
    gc.freeze()  # or a child's first collection would copy all the pages that it shares
    print("| case | psgrun, s | cvxpy, s | |\n|---|---|---|---|")
    for case in cases(options):
        seen.append(case)
        if case.verdict or case.own.seconds > _NOTICED:
            print(case, flush=True)
    confirmed = sum(case.peer is not None and case.peer.status == "optimal" for case in seen)
    marked = sum(bool(case.verdict) for case in seen)
    print(f"\n{len(seen)} cases, {confirmed} with the peer's answer, {marked} marked")


if __name__ == "__main__":
    main()
