"""The losses of `recourse` as pieces, which are found as points call for them (Benders' cuts)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.two_stage.second_stages import SecondStages, Tangents
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear
from psgrun.solve.model.affine import AffineRows
from psgrun.solve.model.call_scaling import CallScaling


class _Visit(NamedTuple):
    point: Floats  # x, and then 1
    piece: Indices
    tangents: Tangents


class StageCosts:
    """A piece is a row of `cuts`: the slopes and the constant of a tangent to one scenario."""

    is_affine = False

    def __init__(self, stages: SecondStages, kept: Indices, places: Indices, width: int) -> None:
        """`places` tells where the first stage is among the call's `width` variables."""
        self.stages, self.kept, self.places, self.width = stages, kept, places, width
        self.cuts = np.zeros((0, len(places) + 1))
        self.last: _Visit | None = None

    def base(self, x: Floats) -> Any:
        point, last = np.append(x[self.places], 1), self.last
        if last and np.array_equal(point, last.point):
            return last
        found = self.stages.tangents(point[:-1], self.kept)
        piece, is_new = np.zeros(len(self.kept), int), np.ones(len(self.kept), bool)
        if last:
            piece = last.piece.copy()
            is_new = abs(found.costs - last.tangents.costs) @ np.ones(len(point)) > 0
        piece[is_new] = len(self.cuts) + np.arange(is_new.sum())
        self.cuts = np.vstack([self.cuts, found.costs[is_new]])
        self.last = _Visit(point, piece, found)
        return self.last

    def top(self, base: Any) -> tuple[Floats, Indices]:
        return base.tangents.costs @ base.point, base.piece

    def rival(self, base: Any, piece: Indices) -> Indices:
        """No other piece is known before a point needs it."""
        return piece

    def at(self, base: Any, index: Indices, piece: Indices) -> Floats:
        return self.cuts.take(piece, axis=0) @ base.point

    def rows(self, index: Indices, piece: Indices) -> AffineRows:
        return self.widened(self.cuts[piece])

    def total(self, weights: Floats, piece: Indices) -> AffineRows:
        return self.widened(weights @ self.cuts.take(piece, axis=0))

    def thinned(self, index: Indices) -> "StageCosts":
        return StageCosts(self.stages, self.kept[index], self.places, self.width)

    def widened(self, cuts: Floats) -> AffineRows:
        slopes = np.zeros((*cuts.shape[:-1], self.width))
        slopes[..., self.places] = cuts[..., :-1]
        return AffineRows(slopes, cuts[..., -1])


class FeasibleStages:
    """Keeps the first stage where every second stage is feasible."""

    def __init__(self, scaling: CallScaling, costs: Callable[[], Any]) -> None:
        self.scaling, self.costs = scaling, costs
        self.known: set[bytes] = set()

    def refine(self, w: Floats, rough: bool) -> bool:
        costs, count = self.costs(), len(self.known)
        found = costs.base(self.scaling.x(w)).tangents
        broken = np.flatnonzero(found.shortfalls > tol.TIGHT)
        for scenario in broken[np.argsort(-found.shortfalls[broken])][: costs.width + 5]:
            if (key := found.limits[scenario].tobytes()) not in self.known:
                self.known.add(key)
                columns, slopes, constant = self.scaling.scaled(
                    costs.widened(found.limits[scenario])
                )
                unit = np.abs(slopes).max(initial=0) or abs(constant)
                row = Linear(columns, slopes / unit, constant / unit)
                self.scaling.program.add_row(row, -np.inf, 0.0)
        return len(self.known) > count

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        """Its rows have no excess columns, so the face needs nothing of it."""
