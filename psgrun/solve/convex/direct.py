"""Least squares that needs no solver: the plain fit, and the fit on selected columns."""

from dataclasses import asdict

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.evaluation import recheck
from psgrun.functions import rows
from psgrun.functions.record import UndefinedError
from psgrun.functions.usage import is_least_squares
from psgrun.problem import SelectionOptions
from psgrun.result import Status
from psgrun.solve.task import Outcome, Task


def fit_directly(task: Task) -> Outcome | None:
    """The optimum of a lone least-squares objective, unless a constraint may bind."""
    if (
        len(task.objective) != 1
        or task.integer.any()
        or task.solver
        or not is_least_squares(task.objective[0].call)
    ):
        return None
    call = task.objective[0].call
    fold = call.arguments[0].source
    columns = task.variables.positions(fold.columns)
    is_free = task.lower < task.upper
    others = np.count_nonzero(is_free) - np.count_nonzero(is_free[columns])
    if others or not len(columns) or (task.constraints and fold.matrix.benchmark is None):
        return None
    coefficients, is_unique = rows.factors(fold).least_squares(fold.runs, call.function.centred)
    at = task.at(_placed(task, columns, coefficients))
    room = np.minimum(at.x - task.lower, task.upper - at.x)[columns].min()
    # Constraints may cut a set of optima down to one point, which only the general way finds.
    if not (room >= 0 if is_unique else room > 0 and not task.constraints):
        return None
    try:
        if any(recheck.excess(constraint, at) > 0 for constraint in task.constraints):
            return None
    except UndefinedError:
        return None
    tied: tuple[str, ...] = ()
    if not is_unique:
        basis = rows.factors(fold).solution(fold.runs, call.function.centred, 1.0).basis
        tied = tuple(fold.columns[column] for column in basis.dependent())
    duals = {c.name: 0 * recheck.total(c.terms, at) for c in task.constraints}
    return Outcome(
        Status.OPTIMAL,
        at,
        duals=duals,
        tied=tied,
        solver="least squares",
    )


def fit_selected(task: Task, selection: SelectionOptions) -> Outcome:
    """`Solver: predictive`. It sees the fold's own rows only, so held-out errors are honest."""
    from psgrun.regression import predictive_least_squares  # few statements need it

    call = task.objective[0].call
    fold = call.arguments[0].source
    options = {
        **asdict(selection),
        "intercept": call.function.centred,
        "weights": rows.weights_of(fold),
    }
    try:
        fit = predictive_least_squares(fold.dense(), fold.benchmark(), **options)
    except InputError as error:
        return Outcome(Status.FAILED, notes=(error.message,))
    columns = task.variables.positions(fold.columns)[np.array(fit.columns, int)]
    kept = task.named(columns) or "no column"
    note = f"predictive selection kept {kept}, which is a choice and not a proved optimum"
    at = task.at(_placed(task, columns, np.asarray(fit.coefficients)))
    return Outcome(Status.FEASIBLE, at, notes=(note,), solver="predictive least squares")


def _placed(task: Task, columns: np.ndarray, coefficients: Floats) -> Floats:
    x = task.origin
    x[columns] = coefficients + 0.0
    return x
