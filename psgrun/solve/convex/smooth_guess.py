"""A first guess for a wide task with hinges: round them off, over a width that shrinks.

Only rows within the width bend, so Newton steps are cheap. The guess ends when little more than
a row per free variable is left there, and those rows are then about the ones on the kink.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy  # loads `optimize`, which is slow to import, at its first use

from psgrun.common.arrays import Floats
from psgrun.functions.distribution import Sample
from psgrun.functions.kernels import Kernel, Taylor
from psgrun.solve import tolerances as tol
from psgrun.solve.convex.descent import Descent
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.column_store import ColumnStore
from psgrun.solve.model.composite import Hinge, Smooth
from psgrun.solve.model.composite_reader import composite_of
from psgrun.solve.scaling.scale import scale_for
from psgrun.solve.task import Task

_MOST_ROUNDS = 80
_MOST_HINGES = 4  # each keeps its own copy of the working set's columns
_FIRST_WIDTH = 5.0  # times the losses' spread where the variables have their expected sizes
_SHRINKING = 3.0
_SETTLED = 0.1  # the gain of a step, against that of moving each bent loss by the width
_BENT_PER_VARIABLE = 1.5


def smooth_guess(task: Task) -> WarmStart | None:
    """None if the task has another shape, or too many variables that move."""
    composite = composite_of(task, with_hinges=True)
    hinges = [hinge for each in composite.sums for hinge in each.hinges] if composite else []
    if not (composite and 0 < len(hinges) <= _MOST_HINGES):
        return None
    scale = scale_for(task)
    mixed = scale.sizes * np.cos(np.arange(len(scale.sizes)) ** 2.0)
    roundings = {hinge.design: _Rounding(hinge, mixed) for hinge in hinges}
    if not all(0 < rounding.width < np.inf for rounding in roundings.values()):
        return None
    sums = [
        replace(each, smooth=each.smooth + [roundings[h.design].term() for h in each.hinges])
        for each in composite.sums
    ]
    descent = Descent(task, replace(composite, sums=sums), scale)
    # Far more free variables than rows leave the steps no curvature to go by.
    descent.most = min(descent.most, 3 * sum(len(term.z) for term in descent.terms))
    rounded = [(term, roundings[term.design]) for term in descent.terms if term.design in roundings]
    for _ in range(_MOST_ROUNDS):
        if (model := descent.price()) is None:
            return None
        if not descent.step(model, 10 * tol.ROUGH):
            break
        resting = descent.segments.is_resting(descent.x)
        if not (task.objective or descent.misses.any()):
            return WarmStart(descent.x, 0.0, resting)
        multipliers = np.append(1, np.abs(descent.duals))
        bend = sum(multipliers[term.row] * each.bend(term) for term, each in rounded)
        if descent.promised > _SETTLED * bend + descent.rounding[0]:
            continue
        most = _BENT_PER_VARIABLE * np.count_nonzero(~resting) + 20
        if not sum(each.narrow(term, most) for term, each in rounded):
            return WarmStart(descent.x, 0.0, resting, descent.gives_way)
        descent.measure()
    return WarmStart(descent.x, 1.0, gives_up=bool(descent.misses.any()))


class _Rounding:
    def __init__(self, hinge: Hinge, x: Floats) -> None:
        z = hinge.design.values(x)
        self.hinge, self.width = hinge, _FIRST_WIDTH * float(np.abs(z - z.mean()).mean())
        self.least = tol.ALMOST * self.width  # equal rows stay together however narrow it is

    def term(self) -> Smooth:
        weight, design, tail = self.hinge
        return Smooth(weight, design, Kernel(partial(rounded_hinge, self.width, tail)))

    def bend(self, term: ColumnStore) -> float:
        return abs(term.weight) * self.width**2 * float(term.expansion.curvatures.sum())

    def narrow(self, term: ColumnStore, most: float) -> bool:
        """If more rows than that bend. The next step counts on the same ones bending further."""
        (_, slopes, curvatures, _, flat, _), p = term.expansion, term.design.p
        bent = curvatures > 0
        if np.count_nonzero(bent) <= most or self.width < self.least:
            return False
        self.width /= _SHRINKING
        term.kernel = self.term().kernel
        term.move_to(term.z)
        middle = slopes[bent].sum() / p[bent].sum() if self.hinge.tail else 0.5
        term.expansion = term.expansion._replace(
            slopes=slopes + (_SHRINKING - 1) * (slopes - middle * p) * bent,
            curvatures=_SHRINKING * curvatures,
            flat=None if flat is None else np.sqrt(_SHRINKING) * flat,
        )
        return True


def rounded_hinge(width: float, tail: float | None, z: Floats, p: Floats) -> Taylor:
    """E max(z - t, 0), as a parabola within the width of t.

    Without a tail, t is 0. With one, `tail * t` is added, and t is where that sum is least.
    """
    t = _threshold(width, tail, z, p) if tail else 0.0
    share = _shares(width, z - t)
    value = float(p @ (share * (z - t + width * (1 - share)))) + (tail or 0.0) * t
    curvatures = p * ((share > 0) & (share < 1)) / (2 * width)
    flat = curvatures / np.sqrt(curvatures.sum()) if tail and curvatures.any() else None
    return Taylor(value, p * share, curvatures, flat=flat)


def _shares(width: float, excess: Floats) -> Floats:
    return np.clip(excess / (2 * width) + 0.5, 0, 1)


def _threshold(width: float, tail: float, z: Floats, p: Floats) -> float:
    """Where the rows' shares add up to the tail. That is within the width of the quantile."""
    quantile = Sample.of(z, p).quantile(1 - tail)
    above, below = z > quantile + 3 * width, z < quantile - 3 * width
    near, rest = np.flatnonzero(~(above | below)), tail - p @ above
    z, p = z[near] - quantile, p[near]

    def surplus(t: float) -> float:
        return float(p @ _shares(width, z - t) - rest)

    if not surplus(-2 * width) > 0 > surplus(2 * width):
        return quantile
    return quantile + scipy.optimize.brentq(
        surplus, -2 * width, 2 * width, xtol=tol.ALMOST * width, disp=False
    )
