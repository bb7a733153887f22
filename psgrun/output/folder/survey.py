"""What a folder holds before a run writes there, and whether the run may. Changes nothing."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from psgrun.common.errors import InputError
from psgrun.common.files import cannot_write
from psgrun.output.folder.entry import Entry
from psgrun.output.folder.layout import tuning_file, writer_of
from psgrun.output.folder.manifest import (
    HELD_OUT,
    JOURNAL,
    MANIFEST,
    POINTS,
    SUMMARY,
    NewerFormatError,
    check_format,
    damage_reported,
    read_manifest,
)
from psgrun.plan import Plan
from psgrun.readers.formats import SUFFIXES

_ELSEWHERE = "Choose another folder with --out."


@dataclass
class Survey:
    names: set[str]  # all that the folder holds
    inputs: set[str] = field(default_factory=set)  # those that are inputs, by whatever route
    entries: dict[str, Entry] = field(default_factory=dict)  # of the earlier run, by problem
    listed: dict[str, set[str]] = field(default_factory=dict)  # its files, with their digests
    has_manifest: bool = False  # one that could be read


def survey(plan: Plan, folder: Path, resume: bool, other_inputs: Iterable[Path] = ()) -> Survey:
    """Raises InputError if the run would harm an input, or a file in a folder of the user's."""
    try:
        found = Survey(set(os.listdir(folder)))
    except FileNotFoundError:
        return Survey(set())
    except OSError as error:
        raise cannot_write(folder, error) from None
    _read_earlier_run(folder, found, resume)
    inputs = {_identity(path) for path in (*plan.input_files, *other_inputs)} - {None}
    found.inputs = {name for name in found.names if _identity(folder / name) in inputs}

    statement = _identity(plan.file) if plan.file else None
    for name in found.inputs & found.listed.keys():
        if _identity(folder / name) == statement:
            message = f"{folder / name} is part of the study there, which this run would replace"
            raise InputError(message, hint=_ELSEWHERE)

    problems = {problem.name: problem for problem in plan.problems}
    tables = {MANIFEST, SUMMARY, POINTS, *[HELD_OUT] * any(p.split for p in plan.problems)}
    tables |= {tuning_file(problem.name) for problem in plan.problems if problem.tuning}
    is_users = not resume and not found.names & {MANIFEST, JOURNAL}
    for name in sorted(found.names if is_users else found.inputs):
        stem, suffix = os.path.splitext(name.lower())
        # An input in another format counts too: a second file of its name would make it ambiguous.
        clashes = suffix == ".txt" or (name in found.inputs and suffix in SUFFIXES)
        if name.lower() in tables or (clashes and writer_of(stem, problems)):
            if name not in found.inputs:
                raise InputError(
                    f"{folder / name} is in the way of a result, and no study there lists it",
                    hint="Move it, or choose another folder with --out.",
                )
            if stem not in problems:  # a statement of that name is spared, and the run goes on
                message = f"{folder / name} is an input, and a result would take its name"
                raise InputError(message, hint=_ELSEWHERE)
    return found


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for all names of one file: links, and other letter case where that is ignored."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _read_earlier_run(folder: Path, found: Survey, resume: bool) -> None:
    if MANIFEST in found.names:
        try:
            manifest = read_manifest(folder)
            with damage_reported(folder / MANIFEST):
                for entry in [manifest, *manifest["problems"]]:
                    _note_entry(entry, found)
            found.has_manifest = True
        except InputError as error:
            if isinstance(error, NewerFormatError) or not resume:
                raise InputError(error.message, error.span, error.hint or _ELSEWHERE) from None
    with suppress(OSError), damage_reported(folder / JOURNAL):
        for entry in _journal_entries(folder / JOURNAL):
            _note_entry(entry, found)


def _journal_entries(path: Path) -> Iterator[Entry]:
    for line in path.read_bytes().splitlines():
        try:
            entry = json.loads(line)
        except ValueError:
            return  # the run was killed, or the disk filled, in the middle of this line
        if "format" in entry:
            check_format(entry, path)
        else:
            yield entry


def _note_entry(entry: Entry, found: Survey) -> None:
    for name, digest in entry["files"].items():
        if name in found.names:  # so never a path that leads out of the folder
            found.listed.setdefault(name, set()).add(digest)
    if "name" in entry:
        found.entries[entry["name"]] = entry
