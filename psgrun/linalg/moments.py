"""Means and a triangular factor of the centred second moments, from a summary of [1 | A | b]."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError

# Cholesky's error in |R z| is the rounding unit times the norm of the scaled inverse factor.
_CHOLESKY_LIMIT = 500.0
_LARGEST = 1e140  # squares must not overflow
_SHIFT_LIMIT = 100.0  # standard deviations between the mean and the row that was subtracted


@dataclass(frozen=True, eq=False)
class Moments:
    mean: Floats  # of the columns of [A | b]
    triangle: Floats  # R, at most square, with R'R the centred second moments of [A | b]
    squared: bool = False  # R came from the columns' products, which squares their conditioning


def from_gram(gram: Floats, shift: Floats, with_misfit: bool) -> Moments | None:
    """By Cholesky, or None where that would lose digits.

    The last entry of R, the part of b that A cannot fit, is rough unless `with_misfit`.
    """
    size = np.sqrt(gram.diagonal())
    if not (size[0] > 0 and size.max() < _LARGEST * size[0]):
        return None
    varying = size.nonzero()[0]
    size = size[varying]
    if len(varying) < len(gram):
        gram = gram[varying[:, None], varying]
    cosines = gram / size / size[:, None]
    lenient = not with_misfit and varying[-1] == len(shift)
    if lenient:
        cosines[-1, -1] += 1.0  # keeps the last pivot positive when the fit is exact
    factor, failed = lapack.dpotrf(cosines)
    if failed or not np.abs(lapack.dtrtri(factor)[0]).max() < _CHOLESKY_LIMIT:
        return None
    if lenient:
        factor[-1, -1] = np.sqrt(max(factor[-1, -1] ** 2 - 1.0, 0.0))
    triangle = np.zeros((len(varying), len(shift) + 1))
    triangle[:, varying] = factor * (size / size[0])
    return Moments(shift + triangle[0, 1:], triangle[1:, 1:], squared=True)


def from_triangle(triangle: Floats, shift: Floats) -> Moments:
    root = triangle[0, 0]
    if root == 0:
        raise InputError("the chosen rows all have weight 0")
    triangle = triangle / root
    if not np.abs(triangle).max() < _LARGEST:
        raise InputError("a column holds numbers too far apart in size for least squares")
    return Moments(shift + triangle[0, 1:], triangle[1:, 1:])


def is_near(shift: Floats, moments: Moments) -> bool:
    """Whether centring rows that were taken about `shift` cancelled few digits."""
    return bool((np.abs(moments.mean - shift) <= _SHIFT_LIMIT * norms(moments.triangle)).all())


def norms(table: Floats) -> Floats:
    """The length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", table, table))
