"""Refuses names that would send two results to one file, or to a file that cannot exist."""

from collections import Counter
from collections.abc import Iterator

from psgrun.common.errors import InputError, Span
from psgrun.functions.record import Curvature
from psgrun.problem import Problem

_LONGEST_STEM = 240  # bytes; file systems allow a name 255


class FileNames:
    def __init__(self) -> None:
        self._owners: dict[str, Span] = {}

    def claim(self, problem: Problem) -> None:
        # The other files of a problem have fixed prefixes, and so differ as its name does.
        _check_length(f"point_slack_constraints_{problem.name}", problem.span)
        for name, span in _named_objects(problem):
            stem = f"{name}_{problem.name}"
            _check_length(stem, span)
            if stem in self._owners:
                hint = f"the other comes from line {self._owners[stem].line}; rename one"
                raise InputError(f"two results would be written to {stem}.txt", span, hint)
            self._owners[stem] = span


def _check_length(stem: str, span: Span) -> None:
    if len(stem.encode()) > _LONGEST_STEM:
        message = f"the name of the result file {stem}.txt is too long"
        raise InputError(message, span, f"the limit is {_LONGEST_STEM} bytes before .txt")


def _named_objects(problem: Problem) -> Iterator[tuple[str, Span]]:
    for constraint in problem.constraints:
        if constraint.terms[0].call.function.vector:
            for prefix in ("vector", "vector_slack", "vector_dual"):
                yield f"{prefix}_{constraint.name}", constraint.span
    for matrix in problem.matrices:
        yield matrix.name, problem.span
    if calls := {call.label: call for call in problem.values if call.function.vector}.values():
        names = ["value" if c.function.curvature is Curvature.LINEAR else c.name for c in calls]
        counts, seen = Counter(names), Counter[str]()
        for name, call in zip(names, calls, strict=True):
            seen[name] += 1
            yield f"vector_{name}" + f"_{seen[name]}" * (counts[name] > 1), call.span
