"""A problem with the points that it needs, and what every kind of worker does with it."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from psgrun.data.objects import Point
from psgrun.errors import InputError
from psgrun.problem import Problem
from psgrun.regression.threads import one_thread
from psgrun.result import Result, Status
from psgrun.solve import solve_problem

BATCH_SECONDS = 0.2  # long beside a round trip to a worker, and little to lose on Ctrl-C


class Task(NamedTuple):
    problem: Problem
    points: Mapping[str, Point]


def solve_batch(tasks: Sequence[Task]) -> list[Result]:
    """The first tasks' results. A batch that proves slower than expected is cut short."""
    deadline = time.perf_counter() + 2 * BATCH_SECONDS
    results = []
    with one_thread():
        for task in tasks:
            results.append(_solve(task))
            if time.perf_counter() > deadline:
                break
    return results


def _solve(task: Task) -> Result:
    try:
        return solve_problem(task.problem, task.points)
    except InputError as error:
        return failure(task.problem, error.message)
    except MemoryError:
        return failure(task.problem, "there was not enough memory to solve this problem")
    except Exception as error:
        fault = " ".join(f"{type(error).__name__}: {error}".split())
        return failure(task.problem, f"a bug in psgrun stopped this problem ({fault})")


def failure(problem: Problem, cause: str) -> Result:
    return Result(problem.name, Status.FAILED, notes=(*problem.notes, cause))


def point_of(result: Result) -> Point | None:
    """The result's point as later problems take it."""
    if result.coordinates is None:
        return None
    return Point(f"point_{result.name}", result.variables, result.coordinates)
