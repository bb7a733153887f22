"""The standard form that solvers take, and their answers."""
