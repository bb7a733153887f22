"""The folder that a run writes into.

Each problem's entry goes into a journal before its files appear, so that whenever the run is
killed, every file of ours is on record. The manifest replaces the journal at the end.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from psgrun.common.errors import InputError
from psgrun.common.files import cannot_write, write_whole, writing_whole
from psgrun.data.objects import Point
from psgrun.output.folder.entry import Entry, entry_of, place_of, result_of
from psgrun.output.folder.findings import stored_findings
from psgrun.output.folder.fingerprint import Fingerprints, of_points
from psgrun.output.folder.layout import digest, file_digest, given_files, result_files
from psgrun.output.folder.lock import locked
from psgrun.output.folder.manifest import (
    FORMAT,
    FORMAT_VERSION,
    HELD_OUT,
    JOURNAL,
    MANIFEST,
    POINTS,
    REPORT,
    SUMMARY,
    as_json,
    manifest_text,
)
from psgrun.output.folder.survey import Survey, survey
from psgrun.output.summary import points_table, summary_table
from psgrun.output.tabulation import Tabulation
from psgrun.plan import Plan
from psgrun.problem import Problem
from psgrun.result import Result, Status

_DRAFT = ".psgrun.draft"
_WORTH_ANOTHER_TRY = (Status.FAILED, Status.NOT_RUN)


@contextmanager
def open_folder(
    plan: Plan, path: Path, resume: bool, other_inputs: Iterable[Path] = ()
) -> Iterator["Folder"]:
    """Lock the folder, and clear it of whatever an earlier run left that cannot be kept."""
    with locked(path):
        yield Folder(plan, path, survey(plan, path, resume, other_inputs), resume)


def _digests(files: Mapping[str, str]) -> dict[str, str]:
    return {name: digest(name, text.encode()) for name, text in files.items()}


class Folder:
    def __init__(self, plan: Plan, path: Path, found: Survey, resume: bool) -> None:
        self.notes: list[str] = []
        self._plan, self._path, self._draft = plan, path, path / _DRAFT
        self._spared = {name.lower() for name in found.inputs}
        self._written: set[str] = set()
        fingerprints = Fingerprints(plan.store)
        self._keys = {problem.name: fingerprints.of(problem) for problem in plan.problems}
        self._entries: dict[str, Entry] = {}

        ours = found.listed.keys() - found.inputs
        digests = {name: self._digest(name) for name in ours}
        intact = {name for name in ours if digests[name] in found.listed[name]}
        for name, entry in found.entries.items() if resume else ():
            if (
                entry.get("fingerprint") == self._keys.get(name, "")
                and entry.get("status") not in _WORTH_ANOTHER_TRY
                and entry["files"].items() <= digests.items()
            ):
                self._entries[name] = entry
        kept = {name for entry in self._entries.values() for name in entry["files"]}
        self._remove([*(intact - kept), _DRAFT])
        # What is left may be in the way later. Resuming mends the study's own damaged files.
        left = found.names - intact - (ours if resume else set())
        self._strangers = {name.lower(): name for name in left}

        head = {"format": FORMAT, "format_version": FORMAT_VERSION}
        lines = [as_json(entry) + "\n" for entry in (head, *self._entries.values())]
        write_whole(path / JOURNAL, "".join(lines), self._draft)
        if found.has_manifest:
            self._remove([MANIFEST])
        if REPORT in found.names and len(self._entries) < len(plan.problems):
            self.notes.append(f"{path / REPORT} is not of this run; 'psgrun report' renews it")

    def recall(self, problem: Problem, points: Mapping[str, Point]) -> Result | None:
        """The earlier run's result, if the points that it started from are unchanged too."""
        entry = self._entries.get(problem.name)
        if entry is None:
            return None
        with suppress(LookupError, TypeError, ValueError, AttributeError, OSError):
            if entry["upstream"] == of_points(points):
                result = result_of(entry, lambda name: (self._path / name).read_text("utf-8"))
                if _digests(self._files(problem, result)) == entry["files"]:
                    self._written.update(entry["files"])
                    # The problem's own names know which of them a DataFrame has as integers.
                    names = problem.spelled if result.variables else ()
                    return replace(result, variables=names)
        self._remove(self._entries.pop(problem.name)["files"])
        return None

    def record(self, problem: Problem, points: Mapping[str, Point], result: Result) -> None:
        entry = entry_of(result)
        entry |= {"fingerprint": self._keys[problem.name], "upstream": of_points(points)}
        self._entries[problem.name] = self._write(self._files(problem, result), entry)

    def finish(self, found: Tabulation) -> None:
        rows, record = found.rows, found.record
        tables = {SUMMARY: summary_table(rows).csv(), POINTS: points_table(found.results).csv()}
        digests = self._write(tables, {})["files"]
        if record.tracks:
            digests[HELD_OUT] = self._stream(HELD_OUT, record.csv())
        entries = [self._entries[row.problem] | {"summary": place_of(row)} for row in rows]
        held_out = stored_findings(found.findings, record.tracks)
        self._put(MANIFEST, manifest_text(self._plan, self._path, entries, digests, held_out))
        self._remove([JOURNAL])

    def _files(self, problem: Problem, result: Result) -> dict[str, str]:
        problem = problem.as_chosen(result.chosen)
        files = given_files(problem)
        if (name := f"{problem.name}.txt") in files and name in self._spared:
            del files[name]
            self.notes.append(f"{self._path / name} is an input, so it was not written anew")
        return files | result_files(result, problem.objective_name, self._plan.seconds)

    def _write(self, files: Mapping[str, str], entry: Entry) -> Entry:
        entry["files"] = _digests(files)
        self._announce(entry)
        for name, text in files.items():
            self._put(name, text)
        return entry

    def _stream(self, name: str, pieces: Iterable[bytes]) -> str:
        """Write a table that is never whole in memory, and return its digest."""
        content = hashlib.sha256()
        with writing_whole(self._path / name, self._draft) as file:
            for piece in pieces:
                file.write(piece)
                content.update(piece)
            self._announce({"files": {name: content.hexdigest()}})
            self._take(name, content.hexdigest)
        return content.hexdigest()

    def _announce(self, entry: Entry) -> None:
        try:
            with open(self._path / JOURNAL, "ab") as journal:
                journal.write(as_json(entry).encode() + b"\n")
        except OSError as error:
            raise cannot_write(self._path, error) from None

    def _put(self, name: str, text: str) -> None:
        self._take(name, lambda: digest(name, text.encode()))
        write_whole(self._path / name, text, self._draft)

    def _take(self, name: str, new_digest: Callable[[], str]) -> None:
        """Make the name this run's. A file that has it and differs is kept under another."""
        if name in self._written or name in self._spared:
            message = f"cannot write {self._path / name}: another file of this run has that name"
            raise InputError(message, hint="Rename the problem.")
        stranger = self._strangers.pop(name, None)
        if stranger and (stranger != name or self._digest(name) != new_digest()):
            self._set_aside(stranger)
        self._written.add(name)

    def _set_aside(self, name: str) -> None:
        names = (f"{name}.kept{number if number > 1 else ''}" for number in count(1))
        free = next(other for other in names if not os.path.lexists(self._path / other))
        try:
            os.rename(self._path / name, self._path / free)
        except FileNotFoundError:
            return
        except OSError as error:
            raise cannot_write(self._path / name, error) from None
        self.notes.append(f"{self._path / name} was not as psgrun left it, and is kept as {free}")

    def _digest(self, name: str) -> str | None:
        """None for anything but a plain file that can be read."""
        path = self._path / name
        with suppress(OSError):
            if path.is_file() and not path.is_symlink():
                return file_digest(path)
        return None

    def _remove(self, names: Iterable[str]) -> None:
        for name in names:
            try:
                (self._path / name).unlink(missing_ok=True)
            except OSError as error:
                raise cannot_write(self._path / name, error) from None
