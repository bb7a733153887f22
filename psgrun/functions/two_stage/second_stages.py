"""The second stages at a first-stage point, without solving each of them.

Few bases are optimal for any scenario, and testing one on all of them is a matrix product. Only
the scenarios that no known basis fits go to a solver, whose answers give further bases.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.record import UndefinedError
from psgrun.functions.two_stage.programs import Basis, Programs, Solved, Vertex, times
from psgrun.functions.two_stage.recourse import Recourse

_CHUNK_ENTRIES = 2_000_000
_FIRST_BATCH = 12  # so many programs take a solver hardly longer than one
_MOST_BATCH_ENTRIES = 200_000
_MOST_BASES = 64
_INFEASIBLE = 1e-7  # a shortfall that is more than rounding, relative to the rows' terms


class Tangents(NamedTuple):
    """Each has a row (slopes, constant) per scenario."""

    costs: Floats  # nowhere above the scenario's cost, and equal to it at the point if feasible
    limits: Floats  # at most 0 wherever the scenario is feasible; all 0 if it is so at the point
    shortfalls: Floats  # by how much it is infeasible at the point, relatively


class _Chunk(NamedTuple):
    scenarios: Indices
    first_costs: Floats
    links: Floats  # times x, they are the programs' right sides
    programs: Programs


class SecondStages:
    def __init__(self, recourse: Recourse) -> None:
        self.recourse = recourse
        self._bases = Counter[Basis]()  # with how many programs each has solved
        # Where only the terms in x are random, all scenarios have the same vertices.
        self._are_alike = bool((recourse.table.columns < len(recourse.columns)).all())
        self._vertices: dict[Basis, Vertex] = {}
        self._latest: _Chunk | None = None

    def costs(self, x: Floats) -> Floats:
        found = self.tangents(x, np.arange(self.recourse.data.row_count))
        if len(infeasible := np.flatnonzero(found.shortfalls > _INFEASIBLE)):
            others = f", as are {len(infeasible) - 1:,} more" * (len(infeasible) > 1)
            scenario = self.recourse.scenario(infeasible[0])
            raise UndefinedError(f"the second stage of {scenario} is infeasible{others}")
        return found.costs @ np.append(x, 1)

    def tangents(self, x: Floats, scenarios: Indices) -> Tangents:
        chunk = max(_CHUNK_ENTRIES // self.recourse.table.base.size, 1)
        starts = range(0, len(scenarios), chunk)
        first, *rest = (self._tangents(x, scenarios[start : start + chunk]) for start in starts)
        return Tangents(*map(np.concatenate, zip(first, *rest, strict=True))) if rest else first

    def _tangents(self, x: Floats, scenarios: Indices) -> Tangents:
        if self._latest is None or not np.array_equal(self._latest.scenarios, scenarios):
            self._latest = self._chunk(scenarios)
        _, first_costs, links, programs = self._latest
        right = (links.reshape(-1, len(x)) @ x).reshape(links.shape[:2])
        programs = replace(programs, right=np.broadcast_to(right, programs.right.shape))
        duals, rays, shortfalls = self._duals(programs, scenarios)
        costs, limits = np.zeros((2, len(scenarios), len(x) + 1))
        costs[:, :-1] = first_costs + times(duals[:, :-1], links)
        costs[:, -1] = duals[:, -1]
        if shortfalls.any():
            limits[:, :-1] = times(rays, links)
            limits[:, -1] = replace(programs, cost=0 * programs.cost).with_constant(rays)[:, -1]
            terms = times(abs(rays), abs(links)) @ abs(x) + abs(limits[:, -1])
            shortfalls /= np.where(terms > 0, terms, 1)
        return Tangents(costs, limits, shortfalls)

    def _chunk(self, scenarios: Indices) -> _Chunk:
        """W y - s = -T x, where s has the rows' bounds."""
        table, (rows, columns) = self.recourse.table, self.recourse.units
        x, y = slice(len(self.recourse.columns)), slice(len(self.recourse.columns), -2)
        middle, last = slice(1, -2), slice(-2, None)
        cost = table.part(slice(1), y, scenarios, columns)[:, 0]
        matrix = table.part(middle, y, scenarios, np.outer(rows, columns))
        of_y = table.part(last, y, scenarios, 1 / columns)
        of_rows = table.part(middle, last, scenarios, rows[:, None]).swapaxes(1, 2)
        bounds = _side_by_side(of_y, of_rows)
        programs = Programs(
            np.hstack([cost, np.zeros((len(cost), len(rows)))]),
            _side_by_side(matrix, -np.eye(len(rows))[None]),
            np.zeros((len(scenarios), len(rows))),
            *bounds.swapaxes(0, 1),
        )
        links = table.part(middle, x, scenarios, -rows[:, None])
        return _Chunk(scenarios, table.part(slice(1), x, scenarios)[:, 0], links, programs)

    def _duals(self, programs: Programs, scenarios: Indices) -> tuple[Floats, Floats, Floats]:
        """For an infeasible program, the nearest feasible one's; with a ray and the shortfall."""
        rays = np.zeros(programs.right.shape)
        duals = np.zeros((len(rays), len(rays[0]) + 1))
        shortfalls, pending = np.zeros(len(scenarios)), np.arange(len(scenarios))
        bases = [basis for basis, _ in self._bases.most_common(_MOST_BASES)]
        tried, size = set(bases), _FIRST_BATCH
        while True:
            for basis in bases:
                if len(pending):
                    vertex = self._vertices.get(basis) or programs[pending].vertex(basis)
                    if self._are_alike:
                        self._vertices[basis] = vertex
                    fits = vertex.is_optimal(programs.right.take(pending, axis=0))
                    duals[pending[fits]] = vertex.duals[0 if len(vertex.duals) == 1 else fits]
                    pending = pending[~fits]
                    self._bases[basis] += int(fits.sum())
            if not len(pending):
                return duals, rays, shortfalls
            places = np.unique(np.arange(size) * len(pending) // size)
            batch, pending = pending[places], np.delete(pending, places)
            chosen = programs[batch]
            solved = chosen.solve()
            if solved is None and (nearest := chosen.shortfalls()):
                shortfalls[batch] = abs(nearest.z).sum(axis=1)
                rays[batch] = nearest.duals * (shortfalls[batch, None] > 0)
                chosen = replace(chosen, right=chosen.right + nearest.z)
            solved = solved or self._bounded(chosen, scenarios[batch])
            duals[batch] = chosen.with_constant(solved.duals)
            distinct = {row.tobytes(): k for k, row in enumerate(solved.duals[:_FIRST_BATCH])}
            new = (chosen.basis_of(solved, k) for k in distinct.values())
            bases = [basis for basis in dict.fromkeys(new) if basis not in tried]
            tried.update(bases)
            self._bases.update(bases)
            size = min(2 * size, max(_MOST_BATCH_ENTRIES // programs.matrix[0].size, 1))

    def _bounded(self, programs: Programs, scenarios: Indices) -> Solved:
        """The solution of feasible programs. Halving finds one that has none."""
        if solved := programs.solve():
            return solved
        if len(scenarios) == 1:
            scenario = self.recourse.scenario(scenarios[0])
            raise UndefinedError(f"the second stage of {scenario} is unbounded")
        halves = np.array_split(np.arange(len(scenarios)), 2)
        parts = [self._bounded(programs[half], scenarios[half]) for half in halves]
        return Solved(*map(np.concatenate, zip(*parts, strict=True)))


def _side_by_side(left: Floats, right: Floats) -> Floats:
    count = max(len(left), len(right))
    return np.dstack([np.broadcast_to(part, (count, *part.shape[1:])) for part in (left, right)])
