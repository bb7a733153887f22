"""The direction in which an unbounded task improves."""

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.wording import joined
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
        if names := [task.variables.names[variable] for variable in np.flatnonzero(moving)]:
            clauses.append(f"{joined(names)} {one if len(names) == 1 else several}")
    return " and ".join(clauses) or "the variables grow"
