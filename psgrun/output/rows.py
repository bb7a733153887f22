"""Each problem's place in the study: plain records, from which tables and charts are made."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from psgrun.functions.record import Call
from psgrun.output.calls import Sample, calls_of, fold_step, sample_of
from psgrun.problem import Earlier, Problem, Sense
from psgrun.result import Result, Status


@dataclass(frozen=True, slots=True)
class Row:
    problem: str
    status: Status
    objective: float | None
    cycle: Mapping[str, str]  # the text put in for each cycle name
    values: Mapping[str, float | None]  # by column: each function as the statement wrote it
    model: str  # the problems, one per pass, that chose the points: "problem_fit_*"
    own_point: bool  # False if it only evaluates its model's point
    setting: Sequence[str]  # the cycle names that do not belong to the split
    fold: int | None
    # In a fold, by column: the name under which its in-sample and held-out values meet, and which
    roles: Mapping[str, tuple[str, Sample]]


def rows_of(problems: Sequence[Problem], results: Sequence[Result]) -> list[Row]:
    fitters = _fitters(problems)
    models = _model_names(problems)
    rows = []
    for problem, result in zip(problems, results, strict=True):
        step = fold_step(problem)
        columns = _columns(problem)
        fitter = fitters[problem.name]
        roles = {}
        if step:
            for column, call in columns.items():
                sample, fold = sample_of(call, step)
                names = step.names[:2] if fold else ()
                roles[column] = (
                    _shape(call, column, names, fold.matrix.name if fold else ""),
                    sample,
                )
        rows.append(
            Row(
                problem.name,
                result.status,
                result.objective,
                {n: item for s in problem.steps for n, item in zip(s.names, s.items, strict=False)},
                {column: result.functions.get(call.label) for column, call in columns.items()},
                models[fitter.span.line],
                fitter is problem,
                [name for other in problem.steps if other is not step for name in other.names],
                step.fold if step else None,
                roles,
            )
        )
    return rows


def _columns(problem: Problem) -> dict[str, Call]:
    """Calls that were written alike, as a function set's members may be, are numbered."""
    alike: dict[str, dict[str, Call]] = defaultdict(dict)
    for call in calls_of(problem):
        if not call.function.vector:
            alike[call.written].setdefault(call.label, call)
    return {
        f"{written}[{number}]" if len(calls) > 1 else written: call
        for written, calls in alike.items()
        for number, call in enumerate(calls.values(), 1)
    }


def _shape(call: Call, column: str, parts: tuple[str, ...], matrix: str) -> str:
    """The column without the function's suffix, and with the matrix in place of its parts."""
    name = call.function.name
    if "(" not in column:  # a cycle name stood for the whole call
        column = call.label
    if column.startswith(name):
        column = name + column[column.index("(") :]
    return _without_parts(column, parts, matrix)


@lru_cache(maxsize=4096)
def _without_parts(text: str, parts: tuple[str, ...], matrix: str) -> str:
    if not parts:
        return text
    text = text.replace(f",{matrix}_knots_in)", ")")  # which the fit's own call need not name
    names = "|".join(map(re.escape, parts))
    spelled_out = rf"(?:cutout|takein)\([^(),]*,[^(),]*,{re.escape(matrix)}\)"
    return re.sub(rf"(?<=[(,])(?:{names}|{spelled_out})(?=[,)])", matrix, text)


def _fitters(problems: Sequence[Problem]) -> dict[str, Problem]:
    """For a calculate problem, the one of the same fold whose point it takes; else itself."""
    fitters: dict[str, Problem] = {}
    for problem in problems:
        fitters[problem.name] = problem
        if problem.sense is Sense.CALCULATE and isinstance(problem.point, Earlier):
            source = fitters[problem.point.problem]
            ours, theirs = fold_step(problem), fold_step(source)
            if ours and theirs:
                same_pass = ours.fit == theirs.fit
            else:
                same_pass = bool(problem.steps) and problem.steps == source.steps
            if same_pass:
                fitters[problem.name] = source
    return fitters


def _model_names(problems: Sequence[Problem]) -> dict[int, str]:
    """By the line of their head, what the names of its problems have in common."""
    by_line = defaultdict(list)
    for problem in problems:
        by_line[problem.span.line].append(problem.name)
    patterns = {line: _pattern(names) for line, names in by_line.items()}
    uses = Counter(patterns.values())
    return {line: p if uses[p] == 1 else f"{p} (line {line})" for line, p in patterns.items()}


def _pattern(names: list[str]) -> str:
    if len(names) == 1:
        return names[0]
    start = _common_start(names)
    end = _common_start([name[len(start) :][::-1] for name in names])[::-1]
    return f"{start}*{end}"


def _common_start(names: list[str]) -> str:
    """It never ends inside a number."""
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(min(names), max(names), strict=False))
    return "".join(letter for letter, _ in shared).rstrip("0123456789")
