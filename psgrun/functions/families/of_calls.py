"""Functions whose arguments are calls: a ratio, and two ways to read a risk or an error."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy  # loads `optimize`, which is slow to import, at its first use

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.functions.evaluator import Evaluator, Variables
from psgrun.functions.record import Call, Curvature, Function, Magnitude, Slot, UndefinedError
from psgrun.functions.scenarios import Scenarios, fold_of, parts_of

# Relative steps of the central differences. Beside a corner the step must be far shorter than
# the distance to it, and that far shorter than the distance to the next.
_STEP, _SHORT_STEP, _ASIDE = 2.0**-18, 2.0**-27, 2.0**-17
_MOST_TRIES = 4
_FAR_SCORE = 40.0  # a logistic probability is 0 or 1 beyond it


def _no_units(_: Call) -> tuple[Magnitude, ...]:
    return (Magnitude((), np.zeros(0), degree=0),)


def _ratio(call: Call, at: Evaluator) -> float:
    above, below = (at.value(inner) for inner in call.arguments)
    if below == 0:
        raise UndefinedError(f"{call.arguments[1].label} is 0")
    return float(above / below)


def _contributions(call: Call, at: Evaluator) -> Floats:
    """By central differences.

    Optima lie on corners, where the differences in single variables belong to different pieces
    and so do not add up. One piece's slopes are then taken from a point beside the corner.
    """
    (inner,), x = call.arguments, at.x
    size = at.variables.magnitude(inner, np.abs(x))

    def slope(centre: Floats, step: float, direction: Floats) -> float:
        ends = (Evaluator(at.variables, centre + side * direction) for side in (step, -step))
        return float(np.subtract(*(end.value(inner) for end in ends))) / (2 * step)

    def slopes(centre: Floats, step: float) -> Floats:
        found, places = np.zeros(len(x)), np.arange(len(x))
        for place in np.flatnonzero(x):
            found[place] = slope(centre, step, x * (places == place))
        return found

    at.value(inner)
    total, tries, rng = slope(x, _STEP, x), [], np.random.default_rng(0)
    for number in range(_MOST_TRIES):
        step = _SHORT_STEP if number else _STEP
        tries.append(slopes(x + bool(number) * _ASIDE * rng.uniform(-1, 1, len(x)) * x, step))
        if abs(tries[-1].sum() - total) <= 1e-14 * size / step:
            break
    best = min(tries, key=lambda found: abs(found.sum() - total))
    return best + (total - best.sum()) * np.abs(best) / (np.abs(best).sum() or 1)


def _check_slopes(call: Call) -> tuple[str, ...]:
    for leaf in call.leaves:
        if leaf.function.switches:
            raise InputError(f"{leaf.name} is a count, which has no slopes", leaf.span)
    return ()


def _constant_fit(inner: Call) -> Callable[[float], float]:
    """The error of predicting a constant, with the sign that makes it positive."""
    scenarios = inner.arguments[0]
    rows = fold_of(scenarios.source)
    ones = np.ones((rows.row_count, 1))
    constant = Fold.whole(Matrix(rows.label, ("c",), ones, rows.benchmark(), rows.probability()))
    call = replace(inner, arguments=(replace(scenarios, source=constant), *inner.arguments[1:]))
    variables, sign = Variables(("c",)), -1 if inner.function.classifies else 1
    return lambda c: sign * Evaluator(variables, np.array([c])).value(call)


def _pseudo_r2(call: Call, at: Evaluator) -> float:
    (inner,) = call.arguments
    error, benchmark = _constant_fit(inner), fold_of(inner.arguments[0].source).benchmark()
    if not np.ptp(benchmark):
        raise UndefinedError("the benchmark is constant")
    best, reach = benchmark.mean(), _FAR_SCORE if inner.function.classifies else np.ptp(benchmark)
    for _ in range(2):  # the search ends at half the digits of its answer, so it is counted anew
        found = scipy.optimize.minimize_scalar(
            lambda move, start: error(start + move),
            args=(best,),
            bounds=(-reach, reach),
            options={"xatol": 1e-9 * reach},
        )
        best, reach = best + found.x, 1e-6 * reach
    if found.fun <= 0:
        raise UndefinedError("a constant fits without error")
    return 1 - abs(at.value(inner)) / found.fun


def _check_error(call: Call) -> tuple[str, ...]:
    (inner,) = call.arguments
    function, scenarios = inner.function, inner.arguments[0]
    if isinstance(scenarios, Scenarios) and replace(scenarios, absolute=False).is_affine:
        is_error = function.is_error or function.classifies or scenarios.absolute
        if is_error and not function.variadic and len(parts_of(scenarios)) == 1:
            return ()
    message = f"{call.name} needs an error of one matrix's fit, which {inner.label} is not"
    raise InputError(message, inner.span, "such as meansquare_err, meanabs_err or kb_err")


RATIO = Function(
    "ratio",
    None,
    (Slot.CALL, Slot.CALL),
    "the first call over the second",
    _ratio,
    _no_units,
    Curvature.NEITHER,  # until its calls are known
)

FUNCTIONS = (
    RATIO,
    Function(
        "risk_contributions",
        None,
        (Slot.CALL,),
        "x_i times the slope of f in x_i, for each of the problem's variables",
        _contributions,
        _no_units,
        Curvature.NEITHER,
        check=_check_slopes,
        vector=True,
    ),
    Function(
        "pseudo_r2",
        None,
        (Slot.CALL,),
        "1 less the error f over its least value for a constant fit",
        _pseudo_r2,
        _no_units,
        Curvature.NEITHER,
        check=_check_error,
    ),
)
