"""The calls of a problem, and the rows that each of them sees."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from psgrun.data.fold import Fold
from psgrun.data.spline import Spline
from psgrun.functions.record import Call, Pairs, Scenarios
from psgrun.problem import Problem, Step


class Sample(StrEnum):
    IN_SAMPLE = "in_sample"
    HELD_OUT = "held_out"
    OTHER = "other"  # on neither part of the split, or on both


def calls_of(problem: Problem) -> list[Call]:
    """Those of the objective, then of the constraints, then of `Value:`."""
    terms = [*problem.objective, *(t for c in problem.constraints for t in c.terms)]
    return [*(term.call for term in terms), *problem.values]


def folds_of(call: Call) -> Iterator[Fold]:
    for argument in call.arguments:
        yield from _folds_in(argument)


def _folds_in(argument: Any) -> Iterator[Fold]:
    if isinstance(argument, Fold):
        yield argument
    elif isinstance(argument, Scenarios):
        yield from _folds_in(argument.source)
    elif isinstance(argument, Pairs):
        yield from _folds_in(argument.first)
        yield from _folds_in(argument.second)
    elif isinstance(argument, Spline):
        yield argument.data


def fold_step(problem: Problem) -> Step | None:
    """The innermost pass of a cross-validation or walk forward that the problem lies in."""
    return next((step for step in reversed(problem.steps) if step.fold is not None), None)


def sample_of(call: Call, step: Step) -> tuple[Sample, Fold | None]:
    """Which part of the step's split the call is on, and that part."""
    folds = {fold.label: fold for fold in folds_of(call)}
    fit, held_out = folds.get(step.fit), folds.get(step.held_out)
    if fit and not held_out:
        return Sample.IN_SAMPLE, fit
    if held_out and not fit:
        return Sample.HELD_OUT, held_out
    return Sample.OTHER, None
