"""The objective and constraints at a point, on all rows, and whether they hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.record import Curvature, Term
from psgrun.functions.usage import curvature_of
from psgrun.problem import Constraint

TOLERANCE = 1e-7  # relative, for feasibility and for the gap


def total(terms: Sequence[Term], at: Evaluator) -> Any:
    """The sum of the terms: a number, or for `linearmulti` an array."""
    return sum((term.coefficient * at.value(term.call) for term in terms if term.coefficient), 0.0)


def magnitude(terms: Sequence[Term], at: Evaluator) -> Any:
    """The size of what the terms are summed from, which is what rounding is relative to."""
    sizes = np.abs(at.x)
    if terms and terms[0].call.function.vector:
        fold = terms[0].call.arguments[0]
        parts = abs(fold.pick(fold.matrix.values)) @ np.abs(at.of(fold.columns))
        return abs(terms[0].coefficient) * (parts + np.abs(fold.benchmark()))
    return sum(abs(t.coefficient) * at.variables.magnitude(t.call, sizes) for t in terms)


def closeness(terms: Sequence[Term], at: Evaluator) -> float:
    """How large the losses are against the terms that they are summed from; 1 at most."""
    value = abs(total(terms, at) - at.variables.constant(terms))
    return float(min(value / (magnitude(terms, at) or np.inf), 1.0) ** (1 / degree(terms, at)))


def degree(terms: Sequence[Term], at: Evaluator) -> float:
    degrees = (max(e.degree for e in at.variables.extents(term.call)) for term in terms)
    return max(min(degrees, default=1.0), 1.0)


def slack(constraint: Constraint, value: Any) -> Any:
    return np.maximum(constraint.lower - value, value - constraint.upper)


def excess(constraint: Constraint, at: Evaluator) -> float:
    """By how much the constraint is broken, relative to its size; 0 if it holds."""
    return at.once(constraint, lambda: _excess(constraint, at))


def _excess(constraint: Constraint, at: Evaluator) -> float:
    value = total(constraint.terms, at)
    over = slack(constraint, value)
    if ((over <= 0) | (over < 1e-15 * abs(value))).all():  # as a budget misses by its rounding
        return 0.0
    size = magnitude(constraint.terms, at)
    # A constant earns no tolerance beyond its own rounding.
    constant = 0.0 if constraint.is_per_row else at.variables.constant(constraint.terms)
    value, over = value - constant, over - 1e-15 * abs(constant) - _noise(constraint, at)
    squares = all(t.call.function.squares for t in constraint.terms)
    if squares or constraint.terms[0].call.function.level_set:
        # A close fit, or a tiny probability, is far smaller than its parts and must still hold.
        size = TOLERANCE * size
    return float((over / np.maximum(np.maximum(abs(value), size), 1e-300)).max())


def _noise(constraint: Constraint, at: Evaluator) -> Any:
    """A linear row whose variables are all 0 has no size of its own, yet its bound may be
    0.1 + 0.2 - 0.3. So it may miss by the rounding of a usual variable at its least coefficient.
    """
    if any(curvature_of(term.call) is not Curvature.LINEAR for term in constraint.terms):
        return 0.0
    sizes = np.sort(np.abs(at.x[at.x != 0]))
    usual = 1e-12 * sizes[len(sizes) * 3 // 4] if len(sizes) else 0.0
    if not constraint.is_per_row:
        terms = ((t.coefficient, m) for t in constraint.terms for m in at.variables.extents(t.call))
        slopes = np.concatenate([abs(coefficient) * m.slopes for coefficient, m in terms])
        return usual * slopes[slopes > 0].min() if slopes.any() else 0.0
    (term,) = constraint.terms
    entries = sparse.csr_array(term.call.arguments[0].pick(term.call.arguments[0].matrix.values))
    least = np.full(entries.shape[0], np.inf)
    np.minimum.at(least, entries.tocoo().row, np.where(entries.data, np.abs(entries.data), np.inf))
    return usual * abs(term.coefficient) * np.where(least < np.inf, least, 1.0)


def outside_box(x: Floats, lower: Floats, upper: Floats) -> Any:
    return np.maximum(lower - x, x - upper) > TOLERANCE * np.abs(x)
