"""Smooth functions with L1 terms and linear limits, solved exactly on a working set of columns."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.linalg import lapack

from psgrun.common.arrays import Flags, Floats
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.evaluation import recheck
from psgrun.functions.evaluator import with_sources
from psgrun.functions.record import Curvature
from psgrun.functions.rows import weights_of
from psgrun.result import Status
from psgrun.solve import tolerances as tol
from psgrun.solve.backends import daqp
from psgrun.solve.convex.descent import Descent, LocalModel
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.composite import Composite
from psgrun.solve.model.composite_reader import composite_of
from psgrun.solve.scaling.scale import scale_for
from psgrun.solve.task import Outcome, Task, is_feasible, meets

_MOST_ROUNDS = 60
_TALLEST = 200  # rows per column; beyond it, Newton steps do better to start on a sample
_FEWEST_SPARSE = 150  # columns
_FEWEST_DROPPED = 100  # columns, that are worth a copy of the others


def solve_on_working_set(task: Task, solve: Callable[[Task, WarmStart], Outcome]) -> Outcome | None:
    """The optimum, if the task has this shape and the steps reach it.

    Where it may not be the only one, `solve` gets the task in the variables that could differ.
    """
    if (composite := _suitable(task)) is None:
        return None
    descent = Descent(task, composite, scale_for(task))
    descent.most = min(descent.most, _most_dense(descent))
    noise = _descend(descent)
    at = task.at(descent.x + 0.0)
    if noise is None or not (is_feasible(task, at) and meets(task, at, descent.objective)):
        return None
    duals: dict[str, float | Floats] = {
        name: -descent.duals[rows] for name, rows in composite.rows.items()
    }
    value = recheck.total(task.objective, at)
    # A variable that rests with no slope to hold it may share in a tie, in the set or not.
    loose = ~descent.resting | (descent.pulls * descent.steps >= -noise)
    if _is_unique(descent, loose, noise):
        return Outcome(Status.OPTIMAL, at, value, duals, solver=daqp.NAME)
    guess = WarmStart(at.x, 0.0, descent.resting)
    if np.sum(~loose & (at.x == 0)) < _FEWEST_DROPPED:
        return solve(task, guess)
    found = solve(_narrowed(task, at.x, loose), guess)
    if found.status is not Status.OPTIMAL or not meets(task, at := task.at(found.x), value):
        return None
    return replace(found, at=at, duals=duals)


def _suitable(task: Task) -> Composite | None:
    is_linear = all(call.function.curvature is Curvature.LINEAR for call in task.calls)
    if task.solver or task.integer.any() or is_linear or not task.objective:
        return None
    if task.most_scenarios > _TALLEST * len(task.lower):
        return None
    composite = composite_of(task, with_hinges=False)
    return composite if composite and any(each.smooth for each in composite.sums) else None


def _most_dense(descent: Descent) -> int:
    """For more columns of sparse terms, a sparse solver is quicker than dense steps are."""
    if any(term.expansion.hessian for term in descent.terms):
        return descent.most
    entries = sum(term.design.fold.matrix.values.size for term in descent.terms)
    return max(_FEWEST_SPARSE, math.isqrt(50 * entries))


def _descend(descent: Descent) -> float | None:
    """Once the point is optimal, a scaled slope that may still be 0."""
    for _ in range(_MOST_ROUNDS):
        if (model := descent.price()) is None:
            break
        if (sizes := _sizes_if_optimal(descent, model)) is not None:
            is_true = not any(t.kernel.sharpened(t.z, t.design.p) for t in descent.terms)
            return tol.PROMISE * np.max(sizes * descent.steps[model.variables]) if is_true else None
        descent.insist()
        # At 0 a norm has no slope to prove anything by, and a square has only rounding.
        if any(term.is_spent for term in descent.terms) or not descent.step(model):
            break
    return None


def _sizes_if_optimal(descent: Descent, model: LocalModel) -> Floats | None:
    """If the optimality conditions hold in all variables, the sizes of the set's slopes.

    Each variable's balance is judged against the terms that it is summed from. One outside the
    set has no such allowance.
    """
    variables, duals = model.variables, descent.duals
    room = np.abs(descent.values - np.where(duals > 0, descent.upper, descent.lower))
    is_slack, pulls = (duals != 0) & (room > descent.rounding[1:]), descent.pulls[variables]
    if descent.misses.any() or is_slack.any() or np.sum(descent.pulls > 0) > np.sum(pulls > 0):
        return None
    multipliers = np.abs(np.append(1, duals))
    sizes = multipliers @ (np.abs(model.segment.slopes) + np.abs(descent.slopes[:, variables]))
    sizes += np.abs(model.hessian) @ np.abs(descent.x[variables])
    if np.any(pulls > tol.ROUNDING * sizes):
        sizes += sum(multipliers[term.row] * term.sizes(variables) for term in descent.terms)
    return sizes if np.all(pulls <= tol.ROUNDING * sizes) else None


def _is_unique(descent: Descent, loose: Flags, noise: float) -> bool:
    """Whether the Lagrangian bends upwards in every direction that the duals leave open."""
    if not loose.any():
        return True
    duals = np.abs(descent.duals)
    if (model := descent.model(np.flatnonzero(loose), descent.better, np.append(1, duals))) is None:
        return False
    hessian, rows, _ = model.scaled()
    forces = duals * np.abs(model.segment.slopes[1:] * descent.steps[loose]).max(axis=1)
    held = rows[(descent.lower == descent.upper) | (forces > noise)]
    hessian += held.T @ held - tol.PROMISE * np.eye(len(hessian))
    return not lapack.dpotrf(hessian, overwrite_a=True)[1]


def _narrowed(task: Task, x: Floats, loose: Flags) -> Task:
    """With all other variables fixed, and without the scenarios' columns that then add 0."""

    @cache
    def narrow(fold: Fold) -> Fold:
        adds = (loose | (x != 0))[task.variables.positions(fold.columns)]
        kept = np.flatnonzero(adds) if adds.any() else np.arange(1)
        columns = tuple(fold.columns[column] for column in kept)
        benchmark = None if fold.matrix.benchmark is None else fold.benchmark()
        values = fold.pick(fold.matrix.values[:, kept])
        return Fold.whole(Matrix(fold.label, columns, values, benchmark, weights_of(fold)))

    lower, upper = np.where(loose, task.lower, x), np.where(loose, task.upper, x)
    narrowed = task.with_terms(lambda term: with_sources(term, narrow))
    return replace(narrowed, lower=lower, upper=upper)
