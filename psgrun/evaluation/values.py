"""A problem's Result at a point. Every number in it is a NumPy value there, on all rows."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.common.arrays import Flags, Floats
from psgrun.common.wording import joined, listed
from psgrun.evaluation import recheck
from psgrun.evaluation.box import Points, bounds_of
from psgrun.evaluation.origins import with_origins
from psgrun.functions.evaluator import Evaluator, Variables, factored_matrices, splines_in
from psgrun.functions.families.linear import LINEARMULTI
from psgrun.functions.record import Call, Slot, UndefinedError
from psgrun.functions.scenarios import Scenarios, folds_in
from psgrun.language.syntax import Sense
from psgrun.problem import Earlier, Problem
from psgrun.result import ConstraintValue, Result, Status

_SMOOTHING = "constraint_for_smoothing_spline"
_ROUNDED_SUM = 1e-5  # what probabilities that were printed with six digits may be off by


def optimized_calls(problem: Problem) -> list[Call]:
    """The calls that decide the point."""
    if problem.sense is Sense.CALCULATE:
        return []
    sections = [problem.objective, *(c.terms for c in problem.constraints if c.is_bounded)]
    return [term.call for terms in sections for term in terms if term.coefficient]


def variables_for(problem: Problem) -> Variables:
    return Variables(problem.variables, factored_matrices(optimized_calls(problem)))


def result_at(problem: Problem, points: Points, coordinates: Floats) -> Result:
    """The status is `calculated`, `infeasible` if the point breaks something, or `failed`."""
    problem = with_origins(problem, points)
    with np.errstate(all="ignore"):
        return evaluate(
            problem, points, Evaluator(variables_for(problem), np.array(coordinates, float))
        )


def evaluate(
    problem: Problem, points: Points, at: Evaluator, duals: Mapping[str, Any] | None = None
) -> Result:
    """The problem must have been given its origins."""
    problem = _without_blank_ratios(problem, at)
    sections = [[term.call for term in problem.objective]]
    sections += [[term.call for term in constraint.terms] for constraint in problem.constraints]
    for call in (call for section in (*sections, problem.values) for call in section):
        if reason := _why_undefined(call, at):
            note = f"{call.label} has no value at the point: {reason}"
            return Result(problem.name, Status.FAILED, notes=(*problem.notes, note))
    constraints: dict[str, ConstraintValue] = {}
    vectors: dict[str, Floats] = {}
    shown: list[dict[str, Any]] = [
        {call.label: at.value(call) for call in calls} for calls in sections
    ]
    for constraint, lines in zip(problem.constraints, shown[1:], strict=True):
        value = sum(term.coefficient * at.value(term.call) for term in constraint.terms) + 0.0
        slack = recheck.slack(constraint, value) + 0.0
        dual = None if duals is None else duals.get(constraint.name, 0 * value) + 0.0
        if constraint.is_per_row:
            kinds = {"vector": value, "vector_slack": slack, "vector_dual": dual}
            vectors |= {
                f"{kind}_{constraint.name}": v for kind, v in kinds.items() if v is not None
            }
            lines[constraint.terms[0].call.label] = f"vector_{constraint.name}"
        else:
            value, slack, dual = float(value), float(slack), None if dual is None else float(dual)
        constraints[constraint.name] = ConstraintValue(value, slack, dual)
    if splines := splines_in(optimized_calls(problem)):
        roughness = max(spline.roughness(at.of(spline.columns)) for spline in splines)
        constraints[_SMOOTHING] = ConstraintValue(
            roughness, roughness, None if duals is None else 0.0
        )
    notes = [*problem.notes, *_point_notes(problem, points, at.x)]
    for call in reversed(problem.calls):  # of several alike, the first is reported
        if own := call.function.own:
            error = own.sum_error(call, at)
            constraints[own.sums] = ConstraintValue(error, error, None if duals is None else 0.0)
            vectors |= {f"vector_{name}": found for name, found in own.vectors(call, at).items()}
            note = f"the probabilities of {call.label} miss a sum of 1 by {error:.3g}"
            notes += [note] * (error > _ROUNDED_SUM)
    names = _vector_names(problem.values)
    vectors |= {
        names[call.label]: at.value(call) + 0.0 for call in problem.values if call.label in names
    }
    shown.append({call.label: names.get(call.label) or at.value(call) for call in problem.values})
    broken = tuple(_violations(problem, points, at))
    return Result(
        problem.name,
        Status.INFEASIBLE if broken else Status.CALCULATED,
        objective=float(recheck.total(problem.objective, at)),
        variables=problem.spelled,
        coordinates=at.x,
        lines=_lines(shown),
        constraints=constraints,
        vectors=vectors,
        notes=tuple(notes),
        conflicts=broken,
        row_labels=_row_labels(problem, names, vectors) if vectors else {},
    )


def _without_blank_ratios(problem: Problem, at: Evaluator) -> Problem:
    """A held-out part of one row has no Sharpe ratio, yet its point and the pooled ratio stand."""
    if problem.sense is Sense.CALCULATE and not problem.split:
        return problem
    ratios = (call for call in problem.values if call.function.slots[0] is Slot.CALL)
    reasons = {call: why for call in ratios if (why := _why_undefined(call, at))}
    if not reasons:
        return problem
    return replace(
        problem,
        values=tuple(call for call in problem.values if call not in reasons),
        notes=(
            *problem.notes,
            *(f"{c.written} is left blank: {why}" for c, why in reasons.items()),
        ),
    )


def _point_notes(problem: Problem, points: Points, x: Floats) -> Iterator[str]:
    if problem.unlisted:
        is_held = np.isin(problem.variables, problem.unlisted) & _is_nonzero(x)
        if names := joined([problem.spelled[place] for place in np.flatnonzero(is_held)]):
            yield f"held while missing (not listed) in some rows, where they count as 0: {names}"
    point = problem.point if problem.sense is Sense.CALCULATE else None
    point = points.get(point.problem) if isinstance(point, Earlier) else point
    if point and point.components != problem.variables:
        known = set(problem.variables)
        entries = zip(point.components, _is_nonzero(point.values), strict=True)
        if others := [name for name, is_nonzero in entries if is_nonzero and name not in known]:
            yield f"{point.name} is not 0 in {listed(others, 5)}, which no function here has"


def _is_nonzero(x: Floats) -> Flags:
    """But for what a solver leaves of 0."""
    return np.abs(x) > 1e-9 * np.abs(x[np.isfinite(x)]).max(initial=0)


def _row_labels(
    problem: Problem, names: Mapping[str, str], vectors: Mapping[str, Floats]
) -> dict[str, np.ndarray]:
    calls = {names[call.label]: call for call in problem.values if call.label in names}
    for constraint in problem.constraints:
        for kind in ("vector", "vector_slack", "vector_dual"):
            calls.setdefault(f"{kind}_{constraint.name}", constraint.terms[0].call)
    labels = {name: _labels_of(calls[name], problem) for name in vectors if name in calls}
    return {name: found for name, found in labels.items() if found is not None}


def _labels_of(call: Call, problem: Problem) -> np.ndarray | None:
    argument = call.arguments[0]
    if isinstance(argument, Call):  # a number per variable
        return np.array(problem.spelled, object)
    folds = folds_in(argument.members[0] if isinstance(argument, Scenarios) else argument)
    return folds[0].row_labels() if len(folds) == 1 else None


def _why_undefined(call: Call, at: Evaluator) -> str:
    try:
        value = at.value(call)
        is_finite = math.isfinite(value) if isinstance(value, float) else np.isfinite(value).all()
        return "" if is_finite else "it is too large for a number"
    except UndefinedError as error:
        return str(error)


def _vector_names(calls: tuple[Call, ...]) -> dict[str, str]:
    """By label: `vector_l_out`, or `vector_value` for `linearmulti`; numbered where repeated."""
    stems = {
        call.label: "vector_value" if call.function is LINEARMULTI else f"vector_{call.name}"
        for call in calls
        if call.function.vector
    }
    if not stems:
        return {}
    totals, seen, names = Counter(stems.values()), Counter[str](), {}
    for label, stem in stems.items():
        seen[stem] += 1
        names[label] = stem if totals[stem] == 1 else f"{stem}_{seen[stem]}"
    return names


def _lines(sections: list[dict[str, Any]]) -> tuple[tuple[str, float | str], ...]:
    """A number is shown once, in the last section that has it. Vectors are shown in each."""
    last = {label: number for number, section in enumerate(sections) for label in section}
    return tuple(
        (label, value if isinstance(value, str) else float(value) + 0.0)
        for number, section in enumerate(sections)
        for label, value in section.items()
        if isinstance(value, str) or last[label] == number
    )


def _violations(problem: Problem, points: Points, at: Evaluator) -> Iterator[str]:
    for constraint in problem.constraints:
        if recheck.excess(constraint, at) > recheck.TOLERANCE:
            over = recheck.slack(constraint, recheck.total(constraint.terms, at))
            where = ""
            if (
                constraint.is_per_row
                and constraint.terms[0].call.arguments[0].row_labels() is not None
            ):
                where = f", in row {constraint.row_name(int(np.argmax(over)))}"
            yield f"the point breaks {constraint.name} by {np.max(over):.6g}{where}"
    lower, upper = bounds_of(problem, points)
    outside = recheck.outside_box(at.x, lower, upper).nonzero()[0]
    if len(outside):
        over = np.maximum(lower - at.x, at.x - upper).max()
        names = joined([problem.spelled[variable] for variable in outside])
        yield f"the point breaks the bounds of {names} by up to {over:.6g}"
