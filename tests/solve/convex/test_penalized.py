"""The path of penalized least squares, against SciPy's bounded least squares on the split form."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

import psgrun
from psgrun.solve.convex.penalized import PenalizedPath
from psgrun.solve.task import task_of


def table(rows, columns, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 2 * rng.normal(size=(rows, 1)) + 1
    y = x[:, :3] @ [1, -2, 0.5] + rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(scenario_benchmark=y)


def lasso(x, y, weight):
    """Through its dual, the projection of y on a polyhedron, which NNLS solves."""
    normals = np.hstack([x, -x])
    limits = len(y) * weight / 2 - normals.T @ y
    u, _ = nnls(np.vstack([-normals, -limits]), np.r_[np.zeros(len(y)), 1], maxiter=10_000)
    multipliers = u / (1 + limits @ u)
    return multipliers[: x.shape[1]] - multipliers[x.shape[1] :]


def task(frame, objective, box=""):
    text = f"minimize\n {objective}\n{box}"
    ridge = pd.DataFrame([[1], [0], [2]] * np.ones(frame.shape[1] - 1), columns=frame.columns[:-1])
    (problem,) = psgrun.check(text, {"matrix_a": frame, "matrix_ridge": ridge}).problems
    return task_of(problem, {}), psgrun.run(text, {"matrix_a": frame, "matrix_ridge": ridge})[0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("box", ["", "Box: >= 0"])
@pytest.mark.parametrize("error", ["meansquare_err", "variance"])
def test_it_finds_the_solvers_optimum_from_any_start(seed, box, error):
    objective = f"{error}(matrix_a) 0.2*polynom_abs(ones(matrix_a))"
    ours, result = task(
        table(40, 8, seed), objective + " 0.1*polynom_abs(matrix_ridge)" * (seed % 2), box
    )
    for start in (None, np.random.default_rng(seed).normal(size=8)):
        np.testing.assert_allclose(PenalizedPath().solve(ours, start), result.point, atol=1e-7)


def test_it_leaves_ties_and_other_shapes_to_the_solvers():
    frame, objective = table(40, 4, 0), "meansquare_err(matrix_a) 0.2*polynom_abs(ones(matrix_a))"
    for case in (
        (frame.assign(x3=frame.x1), objective),
        (frame, objective, "Box: <= 0.5"),
        (frame, objective.replace("meansquare", "meanabs")),
    ):
        assert PenalizedPath().solve(task(*case)[0], None) is None


@pytest.mark.parametrize(("rows", "columns"), [(9000, 5), (24, 30)])
def test_a_tuned_lasso_has_the_scores_of_a_plain_loop(rows, columns):
    frame = table(rows, columns, 1)
    text = """
minimize
  meansquare_err(matrix_a) + #w*polynom_abs(ones(matrix_a))
Tune: {#w} = LogGrid(3, 0.03, 3)
Score: CrossValidation(4, matrix_a)
  st_dev(matrix_a)"""
    x, y, expected = frame.iloc[:, :-1].to_numpy(), frame.iloc[:, -1].to_numpy(), []
    for weight in (3, 0.3, 0.03):
        misses = [
            y[part] - x[part] @ lasso(np.delete(x, part, 0), np.delete(y, part), weight)
            for part in np.split(np.arange(rows), 4)
        ]
        expected.append(np.std(misses))
    np.testing.assert_allclose(
        psgrun.run(text, {"matrix_a": frame})[0].tuning.score, expected, 1e-6
    )
