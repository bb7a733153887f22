"""Which scenario of a `recourse` leaves a task without a feasible point."""

from bisect import bisect_left
from dataclasses import replace

from psgrun.data.fold import Fold
from psgrun.functions import CATALOGUE
from psgrun.functions.record import Call, Term
from psgrun.functions.scenarios import Scenarios, recourses_in
from psgrun.functions.two_stage.recourse import Recourse
from psgrun.result import Status
from psgrun.solve.chain import optimize
from psgrun.solve.task import Task


def infeasible_scenario(task: Task) -> tuple[str, ...]:
    """Nothing if the conflict lies elsewhere."""
    plain = tuple(c for c in task.constraints if not recourses_in(t.call for t in c.terms))
    rest = replace(task, objective=(), constraints=plain)
    found = {recourse: call for call in task.calls for recourse in recourses_in([call])}
    if not found or not optimize(rest, settle_ties=False).status.succeeded:
        return ()
    return next(filter(None, (_first_to_fail(rest, *pair) for pair in found.items())), ())


def _first_to_fail(rest: Task, recourse: Recourse, call: Call) -> tuple[str, ...]:
    data, order = recourse.data, recourse.data.indices()

    def fails(start: int, stop: int) -> bool:
        rows = Fold(data.matrix, ((start, stop),), f"{data.label}[{start}:{stop}]", order)
        worst = replace(
            call,
            function=CATALOGUE["max_risk"],
            arguments=(Scenarios(replace(recourse, data=rows)),),
        )
        found = optimize(replace(rest, objective=(Term(1.0, worst),)), settle_ties=False)
        return found.status is Status.INFEASIBLE

    if not fails(0, data.row_count):
        return ()
    first = bisect_left(range(1, data.row_count), True, key=lambda stop: fails(0, stop))
    others = "" if fails(first, first + 1) else ", and the second stages before it are feasible"
    where = f"wherever the constraints and the Box hold{others}"
    return (f"the second stage of {recourse.scenario(first)} is infeasible {where}",)
