"""The solver that is in use for one growing program."""

from collections.abc import Callable
from typing import Any

from psgrun.solve.backends.table import continuous_solvers
from psgrun.solve.conic.answer import Answer, Limits, Solver, Stop
from psgrun.solve.conic.polish import polished
from psgrun.solve.conic.program import ConicProgram


class Session:
    """The first solver that answers, which then keeps its basis from one round to the next."""

    def __init__(
        self, seconds_left: Callable[[], float], skipped: int = 0, sides: Any = None
    ) -> None:
        self.seconds_left, self.skipped, self.sides = seconds_left, skipped, sides
        self.solver: Solver | None = None

    def solve(self, form: ConicProgram) -> Answer:
        answer = Answer(Stop.FAILED, "")
        if self.solver is not None:
            answer = self._ask(self.solver, form)
        solvers = continuous_solvers(form, self.sides) if answer.stop is Stop.FAILED else []
        for make in solvers[min(self.skipped, len(solvers) - 1) :]:
            self.solver = make()
            answer = self._ask(self.solver, form)
            if answer.stop is not Stop.FAILED:
                break
        return answer

    def solve_afresh(self, form: ConicProgram) -> Answer:
        """For a form that does not extend the last one."""
        return Session(self.seconds_left, self.skipped).solve(form)

    def _ask(self, solver: Solver, form: ConicProgram) -> Answer:
        if not self.seconds_left():
            return Answer(Stop.LIMIT, "")
        answer = solver.solve(form, Limits(self.seconds_left()))
        # Even where an interior-point solver gave up, its last point may be near enough.
        return answer if answer.w is None or answer.is_vertex else polished(form, answer)
