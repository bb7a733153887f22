"""A problem's Box and Point as a number per variable."""

from collections.abc import Mapping

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.data.objects import Point
from psgrun.problem import Earlier, Problem

Points = Mapping[str, Point]  # of earlier problems, by the problem's name


def per_variable(
    problem: Problem, item: float | Point | Earlier | None, points: Points, default: float
) -> Floats:
    """`default` stands for the variables that a point lacks."""
    if isinstance(item, Earlier):
        item = points[item.problem]
    if not isinstance(item, Point):
        return np.full(len(problem.variables), default if item is None else item, float)
    return item.entries(problem.variables, default)


def bounds_of(problem: Problem, points: Points) -> tuple[Floats, Floats]:
    box = problem.box
    lower = per_variable(problem, box.lower, points, -np.inf)
    upper = per_variable(problem, box.upper, points, np.inf)
    if problem.absent:
        is_absent = np.isin(problem.variables, problem.absent)
        lower[is_absent] = upper[is_absent] = 0
    return lower, upper
