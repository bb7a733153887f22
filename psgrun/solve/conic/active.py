"""Which bounds, rows and cones hold a solution in place."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Answer
from psgrun.solve.conic.cones import Boundaries, Cones
from psgrun.solve.conic.kkt import Entries
from psgrun.solve.conic.program import ConicProgram

_NO_CONES, _NO_FLAGS = Cones(()), np.zeros(0, bool)


def least_dual(answer: Answer) -> float:
    """A smaller dual is rounding, and counts as 0."""
    largest = max(np.abs(duals).max(initial=0) for duals in (answer.row_duals, answer.column_duals))
    return max(tol.CONVERGED, tol.NOISE * float(largest))


@dataclass(eq=False)
class Active:
    rows: Any  # per row: 1 if held at its upper bound, -1 at its lower one, else 0
    columns: Any  # the same per column
    cones: Cones
    on_boundary: Flags  # per cone
    at_corner: Flags  # per cone: its columns cannot move at all

    @classmethod
    def of(cls, form: ConicProgram, answer: Answer) -> "Active":
        """A constraint holds if its dual outweighs its slack, which suits interior points too."""
        w, duals, values = answer.w, answer.row_duals, form.matrix @ answer.w
        least = least_dual(answer)
        rows = _sides(values, duals, form.row_lower, form.row_upper, least)
        columns = _sides(w, _beyond_rounding(form, answer), form.lower, form.upper, least)
        if not form.cones:
            return cls(rows, columns, _NO_CONES, _NO_FLAGS, _NO_FLAGS)
        cones = Cones(form.cones)
        near, forces = Boundaries(cones, w), cones.lengths(answer.column_duals[cones.columns])
        pressed = forces > np.maximum(near.depths, least)
        corner = (cones.largest(w[cones.columns]) < tol.INTERIOR) | ~near.is_smooth
        return cls(rows, columns, cones, pressed & ~corner, pressed & corner)

    @property
    def corner_columns(self) -> Indices:
        return self.cones.columns[self.at_corner[self.cones.owners]]

    def fixed(self) -> Flags:
        fixed = self.columns != 0
        fixed[self.corner_columns] = True
        return fixed


def _beyond_rounding(form: ConicProgram, answer: Answer) -> Floats:
    """The columns' duals. Each is a sum over the rows, whose error grows with its terms."""
    matrix, duals = form.matrix, answer.column_duals
    terms = np.abs(matrix.data * answer.row_duals.repeat(matrix.indptr[1:] - matrix.indptr[:-1]))
    return duals * (np.abs(duals) > tol.ROUNDING * np.bincount(matrix.indices, terms, len(duals)))


def _sides(values: Floats, duals: Floats, lower: Floats, upper: Floats, least: float) -> Any:
    at_upper = (duals > np.maximum(upper - values, least)) | (lower == upper)
    return np.where(at_upper, 1, -1 * (-duals > np.maximum(values - lower, least)))


def entries_of(matrix: sparse.csr_array, chosen: Flags | None = None) -> Entries:
    """The entries of the chosen rows, which are numbered anew."""
    rows = np.arange(matrix.shape[0]) if chosen is None else np.flatnonzero(chosen)
    counts = matrix.indptr[rows + 1] - matrix.indptr[rows]
    places = np.arange(counts.sum()) + np.repeat(
        matrix.indptr[rows] - (np.cumsum(counts) - counts), counts
    )
    return np.repeat(np.arange(len(rows)), counts), matrix.indices[places], matrix.data[places]
