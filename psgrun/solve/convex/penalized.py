"""Least squares with L1 and L2 penalties, from second moments that a fold's candidates share.

The optimality conditions are a linear complementarity problem, which block principal pivoting
(Judice and Pires, 1994) solves in a few Cholesky factorizations from the last candidate's signs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from psgrun.common.arrays import Floats
from psgrun.functions import CATALOGUE, rows
from psgrun.functions.families.components import polynomial_rows
from psgrun.functions.record import Call
from psgrun.functions.usage import is_least_squares
from psgrun.solve import tolerances as tol
from psgrun.solve.task import Task

_MEAN_SQUARES = CATALOGUE["meansquare_err"], CATALOGUE["variance"]
_POLYNOMIAL = CATALOGUE["polynom_abs"]
_MOST_COLUMNS = 2000
_MOST_PIVOTS = 100
_BLOCK_TRIES = 3  # exchanges of all offenders that may fail to make them fewer
_LEAST_PIVOT = 1e-6  # of a column's variance; below it, second moments lose too many digits


@dataclass(eq=False)
class _Objective:
    """`x' hessian x / 2 - pull . x + kinks . |x|`."""

    hessian: Floats
    pull: Floats
    kinks: Floats


class PenalizedPath:
    def __init__(self) -> None:
        self._squares: dict[tuple[str, bool, tuple[str, ...]], tuple[Floats, Floats]] = {}

    def solve(self, task: Task, start: Floats | None) -> Floats | None:
        """The optimum, if the task has this shape and the point is proved to be the only one."""
        may_rise, may_fall = task.upper == np.inf, task.lower == -np.inf
        is_conic = (may_rise | (task.upper == 0)).all() and (may_fall | (task.lower == 0)).all()
        if task.solver or task.selection or task.integer.any() or len(task.lower) > _MOST_COLUMNS:
            return None
        if not is_conic or any(constraint.is_bounded for constraint in task.constraints):
            return None
        if (objective := self._objective(task)) is None:
            return None
        rising = np.where(may_rise, objective.kinks, np.inf)
        falling = np.where(may_fall, objective.kinks, np.inf)
        signs = np.zeros(len(rising)) if start is None else np.sign(start)
        signs *= np.where(signs > 0, may_rise, may_fall)
        return _pivoted(objective, rising, falling, signs)

    def _objective(self, task: Task) -> _Objective | None:
        count = len(task.lower)
        found = _Objective(np.zeros((count, count)), np.zeros(count), np.zeros(count))
        for term in (term for term in task.objective if term.coefficient):
            call = term.call
            if call.function in _MEAN_SQUARES and is_least_squares(call):
                hessian, pull = self._square(call, task)
                found.hessian += term.coefficient * hessian
                found.pull += term.coefficient * pull
            elif call.function is _POLYNOMIAL:
                weights, centres, powers = polynomial_rows(call)
                if centres.any() or not ((powers == 1) | (powers == 2)).all():
                    return None
                places = task.variables.positions(call.arguments[0].columns)
                found.kinks[places] += term.coefficient * weights * (powers == 1)
                found.hessian[places, places] += 2 * term.coefficient * weights * (powers == 2)
            else:
                return None
        return found

    def _square(self, call: Call, task: Task) -> tuple[Floats, Floats]:
        fold, names = call.arguments[0].source, task.variables.names
        key = fold.label, call.function.centred, names
        if key not in self._squares:
            moments = rows.moments(fold)
            products = moments.triangle.T @ moments.triangle
            if not call.function.centred:
                products += np.outer(moments.mean, moments.mean)
            places = task.variables.positions(fold.columns)
            hessian, pull = np.zeros((len(names), len(names))), np.zeros(len(names))
            hessian[np.ix_(places, places)] = 2 * products[:-1, :-1]
            pull[places] = 2 * products[:-1, -1]
            self._squares[key] = hessian, pull
        return self._squares[key]


def _pivoted(
    objective: _Objective, rising: Floats, falling: Floats, signs: Floats
) -> Floats | None:
    """A variable leaves 0 where the slope exceeds its price for `rising`, or for `falling`."""
    is_free = (rising == 0) & (falling == 0)
    fewest, tries = np.inf, 0
    for _ in range(_MOST_PIVOTS):
        is_active = is_free | (signs != 0)
        if (x := _stationary(objective, np.flatnonzero(is_active), signs)) is None:
            return None
        slope = objective.pull - objective.hessian @ x
        excess = np.where(is_active, -np.inf, np.maximum(slope - rising, -slope - falling))
        offenders = np.flatnonzero((excess > 0) | (~is_free & (x * signs < 0)))
        if not len(offenders):
            # One that rests with no slope to hold it may belong to a tie.
            return None if np.any(excess >= -tol.PROMISE * np.abs(slope)) else x
        fewest, tries = (len(offenders), 0) if len(offenders) < fewest else (fewest, tries + 1)
        if tries > _BLOCK_TRIES:
            offenders = offenders[-1:]
        signs[offenders] = np.where(is_active[offenders], 0, np.sign(slope[offenders]))
    return None


def _stationary(objective: _Objective, active: np.ndarray, signs: Floats) -> Floats | None:
    x = np.zeros(len(signs))
    if len(active):
        block = objective.hessian.take(active, axis=0).take(active, axis=1)
        sizes, target = block.diagonal().copy(), (objective.pull - objective.kinks * signs)[active]
        factor, x[active], failed = lapack.dposv(block.T, target, overwrite_a=True)
        if failed or not (factor.diagonal() ** 2 > _LEAST_PIVOT * sizes).all():
            return None
    return x
