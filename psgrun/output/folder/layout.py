"""A problem's files in PSG's layout."""

import csv
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.data.writing import matrix_text, point_text, vector_text
from psgrun.problem import Problem
from psgrun.result import Result, trials_table

# The point or vector that holds each field of a ConstraintValue has this in its name.
CONSTRAINT_PARTS = {"value": "", "slack": "slack_", "dual": "dual_"}

_TIMING = re.compile(rb"\nTiming:(?: \w+_time = \d+\.\d+,?){3}\n")


def given_files(problem: Problem) -> dict[str, str]:
    """The files that do not depend on solving."""
    files = {f"{m.name}_{problem.name}.txt": matrix_text(m) for m in problem.matrices}
    if problem.steps:
        files[f"{problem.name}.txt"] = problem.text.removesuffix("\n") + "\n"
    return files


def result_files(
    result: Result, objective_name: str, loading_seconds: float = 0.0
) -> dict[str, str]:
    """Text by file name. The solution file comes last, so that it points to nothing missing."""
    name = result.name
    files = {}
    if result.coordinates is not None:
        files[f"point_{name}.txt"] = point_text(result.components, result.coordinates)
        for stem, numbers in constraint_points(result).items():
            files[f"{stem}.txt"] = point_text(numbers, list(numbers.values()))
        for vector, values in result.vectors.items():
            files[f"{vector}_{name}.txt"] = vector_text(values, result.row_labels.get(vector))
    if result.trials:
        files[tuning_file(name)] = trials_table(result.trials).csv()
    files[f"solution_{name}.txt"] = solution_text(result, objective_name, loading_seconds)
    return files


def tuning_file(problem: str) -> str:
    return f"tuning_{problem}.csv"


def constraint_points(result: Result) -> dict[str, dict[str, float]]:
    """The scalar constraints' values, slacks and duals, by the name of their point."""
    points = {}
    for part, word in CONSTRAINT_PARTS.items():
        entries = {key: getattr(value, part) for key, value in result.constraints.items()}
        if numbers := {key: v for key, v in entries.items() if v is not None and is_number(v)}:
            points[f"point_{word}constraints_{result.name}"] = numbers
    return points


def solution_text(result: Result, objective_name: str, loading_seconds: float) -> str:
    lines = [
        f"Problem: {result.name}, solution_status = {result.status}",
        f"Timing: data_loading_time = {loading_seconds:.2f}, preprocessing_time = 0.00, "
        f"solving_time = {result.seconds:.2f}",
    ]
    if result.coordinates is not None:
        gap = "" if result.gap is None else f" [{_plain(result.gap)}]"
        lines.append(f"Variables: optimal_point = point_{result.name}")
        lines.append(f"Objective: {objective_name} = {_plain(result.objective or 0.0)}{gap}")
        for name, constraint in result.constraints.items():
            shown = f"vector_{name}"
            if is_number(constraint.value):
                shown = f"{constraint.value + 0.0: .12E} [{constraint.slack + 0.0: .12E}]"
            lines.append(f"Constraint: {name} = {shown}")
        for label, value in result.lines:
            shown = value if isinstance(value, str) else f"{value + 0.0: .12E}"
            lines.append(f"Function: {label} = {shown}")
    if result.chosen:
        lines.append(
            "Chosen: " + ", ".join(f"{name} = {item}" for name, item in result.chosen.items())
        )
    lines += [f"Note: {' '.join(note.splitlines())}" for note in result.notes]
    lines += [f"Conflict: {' '.join(conflict.splitlines())}" for conflict in result.conflicts]
    return "\n".join(lines) + "\n"


def _plain(number: float) -> str:
    """Twelve significant digits, with an exponent only if the number is very large or small."""
    return (
        f"{number + 0.0:#.12g}" if number == 0 or 1e-4 <= abs(number) < 1e11 else f"{number:.12E}"
    )


def is_number(value: float | Floats) -> bool:
    return not getattr(value, "ndim", 0)


def writer_of(stem: str, problems: Mapping[str, Problem]) -> Problem | None:
    """The problem that may write a file of this stem. Vectors' names are known only afterwards."""
    for start in re.finditer("problem_", stem):
        prefix, problem = stem[: start.start()], problems.get(stem[start.start() :])
        if problem is None:
            continue
        prefixes = [
            "solution_",
            "point_",
            *(f"{m.name}_" for one in problem.variants for m in one.matrices),
        ]
        prefixes += [f"point_{word}constraints_" for word in CONSTRAINT_PARTS.values()]
        if problem.steps:
            prefixes.append("")
        if prefix in prefixes or (
            prefix.startswith("vector_")
            and any(c.function.vector or c.function.own for c in problem.calls)
        ):
            return problem
    return None


def digest(name: str, content: bytes) -> str:
    """A file's SHA-256. That of a solution file leaves out its Timing line."""
    if name.startswith("solution_"):
        content = _TIMING.sub(b"\n", content, count=1)
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    if path.name.startswith("solution_"):
        return digest(path.name, path.read_bytes())
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_back(text: str) -> tuple[tuple[str, ...], Floats]:
    """The names and numbers of a point or vector file that we wrote ourselves."""
    rows = list(csv.reader(text.split("\n")[1:-1], delimiter="\t"))
    return tuple(name for name, _ in rows), np.array([float(value) for _, value in rows])
