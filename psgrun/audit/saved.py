"""A finished study, opened again from its folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from psgrun.checking import check_statement
from psgrun.common.errors import InputError
from psgrun.output.folder.entry import result_of, row_of
from psgrun.output.folder.layout import digest
from psgrun.output.folder.manifest import MANIFEST, damage_reported, read_manifest
from psgrun.plan import UNNAMED, Data
from psgrun.problem import Problem
from psgrun.readers.store import Store
from psgrun.readers.workspace import Workspace, is_workspace
from psgrun.result import Result


@dataclass(frozen=True)
class Input:
    path: Path | None  # None: it was given in memory
    sha256: str


class SavedStudy:
    """The manifest, taken apart. Only `problems` needs the data."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        manifest = read_manifest(folder)
        with damage_reported(folder / MANIFEST):
            statement = manifest["statement"]
            self._is_legacy = manifest["format_version"] == 1
            self.text = str(statement["text"])
            self.statement = Input(self._place(statement["path"]), statement["sha256"])
            self.data_folder = self._place(manifest["data"])
            self.inputs = {
                name: Input(self._place(given["path"]), given["sha256"])
                for name, given in manifest["inputs"].items()
            }
            self.versions = dict(manifest["versions"])
            self.notes = list(map(str, manifest["notes"]))
            self.folds = dict(manifest["folds"])
            self.held_out = manifest.get("held_out")  # see audit/findings.py
            self.entries = {entry["name"]: entry for entry in manifest["problems"]}
            self.rows = [row_of(entry) for entry in self.entries.values()]
            self.files: dict[str, str] = {}
            for entry in [*self.entries.values(), manifest]:
                self.files.update(entry["files"].items())
            for name in self.files:
                if os.path.basename(name) != name:
                    raise ValueError(f"it lists '{name}', which is not in the folder")

    def _place(self, relative: str | None) -> Path | None:
        """A recorded path, as short as it can be said from here."""
        if relative is None:
            return None
        place = Path(os.path.normpath(self.folder.resolve() / relative))
        return place.relative_to(Path.cwd()) if place.is_relative_to(Path.cwd()) else place

    def fault_in(self, name: str) -> str | None:
        """How a listed file differs from what was written, if it does."""
        path = self.folder / name
        try:
            if not path.is_file():
                return f"{path}: is missing"
            if digest(name, path.read_bytes()) != self.files[name]:
                return f"{path}: has changed since it was written"
        except OSError as error:
            return f"{path}: cannot be read: {error.strerror}"
        return None

    def read(self, name: str) -> str:
        if name not in self.files:
            raise KeyError(name)
        return (self.folder / name).read_bytes().decode()

    def result(self, name: str, with_vectors: bool = True) -> Result:
        with damage_reported(self.folder / MANIFEST):
            return result_of(self.entries[name], self.read, with_vectors)

    def store(self, data: Data) -> Store:
        """Looks for the inputs in `data`, or else where the run found them."""
        file = self.statement.path
        home: Path | Workspace | None = None
        if file:
            moved = Path(data, file.name) if isinstance(data, str | os.PathLike) else file
            there = moved if moved.is_file() else file
            home = file.parent if file.parent.is_dir() else None
            home = Workspace(there) if is_workspace(there) and there.is_file() else home
        if data is None and self.data_folder and self.data_folder.exists():
            data = self.data_folder
        return Store(data, home, legacy=self._is_legacy)

    def problems(
        self, data: Data, store: Store | None = None
    ) -> tuple[tuple[Problem, ...], list[str]]:
        """The statement, checked against its inputs again; or else how the inputs differ."""
        store = store or self.store(data)
        given = {str(name).lower() for name in data} if isinstance(data, Mapping) else set()
        faults = []
        for name, recorded in self.inputs.items():
            path = recorded.path
            if path and isinstance(data, str | os.PathLike) and Path(data, path.name).exists():
                path = Path(data, path.name)
            if not store.has(name):
                if path is None:
                    message = f"'{name}' was given in memory, so {self.folder} cannot point to it"
                    raise InputError(message, hint="Give the same data again.")
                faults.append(f"{path}: this input is missing; --data says where it is now")
            elif path and name not in given and store.digest(name) != recorded.sha256:
                faults.append(f"{path}: this input has changed since the run")
        if faults:
            return (), faults
        problems = check_statement(self.text, str(self.statement.path or UNNAMED), store)
        for name in store.inputs.keys() - self.inputs.keys():
            faults.append(f"{self.folder / MANIFEST}: does not list the input {name}")
        # A file and an object in memory have unlike digests; then the values alone must agree.
        for name, recorded in self.inputs.items():
            if not recorded.path and name in given and store.digest(name) != recorded.sha256:
                faults.append(f"{name}: this input has changed since the run")
        return (() if faults else problems), faults
