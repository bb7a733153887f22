"""The attempts at one task so far, and the outcome that they add up to."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from psgrun.evaluation import recheck
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.convex.attempt import Attempt
from psgrun.solve.convex.certify import INEXACT_NOTE
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.task import Outcome, Task, is_feasible, meets

_NO_POINT = "no solver gave a usable point"
_NO_VALUE = "no point was found that meets the constraints and gives the objective a value"
_NO_GAIN = "no solver could improve on this point, which only satisfies the constraints"


class Trail:
    last: Attempt
    main: Attempt  # the last one at the task itself, and not at its constraints alone

    def __init__(self, task: Task, first: Formulation) -> None:
        self.task, self.first = task, first
        self.best = Outcome(Status.FAILED, notes=(_NO_POINT,))
        self.winner = first  # the formulation that gave the best outcome
        self.is_in_doubt = False  # whether its status should be confirmed in another scale
        self._has_point = False  # that meets the constraints, whatever the objective makes of it
        self._tried = {_key(task, first)}

    @property
    def is_open(self) -> bool:
        """Whether no status has been earned yet."""
        return self.best.status in (Status.FAILED, Status.FEASIBLE) and self.best.ray is None

    def is_new(self, task: Task, formulation: Formulation) -> bool:
        known = len(self._tried)
        self._tried.add(_key(task, formulation))
        return len(self._tried) > known

    def add(self, attempt: Attempt) -> None:
        self.last, new = attempt, attempt.outcome
        self._has_point |= new.status.succeeded
        if attempt.task is self.task:
            self.main = attempt
        elif new.at is not None and new.status.succeeded:
            at = self.task.at(new.x)
            has_value = is_feasible(self.task, at)
            status, note = (Status.FEASIBLE, _NO_GAIN) if has_value else (Status.FAILED, _NO_VALUE)
            new = Outcome(status, at if has_value else None, notes=(note,), solver=new.solver)
        if new.at and np.abs(far := new.x / self.first.scale.columns).max() > tol.RUN_AWAY:
            new = Outcome(Status.UNBOUNDED, new.at, ray=far, is_final=True)
        elif attempt.scale and new.status.succeeded:  # in the wrong scale, a proof is worth nothing
            new = Outcome(Status.FEASIBLE, new.at, notes=(INEXACT_NOTE,), solver=new.solver)
        if self._is_better(new):
            is_hearsay = new.status is Status.INFEASIBLE and not new.conflict
            is_odd = attempt.has_odd_units and not new.conflict
            self.is_in_doubt = not self.is_in_doubt and (is_hearsay or is_odd)
            self.best, self.winner = new, attempt.formulation
        elif new.is_final and self.is_open:
            self.best = replace(self.best, notes=new.notes, is_final=True)

    def _is_better(self, new: Outcome) -> bool:
        task, old = self.task, self.best
        if new.status is Status.FAILED:
            return old.status is not Status.UNBOUNDED and old.at is None and bool(new.notes)
        if new.status is Status.INFEASIBLE:  # a feasible point refutes it, but a ray does not
            return not self._has_point
        if old.status is Status.UNBOUNDED:
            return self.is_in_doubt and new.status in (Status.OPTIMAL, Status.UNBOUNDED)
        if old.at is None or new.at is None or new.status is Status.UNBOUNDED:
            return True
        before, after = (recheck.total(task.objective, at) for at in (old.at, new.at))
        is_earned = new.status is Status.OPTIMAL or new.ray is not None
        if self.is_open:
            # A proof falls to a point that beats it by more than feasibility's tolerance can give.
            size = recheck.magnitude(task.objective, old.at)
            is_refuted = size > 0 and after > before + 10 * tol.PROMISE * size
            return not is_refuted if is_earned else bool(after <= before)
        # A second opinion stands if it agrees, or is better by more than its own rounding.
        agrees = is_earned and meets(task, old.at, after)
        return agrees or bool(after < before and not meets(task, new.at, before))


def _key(task: Task, formulation: Formulation) -> Hashable:
    """What decides the programs that a solver is given."""
    flags = (
        formulation.cones_only,
        formulation.far_bounds,
        formulation.rank,
        formulation.boost,
        formulation.scale.is_stated,
        bool(formulation.elastic),
    )
    return (
        bool(task.objective),
        formulation.scale.columns.tobytes(),
        formulation.guess.x.tobytes(),
        flags,
    )
