"""Least squares, leave-one-out and column selection, on plain arrays."""
