"""Matrices, points and vectors: their records, their files and their row splits."""
