"""Times in units of the machine's own speed, so that figures from two machines compare."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits


def timed(job: Callable[..., Any], *arguments: Any, seconds: float = 1.0) -> tuple[float, Any]:
    """The least CPU time on one thread among the runs that fit in `seconds`, and the answer."""
    times: list[float] = []
    with threadpool_limits(1):
        while len(times) < 2 or (sum(times) < seconds and len(times) < 30):
            started = time.process_time()
            answer = job(*arguments)
            times.append(time.process_time() - started)
            if times[0] > 5 * seconds:
                break
    return min(times), answer


def one_pass(matrix: np.ndarray) -> float:
    """The time of one product of the matrix with a vector."""
    return timed(np.matmul, matrix, np.ones(matrix.shape[1]))[0]


def one_sort(column: np.ndarray) -> float:
    """The time of one `argsort` of the column."""
    return timed(np.argsort, np.ascontiguousarray(column))[0]
