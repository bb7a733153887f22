"""Cardinality, fixed charges and buy-in thresholds: costs that a position switches on."""

from collections.abc import Callable, Iterator

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.record import Call, Curvature, Function, Magnitude, Parameter, Slot
from psgrun.functions.switches import Switches
from psgrun.functions.tables import require_all, require_rows

# A side's scales, centres, ends and costs, from the matrix's rows with their defaults filled in.
_Side = tuple[Floats, Floats, Floats, Floats]


def _cardinality(scale: Floats, centre: Floats) -> _Side:
    return scale, centre, np.full(len(scale), np.inf), np.ones(len(scale))


def _charge(cost: Floats, scale: Floats) -> _Side:
    return scale, 0 * scale, np.full(len(scale), np.inf), cost


def _buy_in(level: Floats, scale: Floats) -> _Side:
    return scale, 0 * scale, level, np.ones(len(scale))


def _function(
    name: str,
    formula: str,
    side: Callable[[Floats, Floats], _Side],
    signs: tuple[int, ...],
    defaults: tuple[int | float, ...],
) -> Function:
    """`defaults` fill the rows after the first: a float is a value, an int another row."""

    def sides(call: Call) -> list[_Side]:
        given = list(call.arguments[0].dense())
        for default in defaults[len(given) - 1 :]:
            copied = isinstance(default, int)
            given.append(given[int(default)] if copied else np.full(len(given[0]), default))
        return [side(given[k], given[k + len(signs)]) for k in range(len(signs))]

    def switches(call: Call) -> Switches:
        columns = call.arguments[0].columns
        scale, centre, end, cost = map(np.concatenate, zip(*sides(call), strict=True))
        sign = np.repeat(np.array(signs, float), len(columns))
        start = sign * centre + call.parameter / scale
        while (counted := scale * (start - sign * centre) > call.parameter).any():
            start = np.where(counted, np.nextafter(start, -np.inf), start)  # undo the rounding
        return Switches(columns * len(signs), sign, sign * centre, start, end, cost)

    def value(call: Call, at: Evaluator) -> float:
        found = switches(call)
        positions = found.sign * at.of(found.columns)
        return float(found.cost @ (found.beyond_start(positions) & found.before_end(positions)))

    def extents(call: Call) -> tuple[Magnitude, ...]:
        costs = np.abs(switches(call).cost)
        costs = np.sort(costs[costs > 0])  # a prohibitive one must not hide the others
        usual = float(costs[(len(costs) - 1) // 2]) if len(costs) else 1.0
        return (Magnitude((), np.zeros(0), degree=0, weight=usual),)

    def bends(call: Call) -> tuple[Curvature, str]:
        if (switches(call).cost < 0).any():
            return Curvature.NEITHER, f"{call.arguments[0].label} has a negative charge"
        return Curvature.CONVEX, ""

    def check(call: Call) -> tuple[str, ...]:
        fold = call.arguments[0]
        require_rows(call, fold, 1, len(defaults) + 1)
        if fold.benchmark().any():
            message = f"scenario_benchmark has no meaning in {call.name}, but {fold.label} has it"
            raise InputError(message, call.span)
        for scale, _, end, _ in sides(call):
            require_all(call, fold, scale > 0, "a positive scale")
            require_all(call, fold, end > call.parameter / scale, "a level above w / scale")
        return ()

    return Function(
        name,
        Parameter("w", 0),
        (Slot.MATRIX,),
        formula,
        value,
        extents,
        Curvature.CONVEX,
        model=lambda _, model: model.count(),
        bends=bends,
        check=check,
        switches=switches,
        discrete=True,
    )


def _family(
    stem: str,
    side: Callable[[Floats, Floats], _Side],
    formulas: tuple[str, str, str],
    one_side: float,
    both_sides: tuple[int | float, ...],
) -> Iterator[Function]:
    yield _function(f"{stem}_pos", formulas[0], side, (1,), (one_side,))
    yield _function(f"{stem}_neg", formulas[1], side, (-1,), (one_side,))
    yield _function(stem, f"the sum of both sides; {formulas[2]}", side, (1, -1), both_sides)


FUNCTIONS = (
    *_family(
        "cardn",
        _cardinality,
        (
            "how many x have u (x - t) > w; rows u, t (0)",
            "how many x have v (s - x) > w; rows v, s (0)",
            "rows u, v (u), t (0), s (t)",
        ),
        0.0,
        (0, 0.0, 2),
    ),
    *_family(
        "fxchg",
        _charge,
        (
            "the sum of c over the x with u x > w; rows c, u (1)",
            "the sum of d over the x with -v x > w; rows d, v (1)",
            "rows c, d (c), u (1), v (1)",
        ),
        1.0,
        (0, 1.0, 1.0),
    ),
    *_family(
        "buyin",
        _buy_in,
        (
            "how many x have u x > w and x < c; rows c, u (1)",
            "how many x have -v x > w and -x < d; rows d, v (1)",
            "rows c, d (c), u (1), v (1)",
        ),
        1.0,
        (0, 1.0, 1.0),
    ),
)
