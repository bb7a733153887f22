"""The data objects of a statement, found by name and read once."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from psgrun.common.errors import InputError, Span, did_you_mean
from psgrun.common.wording import listed
from psgrun.data.names import clean_name, column_name
from psgrun.data.objects import Matrix, Point, Vector
from psgrun.readers.formats import SUFFIXES, unreadable
from psgrun.readers.matrices import given_matrix, read_matrix
from psgrun.readers.points import given_point, given_vector, read_point, read_vector
from psgrun.readers.workspace import Workspace, opened

Folder = str | os.PathLike[str]
DataObject = Matrix | Point | Vector


class MissingObjectError(InputError):
    """The statement names an object that the data lack."""


class Store:
    """Looks in `data`, a folder, a workspace or a mapping from name to object, and then in `home`,
    which is the statement's folder or workspace.

    `labels` maps a matrix's name to the columns that are labels whatever they hold. `legacy`
    reads the inputs of a result folder of format 1; see Source.
    """

    def __init__(
        self,
        data: Folder | Workspace | Mapping[str, Any] | None = None,
        home: Folder | Workspace | None = None,
        labels: Mapping[str, Iterable[str]] | None = None,
        legacy: bool = False,
    ) -> None:
        self.legacy = legacy
        self.notes: list[str] = []
        self.inputs: dict[str, Path | None] = {}  # the objects read so far; None: from memory
        self._given: dict[str, Any] = {}
        self._places: list[Path | Workspace] = []
        if home is not None:
            self._places = [home, home.path.parent] if isinstance(home, Workspace) else [Path(home)]
        self.objects: dict[str, DataObject] = {}
        self._digests: dict[str, str] = {}
        self._labels: dict[str, set[str]] = {}
        if isinstance(data, Mapping):
            for key, given in data.items():
                if clean_name(key) in self._given:
                    raise InputError(f"data has two objects named '{clean_name(key)}'")
                self._given[clean_name(key)] = given
        elif isinstance(data := opened(data), Workspace):
            self._places.insert(0, data)
        elif isinstance(data, str | os.PathLike):
            if not os.path.isdir(data):
                fault = "is not a folder" if os.path.exists(data) else "does not exist"
                raise InputError(f"the data folder '{data}' {fault}")
            self._places = [Path(data), *(place for place in self._places if place != Path(data))]
        elif data is not None:
            raise InputError(
                f"data is a folder, a workspace or a mapping by name, not {type(data).__name__}",
                hint="For example: data={'matrix_returns': frame}",
            )
        for name, columns in (labels or {}).items():
            for column in [columns] if isinstance(columns, str) else columns:
                self.declare_label(name, column)

    def declare_label(self, matrix_name: str, column: str) -> None:
        """Make a column a label whatever it holds. Call this before the matrix is read."""
        self._labels.setdefault(clean_name(matrix_name), set()).add(column_name(column))

    def has(self, name: str) -> bool:
        name = clean_name(name)
        return name in self._given or bool(self._candidates(name))

    def matrix(self, name: str, span: Span | None = None) -> Matrix:
        return cast(Matrix, self._object(name, span, Matrix))

    def point(self, name: str, span: Span | None = None) -> Point:
        return cast(Point, self._object(name, span, Point))

    def vector(self, name: str, span: Span | None = None) -> Vector:
        return cast(Vector, self._object(name, span, Vector))

    def digest(self, name: str) -> str:
        """The SHA-256 of an object's file or, for one in memory, of what was read from it."""
        name = clean_name(name)
        if name not in self._digests:
            if path := self._path(name, None):
                self._digests[name] = file_digest(path)
            else:
                kind = {"point": Point, "vector": Vector}.get(name.partition("_")[0], Matrix)
                self._digests[name] = _object_digest(self._object(name, None, kind))
        return self._digests[name]

    def _object(self, name: str, span: Span | None, kind: type) -> DataObject:
        name = clean_name(name)
        if name not in self.objects:
            path = self._path(name, span)
            self.objects[name] = self._read(name, path, kind)
            self.inputs[name] = path
        found = self.objects[name]
        if not isinstance(found, kind):
            raise InputError(f"'{name}' is not a {kind.__name__.lower()}", span)
        return cast(DataObject, found)

    def _read(self, name: str, path: Path | None, kind: type) -> DataObject:
        given, legacy = self._given.get(name), self.legacy
        for place in self._places:
            if isinstance(place, Workspace) and place.path == path:
                given, path = place[name], None
        if kind is Point:
            return (
                read_point(path, notes=self.notes, legacy=legacy)
                if path
                else given_point(given, name)
            )
        if kind is Vector:
            return (
                read_vector(path, notes=self.notes, legacy=legacy)
                if path
                else given_vector(given, name, legacy)
            )
        labels = self._labels.get(name, ())
        matrix, notes = (
            read_matrix(path, name, labels, legacy)
            if path
            else given_matrix(given, name, labels, legacy=legacy)
        )
        self.notes += notes
        return matrix

    def _path(self, name: str, span: Span | None) -> Path | None:
        """The object's file; None if it is in memory."""
        if name in self._given:
            return None
        paths = self._candidates(name)
        if not paths:
            raise self._missing(name, span)
        if len(paths) > 1:
            raise InputError(
                f"'{name}' has more than one file in '{paths[0].parent}': "
                + listed(path.name for path in paths),
                span,
                "Keep one of them.",
            )
        return paths[0]

    @cached_property
    def _listings(self) -> list[tuple[Path, dict[str, list[str]]]]:
        """Each folder's file names, by stem. A workspace is the one file of all its objects."""
        listings = []
        for place in self._places:
            if isinstance(place, Workspace):
                listings.append((place.path.parent, {name: [place.path.name] for name in place}))
                continue
            stems: dict[str, list[str]] = {}
            try:
                for file in os.listdir(place):
                    stems.setdefault(clean_name(os.path.splitext(file)[0]), []).append(file)
            except OSError as error:
                raise unreadable(place, error) from None
            listings.append((place, stems))
        return listings

    def _candidates(self, name: str) -> list[Path]:
        """The object's files in the first folder that has any."""
        for place, (folder, stems) in zip(self._places, self._listings, strict=True):
            paths = [folder / file for file in sorted(stems.get(name, ()))]
            if paths and isinstance(place, Workspace):
                return paths
            if paths := [p for p in paths if p.suffix.lower() in SUFFIXES and not os.path.isdir(p)]:
                return paths
        return []

    def _missing(self, name: str, span: Span | None) -> InputError:
        places = ["the data given"] * bool(self._given) + [
            f"'{getattr(p, 'path', p)}'" for p in self._places
        ]
        if not places:
            return MissingObjectError(f"cannot find '{name}': no data were given", span)
        known = {*self._given, *(stem for _, stems in self._listings for stem in stems)}
        # 'matrix_a.xls', or 'matrix_a.txt.txt' where Windows hides the last suffix.
        misnamed = [
            file
            for _, stems in self._listings
            for stem in sorted(stems)
            if stem.partition(".")[0] == name
            for file in sorted(stems[stem])
        ]
        if misnamed:
            hint = f"'{misnamed[0]}' is not read: a file is '{name}' plus {', '.join(SUFFIXES)}"
        elif (bare := name.partition("_")[2]) in known:
            hint = f"'{bare}' is there, but it must be named '{name}'"
        else:
            hint = did_you_mean(name, known)
        return MissingObjectError(f"cannot find '{name}' in {' or '.join(places)}", span, hint)


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(path, error) from None


def _object_digest(found: DataObject) -> str:
    """The same for equal contents, whatever their order in memory."""
    parts: list[Any]
    if not isinstance(found, Matrix):
        parts = [getattr(found, "components", ()), found.values]
    else:
        values = found.values
        parts = [found.columns, values.shape, found.benchmark, found.probability]
        if isinstance(values, np.ndarray):
            parts += list(values.T)
        else:
            parts += [values.indptr.astype(np.int64), values.indices.astype(np.int64), values.data]
        for name, cells in found.labels.items():
            parts += [name, cells.tolist()]
        parts += [found.missing.flags.T] if found.missing else []
    if not isinstance(found, Point):
        if dates := found.dates:
            parts += [times.astype("M8[us]").view(int) for times in dates.readings]
            parts += [] if dates.offsets is None else [dates.offsets.astype("m8[s]").view(int)]
        parts += [] if found.row_names is None else [found.row_names.tolist()]
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        content = np.ascontiguousarray(part).data if is_array else ascii(part).encode()
        digest.update(b"%d:" % len(content))
        digest.update(content)
    return digest.hexdigest()
