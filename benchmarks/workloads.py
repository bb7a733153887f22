"""What is timed: each workload's data, statement, peers and targets."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from benchmarks import generate
from benchmarks.generate import Data

INVESTED = "Constraint: == 1\n linear(matrix_ones)\nBox: >= 0\n"
LEVELS = (0.9, 0.95, 0.99)  # of the workload with several limits
PENALTY = 0.05
GRID = np.geomspace(0.005, 2, 20)


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str  # names the statement here and the model in each peer
    rows: int
    columns: int
    # By peer, how many times faster psgrun should be. Another workload's name may stand for one.
    targets: dict[str, float | None] = field(default_factory=dict)
    folds: int = 5
    level: float = 0.95
    shape: str = ""
    tolerance: float = 1e-5  # of the agreement between objectives

    @property
    def title(self) -> str:
        parts = [self.kind, f"{self.rows:,} x {self.columns:,}", self.shape]
        parts += [
            f"level {self.level}" * (self.level != 0.95),
            {5: "", 1: "one fit"}.get(self.folds, f"{self.folds} folds"),
        ]
        return ", ".join(filter(None, parts))

    def data(self, seed: int) -> Data:
        make = generate.returns if self.kind in PORTFOLIOS else generate.regression
        return make(np.random.default_rng(seed), self.rows, self.columns, self.shape)

    def statement(self, data: Data) -> str:
        body = (PORTFOLIOS | FITS)[self.kind](self, data)
        if self.folds == 1:
            return body.replace("#fit", "matrix_d")
        return f"for {{#fit; #test}} = CrossValidation({self.folds}, matrix_d)\n{body}"


def _limits(data: Data, levels: tuple[float, ...]) -> str:
    limit = "Constraint: <= {1!r}\n cvar_risk({0}, #fit)\n"
    return "".join(limit.format(level, generate.equal_weight_cvar(data, level)) for level in levels)


def frontier_means(data: Data) -> np.ndarray:
    means = data.values.mean(axis=0)
    return np.linspace(means.mean(), 0.2 * means.mean() + 0.8 * means.max(), 20)


def _cycle(values: np.ndarray, body: str) -> str:
    return f"for {{#v}} = {', '.join(f'{{{value!r}}}' for value in values.tolist())}\n{body}"


def _lasso(penalty: object) -> str:
    return f"minimize\n meansquare_err(#fit)\n {penalty} * polynom_abs(matrix_ones)\n"


def _least_cvar_for(mean: object) -> str:
    return f"minimize\n cvar_risk(0.95, #fit)\nConstraint: >= {mean}\n avg_g(#fit)\n{INVESTED}"


Statements = dict[str, Callable[[Workload, Data], str]]
PORTFOLIOS: Statements = {
    "minimum CVaR": lambda w, _: f"minimize\n cvar_risk({w.level}, #fit)\n{INVESTED}",
    "CVaR limit": lambda w, d: f"maximize\n avg_g(#fit)\n{_limits(d, (w.level,))}{INVESTED}",
    "three CVaR limits": lambda _, d: f"maximize\n avg_g(#fit)\n{_limits(d, LEVELS)}{INVESTED}",
    "CVaR limit, quadratic": lambda w, d: (
        f"maximize\n avg_g(#fit)\n -0.5 * variance(#fit)\n{_limits(d, (w.level,))}{INVESTED}"
    ),
    "semivariance": lambda *_: f"minimize\n pm2_dev(0, #fit)\n{INVESTED}",
    "minimum variance": lambda *_: f"minimize\n variance(#fit)\n{INVESTED}",
    "minimum CDaR": lambda w, _: f"minimize\n cdar_dev({w.level}, #fit)\n{INVESTED}",
    "one mean": lambda _, d: _least_cvar_for(frontier_means(d)[10]),
    "frontier of 20": lambda _, d: _cycle(frontier_means(d), _least_cvar_for("#v")),
    "minimum VaR": lambda w, _: f"minimize\n var_risk({w.level}, #fit)\n{INVESTED}",
    "10 assets at most": lambda w, _: (
        f"minimize\n cvar_risk({w.level}, #fit)\n"
        f"Constraint: <= 10\n cardn(1e-6, matrix_ones)\n{INVESTED}"
    ),
}
FITS: Statements = {
    "quantile regression": lambda w, _: f"minimize\n kb_err({w.level}, #fit)\n",
    "absolute error": lambda *_: "minimize\n meanabs_err(#fit)\n",
    "lasso": lambda *_: _lasso(PENALTY),
    "lasso grid of 20": lambda *_: _cycle(GRID, _lasso("#v")),
    "ridge": lambda *_: f"minimize\n meansquare_err(#fit)\n {PENALTY} * quadratic(matrix_eye)\n",
    "logistic regression": lambda *_: "maximize\n logexp_sum(#fit)\n",
    "least squares": lambda *_: (
        "minimize\n meansquare_err(#fit)\nValue:\n meansquare_err_out(#test)\n"
    ),
}
DIRECT = ("leave-one-out", "selection")  # through the regression functions, with no statement

_OTHER_DATA = [
    *(
        ("minimum CVaR", shape, 0.95)
        for shape in ("normal", "skewed", "weighted", "sorted", "repeated")
    ),
    *(("minimum CVaR", "", level) for level in (0.5, 0.999)),
    *(("CVaR limit", shape, level) for shape, level in (("skewed", 0.5), ("repeated", 0.999))),
]
WORKLOADS = [
    Workload("cvar-10", "minimum CVaR", 100_000, 10, {"cvxpy": 560, "skfolio": None}),
    Workload("cvar-50", "minimum CVaR", 20_000, 50, {"cvxpy": 40}),
    Workload("cvar-100", "minimum CVaR", 50_000, 100, {"cvxpy": 250}),
    Workload("cvar-1000", "minimum CVaR", 10_000, 1000, {"cvxpy": 10, "cvxpy on HiGHS": 10}, 1),
    Workload("cvar-million", "minimum CVaR", 1_000_000, 10, {"cvar-10": 0.1}),
    Workload("limit-10", "CVaR limit", 100_000, 10, {"cvxpy": 50}),
    Workload("limit-50", "CVaR limit", 20_000, 50, {"cvxpy": 50}),
    Workload("limits", "three CVaR limits", 30_000, 20, {"cvxpy": 50}),
    Workload("limit-qp", "CVaR limit, quadratic", 40_000, 100, {"cvqp": 2}, 1, tolerance=2e-2),
    Workload(
        "quantile", "quantile regression", 200_000, 20, {"quantreg": 2, "cvxpy": 40}, level=0.9
    ),
    Workload("absolute", "absolute error", 200_000, 20, {"quantreg": 2, "cvxpy": 40}),
    Workload("semivariance", "semivariance", 50_000, 20, {"cvxpy": 10}),
    Workload(
        "variance", "minimum variance", 50_000, 20, {"cvxpy": 10, "cvxpy on the covariance": 10}
    ),
    Workload("cdar", "minimum CDaR", 10_000, 30, {"cvxpy": 10}),
    Workload("cdar-once", "minimum CDaR", 10_000, 30, {"cvxpy": 10}, 1),
    Workload("lasso", "lasso", 500_000, 50, {"scikit-learn": 2}),
    Workload("ridge", "ridge", 500_000, 50, {"scikit-learn": 2}),
    Workload("logistic", "logistic regression", 500_000, 20, {"scikit-learn": 2}, shape="labels"),
    Workload(
        "logistic-once", "logistic regression", 400_000, 20, {"scikit-learn": 1}, 1, shape="labels"
    ),
    Workload("one-mean", "one mean", 100_000, 10),
    Workload("frontier", "frontier of 20", 100_000, 10, {"one-mean": 1 / 7}),
    Workload("grid", "lasso grid of 20", 500_000, 50, {"lasso": 0.2}),
    Workload("many-small", "minimum CVaR", 250, 10, {"cvxpy": 4}, 250),
    Workload("one-small", "minimum CVaR", 250, 10, {"cvxpy": 1}, 1),
    Workload("small-study", "minimum CVaR", 250, 10, {"cvxpy": None}),
    Workload("folds-large", "least squares", 1_000_000, 50, {"scikit-learn": 10}, 10),
    Workload("folds-small", "least squares", 1000, 10, {"scikit-learn": 1}, 10),
    Workload("loo-large", "leave-one-out", 1_000_000, 50, {"scikit-learn": 1.3}, 1),
    Workload("loo-small", "leave-one-out", 1000, 10, {"scikit-learn": 1}, 1),
    Workload("selection", "selection", 50, 100, {"scikit-learn": 2}, 1, shape="few effects"),
    Workload("var", "minimum VaR", 10_000, 20, {"cvxpy on HiGHS": None}, 1),
    Workload("cardinality", "10 assets at most", 2000, 100, {"cvxpy on HiGHS": None}, 1),
    *(
        Workload(f"other-{number}", kind, 30_000, 20, {"cvxpy": None}, level=level, shape=shape)
        for number, (kind, shape, level) in enumerate(_OTHER_DATA, 1)
    ),
]
BY_NAME = {workload.name: workload for workload in WORKLOADS}
