"""PSG's own Python call, so that `import psgrun as psg` is the only edit to a script."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from psgrun.common.errors import InputError
from psgrun.data.names import BENCHMARK, PROBABILITY
from psgrun.data.objects import Matrix, Point, Vector
from psgrun.functions.rows import dense
from psgrun.output.folder.layout import constraint_points, solution_text
from psgrun.plan import check
from psgrun.problem import Problem
from psgrun.readers.store import MissingObjectError
from psgrun.result import Result
from psgrun.study import run

_STATEMENT = "problem_statement"


def psg_solver(
    problem: Mapping[str, Any], allow_external: bool = False, suppress_messages: bool = False
) -> dict[str, Any] | list[dict[str, Any]]:
    """Solve PSG's flat dict of `problem_statement` and data. Several problems give a list.

    Every object must be in the dict, whatever `allow_external` is. Bad input raises InputError.
    """
    if not isinstance(problem, Mapping) or _STATEMENT not in problem:
        raise InputError(f"psg_solver takes a dict with the key '{_STATEMENT}', and the data")
    try:
        plan = check(problem[_STATEMENT], problem)
    except MissingObjectError as error:
        hint = f"{error.hint} Every object must be in the dict: your variables are not searched."
        raise InputError(error.message, error.span, hint.strip()) from None
    answers = []
    for posed, result in zip(plan.problems, run(plan), strict=True):
        lines = (posed.text if len(plan.problems) > 1 else plan.text).splitlines()
        answers.append(answer := _answer(posed, result, lines, plan.seconds))
        for line in () if suppress_messages else answer.get("warnings", ()):
            print(f"{result.name}: {line}", file=sys.stderr)
    return answers[0] if len(answers) == 1 else answers


def _answer(problem: Problem, result: Result, lines: list[str], seconds: float) -> dict[str, Any]:
    name, output = result.name, solution_text(result, problem.objective_name, seconds).splitlines()
    answer: dict[str, Any] = {
        "problem_name": name,
        "solution_status": str(result.status),
        _STATEMENT: lines,
        "output": output,
    }
    if result.coordinates is not None:
        answer[f"point_{name}"] = [list(result.components), result.coordinates.copy()]
        for stem, numbers in constraint_points(result).items():
            answer[stem] = [list(numbers), np.array(list(numbers.values()))]
        answer |= {f"{stem}_{name}": values for stem, values in result.vectors.items()}
    answer |= {f"{m.name}_{name}": _pair(m) for m in problem.matrices}
    if remarks := [*result.notes, *result.conflicts]:
        answer["warnings"] = remarks
    return answer | {"log": [output[0], f"Solved by {result.solver or 'psgrun'}"]}


def psg_importfromtext(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The dict for `psg_solver`, from a statement's file and the data that it uses beside it."""
    plan = check(Path(path))
    problem = {"problem_name": Path(path).stem, _STATEMENT: plan.text.splitlines()}
    return problem | {name: _given(found) for name, found in plan.store.objects.items()}


def _given(found: Matrix | Point | Vector) -> Any:
    """In PSG's shape, unless that has no place for the object's dates, names or gaps."""
    if isinstance(found, Point):
        return [list(found.components), found.values]
    index = found.dates.labels if found.dates else found.row_names
    if isinstance(found, Vector):
        return found.values if index is None else pd.Series(found.values, index)
    names, cells = _pair(found)
    labels = {name: found.label(name) for name in found.labels}
    if np.array_equal(labels.get("id", ()), np.arange(1, found.row_count + 1)):
        del labels["id"]
    if index is None and not labels and not found.missing:
        return [names, cells]
    frame = pd.DataFrame(dense(cells), index, names)
    if found.missing:
        every = [*map(found.spelled, found.columns), BENCHMARK, PROBABILITY]
        frame = frame.mask(pd.DataFrame(found.missing.flags, frame.index, every)[names].to_numpy())
    return frame.assign(**{name: cells for name, cells in labels.items() if name})


def _pair(matrix: Matrix) -> list[Any]:
    special = {BENCHMARK: matrix.benchmark, PROBABILITY: matrix.probability}
    given = {name: column[:, None] for name, column in special.items() if column is not None}
    stack = sparse.hstack if sparse.issparse(matrix.values) else np.hstack
    return [[*map(matrix.spelled, matrix.columns), *given], stack([matrix.values, *given.values()])]
