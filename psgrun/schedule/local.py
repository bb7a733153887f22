"""How many workers this machine gets, and when."""

import time
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from psgrun.problem import Problem
from psgrun.schedule.dispatch import Worker
from psgrun.schedule.task_queue import TaskQueue

if TYPE_CHECKING:
    from psgrun.schedule.processes import Processes

START_SECONDS = 1.0  # about what a worker spends on importing cvxpy, twice over


class LocalPool:
    """`jobs` worker processes; by default this process, joined by others once that pays."""

    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs
        self._processes: Processes | None = None
        self._began: float | None = None
        self._warm: tuple[float, int] | None = None  # when results were first seen, and how many

    def recruit(self, queue: TaskQueue, active: Sequence[Worker]) -> Sequence[Worker]:
        left = len(queue.problems) - len(queue.results)
        if self._began is None:
            self._began = time.perf_counter()
            if left == 1 or _is_chain(queue.problems):
                self._jobs = 1
        if self._jobs == 1:
            return [] if active else [Worker()]
        wanted = self._jobs or self._worth_having(queue, left, self._began)
        recruits: list[Worker] = []
        if (self._jobs or active) and wanted > len(active) and queue.ready:
            from psgrun.schedule.processes import Processes  # joblib is slow to import

            self._processes = self._processes or Processes()
            wanted = min(wanted, left, self._jobs or self._processes.cores)
            recruits = self._processes.hire(min(wanted - len(active), queue.ready))
        return recruits if recruits or active else [Worker()]

    def close(self) -> None:
        if self._processes:
            self._processes.close()

    def _worth_having(self, queue: TaskQueue, left: int, began: float) -> int:
        """As many workers as the work in sight would keep busy for longer than they take to start.

        The first problem also does the work that all share, so it counts only if it is long, and
        only while it lasts.
        """
        now = time.perf_counter()
        if self._warm is None and queue.solved:
            self._warm = (now, queue.solved)
        if now - began < (START_SECONDS / 2 if self._warm else 2 * START_SECONDS):
            return 1
        since, before = self._warm or (began, 0)
        each = (now - since) / (queue.solved - before + 1)
        return max(int(each * (left - 1) / START_SECONDS), 1)


def _is_chain(problems: Sequence[Problem]) -> bool:
    return all(first.name in second.needs for first, second in pairwise(problems))
