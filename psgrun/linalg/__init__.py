"""Least-squares kernels on plain arrays."""
