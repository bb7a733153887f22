"""A problem with the points that it needs, and what every kind of worker does with it."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError
from psgrun.data.objects import Point
from psgrun.problem import Problem
from psgrun.result import Result, Status
from psgrun.schedule import trace
from psgrun.solve.driver import solve_problem
from psgrun.solve.tuning.choice import solve_tuned

_log = logging.getLogger(__name__)

BATCH_SECONDS = 0.2  # long beside a round trip to a worker, and little to lose on Ctrl-C


class Job(NamedTuple):
    problem: Problem
    points: Mapping[str, Point]


def solve_batch(jobs: Sequence[Job]) -> list[Result]:
    """The first jobs' results. A batch that proves slower than expected is cut short."""
    deadline = time.perf_counter() + 2 * BATCH_SECONDS
    results = []
    with one_thread():
        for job in jobs:
            token = trace.solving.set(job.problem.name)
            _log.debug("started, with %d variables", len(job.problem.variables))
            results.append(_solve(job))
            _log.debug("%s in %.3g s", results[-1].status, results[-1].seconds)
            trace.solving.reset(token)
            if time.perf_counter() > deadline:
                break
    return results


def _solve(job: Job) -> Result:
    try:
        solve = solve_tuned if job.problem.tuning else solve_problem
        return solve(job.problem, job.points)
    except InputError as error:
        return failure(job.problem, error.message)
    except MemoryError:
        return failure(job.problem, "there was not enough memory to solve this problem")
    except Exception as error:
        _log.debug("unexpected error", exc_info=True)
        fault = " ".join(f"{type(error).__name__}: {error}".split())
        return failure(job.problem, f"a bug in psgrun stopped this problem ({fault})")


def failure(problem: Problem, cause: str) -> Result:
    return Result(problem.name, Status.FAILED, notes=(*problem.notes, cause))
