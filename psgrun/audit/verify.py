"""Check a result folder without a solver: its hashes, and every value that it reports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from psgrun.audit.agreement import mismatches
from psgrun.audit.findings import record_differences
from psgrun.audit.saved import SavedStudy
from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError
from psgrun.data.dates import label_texts
from psgrun.data.objects import Point
from psgrun.evaluation.values import result_at
from psgrun.language.syntax import Sense
from psgrun.output.folder.layout import digest, result_files, tuning_file
from psgrun.output.folder.manifest import (
    MANIFEST,
    POINTS,
    SUMMARY,
    damage_reported,
    fold_rows,
    text_digest,
)
from psgrun.output.rows import Row
from psgrun.output.summary import points_table, summary_table
from psgrun.output.tabulation import Tabulation
from psgrun.plan import Data, Location, text_and_home
from psgrun.problem import Problem
from psgrun.result import Result, Status, best_trial, point_of


@dataclass(frozen=True)
class Verification:
    differences: tuple[str, ...]  # each starts with the file that differs
    problems: int
    files: int
    inputs: int
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.ok


def verify(folder: Location, data: Data = None) -> Verification:
    """Compare a study's files with its manifest, and its values with its inputs and points.

    `data` is needed only if the inputs have moved apart from the folder, or were in memory.
    """
    study = SavedStudy(Path(folder))
    damaged = {name: fault for name in study.files if (fault := study.fault_in(name))}
    differences = list(damaged.values())
    if text_digest(study.text) != study.statement.sha256:
        differences.append(f"{study.folder / MANIFEST}: the statement in it has changed")
    else:
        with one_thread():
            problems, faults = study.problems(data)
            differences += faults or _differences(study, problems, damaged)
    counts = len(study.entries), len(study.files), len(study.inputs)
    return Verification(tuple(differences), *counts, tuple(_statement_notes(study, data)))


def _statement_notes(study: SavedStudy, data: Data) -> Iterator[str]:
    """The manifest has its own copy, so the statement's file is free to move on."""
    path, data = study.statement.path, study.data_folder if data is None else data
    try:
        changed = path is not None and path.is_file() and text_and_home(path, data)[0] != study.text
    except InputError:
        changed = True
    if changed:
        yield f"{path} has changed since the run; the study was checked against its own copy"


def _differences(
    study: SavedStudy, problems: Sequence[Problem], damaged: Mapping[str, str]
) -> Iterator[str]:
    manifest = study.folder / MANIFEST
    if [problem.name for problem in problems] != list(study.entries):
        yield f"{manifest}: its problems are not those of its statement"
        return
    if fold_rows(problems) != study.folds:
        yield f"{manifest}: its folds' rows are not those that the statement selects"
    results: dict[str, Result] = {}
    for problem in problems:
        entry = study.entries[problem.name]
        if damaged.keys() & entry["files"].keys():
            continue
        try:
            result = results[problem.name] = study.result(problem.name)
            with damage_reported(manifest):
                files = result_files(result, problem.as_chosen(result.chosen).objective_name)
        except InputError:
            yield f"{manifest}: the entry of {problem.name} does not fit that problem's files"
            continue
        yield from _misprints(study, files)
        if all(name in results for name in problem.needs):
            points = {name: p for name in problem.needs if (p := point_of(results[name]))}
            solution = study.folder / f"solution_{problem.name}.txt"
            faults = (
                *_choice_faults(problem, result),
                *_faults(problem.as_chosen(result.chosen), points, result),
            )
            yield from (f"{solution}: {fault}" for fault in faults)
    if len(results) == len(problems):
        found = list(results.values())
        tabulation = Tabulation(problems, found)
        rows = tabulation.rows
        if list(map(_substance, rows)) != list(map(_substance, study.rows)):
            yield f"{study.folder / SUMMARY}: its values are not those of the solution files"
        tables = {SUMMARY: summary_table(study.rows).csv(), POINTS: points_table(found).csv()}
        yield from _misprints(study, {n: text for n, text in tables.items() if n not in damaged})
        yield from record_differences(study, problems, tabulation)


def _substance(row: Row) -> tuple[object, ...]:
    """A row without its headings, which a later release may word otherwise."""
    return row.fold, list(row.values.values()), [sample for _, sample in row.roles.values()]


def _misprints(study: SavedStudy, files: Mapping[str, str]) -> Iterator[str]:
    """Catches a file whose hash in the manifest was changed along with it."""
    for name, text in files.items():
        if digest(name, text.encode()) != study.files.get(name):
            yield f"{study.folder / name}: disagrees with {MANIFEST} and the point files"


def _choice_faults(problem: Problem, reported: Result) -> Iterator[str]:
    """The scores are taken as they stand: the inner folds' points are not kept."""
    tuning, trials, table = problem.tuning, reported.trials, tuning_file(problem.name)
    if not (trials or reported.chosen or (tuning and reported.coordinates is not None)):
        return
    listed = [tuple(trial.items.items()) for trial in trials]
    if not tuning or listed != [
        tuple(zip(tuning.names, c.items, strict=True)) for c in tuning.candidates
    ]:
        yield f"the candidates in {table} are not those of the statement"
        return
    best = best_trial(trials, tuning.sense is Sense.MAXIMIZE)
    if reported.chosen != ({} if best is None else trials[best].items):
        yield f"its choice is not the best candidate in {table}"


def _faults(problem: Problem, points: Mapping[str, Point], reported: Result) -> Iterator[str]:
    point = f"point_{problem.name}.txt"
    if reported.coordinates is None:
        if reported.status.succeeded:
            yield f"says {reported.status}, but there is no {point}"
        return
    if sorted(reported.components) != sorted(problem.variables):
        yield f"the variables in {point} are not the problem's"
        return
    named = dict(zip(reported.components, reported.coordinates, strict=True))
    coordinates = np.array([named[variable] for variable in problem.variables])
    found = result_at(problem, points, coordinates)
    solved = problem.sense is not Sense.CALCULATE and reported.status.succeeded
    if found.status != (Status.CALCULATED if solved else reported.status):
        yield f"says {reported.status}, but at {point} the problem is {found.status}"
    if found.objective is None:
        return
    for name in found.row_labels.keys() & reported.row_labels.keys():
        if label_texts(reported.row_labels[name]) != label_texts(found.row_labels[name]):
            yield f"the labels of {name} are not those of its rows"
    for mismatch in mismatches(problem, points, reported, found):
        yield f"{mismatch} at {point}"
