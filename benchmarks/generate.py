"""The benchmarks' data, from seeds. Peers import this too, so it needs NumPy alone."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Data:
    values: np.ndarray
    target: np.ndarray | None = None
    probability: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Data":
        target, p = (
            None if part is None else part[rows] for part in (self.target, self.probability)
        )
        return Data(self.values[rows], target, None if p is None else p / p.sum())

    @property
    def weights(self) -> np.ndarray:
        count = len(self.values)
        return np.full(count, 1 / count) if self.probability is None else self.probability

    def training_parts(self, folds: int) -> list[np.ndarray]:
        rows = np.arange(len(self.values))
        return (
            [rows]
            if folds == 1
            else [np.delete(rows, part) for part in np.array_split(rows, folds)]
        )


def returns(rng: np.random.Generator, rows: int, columns: int, shape: str) -> Data:
    """Three common factors plus noise, Student t with 4 degrees of freedom, small means."""

    def draw(*size: int) -> np.ndarray:
        if shape == "skewed":
            return 1.1 - rng.lognormal(0, 0.5, size)
        return rng.normal(size=size) if shape == "normal" else rng.standard_t(4, size)

    values = draw(rows, columns) * rng.uniform(0.005, 0.02, columns)
    values += draw(rows, 3) @ rng.normal(0.003, 0.003, (3, columns))
    values += rng.uniform(0, 0.002, columns)
    if shape == "sorted":
        values = values[np.argsort(values.sum(axis=1))]
    if shape == "repeated":
        values = values[rng.integers(0, rows // 50, rows)]
    p = rng.exponential(size=rows) ** 2 if shape == "weighted" else None
    return Data(values, None, None if p is None else p / p.sum())


def regression(rng: np.random.Generator, rows: int, columns: int, shape: str) -> Data:
    """Normal columns, the first of them ones, and heavy-tailed noise whose size varies."""
    values = rng.normal(size=(rows, columns))
    values[:, 0] = 1
    effects = rng.normal(size=columns) * (rng.random(columns) < 0.6)
    if shape == "labels":
        return Data(values, 1.0 * (values @ effects / 2 + rng.logistic(size=rows) > 0))
    if shape == "few effects":
        values[:, 0] = rng.normal(size=rows)
        return Data(values, values[:, :10] @ (1 / np.arange(1, 11)))
    return Data(values, values @ effects + rng.standard_t(3, rows) * (1 + np.abs(values[:, 1]) / 2))


def equal_weight_cvar(data: Data, level: float) -> float:
    losses = np.sort(-data.values.mean(axis=1))
    return float(losses[round(level * len(losses)) :].mean())
