"""Many linear programs of one shape, and the duals that solve them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy  # loads `optimize`, which is slow to import, at its first use
from scipy import sparse
from scipy.linalg import qr

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.functions.two_stage.recourse import typical

_ROUNDING = 1e-11  # relative to the terms of a sum
_SOLVER = 1e-9  # in units of the typical bound, or the typical cost
_OPTIONS = {
    "presolve": False,  # with it, HiGHS prints to the terminal on some unbounded programs
    "primal_feasibility_tolerance": _SOLVER,
    "dual_feasibility_tolerance": _SOLVER,
}


class Basis(NamedTuple):
    columns: tuple[int, ...]
    at_upper: tuple[bool, ...]  # per column, which decides for those with no reduced cost


class Solved(NamedTuple):
    z: Floats
    duals: Floats


def times(vectors: Floats, matrices: Floats) -> Floats:
    """Each row vector times its own matrix, or all times the only one."""
    if len(matrices) == 1:
        return vectors @ matrices[0]
    return np.einsum("ji,jik->jk", vectors, matrices)


class Vertex(NamedTuple):
    """All of a basis that does not depend on the right side: for each program, or for all."""

    is_dual_feasible: Flags
    duals: Floats  # `with_constant`
    inverse: Floats
    lower: Floats  # bounds on the right side times the inverse
    upper: Floats

    def is_optimal(self, right: Floats) -> Flags:
        # With a column per program, since NumPy is slow along a short last axis.
        inner = np.ascontiguousarray(times(right, self.inverse).T)
        slack = np.ascontiguousarray(times(abs(right), _ROUNDING * abs(self.inverse)).T)
        inside = (inner + slack >= self.lower.T) & (inner - slack <= self.upper.T)
        return self.is_dual_feasible & inside.all(axis=0)


@dataclass(frozen=True)
class Programs:
    """min cost . z with matrix z = right and lower <= z <= upper.

    Each array has an entry per program along its first axis. All but `right` may have one for all.
    """

    cost: Floats
    matrix: Floats
    right: Floats
    lower: Floats
    upper: Floats

    def __getitem__(self, index: Indices) -> "Programs":
        parts = self.cost, self.matrix, self.lower, self.upper
        cost, matrix, lower, upper = (
            part if len(part) == 1 else part.take(index, 0) for part in parts
        )
        return Programs(cost, matrix, self.right.take(index, 0), lower, upper)

    def reduced_costs(self, duals: Floats) -> Floats:
        reduced = self.cost - times(duals, self.matrix)
        size = abs(self.cost) + abs(duals).max(axis=1, keepdims=True) * abs(self.matrix).sum(axis=1)
        return np.where(abs(reduced) > _ROUNDING * size, reduced, 0)

    def with_constant(self, duals: Floats) -> Floats:
        """With one more column: the dual objective less `duals . right`."""
        reduced = self.reduced_costs(duals)
        bounds = np.where(reduced > 0, self.lower, self.upper)
        return np.column_stack([duals, (reduced * np.where(np.isinf(bounds), 0, bounds)).sum(1)])

    def vertex(self, basis: Basis) -> Vertex:
        basic = list(basis.columns)
        square = self.matrix[:, :, basic]
        is_regular = np.linalg.slogdet(square)[0] != 0
        inverse = np.linalg.inv(np.where(is_regular[:, None, None], square, np.eye(len(basic))))
        is_regular &= abs(inverse).max(axis=(1, 2)) < 1 / _SOLVER
        duals = times(self.cost[:, basic], inverse)
        reduced = self.reduced_costs(duals)
        z = np.where(np.where(reduced == 0, basis.at_upper, reduced < 0), self.upper, self.lower)
        z[:, basic] = 0
        is_open = np.isinf(z)
        z = np.where(is_open, np.clip(0, self.lower, self.upper), z)
        across, back = self.matrix.swapaxes(1, 2), inverse.swapaxes(1, 2)
        shift = times(times(z, across), back)
        slack = _ROUNDING * times(times(abs(z), abs(across)), abs(back))
        return Vertex(
            is_regular & ~(is_open & (reduced != 0)).any(axis=1),
            np.column_stack([np.broadcast_to(duals, shift.shape), (reduced * z).sum(axis=1)]),
            back,
            self.lower[:, basic] + shift - slack,
            self.upper[:, basic] + shift + slack,
        )

    def basis_of(self, solved: Solved, number: int) -> Basis:
        """The columns between their bounds, and as many others of no reduced cost as it takes."""
        one, z = self[np.array([number])], solved.z[number]
        near = _SOLVER * abs(z).max()
        at_lower, at_upper = z <= one.lower[0] + near, z >= one.upper[0] - near
        is_priced = one.reduced_costs(solved.duals[number][None])[0] != 0
        priority = np.where(is_priced, 1e-8, np.where(at_lower | at_upper | (z == 0), 1e-4, 1))
        order = qr(one.matrix[0] * priority, mode="r", pivoting=True)[1]
        return Basis(tuple(sorted(order[: self.right.shape[1]].tolist())), tuple(at_upper.tolist()))

    def solve(self) -> Solved | None:
        """All as one program. None unless each has an optimum."""
        (count, height), width = self.right.shape, self.matrix.shape[2]
        cost, lower, upper = (
            np.broadcast_to(part, (count, width)).ravel()
            for part in (self.cost, self.lower, self.upper)
        )
        blocks = np.broadcast_to(self.matrix, (count, height, width))
        block, row, column = np.nonzero(blocks)
        places = block * height + row, block * width + column
        matrix = sparse.csr_array((blocks[block, row, column], places), (count * height, len(cost)))
        price = typical(cost)
        size = typical(np.concatenate([self.right.ravel(), np.clip(0, lower, upper)]))
        found: Any = scipy.optimize.linprog(
            cost / price,
            A_eq=matrix,
            b_eq=self.right.ravel() / size,
            bounds=np.column_stack([lower, upper]) / size,
            method="highs-ds",
            options=_OPTIONS,
        )
        if found.status:
            return None
        duals = found.eqlin.marginals.reshape(count, height)
        return Solved(size * found.x.reshape(count, width), price * duals)

    def shortfalls(self) -> Solved | None:
        """The least change of `right`, by its sum of sizes, that makes each program feasible."""
        height, width = self.matrix.shape[1:]
        both = np.hstack([np.eye(height), -np.eye(height)])
        added = (0, 0), (0, 2 * height)
        solved = replace(
            self,
            cost=np.pad(np.zeros((1, width)), added, constant_values=1),
            matrix=np.dstack([self.matrix, np.broadcast_to(both, (len(self.matrix), *both.shape))]),
            lower=np.pad(self.lower, added),
            upper=np.pad(self.upper, added, constant_values=np.inf),
        ).solve()
        return solved and solved._replace(z=-solved.z[:, width:] @ both.T)
