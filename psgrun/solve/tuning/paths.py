"""The points of a tuned problem's candidates on one fold, each found from the one before."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from psgrun.common.arrays import Floats
from psgrun.evaluation.box import Points
from psgrun.evaluation.origins import with_origins
from psgrun.functions.record import UndefinedError
from psgrun.problem import Problem
from psgrun.solve.chain import optimize
from psgrun.solve.convex.penalized import PenalizedPath
from psgrun.solve.task import Task, is_feasible, task_of


def path_points(problems: Sequence[Problem], points: Points) -> Iterator[Floats | None]:
    """None for a problem that has no usable point."""
    penalized = PenalizedPath()
    latest: dict[tuple[str, ...], Floats] = {}  # by the variables' names
    for problem in problems:
        task = task_of(with_origins(problem, points), points)
        start = latest.get(problem.variables)
        x = penalized.solve(task, start)
        if x is None:
            # What a search finds may depend on its start, and must not on the candidates' order.
            x = _solved(task if task.is_discrete else replace(task, start=start))
        if x is not None:
            latest[problem.variables] = x
        yield x


def _solved(task: Task) -> Floats | None:
    try:
        outcome = optimize(task)
    except UndefinedError:
        return None
    is_usable = outcome.status.succeeded and outcome.at and is_feasible(task, outcome.at)
    return outcome.x if is_usable else None
