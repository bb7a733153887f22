"""The rank of a least-squares problem, a basis among its columns, and the rule for ties."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from psgrun.common.arrays import Floats, Indices
from psgrun.linalg.moments import Moments, norms
from psgrun.linalg.rows import upper

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Basis:
    """Independent columns that span the others. Matrices are in standardised units."""

    scale: Floats  # of every column: its deviation if centred, else its root mean square
    columns: Indices
    inverse: Floats  # of the basis's triangular factor
    target: Floats  # b in the orthonormal basis
    misfit: float  # the root mean square of what is left of b
    others: Indices  # the columns that are combinations of the basis, but for the empty ones
    combinations: Floats  # a column for each of the others

    def dependent(self) -> Indices:
        """The columns that take part in a dependence."""
        free = np.ones(len(self.scale), bool)
        free[self.columns[~self.combinations.any(axis=1)]] = False
        return np.flatnonzero(free)

    def share(self, solutions: Floats, unit: Floats) -> Floats:
        """The x of least |unit * x| that fits as each column of `solutions` does on the basis."""
        shared = np.zeros((len(self.scale), solutions.shape[1]))
        shared[self.columns] = solutions
        tied = self.combinations.any(axis=1)
        if not tied.any():
            return shared
        basic, others = self.columns[tied], self.others.copy()
        size = self.scale / unit
        links = self.combinations[tied] * size[others] / size[basic, None]
        sums = solutions[tied] * unit[basic, None]
        _exchange(links, sums, basic, others)
        # Cholesky keeps unrelated groups of columns apart, whatever their sizes.
        first = linalg.cho_solve(linalg.cho_factor(np.eye(len(basic)) + links @ links.T), sums)
        shared[basic], shared[others] = first / unit[basic, None], links.T @ first
        shared[others] /= unit[others, None]
        return shared


def find_basis(moments: Moments, centred: bool) -> Basis:
    factor = moments.triangle if centred else np.concatenate([moments.mean[None], moments.triangle])
    scale = norms(factor)[:-1]
    magnitude = np.hypot(scale, moments.mean[:-1]) if centred else scale
    live = (scale > 2 * EPSILON * magnitude).nonzero()[0]
    table = np.concatenate([factor[:, live] / scale[live], factor[:, -1:]], axis=1)
    # What rounding, of the data and in the factor, can do to each standardised column.
    noise = EPSILON * (magnitude[live] / scale[live] + 32 * np.sqrt(len(live)))
    if len(table) >= len(live):
        inverse, target, misfit = _invert(table)
        if np.abs(inverse).max(initial=0.0) * len(live) * noise.max(initial=0.0) < 1:
            return Basis(scale, live, inverse, target, misfit, live[:0], np.zeros((len(live), 0)))

    _, singular, directions = linalg.svd(table[:, :-1], full_matrices=False, lapack_driver="gesvd")
    components = directions[singular > norms((directions * noise).T)]
    ranked = linalg.qr(components, mode="r", pivoting=True)[1]
    basic, others = np.sort(ranked[: len(components)]), np.sort(ranked[len(components) :])
    inverse, target, misfit = _invert(table[:, [*basic, -1]])
    orthonormal, triangle = linalg.qr(table[:, basic], mode="economic")
    combinations = linalg.solve_triangular(triangle, orthonormal.T @ table[:, others])
    # Rounding must not tie a column to one that is 1e15 times its size.
    blur = np.hypot(noise[others], norms(combinations * noise[basic, None]))
    doubt = np.minimum(np.outer(norms(inverse.T), blur), 1e-6)
    combinations[np.abs(combinations) <= doubt] = 0.0
    return Basis(scale, live[basic], inverse, target, misfit, live[others], combinations)


def _invert(table: Floats) -> tuple[Floats, Floats, float]:
    """For [A | b] = Q [R c; 0 d]: the inverse of R (infinite if there is none), c and |d|."""
    rank = table.shape[1] - 1
    if not rank:
        return np.zeros((0, 0)), np.zeros(0), float(norms(table)[0])
    triangle = upper(table)
    inverse, singular = lapack.dtrtri(triangle[:rank, :rank])
    misfit = abs(triangle[rank, rank]) if len(triangle) > rank else 0.0
    return np.full_like(inverse, np.inf) if singular else inverse, triangle[:rank, rank], misfit


def _exchange(links: Floats, sums: Floats, basic: Indices, others: Indices) -> None:
    """Pivot x[basic] + links @ x[others] = sums, in place, until no link is large."""
    while True:
        row, column = np.unravel_index(np.abs(links).argmax(), links.shape)
        pivot = links[row, column]
        if abs(pivot) <= 4:
            return
        multiples = links[:, column].copy()
        links[:, column] = 0.0
        links[row, column] = 1.0
        pivot_links, pivot_sums = links[row] / pivot, sums[row] / pivot
        change = np.outer(multiples, pivot_links)
        links -= change
        links[np.abs(links) < 64 * EPSILON * np.abs(change)] = 0.0
        sums -= np.outer(multiples, pivot_sums)
        links[row], sums[row] = pivot_links, pivot_sums
        basic[row], others[column] = others[column], basic[row]
