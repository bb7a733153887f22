"""What a solver's duals prove of a program, worked out again from the program's own numbers.

Each column's balance is judged against the terms that it is summed from. That ratio is the same
in any units, so a scale of our making can neither hide a cost nor invent a conflict.
"""

from typing import Any, NamedTuple

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.answer import Answer
from psgrun.solve.conic.program import ConicProgram


class Oversight(NamedTuple):
    """What a solver overlooked, because some slopes lay under its tolerance."""

    gain: float = 0.0  # how much further the objective may fall
    slope: float = 0.0  # the largest of those slopes


def reduced_costs(form: ConicProgram, answer: Answer, least: Floats | float) -> Oversight:
    """The duals bound the objective from below, but for this. Slopes under `least` are 0."""
    w, is_exact = answer.w, answer.is_vertex or answer.is_polished
    terms, size = np.abs(form.cost), 0.0
    if form.hessian is not None:
        terms = terms + abs(form.hessian) @ np.abs(w)
        size = np.abs(form.hessian.data).max(initial=0) * max(
            np.abs(w[form.hessian.indices]).max(initial=0), tol.NOTICEABLE
        )
    y = _pointing_at_bounds(answer.row_duals, form.row_lower, form.row_upper)
    z = (
        np.zeros(len(w))
        if is_exact
        else _pointing_at_bounds(answer.column_duals, form.lower, form.upper)
    )
    z = _with_cones(form, z, answer.column_duals)
    entries: Any = 1.0 if form.is_scaled else _largest_entries(form)
    # A dual's error goes with the largest force of any row. Cones leave an interior point rougher.
    share = tol.SOLVER if form.cones and not is_exact else tol.TIGHT
    # Redundant rows can have any duals at all, which must excuse nothing.
    force = min((np.abs(y) * entries).max(initial=0), tol.LARGE * terms.max(initial=0))
    noise = share * (force + size) / entries
    slopes = _imbalance(form, form.gradient(w) + z, terms + np.abs(z), y, tol.PROMISE, noise)
    slopes *= np.abs(slopes) > least
    if is_exact:  # no gap has been counted yet for rows that have a dual and are not tight
        rows = _room(-y * (np.abs(y) > noise), form.matrix @ w, form.row_lower, form.row_upper)
        room = _room(slopes, w, form.lower, form.upper)
        return _oversight(np.concatenate([slopes, y]), np.concatenate([room, rows]))
    # An interior point is never quite balanced, so only moves of its own size count against it.
    room = _room(slopes, w, form.lower, form.upper)
    return _oversight(slopes, np.minimum(room, np.abs(w).max(initial=1)))


def small_costs(form: ConicProgram, w: Floats, least: Floats | float) -> Oversight:
    """A search has no duals, so every cost that it can hardly have seen counts in full."""
    sizes, w = np.abs(form.cost), np.append(w, 0 * form.cost)[: len(form.cost)]
    unseen = sizes < max(tol.ALMOST, tol.NOISE / 10 * sizes.max(initial=0))
    slopes = form.cost * (unseen & (sizes > least))
    room = _room(slopes, w, form.lower, form.upper)
    return _oversight(slopes, np.minimum(room, tol.LARGE * np.abs(w).max(initial=1)))


def farkas(form: ConicProgram, answer: Answer) -> tuple[Floats, Floats] | None:
    """Weights on rows and columns whose conditions add up to 0 <= -1, if the answer has such."""
    if answer.row_duals is None or not np.isfinite(answer.row_duals).all():
        return None
    y = _pointing_at_bounds(answer.row_duals, form.row_lower, form.row_upper)
    z, largest = (
        _with_cones(form, np.zeros(len(form.cost)), answer.column_duals),
        np.abs(y).max(initial=0),
    )
    if not answer.is_vertex:  # an interior point has some weight on every row
        noise = tol.SOLVER * largest
        return _refutation(form, y * (np.abs(y) > noise), z, tol.PROMISE, noise)
    weights = y * (np.abs(y) > tol.ROUNDING * largest), y  # a tiny one may or may not be rounding
    return next(
        filter(None, (_refutation(form, each, z, tol.TIGHT, 0.0) for each in weights)), None
    )


def _refutation(
    form: ConicProgram, y: Floats, z: Floats, share: float, noise: float
) -> tuple[Floats, Floats] | None:
    z = -_imbalance(form, z, np.abs(z), y, share, noise)
    duals = np.append(y, z)
    lower, upper = form.all_bounds()
    parts = (duals * np.where(duals > 0, upper, lower))[duals != 0]
    margin = -parts.sum()
    return (y / margin, z / margin) if margin > tol.ROUNDING * np.abs(parts).sum() else None


def _largest_entries(form: ConicProgram) -> Floats:
    largest = abs(form.matrix).max(axis=1).toarray()
    return np.where(largest > 0, largest, 1.0)


def _pointing_at_bounds(duals: Floats, lower: Floats, upper: Floats) -> Floats:
    return np.where(np.isfinite(np.where(duals > 0, upper, lower)), duals, 0.0)


def _with_cones(form: ConicProgram, z: Floats, given: Floats) -> Floats:
    for cone in form.cones:
        z[cone.columns] = given[cone.columns]
    return z


def _imbalance(
    form: ConicProgram, rest: Floats, terms: Floats, y: Floats, share: float, noise: Any
) -> Floats:
    """`rest + A' y`, without what that share of its terms or noise in y can explain."""
    matrix, count = form.matrix, len(rest)
    lengths = matrix.indptr[1:] - matrix.indptr[:-1]
    total = rest + np.bincount(matrix.indices, matrix.data * y.repeat(lengths), count)
    doubt = np.abs(matrix.data) * (share * np.abs(y) + noise).repeat(lengths)
    return total * (np.abs(total) > share * terms + np.bincount(matrix.indices, doubt, count))


def _room(slopes: Floats, values: Floats, lower: Floats, upper: Floats) -> Floats:
    """How far each value can go downhill."""
    room = np.where(slopes > 0, values - lower, upper - values)
    return np.where((room > tol.SOLVER) & (slopes != 0), room, 0.0)


def _oversight(slopes: Floats, room: Floats) -> Oversight:
    if not np.count_nonzero(room):
        return Oversight()
    sizes = np.abs(slopes[room > 0])
    return Oversight(float(sizes @ room[room > 0]), float(sizes.max(initial=0)))
