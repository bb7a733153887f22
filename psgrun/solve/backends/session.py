"""The solver that is in use for one growing program."""

import logging
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.backends.repair import repaired
from psgrun.solve.backends.table import solvers_for
from psgrun.solve.conic.answer import Answer, Limits, RefusedError, Solver, Stop
from psgrun.solve.conic.polish import polished
from psgrun.solve.conic.program import ConicProgram
from psgrun.solve.task import Task

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Session:
    """It keeps its basis from one round to the next, so each program must extend the last.

    A strategy names one solver by its `rank` among the suitable ones. Without a rank, which suits
    the small programs on the side, the second gets what the first fails on.
    """

    task: Task
    rank: int | None = None
    sides: Any = None
    polishes: bool = True  # if not, an interior point stays as the solver left it
    solver: Solver | None = None

    def solve(
        self, form: ConicProgram, nodes: int | None = None, start: Floats | None = None
    ) -> Answer:
        answer, limits = Answer(Stop.FAILED, ""), Limits(self.task.deadline, nodes, start)
        if self.solver is not None:
            answer = _ask(self.solver, form, limits, self.polishes)
            if answer.stop is not Stop.FAILED or self.rank is not None:
                return answer
        suitable = solvers_for(form, self.task.solver, self.sides)
        for _, make in suitable[:2] if self.rank is None else suitable[: self.rank + 1][-1:]:
            self.solver = make()
            answer = _ask(self.solver, form, limits, self.polishes)
            if answer.stop is not Stop.FAILED:
                break
        return answer

    def solve_afresh(self, form: ConicProgram) -> Answer:
        """For a program that does not extend the last one."""
        return replace(self, sides=None, solver=None).solve(form)


def _ask(solver: Solver, form: ConicProgram, limits: Limits, polishes: bool) -> Answer:
    if not limits.seconds:
        return Answer(Stop.LIMIT, "")
    started = time.perf_counter()
    try:
        if polishes:
            answer = _with_capped_costs(solver, form, limits) or _exact(solver, form, limits)
        else:
            answer = solver.solve(form, limits)
    except RefusedError:
        answer = Answer(Stop.FAILED, type(solver).__name__)
    _log.debug(
        "%s on %d rows x %d columns, %d entries, %d cones: %s in %.3g s",
        *(answer.solver, *form.matrix.shape, form.matrix.nnz, len(form.cones)),
        *(answer.stop.name.lower(), time.perf_counter() - started),
    )
    return answer


def _exact(solver: Solver, form: ConicProgram, limits: Limits) -> Answer:
    answer = solver.solve(form, limits)
    if answer.w is None or answer.is_vertex or answer.is_polished or form.integer.any():
        return answer
    # Even where an interior-point solver gave up, its last point may be near enough.
    answer = polished(form, answer, limits)
    is_rough = answer.stop is Stop.SOLVED and not (answer.is_polished or form.cones)
    return repaired(form, answer, limits) if is_rough else answer


def _with_capped_costs(solver: Solver, form: ConicProgram, limits: Limits) -> Answer | None:
    """A prohibitive cost ruins an interior-point solve, and a large one mostly does as well."""
    if form.is_scaled or form.is_linear or form.integer.any():
        return None
    surplus = form.cost - np.clip(form.cost, -tol.FAR, tol.FAR)
    bounds = np.where(surplus > 0, form.lower, form.upper)[surplus != 0]
    if not len(bounds) or np.isinf(bounds).any():
        return None
    answer = _exact(solver, replace(form, cost=form.cost - surplus), limits)
    if answer.stop is not Stop.SOLVED or np.any(answer.w[surplus != 0] != bounds):
        return None
    bound, duals = answer.bound + float(surplus @ answer.w), answer.column_duals - surplus
    return replace(answer, bound=bound, column_duals=duals)
