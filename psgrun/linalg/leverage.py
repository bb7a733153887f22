"""Residuals and leverages of every row, from the one factorisation."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from psgrun.common.arrays import Floats
from psgrun.linalg import extended_precision
from psgrun.linalg.moments import norms
from psgrun.linalg.rows import Rows
from psgrun.linalg.solution import Solution, is_cheap

_HIGH = 0.01  # a smaller 1 - leverage is not found by subtraction


@dataclass(frozen=True, eq=False)
class Influence:
    residuals: Floats  # in the units of the rows
    slack: Floats  # 1 - leverage
    root: Floats  # root @ root.T inverts the second moments of [1 | basis]


def influence(rows: Rows, solution: Solution, probability: Floats) -> Influence:
    """Plain products where little cancels in them, else wide ones."""
    moments, columns = solution.moments, solution.columns
    size = np.append(1.0, np.hypot(moments.mean, norms(moments.triangle)))[columns]
    growth = (size[:-1] @ np.abs(solution.root)).max()
    if growth < (1e2 if is_cheap(rows.count, len(columns)) else 1e5):
        found = _plain(rows, solution, probability)
        misfit = np.sqrt(probability @ found.residuals**2)
        if found.slack.min() > _HIGH and misfit >= 1e-6 * (size @ np.abs(solution.words[0])):
            return found
    return _careful(rows, solution, probability, extended_precision.power_of_two(size))


def _plain(rows: Rows, solution: Solution, probability: Floats) -> Influence:
    factors = np.zeros((rows.width, len(solution.columns)))
    factors[solution.columns[:-1], :-1] = solution.root
    factors[solution.columns, -1] = -solution.words[0]
    residuals, lengths = np.empty(rows.count), np.empty(rows.count)
    for chunk in rows.chunks(((0, rows.count),)):
        product = rows.read(chunk) @ factors
        residuals[chunk] = product[:, -1]
        lengths[chunk] = np.einsum("ij,ij->i", product[:, :-1], product[:, :-1])
    return Influence(residuals, 1 - probability * lengths, solution.root)


def _careful(rows: Rows, solution: Solution, probability: Floats, unit: Floats) -> Influence:
    """The basis is made orthonormal a second time, which removes the factor's rounding."""
    root = solution.root if solution.root[0, 0] else solution.root[:, 1:]
    rank, chunks = root.shape[1], list(rows.chunks(((0, rows.count),)))
    factors = np.zeros((len(solution.words), rank + 1, len(unit)))
    factors[0, :-1, :-1], factors[:, -1] = root.T, -solution.words
    factors *= unit
    vectors, residuals = np.empty((rows.count, rank)), np.empty(rows.count)
    gram = np.zeros((rank, rank))
    for chunk in chunks:
        table = rows.read(chunk)[:, solution.columns] / unit
        product = extended_precision.rounded_inner(table[None], factors)
        vectors[chunk], residuals[chunk] = product[:, :-1], product[:, -1]
        weighted = product[:, :-1] * np.sqrt(probability[chunk])[:, None]
        gram += weighted.T @ weighted
    correction = linalg.solve_triangular(linalg.cholesky(gram), np.eye(rank))
    for chunk in chunks:
        vectors[chunk] = vectors[chunk] @ correction
    if not solution.refined:
        residuals -= vectors @ ((probability * residuals) @ vectors)
    vectors *= np.sqrt(probability)[:, None]
    slack = 1 - np.einsum("ij,ij->i", vectors, vectors)
    # A row of the hat matrix has squared length h, so its other entries give h (1 - h).
    high = np.flatnonzero(slack <= _HIGH)
    if len(high):
        entries = vectors @ vectors[high].T
        entries[high, np.arange(len(high))] = 0.0
        slack[high] = norms(entries) ** 2 / (1 - slack[high])
    return Influence(residuals, slack, root @ correction)
