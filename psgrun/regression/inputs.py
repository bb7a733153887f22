"""Users' arrays and DataFrames, checked."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.common.wording import counted
from psgrun.regression.observations import Observations, as_frame, is_pandas


def observations_of(A: Any, b: Any, weights: Any) -> Observations:
    A, b, weights = map(as_frame, (A, b, weights), ("A", "b", "weights"))
    notes: list[str] = []
    target = _in_order(_target(b, notes), ("b", b), [("A", A)])
    if is_pandas(A):
        from psgrun.regression.frames import frame_observations

        sample = frame_observations(A, target, weights is not None)
    else:
        sample = Observations(matrix_of(A), target)
    if weights is not None:
        given = _in_order(_vector(weights, "weights"), ("weights", weights), [("A", A), ("b", b)])
        sample = replace(sample, weights=given)
    if notes:
        sample = replace(sample, notes=(*sample.notes, *notes))
    rows, columns = sample.values.shape
    for name, vector in (("b", target), ("weights", sample.weights)):
        if vector is not None and len(vector) != rows:
            raise InputError(
                f"lengths differ: A has {counted(rows, 'row')} "
                f"but {name} has {counted(len(vector), 'value')}"
            )
    if not columns:
        raise InputError("A has no columns of numbers")
    if sample.weights is not None and (sample.weights < 0).any():
        row = int((sample.weights < 0).argmax())
        raise InputError(f"weights[{row}] is negative: {sample.weights[row]:g}")
    return sample


def _target(given: Any, notes: list[str]) -> Floats:
    """Numbers, or text with two values."""
    try:
        return _vector(given, "b")
    except InputError:
        from psgrun.regression.factors import two_classes

        cells = np.asarray(given, object)
        is_text = cells.shape[1:] in ((), (1,)) and any(isinstance(c, str) for c in cells.flat)
        if (
            not (is_text and cells.ndim)
            or (coded := two_classes(cells.ravel(), "b", notes)) is None
        ):
            raise
        return _vector(coded, "b")


def _in_order(values: Floats, given: tuple[str, Any], leaders: list[tuple[str, Any]]) -> Floats:
    """The values of a pandas object, in the order of the first of the others that is one too."""
    leader = next((one for one in leaders if is_pandas(one[1])), None)
    if leader is None or not is_pandas(given[1]):
        return values
    from psgrun.regression.frames import paired_rows

    rows = paired_rows(leader, given)
    return values if rows is None else values[rows]


def matrix_of(given: Any, row_width: int = 0) -> Any:
    """One dimension makes a column or, if it has `row_width` entries, a row."""
    if sparse.issparse(given):
        if given.ndim != 2 or given.dtype.kind not in "fiub":
            raise InputError("a sparse A must have two dimensions and hold real numbers")
        values = sparse.csr_array(given, dtype=float)
        for entry in np.flatnonzero(~np.isfinite(values.data))[:1]:
            place = [index[entry] for index in values.tocoo().coords]
            raise _not_finite("A", place, values.data[entry])
        return values
    values = _numbers(given, "A")
    if values.ndim == 1:
        values = values[None] if row_width > 1 and len(values) == row_width else values[:, None]
    if values.ndim != 2:
        raise InputError(f"A must have rows and columns, but its shape is {values.shape}")
    return values


def _vector(given: Any, name: str) -> Floats:
    values = _numbers(given, name)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise InputError(f"{name} must have one value for each row, but has shape {values.shape}")
    return values.ravel()


def _numbers(given: Any, name: str) -> Floats:
    if given is None:
        raise InputError(f"{name} is None, not an array of numbers")
    if np.ma.isMaskedArray(given) and np.ma.is_masked(given):
        raise InputError(f"{name} has masked (missing) values")
    try:
        values = np.asarray(given)
        if values.dtype.kind in "cmMV":
            raise InputError(f"{name} holds {values.dtype} values, not real numbers")
        values = values.astype(float, copy=False)
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from None
    if not values.flags.forc:
        values = values.copy(order="K")
    flat = values.ravel(order="K")
    with np.errstate(all="ignore"):
        if not np.isfinite(flat @ flat) and not (finite := np.isfinite(values)).all():
            place = np.unravel_index(finite.argmin(), values.shape)
            raise _not_finite(name, place, values[place])
    return values


def _not_finite(name: str, place: Any, value: Any) -> InputError:
    fault = "NaN (missing)" if np.isnan(value) else "infinite"
    return InputError(f"{name}[{', '.join(map(str, place))}] is {fault}; all values must be finite")
