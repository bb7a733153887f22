"""Keep every worker busy until the agenda is done.

Each worker is fed by its own thread. The caller's thread only watches, so Ctrl-C reaches it at
once even while a solver's native code is running.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Protocol

from psgrun.result import Result
from psgrun.schedule.agenda import Agenda
from psgrun.schedule.solver_thread import SolverThread
from psgrun.schedule.task import Task, solve_batch

Progress = Callable[[int, int], None]  # problems finished, and problems in all

WATCH_SECONDS = 0.1


class WorkerLostError(Exception):
    """The worker is gone. `solving` tells whether it had begun on its tasks."""

    def __init__(self, solving: bool) -> None:
        super().__init__()
        self.solving = solving


class Worker:
    """Solves in this process. Subclasses solve elsewhere, and may raise WorkerLostError."""

    remote = False
    attempts = 1  # how many deaths of such workers make a problem fail

    def start(self) -> None:
        """Return once tasks can be taken."""

    def solve(self, tasks: Sequence[Task]) -> list[Result]:
        return solve_batch(tasks)


class Crew(Protocol):
    def recruit(self, agenda: Agenda, active: Sequence[Worker]) -> Sequence[Worker]:
        """The workers to add now. Asked several times a second."""

    def close(self) -> None:
        """Leave no worker behind."""


def dispatch(agenda: Agenda, crew: Crew, progress: Progress | None = None) -> list[Result]:
    """Every problem's result, in the statement's order."""
    active: list[Worker] = []
    here = None
    try:
        while not agenda.over.is_set():
            for worker in crew.recruit(agenda, active.copy()):
                active.append(worker)
                feed = partial(_feed, worker, agenda, active)
                if worker.remote:
                    threading.Thread(target=feed, daemon=True).start()
                else:
                    here = SolverThread.doing(feed)
            agenda.over.wait(WATCH_SECONDS)
            if progress:
                progress(len(agenda.results), len(agenda.problems))
    finally:
        agenda.close()
        if here and len(agenda.results) == len(agenda.problems) and not agenda.raced:
            here.release()
        elif here:
            here.abandon()
    if agenda.error:
        raise agenda.error
    return [agenda.results[problem.name] for problem in agenda.problems]


def _feed(worker: Worker, agenda: Agenda, active: list[Worker]) -> None:
    tasks: list[Task] = []
    try:
        try:
            worker.start()
            for turn in count():
                tasks = (
                    agenda.take_batch(len(active), not turn) if worker.remote else agenda.take_one()
                )
                if not tasks:
                    return
                agenda.finish(tasks, worker.solve(tasks))
        except WorkerLostError as loss:
            if tasks and loss.solving:
                agenda.lose(tasks, worker.attempts)
            else:
                agenda.finish(tasks, [])
    except BaseException as error:
        agenda.close(error)
    finally:
        active.remove(worker)
