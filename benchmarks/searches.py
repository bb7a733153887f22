"""Problems that are not convex, timed in sorts of 20,000 or 50,000 numbers.

Run as `python -m benchmarks.searches [NAME ...] [--seed N] [--shape SHAPE]`.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import psgrun
from benchmarks import generate
from benchmarks.workloads import INVESTED
from benchmarks.yardsticks import one_sort, timed

Posed = tuple[str, dict[str, Any]]  # a statement and its data


@dataclass(frozen=True)
class Search:
    name: str
    title: str
    pose: Callable[[generate.Data], Posed]
    rows: int = 20_000
    columns: int = 10
    target: int | None = None  # in sorts


def _matrix(values: np.ndarray, probability: np.ndarray | None = None) -> tuple[Any, Any]:
    names = [f"x{number}" for number in range(1, values.shape[1] + 1)]
    if probability is None:
        return names, values
    return [*names, "scenario_probability"], np.column_stack([values, probability])


def _portfolio(data: generate.Data, head: str, **more: Any) -> Posed:
    ones = _matrix(np.ones((1, data.values.shape[1])))
    given = {"matrix_r": _matrix(data.values, data.probability), "matrix_ones": ones}
    return f"{head}\n{INVESTED}", given | more


def _equal_weight_var(data: generate.Data) -> float:
    return float(np.quantile(-data.values.mean(axis=1), 0.95))


def _least_var(data: generate.Data) -> Posed:
    return _portfolio(data, "minimize\n var_risk(0.95, matrix_r)")


def _least_probability(data: generate.Data) -> Posed:
    return _portfolio(data, f"minimize\n pr_pen({_equal_weight_var(data)!r}, matrix_r)")


def _var_limit(data: generate.Data) -> Posed:
    limit = f"Constraint: <= {_equal_weight_var(data)!r}\n var_risk(0.95, matrix_r)"
    return _portfolio(data, f"maximize\n avg_g(matrix_r)\n{limit}")


def _var_under_cvar(data: generate.Data) -> Posed:
    limit = f"Constraint: <= {0.9 * generate.equal_weight_cvar(data, 0.99)!r}"
    head = "minimize\n var_risk(0.9, matrix_r)\n 0.2 * st_dev(matrix_r)"
    return _portfolio(data, f"{head}\n{limit}\n cvar_risk(0.99, matrix_r)")


def _joint_probability(data: generate.Data) -> Posed:
    head = f"minimize\n prmulti_pen({_equal_weight_var(data)!r}, matrix_r, matrix_s)"
    return _portfolio(data, head, matrix_s=_matrix(np.roll(data.values, (1, 1), (0, 1))))


def _auc(data: generate.Data) -> Posed:
    scores = data.values / data.values.std(axis=0)
    shift = np.linspace(0.1, 0.8, scores.shape[1])
    first, second = _matrix(scores[:1000] + shift), _matrix(scores[1000:2100])
    statement = (
        "minimize\n pr_pen(0, L(matrix_a) - L(matrix_b))\nConstraint: == 1\n linear(matrix_c)"
    )
    return statement, {"matrix_a": first, "matrix_b": second, "matrix_c": _matrix(shift[None])}


def _four_assets(data: generate.Data) -> Posed:
    limit = "Constraint: <= 4\n cardn(1e-6, matrix_ones)"
    return _portfolio(data, f"minimize\n cvar_risk(0.95, matrix_r)\n{limit}")


SEARCHES = (
    Search("var", "minimum VaR, 20,000 x 10", _least_var, target=350),
    Search("probability", "minimum probability, 20,000 x 10", _least_probability, target=350),
    Search("limit", "a VaR limit, 20,000 x 10", _var_limit, target=900),
    Search("var-30", "minimum VaR, 50,000 x 30", _least_var, 50_000, 30, 1200),
    Search("mixed", "VaR and deviation under a CVaR limit, 20,000 x 10", _var_under_cvar),
    Search("joint", "`prmulti_pen` of two matrices, 50,000 x 30", _joint_probability, 50_000, 30),
    Search("auc", "AUC, 1,000 and 1,100 x 6", _auc, columns=6, target=120),
    Search("count", "CVaR with 4 of 10 assets, 20,000 x 10", _four_assets),
)


def measure(search: Search, seed: int, shape: str) -> str:
    data = generate.returns(np.random.default_rng(seed), search.rows, search.columns, shape)
    statement, given = search.pose(data)
    seconds, (result,) = timed(lambda: psgrun.run(statement, given, jobs=1))
    sorts = seconds / one_sort(data.values[:, 0])
    cells = f"{seconds:.3f}", f"{sorts:,.0f}", f"{search.target:,}" if search.target else ""
    return f"| {search.title} | {' | '.join(cells)} | {result.status} | {result.objective:.7g} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(search.name for search in SEARCHES))
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--shape", default="", help="normal, skewed, weighted, sorted or repeated")
    options = parser.parse_args()
    print("| problem | CPU seconds | sorts | target | status | objective |\n" + "|---" * 6 + "|")
    for search in SEARCHES:
        if not options.names or search.name in options.names:
            print(measure(search, options.seed, options.shape), flush=True)


if __name__ == "__main__":
    main()
