"""Test error of psgrun's column selection beside LassoCV, abess and plain least squares.

    python benchmarks/regression_quality.py [--draws N] [--abess PYTHON]

Needs scikit-learn. PYTHON is an interpreter that has abess; without it that column is left out.
All data comes from seeds, so the figures repeat.
"""

import argparse
import json
import subprocess
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

MAPLE_DRAWS = 200
FIRST_SEED = 1000  # the selection's constants were set on seeds below this


class Case(NamedTuple):
    name: str
    rows: int
    columns: int
    effects: Callable[[np.ndarray], np.ndarray]  # their sizes, given the ranks 1, 2, ...
    explained: float  # the share of the target's variance
    neighbours: float = 0.0  # columns i and j have this correlation to the power |i - j|
    common: float = 0.0  # the share of every column's variance that one factor gives


CASES = (
    Case("5 effects, independent columns", 100, 50, lambda rank: rank <= 5, 0.8),
    Case("5 effects, neighbours correlated 0.5", 50, 100, lambda rank: rank <= 5, 0.9, 0.5),
    Case("5 effects, neighbours correlated 0.9", 100, 50, lambda rank: rank <= 5, 0.8, 0.9),
    Case("5 effects, neighbours correlated 0.9", 50, 100, lambda rank: rank <= 5, 0.9, 0.9),
    Case("8 effects, all correlated 0.7", 100, 200, lambda rank: rank <= 8, 0.9, common=0.7),
    Case("10 effects, neighbours correlated 0.8", 500, 100, lambda rank: rank <= 10, 0.7, 0.8),
    Case("effects that fall as 1/j", 100, 50, lambda rank: 1 / rank, 0.8),
    Case("effects that fall as 1/j", 500, 100, lambda rank: 1 / rank, 0.8),
    Case("20 weak effects", 100, 50, lambda rank: rank <= 20, 0.6),
    Case("30 weak effects", 200, 60, lambda rank: rank <= 30, 0.7),
    Case("40 weak effects", 200, 40, lambda rank: rank <= 40, 0.5),
    Case("30 weak effects", 50, 100, lambda rank: rank <= 30, 0.8),
    Case("no effect", 50, 100, lambda rank: rank <= 1, 0.0),
)


def fit(method: str, A: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, float]:
    """A coefficient for every column, and the intercept. Each method has its default options."""
    if method == "psgrun":
        from psgrun import predictive_least_squares

        chosen, coefficients = predictive_least_squares(A, b), np.zeros(A.shape[1])
        coefficients[chosen.columns] = chosen.coefficients
        return coefficients, 0.0
    if method == "least squares":
        return np.linalg.lstsq(A, b)[0], 0.0
    model: Any
    if method == "abess":
        from abess import LinearRegression

        model = LinearRegression()
    else:
        from sklearn.linear_model import LassoCV

        model = LassoCV(fit_intercept=False)
    model.fit(A, b)
    return model.coef_, float(model.intercept_)


def draw(case: Case, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A and b, the true coefficients and the columns' covariance. The noise has variance 1."""
    rng, places = np.random.default_rng(seed), np.arange(case.columns)
    covariance = case.common + (1 - case.common) * case.neighbours ** abs(places - places[:, None])
    truth = rng.permutation(case.effects(places + 1.0)) * rng.choice([-1.0, 1.0], case.columns)
    truth *= np.sqrt(case.explained / (1 - case.explained) / (truth @ covariance @ truth))
    A = rng.normal(size=(case.rows, case.columns)) @ np.linalg.cholesky(covariance).T
    return A, A @ truth + rng.normal(size=case.rows), truth, covariance


def error_on_new_rows(method: str, case: Case, seed: int) -> float:
    """The exact expected squared error."""
    A, b, truth, covariance = draw(case, seed)
    coefficients, intercept = fit(method, A, b)
    miss = coefficients - truth
    return float(1 + miss @ covariance @ miss + intercept**2)


def maple_correlation(method: str, seed: int) -> float:
    """Maple's second example: b has ten causes, and A holds the five largest among 95 others."""
    rng, halves = np.random.default_rng(seed), []
    for _ in range(2):
        causes, A = (rng.integers(-99, 100, (50, width)).astype(float) for width in (10, 100))
        A[:, :5] = causes[:, :5]
        halves.append((A, causes @ (1 / np.arange(1, 11))))
    (A, b), (new_A, new_b) = halves
    return float(np.corrcoef(new_A @ fit(method, A, b)[0], new_b)[0, 1])


def scores(method: str, draws: int, first: int = FIRST_SEED) -> list[str]:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        found = [maple_correlation(method, first + seed) for seed in range(MAPLE_DRAWS)]
        errors = [
            np.mean([error_on_new_rows(method, case, first + seed) for seed in range(draws)])
            for case in CASES
        ]
    return [
        f"{np.median(found):.3f} / {np.quantile(found, 0.1):.3f}",
        *map("{:.2f}".format, errors),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=50)
    parser.add_argument("--abess", metavar="PYTHON")
    parser.add_argument("--only", help="print one method's scores as JSON")
    given = parser.parse_args()
    if given.only:
        print(json.dumps(scores(given.only, given.draws)))
        return
    table = {method: scores(method, given.draws) for method in ("psgrun", "LassoCV")}
    if given.abess:
        command = [given.abess, __file__, "--only", "abess", "--draws", str(given.draws)]
        table["abess"] = json.loads(subprocess.check_output(command))
    table["least squares"] = scores("least squares", given.draws)
    titles = ["Maple's second example: correlation, median / 10th percentile | 50 x 100"]
    titles += [f"{case.name} | {case.rows} x {case.columns}" for case in CASES]
    print("| Data | Size | " + " | ".join(table) + " |\n" + "|---" * (len(table) + 2) + "|")
    for title, *cells in zip(titles, *table.values(), strict=True):
        print(f"| {title} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
