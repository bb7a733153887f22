"""Norms and other functions of the components a_i x_i."""

from collections.abc import Iterator
from dataclasses import replace

import cvxpy as cp
import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.functions.derive import Measure, family
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.families.quantiles import VALUE_AT_RISK
from psgrun.functions.families.tails import CVAR, MAXIMUM
from psgrun.functions.primitives import Expression, Primitives
from psgrun.functions.record import POWER, Call, Curvature, Function, Magnitude, Slot
from psgrun.functions.scenarios import Scenarios
from psgrun.functions.tables import one_row, require_all, require_rows, row, row_extents

_SIDES = {"pos": "a_i x_i", "neg": "-a_i x_i", "abs": "abs(a_i x_i)"}


def diagonal(entries: Floats) -> sparse.csr_array:
    steps = np.arange(len(entries) + 1)
    return sparse.csr_array((entries, steps[:-1], steps), shape=(len(entries),) * 2)


def _of_components(measure: Measure, stem: str, sides: str) -> Iterator[Function]:
    """A measure of the components, each taken as one equally likely scenario."""
    (base,) = family(measure, stem, gains=False)
    assert base.model is not None
    base_model = base.model

    def derived(side: str) -> Function:
        def as_scenarios(call: Call) -> Call:
            fold = call.arguments[0]
            gains = Fold.whole(Matrix(fold.label, fold.columns, diagonal(row(call))))
            scenarios = Scenarios(gains, gain=side == "pos", absolute=side == "abs")
            return replace(call, arguments=(scenarios,))

        return replace(
            base,
            name=f"{stem}_{side}",
            slots=(Slot.MATRIX,),
            formula=f"{measure.formula}; Z_i = {_SIDES[side]}, equally likely",
            value=lambda call, at: base.value(replace(as_scenarios(call), function=base), at),
            extents=lambda call: tuple(
                replace(extent, slopes=extent.slopes / np.sqrt(len(extent.slopes)))
                for extent in row_extents(call)
            ),
            model=lambda call, model: base_model(as_scenarios(call), model),
            bends=None,
            check=one_row,
        )

    return map(derived, sides.split())


def _norm(call: Call, at: Evaluator) -> float:
    sizes = np.abs(row(call) * at.of(call.arguments[0].columns))
    top = sizes.max(initial=0)
    return float(top and top * np.linalg.norm(sizes / top, call.parameter))


def _norm_model(call: Call, model: Primitives) -> Expression:
    columns, factors = call.arguments[0].columns, row(call) / model.unit
    if call.parameter == 1:
        return model.distance(columns, np.abs(factors), 0 * factors)
    components = model.affine(columns, diagonal(factors), 0.0)
    return cp.pnorm(components, call.parameter, approx=call.parameter == 2)


def polynomial_rows(call: Call) -> Floats:
    given = call.arguments[0].dense()
    count = given.shape[1]
    return np.vstack([given, np.zeros(count), np.ones(count)])[
        [[0, 1, 2], [0, 1, 3], [0, 1, 2]][len(given) - 1]
    ]


def _polynomial_groups(call: Call) -> Iterator[tuple[float, tuple[str, ...], Floats, Floats]]:
    """For each power q: its variables, and the r and y that make its terms |r (x - y)|^q."""
    weights, centres, powers = polynomial_rows(call)
    for power in np.unique(powers[weights != 0]):
        chosen = np.flatnonzero((powers == power) & (weights != 0))
        columns = call.arguments[0].columns
        if len(chosen) < len(columns):
            columns = tuple(columns[position] for position in chosen)
        yield power, columns, np.abs(weights[chosen]) ** (1 / power), centres[chosen]


def _polynomial(call: Call, at: Evaluator) -> float:
    fold = call.arguments[0]
    weights, centres, powers = polynomial_rows(call)
    distances = np.where(weights != 0, np.abs(at.of(fold.columns) - centres), 1)
    return float(fold.benchmark()[0] + weights @ distances**powers)


def _polynomial_model(call: Call, model: Primitives) -> Expression:
    parts = []
    for power, columns, roots, centres in _polynomial_groups(call):
        roots = roots / model.unit ** (1 / power)
        if power == 1:
            parts.append(model.distance(columns, roots, centres))
            continue
        inner = model.affine(columns, diagonal(roots), -roots * centres)
        if power == 2:
            parts.append(cp.sum_squares(inner))
        else:
            parts.append(cp.sum(cp.power(cp.abs(inner), power, approx=False)))
    parts = parts if (row(call) >= 0).all() else [-part for part in parts]
    if (constant := call.arguments[0].benchmark()[0]) or not parts:
        parts.append(model.affine((), np.zeros(0), constant / model.unit))
    return sum(parts[1:], parts[0])


def _polynomial_extents(call: Call) -> tuple[Magnitude, ...]:
    groups = (group for group in _polynomial_groups(call) if group[0] > 0)
    return Magnitude((), np.zeros(0), constant=call.arguments[0].benchmark()[0]), *(
        Magnitude(columns, roots, float(roots @ np.abs(centres)), power, len(roots) ** (1 - power))
        for power, columns, roots, centres in groups
    )


def _polynomial_bends(call: Call) -> tuple[Curvature, str]:
    weights, _, powers = polynomial_rows(call)
    label = call.arguments[0].label
    if (powers[weights != 0] < 1).any():
        return Curvature.NEITHER, f"{label} has a power below 1"
    if (weights >= 0).all():
        return Curvature.CONVEX, ""
    curvature = Curvature.CONCAVE if (weights <= 0).all() else Curvature.NEITHER
    return curvature, f"{label} has a negative coefficient"


def _check_polynomial(call: Call) -> tuple[str, ...]:
    require_rows(call, call.arguments[0], 1, 3)
    weights, _, powers = polynomial_rows(call)
    require_all(call, call.arguments[0], (powers != 0) | (weights == 0), "a power other than 0")
    return ()


FUNCTIONS = (
    Function(
        "polynom_abs",
        None,
        (Slot.MATRIX,),
        "b + sum c_i abs(x_i - y_i)^q_i, for the rows c, y (default 0) and q (default 1)",
        _polynomial,
        _polynomial_extents,
        Curvature.CONVEX,
        model=_polynomial_model,
        bends=_polynomial_bends,
        check=_check_polynomial,
    ),
    Function(
        "lp_norm",
        POWER,
        (Slot.MATRIX,),
        "(sum abs(a_i x_i)^q)^(1/q)",
        _norm,
        row_extents,
        Curvature.CONVEX,
        model=_norm_model,
        check=one_row,
    ),
    *_of_components(MAXIMUM, "max_comp", "pos neg abs"),
    *_of_components(CVAR, "cvar_comp", "pos neg abs"),
    *_of_components(VALUE_AT_RISK, "var_comp", "pos neg"),
)
