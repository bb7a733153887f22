"""The least-squares solution on a basis, refined where rounding may have cost digits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.linalg import extended_precision
from psgrun.linalg.basis import EPSILON, Basis, find_basis
from psgrun.linalg.moments import Moments, norms

_MOST_STEPS = 40


@dataclass(frozen=True, eq=False)
class Solution:
    moments: Moments
    basis: Basis
    columns: Indices  # of [1 | A | b]: the ones, the basis and b
    root: Floats  # see `_inverse_root`
    words: Floats  # the wide vector (intercept, coefficients, -1) for those columns
    refined: bool

    @property
    def coefficients(self) -> Floats:
        return self.words[0, 1:-1]


def solve(
    moments: Moments,
    centred: bool,
    row_count: int,
    wide_gram: Callable[[Indices], Floats],
    tolerance: float,
) -> Solution:
    """`tolerance` limits a bound on relative errors, which is some ten times the errors."""
    basis = find_basis(moments, centred)
    columns = np.concatenate(([0], basis.columns + 1, [len(moments.mean)]))
    # With the intercept as the first unknown, root @ root.T inverts the second moments.
    root = _inverse_root(moments, basis, centred)
    vector = np.concatenate((root @ np.concatenate((moments.mean[-1:], basis.target)), [-1.0]))
    tolerance, of_size, of_deviation = (
        (tolerance, 2e-14, 1e-12) if is_cheap(row_count, len(columns)) else (1e-12, 1e-12, 1e-8)
    )
    # A coefficient that is tiny beside its own standard error is judged against the whole fit.
    reach, spread = norms(root.T), norms(moments.triangle[:, -1:])
    size = spread * np.concatenate((reach[:1], 1 / basis.scale[basis.columns]))
    deviation = reach * (basis.misfit / np.sqrt(row_count))
    floor = np.minimum(of_size * size, of_deviation * deviation) if tolerance else 0.0
    allowed = np.maximum(tolerance * np.abs(vector[:-1]), floor)
    if (_error(moments, basis, root) <= allowed).all():
        return Solution(moments, basis, columns, root, vector[None], refined=False)
    words = _refine(vector, root, wide_gram(columns))
    return Solution(moments, basis, columns, root, words, refined=True)


def is_cheap(row_count: int, column_count: int) -> bool:
    """Whether a pass over the rows in wide arithmetic takes no time to speak of."""
    return row_count * column_count**2 <= 10**7


def _inverse_root(moments: Moments, basis: Basis, centred: bool) -> Floats:
    """X such that [1 | basis] X has orthonormal columns, or a zero one without an intercept."""
    root = np.zeros((len(basis.columns) + 1,) * 2)
    root[1:, 1:] = basis.inverse / basis.scale[basis.columns, None]
    if centred:
        root[0, 0] = 1.0
        root[0, 1:] = -moments.mean[basis.columns] @ root[1:, 1:]
    return root


def _error(moments: Moments, basis: Basis, root: Floats) -> Floats:
    """The first-order effect of rounding on the intercept and on each coefficient."""
    standard = basis.inverse @ basis.target
    size = np.sqrt(standard @ standard + basis.target @ basis.target) + basis.misfit
    growth = norms(basis.inverse.T).max(initial=1.0)
    amplified = growth * size if moments.squared else size + growth * basis.misfit
    error = norms(root.T) * amplified
    means = np.abs(moments.mean[basis.columns] / basis.scale[basis.columns]) @ np.abs(standard)
    error[0] += root[0, 0] * (abs(moments.mean[-1]) + means)
    return 2 * EPSILON * error


def _refine(vector: Floats, root: Floats, gram: Floats) -> Floats:
    """Newton steps on the normal equations, whose matrix and unknowns are held wide.

    Each step shrinks the error by about the condition number times the rounding unit, however
    large the residuals are.
    """
    # Wide products keep digits below their largest term, so bring the columns to one size.
    unit = extended_precision.power_of_two(np.sqrt(gram[0].diagonal() / gram[0, 0, 0]))
    gram, root = gram / unit / unit[:, None], root * unit[:-1, None]
    words: Floats = (vector * unit)[None]
    last, reach = np.inf, norms(root.T)
    floor = 1e-36 * np.abs(words).sum()
    for _ in range(_MOST_STEPS):
        slope = (
            extended_precision.rounded(extended_precision.inner(gram[:, :-1], words[:, None]))[:, 0]
            / gram[0, 0, 0]
        )
        turned = slope @ root
        size = np.abs(turned).max()
        if not size < last:
            break
        words = extended_precision.total(np.vstack([words, np.append(root @ -turned, 0.0)]))
        if size <= floor or (reach * size <= 1e-4 * EPSILON * np.abs(words[0, :-1])).all():
            break
        last = size
    return words / unit
