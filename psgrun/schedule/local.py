"""How many workers this machine gets, and when."""

import time
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from psgrun.problem import Problem
from psgrun.schedule.agenda import Agenda
from psgrun.schedule.dispatch import Worker

if TYPE_CHECKING:
    from psgrun.schedule.processes import Pool

START_SECONDS = 1.0  # about what a worker spends on importing cvxpy, twice over


class LocalCrew:
    """`jobs` worker processes; by default this process, joined by others once that pays."""

    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs
        self._pool: Pool | None = None
        self._began: float | None = None
        self._warm: tuple[float, int] | None = None  # when results were first seen, and how many

    def recruit(self, agenda: Agenda, active: Sequence[Worker]) -> Sequence[Worker]:
        left = len(agenda.problems) - len(agenda.results)
        if self._began is None:
            self._began = time.perf_counter()
            if left == 1 or _is_chain(agenda.problems):
                self._jobs = 1
        if self._jobs == 1:
            return [] if active else [Worker()]
        wanted = self._jobs or self._worth_having(agenda, left, self._began)
        recruits: list[Worker] = []
        if (self._jobs or active) and wanted > len(active) and agenda.ready:
            from psgrun.schedule.processes import Pool  # joblib is slow to import

            self._pool = self._pool or Pool()
            wanted = min(wanted, left, self._jobs or self._pool.cores)
            recruits = self._pool.hire(min(wanted - len(active), agenda.ready))
        return recruits if recruits or active else [Worker()]

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def _worth_having(self, agenda: Agenda, left: int, began: float) -> int:
        """As many workers as the work in sight would keep busy for longer than they take to start.

        The first problem also does the work that all share, so it counts only if it is long, and
        only while it lasts.
        """
        now = time.perf_counter()
        if self._warm is None and agenda.solved:
            self._warm = (now, agenda.solved)
        if now - began < (START_SECONDS / 2 if self._warm else 2 * START_SECONDS):
            return 1
        since, before = self._warm or (began, 0)
        each = (now - since) / (agenda.solved - before + 1)
        return max(int(each * (left - 1) / START_SECONDS), 1)


def _is_chain(problems: Sequence[Problem]) -> bool:
    return all(first.name in second.needs for first, second in pairwise(problems))
