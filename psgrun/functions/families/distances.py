"""Kolmogorov-Smirnov distances from fixed atoms to a distribution whose probabilities are x.

The differences of the two CDFs are affine in x, so each is a measure of them as scenarios.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix, Vector
from psgrun.functions.derive import Measure, family
from psgrun.functions.families.moments import MEAN
from psgrun.functions.families.normal_losses import NormalLosses, check_normals
from psgrun.functions.families.tails import CVAR, MAXIMUM
from psgrun.functions.record import Call, Curvature, Function, Slot
from psgrun.functions.scenarios import Scenarios
from psgrun.functions.tables import one_row, require_all, require_entries, row

_MOST_ENTRIES = 200_000_000  # variables times atoms


def atoms_of(y: Vector, q: Vector) -> tuple[Floats, Floats]:
    return y.values, q.values / q.values.sum()


def check_atoms(call: Call, y: Vector, q: Vector, *weights: Vector) -> tuple[str, ...]:
    count = len(require_entries(call, y))
    for vector in (q, *weights):
        values = require_entries(call, vector)
        if len(values) != count:
            sizes = f"{len(values):,} entries, but {y.name} has {count:,}"
            raise InputError(f"{vector.name} has {sizes}", call.span)
        if (values < 0).any() or not values.any():
            message = f"{call.name} needs entries of 0 or more in {vector.name}, not all 0"
            raise InputError(message, call.span)
    total = q.values.sum()
    return (f"{q.name} sums to {total:.9g}, and is divided by that",) * int(abs(total - 1) > 1e-6)


def _cdf(y: Floats, q: Floats, at: Floats, strictly: bool = False) -> Floats:
    order = np.argsort(y)
    below = np.searchsorted(y[order], at, "left" if strictly else "right")
    return np.append(0, np.cumsum(q[order]))[below]


def _differences(call: Call, slopes: Floats, constants: Floats, p: Floats) -> Fold:
    return Fold.whole(Matrix(call.label, call.arguments[0].columns, slopes, constants, p / p.sum()))


def _discrete(call: Call) -> Call:
    y, q = atoms_of(*call.arguments[1:])
    z = np.unique(np.append(row(call), y))
    if len(z) == 1:
        rows = _differences(call, 0 * row(call)[None], np.zeros(1), np.ones(1))
    else:
        rows = _differences(call, 1.0 * (row(call) <= z[:-1, None]), _cdf(y, q, z[:-1]), np.diff(z))
    return replace(call, arguments=(Scenarios(rows, absolute=True),))


def _mixture(call: Call) -> Call:
    y, q = atoms_of(*call.arguments[2:4])
    order, given = np.argsort(y, kind="stable"), [one.values for one in call.arguments[4:]]
    w = given[0][order] if given else np.ones(len(y))
    p = given[1] if len(given) > 1 else np.full(len(y), 1 / len(y))  # PSG does not reorder it
    z, deviations = y[order], np.sqrt(NormalLosses(*call.arguments[:2]).variances[0])
    below = w[:, None] * ndtr((z[:, None] - row(call)) / deviations)
    constants = np.append(-w * _cdf(y, q, z, strictly=True), w * _cdf(y, q, z))
    rows = _differences(call, np.vstack([-below, below]), constants, np.tile(p, 2))
    # Each p_j counts twice, so the tail is a smaller share of their sum.
    level = 1 - (1 - call.parameter) / (2 * p.sum())
    return replace(call, parameter=level, arguments=(Scenarios(rows),))


def _check_size(call: Call, y: Vector) -> None:
    width = len(call.arguments[0].columns)
    if width * (width + 2 * len(y.values)) > _MOST_ENTRIES:
        message = f"{call.name} would compare more than {_MOST_ENTRIES:,} pairs of atoms"
        raise InputError(message, call.span)


def _check_discrete(call: Call) -> tuple[str, ...]:
    _check_size(call, call.arguments[1])
    return one_row(call) + check_atoms(call, *call.arguments[1:])


def check_components(call: Call) -> tuple[str, ...]:
    """Of a mixture whose weights are the variables: a mean and a variance for each."""
    one_row(call)
    check_normals(call, *call.arguments[:2])
    variances = call.arguments[1]
    require_all(call, variances, variances.dense()[0] > 0, "a positive variance")
    return ()


def _check_mixture(call: Call) -> tuple[str, ...]:
    _check_size(call, call.arguments[2])
    notes = check_components(call) + check_atoms(call, *call.arguments[2:])
    if len(call.arguments) == 6 and 2 * call.arguments[5].values.sum() < 1 - call.parameter:
        message = f"{call.arguments[5].name} must sum to half of 1 - level or more"
        raise InputError(message, call.span)
    return notes


def _distance(name: str, measure: Measure, formula: str, optional: int | None = None) -> Function:
    """With a number of optional vectors, it is the distance to a normal mixture."""
    (base,) = family(measure, name, gains=False)
    base_model = base.model
    assert base_model is not None
    rows: Callable[[Call], Call] = _discrete if optional is None else _mixture

    def on_scenarios(call: Call) -> Call:
        return replace(rows(call), function=base)

    matrices = (Slot.MATRIX,) * (1 if optional is None else 2)
    return Function(
        name,
        measure.parameter,
        matrices + (Slot.VECTOR,) * (2 + (optional or 0)),
        formula,
        lambda call, at: base.value(on_scenarios(call), at),
        lambda call: base.extents(on_scenarios(call)),
        Curvature.CONVEX,
        model=lambda call, model: base_model(on_scenarios(call), model),
        on_scenarios=on_scenarios,
        check=_check_discrete if optional is None else _check_mixture,
        optional=optional or 0,
    )


FUNCTIONS = (
    _distance(
        "ksm_max", MAXIMUM, "the largest abs(F - G), where F has x_i at a_i and G has q at y"
    ),
    _distance("ksm_avg", MEAN, "the mean of abs(F - G) from the first atom to the last"),
    _distance("ksm_cvar", CVAR, "the CVaR of abs(F - G) from the first atom to the last"),
    _distance(
        "ksm_max_ni",
        MAXIMUM,
        "the largest of w_j (F(y_j) - G(y_j-)) and w_j (G(y_j) - F(y_j)), where F mixes normals "
        "with these means and variances by the weights x",
        optional=1,
    ),
    _distance(
        "ksm_cvar_ni",
        CVAR,
        "min over c of c + sum p_j (d - c)+ / (1 - level), over both differences d of ksm_max_ni",
        optional=2,
    ),
)
