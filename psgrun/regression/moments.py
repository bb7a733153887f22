"""Means and a triangular factor of the centred second moments, from a summary of [1 | A | b]."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from psgrun.arrays import Floats
from psgrun.errors import InputError

# Cholesky's error in |R z| is the rounding unit times the norm of the scaled inverse factor.
_CHOLESKY_LIMIT = 300.0
_SHIFT_LIMIT = 100.0  # standard deviations between the mean and the row that was subtracted


@dataclass(frozen=True, eq=False)
class Moments:
    mean: Floats  # of the columns of [A | b]
    triangle: Floats  # R, at most square, with R'R the centred second moments of [A | b]
    weight: float  # of the rows, before it was rescaled to 1
    squared: bool = False  # R came from the columns' products, which squares their conditioning


def from_gram(gram: Floats, shift: Floats) -> Moments | None:
    """By Cholesky, or None where that would lose digits."""
    if not (gram[0, 0] > 0 and np.isfinite(gram).all()):
        return None
    size = np.sqrt(gram.diagonal())
    varying = np.flatnonzero(size)
    size = size[varying]
    if len(varying) < len(gram):
        gram = gram[np.ix_(varying, varying)]
    factor, failed = lapack.dpotrf(gram / size / size[:, None])
    if failed or not np.abs(lapack.dtrtri(factor)[0]).max() < _CHOLESKY_LIMIT:
        return None
    triangle = np.zeros((len(varying), len(shift) + 1))
    triangle[:, varying] = factor * (size / size[0])
    return Moments(shift + triangle[0, 1:], triangle[1:, 1:], float(size[0] ** 2), squared=True)


def from_triangle(triangle: Floats, shift: Floats) -> Moments:
    root = triangle[0, 0]
    if root == 0:
        raise InputError("the chosen rows all have weight 0")
    triangle = triangle / root
    if not np.abs(triangle).max() < 1e140:
        raise InputError("a column holds numbers too far apart in size for least squares")
    return Moments(shift + triangle[0, 1:], triangle[1:, 1:], float(root**2))


def is_near(shift: Floats, moments: Moments) -> bool:
    """Whether centring rows that were taken about `shift` cancelled few digits."""
    return bool((np.abs(moments.mean - shift) <= _SHIFT_LIMIT * norms(moments.triangle)).all())


def norms(table: Floats) -> Floats:
    """The length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", table, table))
