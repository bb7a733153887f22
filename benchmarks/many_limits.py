"""Many terms on one loss, timed in passes: `python -m benchmarks.many_limits [SEED [SHAPE]]`.

Each answer is checked by duality, in NumPy and SciPy alone, before its time is shown.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

import psgrun
from benchmarks import generate
from benchmarks.contender import objects
from benchmarks.generate import Data
from benchmarks.workloads import INVESTED
from benchmarks.yardsticks import one_pass, timed


@dataclass(frozen=True)
class Term:
    call: str
    # From the losses and their probabilities: the weights and the constant of its tangent there.
    tangent: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, float]]

    def value(self, losses: np.ndarray, p: np.ndarray) -> float:
        weights, constant = self.tangent(losses, p)
        return float(weights @ losses + constant)


def partial_moment(kink: float) -> Term:
    def tangent(losses: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, float]:
        weights = p * (losses > kink)
        return weights, -kink * weights.sum()

    return Term(f"pm_pen({kink!r}, matrix_d)", tangent)


def cvar(level: float) -> Term:
    def tangent(losses: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, float]:
        order, weights = np.argsort(-losses), np.empty(len(p))
        weights[order] = np.diff(np.minimum(np.cumsum(p[order]) / (1 - level), 1), prepend=0)
        return weights, 0.0

    return Term(f"cvar_risk({level!r}, matrix_d)", tangent)


def dominance(data: Data, count: int) -> list[Term]:
    kinks = np.quantile(-data.values.mean(axis=1), (np.arange(count) + 0.5) / count)
    return [partial_moment(kink) for kink in kinks.tolist()]


def levels(_: Data, count: int) -> list[Term]:
    return [cvar(level) for level in np.linspace(0.5, 0.99, count).round(4).tolist()]


CASES = (  # the title, the limits, their number, rows, columns, and the target in passes
    ("`pm_pen` limits", dominance, 200, 30_000, 76, "1,200"),
    ("`pm_pen` limits", dominance, 200, 20_000, 10, ""),
    ("`cvar_risk` limits", levels, 100, 30_000, 76, ""),
    ("`cvar_risk` limits", levels, 10, 30_000, 20, ""),
)


def is_optimal(data: Data, terms: list[Term], limits: list[float], x: np.ndarray) -> bool:
    """It meets all limits, and tangents of the tight ones leave no point with a larger mean."""
    p, count = data.weights, len(x)
    means, scale = p @ data.values, float(np.abs(data.values).mean())
    room = np.subtract(limits, [term.value(-data.values @ x, p) for term in terms]) / scale
    rows, sides, near = [np.zeros(count)], [0.0], x
    for _ in range(500):
        for number in np.flatnonzero(room < 1e-8):
            weights, constant = terms[number].tangent(-data.values @ near, p)
            rows.append(-weights @ data.values / scale / weights.sum())
            sides.append((limits[number] - constant) / scale / weights.sum())
        best = linprog(-means / scale, rows, sides, np.ones((1, count)), [1])
        if means @ (best.x - x) < 1e-7 * scale:
            return bool(room.min() > -1e-8)
        near = x + 1e-5 * (best.x - x)
    return False


def main(seed: str = "0", shape: str = "") -> None:
    print("| workload | seconds | passes | target |\n|---|---|---|---|")
    for title, make, count, rows, columns, target in CASES:
        data = generate.returns(np.random.default_rng(int(seed)), rows, columns, shape)
        terms = make(data, count)
        limits = [term.value(-data.values.mean(axis=1), data.weights) for term in terms]
        lines = (f"Constraint: <= {b!r}\n {t.call}\n" for t, b in zip(terms, limits, strict=True))
        statement = f"maximize\n avg_g(matrix_d)\n{''.join(lines)}{INVESTED}"
        seconds, (result,) = timed(psgrun.run, statement, objects(data))
        passes = f"{seconds / one_pass(data.values):,.0f}"
        if result.status != "optimal" or not is_optimal(data, terms, limits, result.coordinates):
            passes = f"not confirmed ({result.status})"
        print(f"| {count} {title}, {rows:,} x {columns} | {seconds:.3f} | {passes} | {target} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
