"""Matrices, points and vectors, their row splits, and splines."""
