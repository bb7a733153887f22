"""From a checked problem to its Result."""

from psgrun.solve.problems import solve_problem

__all__ = ["solve_problem"]
