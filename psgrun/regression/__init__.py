"""Least squares, leave-one-out and column selection, on plain arrays."""

from psgrun.regression.linear import linear_regression
from psgrun.regression.models import LinearFit, Model, Selection, load_model
from psgrun.regression.selection import predictive_least_squares

__all__ = [
    "LinearFit",
    "Model",
    "Selection",
    "linear_regression",
    "load_model",
    "predictive_least_squares",
]
