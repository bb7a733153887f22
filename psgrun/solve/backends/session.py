"""The solver that is in use for one growing program."""

import logging
import time
from dataclasses import dataclass, replace
from typing import Any

from psgrun.common.arrays import Floats
from psgrun.solve.backends.table import solvers_for
from psgrun.solve.conic.answer import Answer, Limits, Solver, Stop
from psgrun.solve.conic.polish import polished
from psgrun.solve.conic.program import ConicProgram
from psgrun.solve.task import Task

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Session:
    """It keeps its basis from one round to the next, so each program must extend the last.

    A strategy names one solver by its `rank` among the suitable ones. Without a rank, which suits
    the small programs on the side, the first that answers is kept.
    """

    task: Task
    rank: int | None = None
    sides: Any = None
    solver: Solver | None = None

    def solve(
        self, form: ConicProgram, nodes: int | None = None, start: Floats | None = None
    ) -> Answer:
        answer, limits = Answer(Stop.FAILED, ""), Limits(self.task.deadline, nodes, start)
        if self.solver is not None:
            answer = _ask(self.solver, form, limits)
            if answer.stop is not Stop.FAILED or self.rank is not None:
                return answer
        suitable = solvers_for(form, self.task.solver, self.sides)
        for _, make in suitable if self.rank is None else suitable[: self.rank + 1][-1:]:
            self.solver = make()
            answer = _ask(self.solver, form, limits)
            if answer.stop is not Stop.FAILED:
                break
        return answer

    def solve_afresh(self, form: ConicProgram) -> Answer:
        """For a program that does not extend the last one."""
        return replace(self, sides=None, solver=None).solve(form)


def _ask(solver: Solver, form: ConicProgram, limits: Limits) -> Answer:
    if not limits.seconds:
        return Answer(Stop.LIMIT, "")
    started = time.perf_counter()
    answer = solver.solve(form, limits)
    # Even where an interior-point solver gave up, its last point may be near enough.
    if answer.w is not None and not (answer.is_vertex or form.integer.any()):
        answer = polished(form, answer)
    _log.debug(
        "%s on %d rows x %d columns, %d entries, %d cones: %s in %.3g s",
        *(answer.solver, *form.matrix.shape, form.matrix.nnz, len(form.cones)),
        *(answer.stop.name.lower(), time.perf_counter() - started),
    )
    return answer
