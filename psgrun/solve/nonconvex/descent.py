"""Down the smoothed quantiles, by sequential quadratic programming, as the smoothing shrinks.

Each step is a convex program with the task's other terms and constraints as they are.
"""

import math
from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Stop
from psgrun.solve.convex.row_generation import Run, generate_rows
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.smooth_quantiles import SmoothQuantile
from psgrun.solve.nonconvex.trials import States, Trials, posed

_WIDTHS = (0.6, 0.15, 0.03)  # of the ramp, as shares of the tail's mean excess
_MOST_STEPS = 8  # at one width
_LEAST_GAIN = 0.04  # of a step, against the bias of the smoothing, which is about width ** 2
_SHARES = (1.0, 0.4, 0.16, 0.06)  # of a step, tried in turn


class Descent:
    """At one width, and for a probability at the level that it has at the start."""

    def __init__(self, trials: Trials, x: Floats, states: States, width: float) -> None:
        self.quantiles: list[SmoothQuantile] = []
        fixing = Fixing(states=states, smoothed=self.quantiles)
        self.relaxation = trials.relaxation(posed(trials.task, x), fixing, WarmStart(x, 1.0))
        self.w, self.width = x / self.relaxation.steps, width
        self.run: Run | None = None  # of the last step
        for quantile in self.quantiles:
            quantile.measure(self.w)
            quantile.move(self.w, *quantile.expand(self.w, width))
        self.multipliers = np.array([q.cost or self.relaxation.weight for q in self.quantiles])

    @property
    def x(self) -> Floats:
        return self.w * self.relaxation.steps

    def step(self) -> bool:
        """False once another would gain little."""
        run = self._solve()
        if run.stop is not Stop.SOLVED:
            return False
        self.run, way = run, run.answer.w[: len(self.w)] - self.w
        duals = np.maximum(run.answer.row_duals[[q.rows[-1] for q in self.quantiles]], 0)
        weights = np.maximum(duals, self.multipliers)
        bend = weights @ [_bend(q, way[q.scaling.columns]) for q in self.quantiles]
        self.multipliers = np.maximum(duals, self.multipliers / 10)
        spread = weights @ [q.spread / q.scaling.size for q in self.quantiles]
        if bend < _LEAST_GAIN * self.width**2 * spread:
            self.w = self.w + way
            return False
        for share in _SHARES:
            w = self.w + share * way
            found = [quantile.expand(w, self.width) for quantile in self.quantiles]
            rises = [new[0] - q.tangent(w) for q, new in zip(self.quantiles, found, strict=True)]
            if duals @ rises <= 0.9 * share * bend:  # Armijo's rule, as in Newton's method
                break
        else:
            return False
        for quantile, (value, gradient) in zip(self.quantiles, found, strict=True):
            _learn(quantile, share * way[quantile.scaling.columns], gradient - quantile.gradient)
            quantile.move(w, value, gradient)
        self.w = w
        return True

    def _solve(self) -> Run:
        squares, pull = self.relaxation.program.squares, np.zeros(len(self.w))
        for quantile, multiplier in zip(self.quantiles, self.multipliers, strict=True):
            columns, hessian = quantile.scaling.columns, multiplier * quantile.hessian
            count = len(columns)
            squares.append((columns.repeat(count), np.tile(columns, count), hessian.ravel()))
            pull[columns] += hessian @ quantile.centre
        run = generate_rows(
            self.relaxation,
            rough=True,
            polishes=False,
            restrict=lambda form: replace(
                form, cost=form.cost - np.append(pull, np.zeros(len(form.cost) - len(pull)))
            ),
        )
        del squares[-len(self.quantiles) :]
        return run


def descend(trials: Trials, x: Floats, states: States, is_rough: bool = False) -> Descent | None:
    """The last descent that made a step. It stops where a narrower ramp would show only noise."""
    last = None
    for width in _WIDTHS[:1] if is_rough else _WIDTHS:
        descent = Descent(trials, last.x if last else x, states, width)
        if not descent.quantiles:
            break
        if last and len(last.quantiles) == len(descent.quantiles):
            descent.multipliers = last.multipliers
        for _ in range(_MOST_STEPS):
            if not descent.step():
                break
        if descent.run is None:
            break
        last = descent
        if width < 2 * math.sqrt(len(x) / max(q.tail_rows for q in descent.quantiles)):
            break
    return last


def _bend(quantile: SmoothQuantile, way: Floats) -> float:
    return float(way @ quantile.hessian @ way)


def _learn(quantile: SmoothQuantile, way: Floats, change: Floats) -> None:
    """The BFGS update, with Powell's damping, since the quantile may bend downwards."""
    expected = quantile.hessian @ way
    bend, seen = way @ expected, way @ change
    if bend > tol.DECREMENT:
        share = 1.0 if seen >= 0.2 * bend else 0.8 * bend / (bend - seen)
        change = share * change + (1 - share) * expected
        quantile.hessian = quantile.hessian + (
            np.outer(change, change) / (way @ change) - np.outer(expected, expected) / bend
        )
