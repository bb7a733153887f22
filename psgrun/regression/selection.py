"""Least squares on the columns that are worth keeping for prediction."""

from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.special import fdtrc

from psgrun.common.arrays import Floats, Indices
from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError
from psgrun.common.selection_options import MOST_TRIALS, REAL_OPTIONS
from psgrun.linalg.basis import EPSILON
from psgrun.linalg.extended_precision import power_of_two
from psgrun.linalg.moments import norms
from psgrun.linalg.rows import stack
from psgrun.regression.criteria import dense_cost, sparse_cost
from psgrun.regression.inputs import observations_of
from psgrun.regression.linear import fit_sample, flag
from psgrun.regression.models import Model, Selection
from psgrun.regression.observations import Observations
from psgrun.regression.phases import phases
from psgrun.regression.stepwise import Subset

_OPTIMISTIC = (
    "the errors are those of the rows that chose the columns, so new rows will do worse; "
    "for an honest figure, select inside each fold of a cross-validation"
)


@one_thread()
def predictive_least_squares(
    A: Any,
    b: Any,
    numtrials: int = 15,
    tolerance: float = 1e-10,
    samplesize: float = 0.55,
    seed: int = 0,
    intercept: bool = False,
    weights: Any = None,
) -> Selection:
    """Choose columns of `A` that predict `b`, and fit them by least squares.

    Each phase has `numtrials` trials, which fit the share `samplesize` of the rows and test on
    the rest. A standardised coefficient below `tolerance` times the largest is removed.
    """
    return select(observations_of(A, b, weights), numtrials, tolerance, samplesize, seed, intercept)


def select(
    sample: Observations,
    numtrials: int,
    tolerance: float,
    samplesize: float,
    seed: int,
    intercept: bool,
) -> Selection:
    """The caller limits the threads."""
    _check_options(numtrials, tolerance, samplesize, seed)
    intercept = flag(intercept)
    sample.require_rows(4, "selecting columns")
    table, centred, scale, constants = _standardised(sample, intercept)
    # A column of ones stands in for the intercept, so the trials see the others centred.
    constants = constants[:0] if intercept else constants[:1]
    sets = list(phases(centred if len(constants) else table, numtrials, samplesize, int(seed)))
    chosen = _search(table, len(table) - intercept, sets, constants)
    while True:
        fit = fit_sample(
            Observations(sample.values[:, chosen], sample.target, sample.weights), intercept
        )
        sizes = np.abs(fit.coefficients) * scale[chosen]
        if (is_kept := sizes > tolerance * sizes.max(initial=0.0)).all():
            break
        chosen = chosen[is_kept]
    empty = () if len(chosen) else ("no column predicts the target well enough to be kept",)
    selection = Selection(
        **{field.name: getattr(fit, field.name) for field in fields(Model)},
        numtrials=int(numtrials),
        tolerance=float(tolerance),
        samplesize=float(samplesize),
        seed=int(seed),
    )
    return replace(
        selection,
        columns=sample.places()[chosen],
        names=None if sample.names is None else tuple(sample.names[i] for i in chosen),
        levels=dict(sample.levels),
        width=sample.width,
        set_aside=np.array(sample.set_aside, int),
        notes=(*sample.notes, *empty, _OPTIMISTIC),
    )


def _check_options(numtrials: Any, tolerance: Any, samplesize: Any, seed: Any) -> None:
    trials = f"a whole number from 1 to {MOST_TRIALS:,}"
    for name, value, kind, fits, wanted in (
        ("numtrials", numtrials, Integral, lambda v: 1 <= v <= MOST_TRIALS, trials),
        ("tolerance", tolerance, Real, *REAL_OPTIONS["tolerance"]),
        ("samplesize", samplesize, Real, *REAL_OPTIONS["samplesize"]),
        ("seed", seed, Integral, lambda v: v >= 0, "a whole number, 0 or more"),
    ):
        if isinstance(value, bool) or not isinstance(value, kind) or not fits(value):
            raise InputError(f"{name} must be {wanted}, not {value!r:.40}")


def _standardised(sample: Observations, intercept: bool) -> tuple[Floats, Floats, Floats, Indices]:
    """Weighted [A | b] with unit columns, as fitted and centred; their lengths; the constants."""
    values = sample.values if isinstance(sample.values, np.ndarray) else sample.values.toarray()
    weights = np.ones(len(values)) if sample.weights is None else sample.weights
    weights = weights / weights.max()
    table, weights = np.column_stack([values, sample.target])[weights > 0], weights[weights > 0]
    unit = power_of_two(np.maximum(table.max(axis=0), -table.min(axis=0)))
    table /= unit
    probability = weights / weights.sum()
    centred = table - table[weights.argmax()]
    centred -= probability @ centred
    for part in (table, centred):
        part *= np.sqrt(probability)[:, None]
    size, spread = norms(table), norms(centred)
    is_constant = spread <= 2 * EPSILON * size
    centred /= np.where(is_constant, np.inf, spread)
    table /= np.where(size > 0, size, np.inf)
    constants = np.flatnonzero((is_constant & (size > 0))[:-1])
    if intercept:
        return centred, centred, spread * unit, constants
    return table, centred, size * unit, constants


def _search(table: Floats, rows: int, sets: list[tuple[Indices, float]], first: Indices) -> Indices:
    """Polish several of the phases' sets on all rows, and keep the best."""
    width = table.shape[1] - 1
    cost = sparse_cost(rows, width)
    sets = [(columns, error) for columns, error in sets if len(columns) < len(cost)]
    scores = [error * width ** (len(columns) / rows) for columns, error in sets]
    starts = {*range(0, len(sets), 3), int(np.argmin(scores))}
    if len(table) > width + 1:
        table = stack(table[start : start + 2048] for start in range(0, len(table), 2048))
    grown = Subset(table)
    candidates: list[tuple[float, int, Subset]] = []
    for columns in [first, *(sets[place][0] for place in sorted(starts, reverse=True))]:
        for column in sorted(set(columns.tolist()).difference(grown.chosen)):
            if len(grown.chosen) + 1 < len(cost):
                grown.add(column)
        subset = grown.fork()
        candidates.append((round(subset.polish(cost), 5), len(candidates), subset))
    best = min(candidates)[2]

    # With rows to spare, an F test tells whether the columns left out still hold many effects.
    spare, left_out = rows - len(grown.chosen), len(grown.chosen) - len(best.chosen)
    if width + 5 <= rows and left_out > 0:
        noise = grown.misfit / spare
        if fdtrc(left_out, spare, max(best.misfit - grown.misfit, 0) / left_out / noise) < 0.1:
            for _ in range(4):
                best.polish(dense_cost(rows, best.effects() / noise))
    return np.array(sorted(best.chosen), int)
