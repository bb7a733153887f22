"""The catalogue: a record per function, with its NumPy value and its cvxpy model."""

from psgrun.functions.catalogue import CATALOGUE, find
from psgrun.functions.usage import (
    check_bounds,
    check_call,
    check_constraint,
    check_objective,
    check_selection,
    variables_of,
)

__all__ = [
    "CATALOGUE",
    "check_bounds",
    "check_call",
    "check_constraint",
    "check_objective",
    "check_selection",
    "find",
    "variables_of",
]
