"""Convex functions of all scenarios at once, which the program knows by tangents alone."""

from collections.abc import Callable

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear, ProgramBuilder, single, summed
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.pieces import Pieces


def bound_by(scaling: CallScaling, column: int, tangent: Linear) -> int:
    below = summed([tangent, Linear(np.array([column]), -np.ones(1))])
    return scaling.program.add_row(below, -np.inf, 0.0)


def drawn_towards(inner: Floats, solution: Floats) -> Floats:
    """Solutions jump about, so a cut near their running mean does more good."""
    return 0.85 * inner + 0.15 * solution


class Cuts:
    """Rows `cut <= 0` of a program, all over the same columns."""

    def __init__(self, program: ProgramBuilder) -> None:
        self.program, self._count = program, 0
        self._table = np.zeros((0, 0))  # slopes, then the constant; it has room to grow

    def __len__(self) -> int:
        return self._count

    def add(self, cut: Linear) -> None:
        if self._count == len(self._table):
            self._table = np.resize(self._table, (2 * self._count + 4, len(cut.columns) + 1))
        self._table[self._count] = np.append(cut.slopes, cut.constant)
        self._count += 1
        self.program.add_row(cut, -np.inf, 0.0)

    def add_if_broken(self, cut: Linear, w: Floats, allowed: float) -> bool:
        """The solver's own rounding may break rows that it holds, and this must be more."""
        own = np.append(w[cut.columns], 1)
        held = (self._table[: self._count] @ own).max(initial=0) if self._count else 0.0
        rounding = tol.EPSILON * np.abs(cut.slopes) @ np.abs(own[:-1])
        if is_broken := bool(cut.slopes @ own[:-1] + cut.constant > held + allowed + rounding):
            self.add(cut)
        return is_broken


class CuttingPlanes:
    """A function of the losses y, with too many pieces to list or with corners that stop Newton.

    `support(y, p)` gives the weights and the constant of its tangent at y.
    """

    def __init__(
        self,
        scaling: CallScaling,
        pieces: Pieces,
        p: Floats,
        support: Callable[[Floats, Floats], tuple[Floats, float]],
    ) -> None:
        self.scaling, self.pieces, self.p, self.support = scaling, pieces, p, support
        self.cuts = Cuts(scaling.program)

    def bind(self, _: float | None) -> Linear:
        self.column = self.scaling.program.add_column()
        self.inner: Floats = self.scaling.guess / self.scaling.steps
        self.cuts.add(self._cut(self.inner))
        return single(self.column)

    def refine(self, w: Floats, rough: bool) -> bool:
        outer = w[self.scaling.columns]
        allowed = tol.ROUGH if rough else tol.CONVERGED
        self.inner = drawn_towards(self.inner, outer)
        return any(self.cuts.add_if_broken(self._cut(at), w, allowed) for at in (self.inner, outer))

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        """Its rows have no excess columns, so the face needs nothing of it."""

    def _cut(self, place: Floats) -> Linear:
        y, piece = self.pieces.top(self.pieces.base(place * self.scaling.steps))
        weights, constant = self.support(y, self.p)
        total = self.pieces.total(weights, piece)
        columns, slopes, offset = self.scaling.scaled(total)
        constant = offset + constant / self.scaling.size
        return Linear(np.append(columns, self.column), np.append(slopes, -1), constant)
