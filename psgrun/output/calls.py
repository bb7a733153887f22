"""The calls of a problem, and the rows that each of them sees."""

from enum import StrEnum

from psgrun.data.fold import Fold
from psgrun.functions.record import Call
from psgrun.functions.scenarios import folds_in
from psgrun.language.syntax import Step
from psgrun.problem import Problem


class Part(StrEnum):
    IN_SAMPLE = "in_sample"
    HELD_OUT = "held_out"
    OTHER = "other"  # on neither part of the split, or on both


def fold_step(problem: Problem) -> Step | None:
    """The innermost pass of a cross-validation or walk forward that the problem lies in."""
    return problem.split.step if problem.split else None


def sample_of(call: Call, step: Step) -> tuple[Part, Fold | None]:
    """Which part of the step's split the call is on, and its fold of that part's rows."""
    folds = {label: fold for fold in folds_in(call) for label, _ in fold.lineage}
    fit, held_out = folds.get(step.fit), folds.get(step.held_out)
    if fit and not held_out:
        return Part.IN_SAMPLE, fit
    if held_out and not fit:
        return Part.HELD_OUT, held_out
    return Part.OTHER, None
