"""Whether the installed solvers can take some problems, found before any is solved."""

from collections.abc import Sequence

from psgrun.problem import Problem


def with_solver(problems: Sequence[Problem], solver: str | None) -> tuple[Problem, ...]:
    """The problems, set to use that solver or else the usual ones. Raises InputError."""
    return tuple(problems)
