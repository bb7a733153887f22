"""Leave out the columns that are expected to stay at a bound, until their duals ask for them.

An interior-point step costs the square of the dense columns, and most assets of a long-only
portfolio have weight 0.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Answer, Limits, Solver, Stop
from psgrun.solve.conic.program import ConicProgram

_FEWEST_ENTRIES = 150  # of a column that is worth leaving out


class Sifting:
    def __init__(self, solver: Solver, sides: Any) -> None:
        """`sides` has -1 or 1 for each of the first columns that is parked at that bound.

        Without them, all but the cheapest dense columns start at their lower bounds.
        """
        self.solver, self.sides = solver, None if sides is None else sides.copy()

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        if self.sides is None:
            self.sides = _sides_by_cost(form)
        while np.count_nonzero(self.sides) > len(self.sides) / 3:
            sides = np.pad(self.sides, (0, len(form.cost) - len(self.sides)))
            w = np.where(sides < 0, form.lower, np.where(sides > 0, form.upper, 0))
            answer = self.solver.solve(form.restricted(sides == 0, w), limits)
            if answer.stop is Stop.INFEASIBLE:  # as where caps leave too few columns
                parked = np.flatnonzero(self.sides)
                dearness = -self.sides[parked] * form.cost[parked]
                self.sides[parked[np.argsort(dearness)[: len(parked) // 2 + 1]]] = 0
                continue
            if answer.stop is not Stop.SOLVED:
                break
            w[sides == 0] = answer.w
            duals = -form.gradient(w) - answer.row_duals @ form.matrix
            duals[sides == 0] = answer.column_duals
            # Those whose duals nearly ask come along, which saves further rounds.
            pull = np.where(self.sides != 0, -self.sides * duals[: len(self.sides)], -np.inf)
            wanted = int((pull > tol.PROMISE * np.abs(duals).max()).sum())
            if not wanted:
                return replace(answer, w=w, column_duals=duals)
            self.sides[np.argsort(-pull)[: min(wanted, len(pull) // 8) + len(pull) // 20]] = 0
        return self.solver.solve(form, limits)


def _sides_by_cost(form: ConicProgram) -> Any:
    dense = np.bincount(form.matrix.indices, minlength=len(form.cost)) > _FEWEST_ENTRIES
    count = int(np.argmin(np.append(dense, False)))
    if form.is_linear or not np.isfinite(form.lower[:count]).any() or not form.cost[:count].any():
        return np.zeros(0, int)
    sides = -1 * (np.isfinite(form.lower) & (form.start == form.lower))[:count]
    sides[np.argsort(form.cost[:count], kind="stable")[: count // 5]] = 0
    return sides
