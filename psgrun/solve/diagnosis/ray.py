"""The direction in which an unbounded task improves."""

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.task import Task


def ray_text(task: Task, direction: Floats | None) -> str:
    if direction is None or not direction.any():
        return "the variables grow"
    far = np.abs(direction) > tol.NOTICEABLE * np.abs(direction).max()
    clauses = []
    for moving, one, several in (
        (far & (direction > 0) & np.isinf(task.upper), "rises", "rise"),
        (far & (direction < 0) & np.isinf(task.lower), "falls", "fall"),
    ):
        if moving.any():
            clauses.append(
                f"{task.named(np.flatnonzero(moving))} {several if moving.sum() > 1 else one}"
            )
    return " and ".join(clauses) or "the variables grow"
