"""A first guess for a wide task with hinges: round them off, over a width that shrinks.

Only rows within the width bend, so Newton steps are cheap. The guess ends when little more than
a row per free variable is left there, and those rows are then about the ones on the kink.
"""

from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.functions.scenarios import folds_in
from psgrun.solve import tolerances as tol
from psgrun.solve.convex.descent import Descent, Rounded
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.composite import Composite, Hinge
from psgrun.solve.model.composite_reader import composite_of
from psgrun.solve.model.rounded_hinge import RoundedHinge
from psgrun.solve.model.rounded_ranks import RoundedRanks
from psgrun.solve.scaling.scale import scale_for
from psgrun.solve.task import Task

_MOST_ROUNDS, _MOST_LAST_STEPS = 80, 6
_MOST_HINGES, _MOST_CALLS = 4, 8  # each takes its own passes over the matrix
_FEWEST_COLUMNS, _FEWEST_RANKED, _FEWEST_FOR_MAXIMUM = 30, 12, 150
# Rows per column, beyond which programs on samples may be quicker. They cost more with a limit.
_TALL, _TALL_LIMIT, _TALLEST = 250, 350, 2000
_FIRST_WIDTH = 5.0  # times the losses' spread where the variables have their expected sizes
_MOST_SHRINKING = 3.0
_SETTLED = 0.6  # the gain of a step, against what the rounding costs
_SPARE_PER_VARIABLE, _FEWEST_SPARE = 0.14, 8  # bent rows to aim at, beyond one per free variable


class _RoughDescent(Descent):
    """Full steps matter more than the last digits. A limit that seems slack soon binds again."""

    price_of_misses, fading = 1.0, 1.5


def smooth_guess(task: Task) -> WarmStart | None:
    """None if the task has another shape, too many variables that move, or a quicker way."""
    count = len(task.lower)
    if not _may_pay(task) or (composite := composite_of(task, with_hinges=True)) is None:
        return None
    hinges = [(row, hinge) for row, each in enumerate(composite.sums) for hinge in each.hinges]
    if not (0 < len(hinges) <= _MOST_HINGES and _pays(task, composite, *hinges[0])):
        return None
    scale = scale_for(task)
    own = len(composite.sums[0].slopes) - count
    sizes = np.pad(scale.sizes, (0, own))
    rounded = [
        (RoundedRanks if hinge.spectrum else RoundedHinge)(row, hinge, _first_width(hinge, sizes))
        for row, hinge in hinges
    ]
    if not all(0 < term.width < np.inf for term in rounded):
        return None
    extended = task
    if own:  # a descent stretches the unit of a variable that does not bend, here to the width
        extended = task.extended([f" {number}" for number in range(own)])
        units = np.full(own, np.sqrt(tol.ALMOST) * rounded[0].width)
        scale = replace(scale, columns=np.append(scale.columns, units))
    guess = _descended(_RoughDescent(extended, composite, scale, rounded), rounded, task)
    if guess is None:
        return None
    kinks = {key: guess.x[variable] for key, variable in composite.thresholds.items()}
    resting = None if guess.resting is None else guess.resting[:count]
    return replace(guess, x=guess.x[:count], resting=resting, thresholds=kinks)


def _may_pay(task: Task) -> bool:
    """What can be told before the models are read."""
    rows, count = task.most_scenarios, len(task.lower)
    if any(call.function.ranked for call in task.calls):  # their tangents gain nothing from samples
        return count >= _FEWEST_RANKED and bool(task.objective)
    if count < _FEWEST_COLUMNS or sum(call.function.screened for call in task.calls) > _MOST_CALLS:
        return False
    if any(constraint.is_screened for constraint in task.constraints):
        return 0 < rows <= _TALL_LIMIT * count
    folds = (fold for call in task.calls for fold in folds_in(call))
    has_other_guess = task.start is not None or not all(fold.is_whole for fold in folds)
    return 0 < rows <= (_TALL if has_other_guess else _TALLEST) * count


def _pays(task: Task, composite: Composite, row: int, hinge: Hinge) -> bool:
    """Programs on samples are quick to find the few rows of a lone tail or of a maximum."""
    count = sum(len(each.hinges) + len(each.smooth) for each in composite.sums)
    if count > 1 or hinge.spectrum or not hinge.tail:
        return True
    if not row and task.most_scenarios > _TALL * len(task.lower):
        return False
    suits_maximum = len(task.lower) >= _FEWEST_FOR_MAXIMUM
    suits_maximum &= not (row and hinge.designs[0].is_sparse)
    return suits_maximum or hinge.tail * len(hinge.p) >= 2


def _descended(descent: Descent, rounded: list[Rounded], task: Task) -> WarmStart | None:
    # Far more free variables than rows leave the steps no curvature to go by.
    descent.most = min(descent.most, 3 * sum(term.z.size for term in descent.curved))
    widths = [term.width for term in rounded]
    steps = -_MOST_ROUNDS  # since the last narrowing
    for _ in range(_MOST_ROUNDS):
        for term in rounded:
            if term.row:
                term.level()
        descent.measure()
        if (model := descent.price()) is None:
            return None
        if not descent.step(model, 10 * tol.ROUGH):
            break
        if np.abs(descent.x / descent.steps)[: len(task.lower)].max() > tol.OFF_SCALE:
            return None  # the task may be unbounded
        resting = descent.segments.is_resting(descent.x)
        if not (task.objective or descent.misses.any()):
            return WarmStart(descent.x, 0.0, resting)
        counts, costs = np.transpose([term.bends() for term in rounded])
        multipliers = np.append(1, np.abs(descent.duals))[[term.row for term in rounded]]
        steps, free = steps + 1, np.count_nonzero(~resting)
        # The rows that bend beyond one per free variable are in proportion to the width.
        factors = (counts - free) / (_SPARE_PER_VARIABLE * free + _FEWEST_SPARE)
        if descent.promised <= _SETTLED * multipliers @ costs + descent.rounding[0]:
            steps, goes_on = 0, _narrowed(rounded, factors)
        else:  # so near a vertex, the steps are no better than the simplex method's
            goes_on = steps < _MOST_LAST_STEPS or max(factors) > _MOST_SHRINKING
        if not goes_on:
            return WarmStart(descent.x, 0.0, resting, descent.gives_way)
    is_near = all(
        t.width < tol.NOTICEABLE * first for t, first in zip(rounded, widths, strict=True)
    )
    return WarmStart(descent.x, 0.0 if is_near else 1.0, gives_up=bool(descent.misses.any()))


def _first_width(hinge: Hinge, sizes: Floats) -> float:
    """A tail of fewer rows than variables must be spread further, for enough rows to bend."""
    z = hinge.designs[0].values(sizes * np.cos(np.arange(len(sizes)) ** 2.0))
    thinness = max(1, len(sizes) / (hinge.tail * len(z))) if hinge.tail else 1
    return _FIRST_WIDTH * thinness * float(np.abs(z - z.mean()).mean())


def _narrowed(rounded: list[Rounded], factors: Floats) -> bool:
    pairs = zip(rounded, np.minimum(factors, _MOST_SHRINKING), strict=True)
    return sum(factor > _MOST_SHRINKING / 2 and term.narrow(factor) for term, factor in pairs) > 0
