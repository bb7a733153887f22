"""Linear regression with standard errors and leave-one-out errors."""

import math
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError
from psgrun.common.wording import counted, listed
from psgrun.linalg.extended_precision import power_of_two
from psgrun.linalg.factors import RowFactors
from psgrun.linalg.leverage import influence
from psgrun.linalg.moments import norms
from psgrun.regression.inputs import observations_of
from psgrun.regression.models import LinearFit
from psgrun.regression.observations import Observations
from psgrun.regression.significance import r_squared

_DEFECTIVE = 1e-15  # 1 - leverage: below this, the leverage is 1 in double precision
_NEARLY_DEFECTIVE = 1e-3
_FEW_ROWS = 200  # up to here every fit is refined, so that round answers come out round


@one_thread()
def linear_regression(A: Any, b: Any, intercept: bool = True, weights: Any = None) -> LinearFit:
    """Minimise the sum of `weights * (b - A @ coefficients - intercept) ** 2`.

    `A` is an array, a SciPy sparse array or a DataFrame. Bad input raises InputError.
    """
    return fit_sample(observations_of(A, b, weights), intercept)


@np.errstate(over="ignore", invalid="ignore")
def fit_sample(sample: Observations, intercept: bool) -> LinearFit:
    """The caller limits the threads."""
    intercept = flag(intercept)
    count, length = sample.require_rows(2, "a regression"), len(sample.target)
    factors = RowFactors(sample.values, sample.target, sample.weights, shared=False)
    rows = factors.rows
    solution = factors.solution(((0, length),), intercept, 2e-14 if length > _FEW_ROWS else 0.0)
    weights = np.ones(length) if rows.weights is None else rows.weights
    probability = weights / weights.sum()
    found = influence(rows, solution, probability)

    basis = solution.basis
    rank = len(basis.columns) + intercept
    freedom = count - rank
    # The first column holds the estimates, and the others a square root of their covariance.
    table = solution.words[0, :-1, None]
    mean_square = float(probability @ found.residuals**2)
    if freedom > 0:
        table = np.concatenate([table, found.root * math.sqrt(mean_square / freedom)], axis=1)
    shared = basis.share(table[1:], basis.scale)
    constant, residuals, used = table[0], found.residuals * rows.unit[-1], weights > 0
    if len(basis.others):
        change = shared.copy()
        change[basis.columns] -= table[1:]
        centre = solution.moments.mean * intercept
        constant = constant - centre[:-1] @ change
        # Rows of weight 0 need not obey the dependence, so sharing changes their fitted values.
        idle = np.flatnonzero(~used)
        for start in range(0, len(idle), rows.chunk_rows):
            chunk = idle[start : start + rows.chunk_rows]
            residuals[chunk] -= rows.read(chunk, centre)[:, 1:-1] @ change[:, 0] * rows.unit[-1]
    table = np.concatenate(
        [shared * (rows.unit[-1] / rows.unit[:-1, None]), [constant * rows.unit[-1]]]
    )
    estimates, root = table[:, 0] + 0.0, table[: len(table) - (not intercept), 1:]

    is_defective = used & ((found.slack < _DEFECTIVE) | (freedom <= 0))
    loo = residuals / np.where(is_defective, np.nan, found.slack) if freedom > 0 else None
    covariance = root @ root.T if freedom > 0 else None
    if not np.isfinite(table).all() or (covariance is not None and np.isinf(covariance).any()):
        raise InputError("the fit is too large for floating-point numbers: change the units")
    errors = _errors(residuals, sample.target, used)
    loo_errors = [None] * 3 if loo is None else _errors(loo, sample.target, used & ~is_defective)
    places, dependent = sample.places(), basis.dependent()
    notes = _notes(sample, dependent, rank, freedom, is_defective, found.slack)
    return LinearFit(
        columns=places,
        names=sample.names,
        coefficients=estimates[:-1],
        intercept=float(estimates[-1]),
        has_intercept=intercept,
        width=sample.width,
        set_aside=np.array(sample.set_aside, int),
        levels=dict(sample.levels),
        rank=rank,
        residuals=residuals,
        rms_error=errors[0],
        mean_abs_error=errors[1],
        mean_rel_error=errors[2],
        r_squared=r_squared(solution, mean_square, intercept),
        notes=(*sample.notes, *notes),
        standard_errors=_lengths(root.T) if freedom > 0 else None,
        covariance=covariance,
        degrees_of_freedom=max(freedom, 0),
        dependent_columns=places[dependent],
        loo_residuals=loo,
        loo_rms_error=loo_errors[0],
        loo_mean_abs_error=loo_errors[1],
        loo_mean_rel_error=loo_errors[2],
        defective_rows=is_defective.nonzero()[0],
    )


def flag(intercept: Any) -> bool:
    if not isinstance(intercept, int | np.bool_ | np.integer) or intercept not in (0, 1):
        raise InputError(f"intercept must be True or False, not {type(intercept).__name__}")
    return bool(intercept)


def _errors(residuals: Floats, target: Floats, used: Any) -> list[Any]:
    """Root mean square, mean absolute and mean relative error."""
    if not used.all():
        residuals, target = residuals[used], target[used]
    sizes, count = np.abs(residuals), len(residuals)
    rms, mean = _lengths(sizes[:, None])[0] / math.sqrt(count), sizes.sum() / count
    if not target.all():
        sizes, target = sizes[target != 0], target[target != 0]
    relative = (sizes / np.abs(target)).sum() / len(target) if len(target) else np.nan
    return [float(rms), float(mean), float(relative) if math.isfinite(relative) else None]


def _lengths(table: Floats) -> Floats:
    """The length of each column, whatever its units."""
    unit = power_of_two(np.abs(table).max(axis=0, initial=0.0))
    return norms(table / unit) * unit


def _notes(
    sample: Observations,
    dependent: Indices,
    rank: int,
    freedom: int,
    is_defective: Any,
    slack: Floats,
) -> list[str]:
    notes = []
    if len(dependent):
        names = sample.names
        which = listed(names[i] for i in dependent) if names else _numbered(dependent)
        notes.append(
            f"the rank is only {rank}, so the fit is on the principal components; "
            f"constant or linearly dependent columns: {which}"
        )
    if freedom <= 0:
        return [
            *notes,
            "no degree of freedom is left: the fit passes through every row, "
            "so there are no standard errors and no leave-one-out errors",
        ]
    if is_defective.any():
        notes.append(
            "left out of the leave-one-out errors for having leverage 1: "
            + _rows(is_defective, sample)
        )
    if (is_near := (slack < _NEARLY_DEFECTIVE) & ~is_defective).any():
        notes.append(
            "the leave-one-out errors may be dominated by rows of leverage near 1: "
            + _rows(is_near, sample)
        )
    return notes


def _rows(flags: Any, sample: Observations) -> str:
    rows, first = np.flatnonzero(flags) if sample.rows is None else sample.rows[flags], sample.first
    return f"row{'s' * (len(rows) > 1)} {_numbered(rows + first)} (counted from {first})"


def _numbered(indices: Indices, most: int = 20) -> str:
    more = f" and {counted(len(indices) - most, 'other')}" if len(indices) > most else ""
    return ", ".join(map(str, indices[:most])) + more
