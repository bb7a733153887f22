"""Each problem's place in the study: plain records, from which tables and charts are made."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile

import numpy as np

from psgrun.data.dates import label_texts
from psgrun.data.fold import Fold
from psgrun.functions.record import Call
from psgrun.language.syntax import Sense, Step
from psgrun.output.calls import Part, fold_step, sample_of
from psgrun.problem import Earlier, Problem
from psgrun.result import Result, Status

Setting = tuple[tuple[str, str], ...]  # (cycle name, item)
Period = tuple[str, str]  # the first and last row's date, or else their numbers from 1


@dataclass(frozen=True, slots=True)
class Row:
    problem: str
    status: Status
    objective: float | None
    cycle: Mapping[str, str]  # the text put in for each cycle name
    values: Mapping[str, float | None]  # by column: each function as the statement wrote it
    model: str  # the problems, one per pass, that chose the points: "problem_fit_*"
    own_point: bool  # False if it only evaluates its model's point
    setting: Setting  # from the cycles other than the split
    fold: int | None
    # In a fold, by column: the name under which its in-sample and held-out values meet, and which
    roles: Mapping[str, tuple[str, Part]]
    fit_period: Period | None = None
    held_out_period: Period | None = None
    is_walk: bool = False
    is_final: bool = False  # the pass of a walk that holds nothing out, and so is no fold
    chosen: Mapping[str, str] = field(default_factory=dict)  # by `Tune:`; they are in `cycle` too


def rows_of(problems: Sequence[Problem], results: Sequence[Result]) -> list[Row]:
    fitters = _fitters(problems)
    models = _model_names(problems)
    rows = []
    for problem, result in zip(problems, results, strict=True):
        step, split = fold_step(problem), problem.split
        columns = columns_of(problem)
        fitter = fitters[problem.name]
        row = Row(
            problem.name,
            result.status,
            result.objective,
            cycle={**_bindings(problem.steps), **result.chosen},
            values={column: result.functions.get(call.label) for column, call in columns.items()},
            model=models[fitter.span.line],
            own_point=fitter is problem,
            setting=_setting(problem, step),
            fold=step.fold if step and not step.is_final else None,
            roles={column: _role(call, column, step) for column, call in columns.items() if step},
            fit_period=_period(split.fit) if split else None,
            held_out_period=_period(split.held_out) if split and split.held_out else None,
            is_walk=bool(step and step.trading),
            is_final=bool(step and step.is_final),
            chosen=result.chosen,
        )
        rows.append(row)
    return rows


def _period(fold: Fold) -> Period:
    ends = [fold.runs[0][0], fold.runs[-1][1] - 1]
    if fold.order is not None:
        ends = _ends_in_order(fold)
    if dates := fold.matrix.dates:
        labels = dates.labels[ends]
        first, last = label_texts(np.sort(labels) if dates.written is None else labels)
        return first, last
    return str(ends[0] + 1), str(ends[1] + 1)


def _ends_in_order(fold: Fold) -> list[int]:
    assert fold.order is not None
    parts = [fold.order[start:stop] for start, stop in fold.runs]
    return [min(int(part.min()) for part in parts), max(int(part.max()) for part in parts)]


def _bindings(steps: Iterable[Step]) -> dict[str, str]:
    """The name of a final pass's held-out part stands for nothing."""
    return {
        name: item
        for step in steps
        for name, item in zip(step.names, step.items, strict=False)
        if not (step.is_final and item == step.held_out)
    }


def _setting(problem: Problem, split: Step | None) -> Setting:
    """An inner cycle's items may hold the split's parts, which get their names back."""
    setting = _bindings(step for step in problem.steps if step is not split)
    for part, label in zip(split.names, (split.fit, split.held_out), strict=False) if split else ():
        setting = {name: item.replace(label, part) for name, item in setting.items()}
    return tuple(setting.items())


def columns_of(problem: Problem) -> dict[str, Call]:
    """Calls that were written alike, as a function set's members may be, are numbered."""
    alike: dict[str, dict[str, Call]] = defaultdict(dict)
    for call in problem.calls:
        if not call.function.vector:
            alike[call.written].setdefault(call.label, call)
    return {
        f"{written}[{number}]" if len(calls) > 1 else written: call
        for written, calls in alike.items()
        for number, call in enumerate(calls.values(), 1)
    }


def _role(call: Call, column: str, step: Step) -> tuple[str, Part]:
    """The column without the function's suffix, and with the matrix in place of its part."""
    sample, fold = sample_of(call, step)
    part = step.fit if sample is Part.IN_SAMPLE else step.held_out
    matrix = dict(fold.lineage)[part] if fold else ""
    if "(" not in column:  # a cycle name stood for the whole call
        column = call.label.replace(part, matrix) if fold else call.label
    if column.startswith(call.function.name):
        column = call.function.name + column[column.index("(") :]
    return _without_parts(column, step.names[:2], matrix) if fold else column, sample


@lru_cache(maxsize=4096)
def _without_parts(text: str, parts: tuple[str, ...], matrix: str) -> str:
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
