"""Small helpers that make data objects for tests."""

import numpy as np

import psgrun
from psgrun.data.fold import Fold
from psgrun.data.missing import require_values
from psgrun.readers.matrices import given_matrix, read_matrix


def names(count):
    return [f"x{number}" for number in range(1, count + 1)]


def matrix(values, benchmark=None, probability=None):
    """A matrix over x1, x2, ..., as the pair that `psgrun.run` takes."""
    values = np.atleast_2d(np.asarray(values, float))
    extra = {"scenario_benchmark": benchmark, "scenario_probability": probability}
    extra = {name: column for name, column in extra.items() if column is not None}
    return [*names(values.shape[1]), *extra], np.column_stack([values, *extra.values()])


def returns(rng, rows, columns):
    factors = rng.standard_t(4, (rows, 2)) @ rng.uniform(0, 1, (2, columns))
    noise = rng.standard_t(4, (rows, columns)) * rng.uniform(0.5, 2, columns)
    return 0.01 * (factors + noise) + rng.uniform(0, 0.004, columns)


def solve(statement, **data):
    """The result of a statement with one problem."""
    (result,) = psgrun.run(statement, data, jobs=1)
    return result


def is_tied(result):
    return any("not unique" in note for note in result.notes)


INVESTED = "Constraint: budget, == 1\n linear(matrix_ones)\nBox: >= 0\n"


def in_full(matrix, notes):
    """What a reader gave, refused as it would be by a function that reads all of it."""
    require_values(Fold.whole(matrix))
    return matrix, notes


def read_in_full(*arguments, **options):
    return in_full(*read_matrix(*arguments, **options))


def given_in_full(*arguments, **options):
    return in_full(*given_matrix(*arguments, **options))
