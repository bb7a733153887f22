"""Keep every worker busy until the queue is done.

Each worker is fed by its own thread. The caller's thread only watches, so Ctrl-C reaches it at
once even while a solver's native code is running.
"""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Protocol

from psgrun.result import Result
from psgrun.schedule.job import Job, solve_batch
from psgrun.schedule.task_queue import TaskQueue

Progress = Callable[[int, int], None]  # problems finished, and problems in all

WATCH_SECONDS = 0.1

# Solving threads are kept: HiGHS sets itself up in each, which costs more than a small problem.
_idle: list[SimpleQueue[Callable[[], None]]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class WorkerLostError(Exception):
    """The worker is gone. `solving` tells whether it had begun on its jobs."""

    def __init__(self, solving: bool) -> None:
        super().__init__()
        self.solving = solving


class Worker:
    """Solves in this process. Subclasses solve elsewhere, and may raise WorkerLostError."""

    remote = False
    attempts = 1  # how many deaths of such workers make a problem fail

    def start(self) -> None:
        """Return once jobs can be taken."""

    def solve(self, jobs: Sequence[Job]) -> list[Result]:
        return solve_batch(jobs)


class WorkerPool(Protocol):
    def recruit(self, queue: TaskQueue, active: Sequence[Worker]) -> Sequence[Worker]:
        """The workers to add now. Asked several times a second."""

    def close(self) -> None:
        """Leave no worker behind."""


def dispatch(queue: TaskQueue, pool: WorkerPool, progress: Progress | None = None) -> list[Result]:
    """Every problem's result, in the statement's order."""
    active: list[Worker] = []
    try:
        while not queue.over.is_set():
            for worker in pool.recruit(queue, active.copy()):
                active.append(worker)
                feed = partial(_feed, worker, queue, active)
                if worker.remote:
                    threading.Thread(target=feed, daemon=True).start()
                else:
                    _solving_thread().put(feed)
            queue.over.wait(WATCH_SECONDS)
            if progress:
                progress(len(queue.results), len(queue.problems))
    finally:
        queue.close()
    if queue.error:
        raise queue.error
    return [queue.results[problem.name] for problem in queue.problems]


def _solving_thread() -> SimpleQueue[Callable[[], None]]:
    """The inbox of a thread that has nothing to do."""
    with suppress(IndexError):
        return _idle.pop()
    inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            inbox.get()()
            _idle.append(inbox)

    threading.Thread(target=serve, name="psgrun solver", daemon=True).start()
    return inbox


def _feed(worker: Worker, queue: TaskQueue, active: list[Worker]) -> None:
    jobs: list[Job] = []
    try:
        try:
            worker.start()
            while jobs := queue.take(len(active), batched=worker.remote):
                queue.finish(jobs, worker.solve(jobs))
        except WorkerLostError as loss:
            if jobs and loss.solving:
                queue.lose(jobs, worker.attempts)
            else:
                queue.finish(jobs, [])
    except BaseException as error:
        queue.close(error)
    finally:
        active.remove(worker)
