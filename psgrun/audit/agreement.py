"""Whether reported values are the recomputed ones, up to rounding and in any units.

Another platform or release may sum in another order. That changes the last digits of most values,
and all digits of one that is 0 but for rounding.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from psgrun.data.objects import Point
from psgrun.evaluation.values import result_at
from psgrun.functions.record import Call
from psgrun.functions.scenarios import folds_in
from psgrun.problem import Problem
from psgrun.result import Result

_OF_VALUE = 1e-9
_OF_POINT = 1e-11
_OF_SUMMANDS = 1e-15

_OBJECTIVE = "the objective"


def mismatches(
    problem: Problem, points: Mapping[str, Point], reported: Result, found: Result
) -> Iterator[str]:
    """`found` is the problem at the reported point."""
    claimed, true = _numbers(reported), _numbers(found)
    doubtful = [key for key in true if not _agree(claimed.get(key), true[key], 0.0)]
    if doubtful:
        sway, noise = _sway(problem, points, found), _noise(problem, found)
        for key in doubtful:
            if _agree(claimed.get(key), true[key], sway.get(key, 0.0) + noise.get(key, 0.0)):
                continue
            if isinstance(true[key], float) and isinstance(claimed.get(key), float):
                yield f"{key} is {true[key]:.12g}, not {claimed[key]:.12g},"
            else:
                yield f"{key} differs"
    yield from (f"{key} has no value" for key in claimed if key not in true)


def figures_agree(claimed: np.ndarray, true: np.ndarray, size: float) -> bool:
    """For figures that come from numbers of up to that size. NaN stands for a blank."""
    return claimed.shape == true.shape and np.allclose(
        claimed, true, _OF_VALUE, _OF_POINT * size, equal_nan=True
    )


def _numbers(result: Result) -> dict[str, Any]:
    """All that can be computed at a point, which leaves out duals and the gap."""
    numbers: dict[str, Any] = {_OBJECTIVE: result.objective, **result.functions}
    for name, constraint in result.constraints.items():
        numbers |= {name: constraint.value, f"the slack of {name}": constraint.slack}
    duals = {f"vector_dual_{name}" for name in result.constraints}
    return numbers | {name: v for name, v in result.vectors.items() if name not in duals}


def _agree(claimed: Any, true: Any, leeway: float) -> bool:
    if claimed is None or np.shape(claimed) != np.shape(true):
        return False
    return np.array_equal(claimed, true) or np.allclose(claimed, true, _OF_VALUE, leeway)


def _sway(problem: Problem, points: Mapping[str, Point], found: Result) -> dict[str, float]:
    """How far each value moves with the point's last digits."""
    true, sway = _numbers(found), dict[str, float]()
    shifts = np.random.default_rng(0).uniform(-_OF_POINT, _OF_POINT, (3, len(found.variables)))
    for shift in shifts:
        nearby = result_at(problem, points, np.multiply(found.coordinates, 1 + shift))  # type: ignore[arg-type]
        for key, value in _numbers(nearby).items():
            if value is not None:
                with np.errstate(invalid="ignore"):  # the slack of a row without bounds is -inf
                    moved = np.nan_to_num(np.abs(value - true[key]))
                sway[key] = max(sway.get(key, 0.0), float(np.max(moved)))
    return sway


def _noise(problem: Problem, found: Result) -> dict[str, float]:
    """What rounding can leave of rows that cancel, as in the mean of centred data."""
    noise = {call.label: _OF_SUMMANDS * _largest_loss(call, found) for call in problem.calls}
    for name, terms in [
        (_OBJECTIVE, problem.objective),
        *((c.name, c.terms) for c in problem.constraints),
    ]:
        total = sum(abs(term.coefficient) * noise[term.call.label] for term in terms)
        noise |= {name: total, f"the slack of {name}": total}
    return noise


def _largest_loss(call: Call, found: Result) -> float:
    assert found.coordinates is not None
    largest, point = 0.0, dict(zip(found.components, found.coordinates, strict=True))
    for fold in folds_in(call):
        sizes = np.array([abs(point.get(name, 0.0)) for name in fold.columns])
        rows = abs(fold.pick(fold.matrix.values)) @ sizes + np.abs(fold.benchmark())
        largest = max(largest, float(rows.max()))
    return largest
