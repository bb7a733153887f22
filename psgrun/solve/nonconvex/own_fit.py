"""An objective that has its own way to the best values of its own variables."""

from psgrun.evaluation import recheck
from psgrun.functions.record import Call
from psgrun.result import Status
from psgrun.solve.task import Outcome, Task, is_feasible

_LOCAL_NOTE = "this is the best maximum that fixed starts lead to, which proves nothing of others"


def own_fit(task: Task, call: Call) -> Outcome:
    own, x = call.function.own, task.origin
    assert own is not None
    x[task.variables.positions(own.variables(call))] = own.fit(call)
    at = task.at(x)
    if not is_feasible(task, at) or (x[task.integer] % 1).any():
        note = f"the best fit of {call.name} breaks the Box or a constraint, and cannot heed them"
        return Outcome(Status.FAILED, notes=(note,))
    if not own.is_exact:
        return Outcome(Status.FEASIBLE, at, notes=(_LOCAL_NOTE,), solver=own.method)
    return Outcome(Status.OPTIMAL, at, recheck.total(task.objective, at), solver=own.method)
