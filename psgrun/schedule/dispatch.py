"""Keep every worker busy until the agenda is done.

Each worker is fed by its own thread. The caller's thread only watches, so Ctrl-C reaches it at
once even while a solver's native code is running.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from psgrun.result import Result
from psgrun.schedule.agenda import Agenda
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
    feeders: dict[Worker, threading.Thread] = {}
    try:
        while not agenda.over.is_set():
            for worker in [worker for worker, thread in feeders.items() if not thread.is_alive()]:
                del feeders[worker]
            for worker in crew.recruit(agenda, list(feeders)):
                arguments = (worker, agenda, feeders.__len__)
                feeders[worker] = threading.Thread(target=_feed, args=arguments, daemon=True)
                feeders[worker].start()
            agenda.over.wait(WATCH_SECONDS)
            if progress:
                progress(len(agenda.results), len(agenda.problems))
    finally:
        agenda.close()
        if len(agenda.results) < len(agenda.problems):
            for worker, thread in feeders.items():
                if not worker.remote:
                    _abandon(thread)
    if agenda.error:
        raise agenda.error
    return [agenda.results[problem.name] for problem in agenda.problems]


def _feed(worker: Worker, agenda: Agenda, count_workers: Callable[[], int]) -> None:
    tasks: list[Task] = []
    try:
        try:
            worker.start()
            while tasks := agenda.take(count_workers() if worker.remote else None):
                agenda.finish(tasks, worker.solve(tasks))
        except WorkerLostError as loss:
            if tasks and loss.solving:
                agenda.lose(tasks, worker.attempts)
            else:
                agenda.finish(tasks, [])
    except BaseException as error:
        agenda.close(error)


def _abandon(thread: threading.Thread) -> None:
    """Have a thread stop as soon as it is back from native code, and not solve on unseen."""
    if thread.is_alive() and thread.ident:
        ident, exception = ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, exception)
