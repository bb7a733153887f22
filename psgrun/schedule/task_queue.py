"""Which problems can start, given those that have finished. Safe to share between threads."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from heapq import heappop, heappush

from psgrun.data.objects import Point
from psgrun.problem import Problem
from psgrun.result import Result, point_of
from psgrun.schedule.job import BATCH_SECONDS, Job, failure

Recall = Callable[[Problem, Mapping[str, Point]], Result | None]
Record = Callable[[Problem, Mapping[str, Point], Result], None]


class TaskQueue:
    """`recall` may give a result that spares solving; `record` gets each new one, one at a time."""

    def __init__(
        self,
        problems: Sequence[Problem],
        recall: Recall | None = None,
        record: Record | None = None,
    ) -> None:
        self.problems = problems
        self.results: dict[str, Result] = {}
        self.over = threading.Event()
        self.error: BaseException | None = None
        self.solved = 0  # by this run, and so not recalled
        self._recall, self._record = recall, record
        self._changed = threading.Condition()
        self._places = {problem.name: place for place, problem in enumerate(problems)}
        self._ready: list[int] = []  # a heap, so that one worker follows the statement's order
        self._unmet = [0] * len(problems)
        self._followers: dict[str, list[int]] = defaultdict(list)
        self._losses: Counter[str] = Counter()
        # Problems that come from one line of a cycle are expected to take about as long.
        self._seconds: dict[int, float] = {}
        for place, problem in enumerate(problems):
            for name in problem.needs:
                self._unmet[place] += 1
                self._followers[name].append(place)
        self._release([place for place, unmet in enumerate(self._unmet) if not unmet])

    @property
    def ready(self) -> int:
        """How many problems only wait for a worker."""
        return len(self._ready)

    def take(self, workers: int, batched: bool) -> list[Job]:
        """Wait for a job, or a batch of quick ones. Empty once the run is over."""
        with self._changed:
            self._changed.wait_for(lambda: self._ready or self.over.is_set())
            if self.over.is_set():
                return []
            batch = [self._next()]
            room = BATCH_SECONDS - self._expected(batch[0].problem)
            for _ in range(len(self._ready) // (2 * workers) if batched else 0):
                room -= self._expected(self.problems[self._ready[0]])
                if room < 0:
                    break
                batch.append(self._next())
            return batch

    def finish(self, jobs: Sequence[Job], results: Sequence[Result]) -> None:
        """Accept the first jobs' results, and put the other jobs back."""
        with self._changed:
            for job, result in zip(jobs, results, strict=False):
                if self.over.is_set():
                    return
                if self._record:
                    self._record(job.problem, job.points, result)
                self.solved += 1
                self._seconds[job.problem.span.line] = max(result.seconds, 1e-4)
                self._release(self._accept(result))
            for job in jobs[len(results) :]:
                heappush(self._ready, self._places[job.problem.name])
            self._changed.notify_all()

    def lose(self, jobs: Sequence[Job], attempts: int) -> None:
        """A worker died on these. They go on one by one; after `attempts` deaths, one fails."""
        with self._changed:
            problem = jobs[0].problem
            spent = len(jobs) == 1 and self._losses[problem.name] + 1 >= attempts
            # One that lacks an earlier point is never solved, so it was not the cause.
            spent = spent and len(jobs[0].points) == len(problem.needs)
            self._losses.update(job.problem.name for job in jobs)
            cause = "the worker that was solving this problem died; it may have run out of memory"
            self.finish(jobs, [failure(problem, cause)] if spent else [])

    def close(self, error: BaseException | None = None) -> None:
        """End the run. When this returns, no result is being recorded and none will be."""
        with self._changed:
            if not self.over.is_set():
                self.error = error
            self.over.set()
            self._changed.notify_all()

    def _next(self) -> Job:
        problem = self.problems[heappop(self._ready)]
        return Job(problem, self._points_for(problem))

    def _expected(self, problem: Problem) -> float:
        if problem.name in self._losses:
            return math.inf
        return self._seconds.get(problem.span.line, math.inf)

    def _points_for(self, problem: Problem) -> dict[str, Point]:
        return {name: point for name in problem.needs if (point := point_of(self.results[name]))}

    def _accept(self, result: Result) -> list[int]:
        """Keep a result, and return the problems that waited for it alone."""
        self.results[result.name] = result
        followers = self._followers.pop(result.name, [])
        for place in followers:
            self._unmet[place] -= 1
        return [place for place in followers if not self._unmet[place]]

    def _release(self, places: list[int]) -> None:
        for place in places:  # grows on the way, since a recalled problem frees others
            problem = self.problems[place]
            result = self._recall and self._recall(problem, self._points_for(problem))
            if result:
                places += self._accept(result)
            else:
                heappush(self._ready, place)
        if len(self.results) == len(self.problems):
            self.over.set()
