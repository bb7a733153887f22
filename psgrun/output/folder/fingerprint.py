"""A digest of everything that a problem's result depends on, by which `--resume` knows it."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.common.versions import versions
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix, Point
from psgrun.functions.record import Function
from psgrun.problem import Problem
from psgrun.readers.store import Store

# Where and how it stood in the statement does not matter.
_PLACES = ("span", "steps", "split", "written")


class Fingerprints:
    """Walks the checked records, so a change counts only for the problems that it reaches."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[int, tuple[Any, str]] = {}  # by id; the object is kept alive with it
        self._fields: dict[type, list[str]] = {}

    def of(self, problem: Problem) -> str:
        return _short((repr(versions(problem.settings.solver)) + self._text(problem)).encode())

    def _text(self, item: Any) -> str:
        kind = type(item)
        if kind is tuple:
            if item and type(item[0]) is str:
                return repr(item)
            return f"({','.join(map(self._text, item))})"
        if kind is Function:
            return item.name
        if kind is Matrix or kind is np.ndarray:
            if id(item) not in self._known:
                self._known[id(item)] = (item, self._large(item))
            return self._known[id(item)][1]
        if kind not in self._fields:
            names = [f.name for f in fields(item) if f.init] if is_dataclass(item) else []
            self._fields[kind] = [name for name in names if name not in _PLACES]
        if names := self._fields[kind]:
            return f"{kind.__name__}({','.join([self._text(getattr(item, n)) for n in names])})"
        return repr(item)

    def _large(self, item: Matrix | np.ndarray) -> str:
        if isinstance(item, np.ndarray):
            return f"{item.shape}{_short(item.tobytes())}"
        if item.name in self._store.inputs and self._store.matrix(item.name) is item:
            return _short(f"{self._store.digest(item.name)}{item.columns}".encode())
        values = item.values
        arrays = (values.data, values.indices, values.indptr) if sparse.issparse(values) else values
        labels = Fold.whole(item).row_labels()
        named = (
            ""
            if labels is None
            else self._text(labels if labels.dtype != object else labels.astype(str))
        )
        return named + self._text((arrays, item.columns, item.benchmark, item.probability))


def of_points(points: Mapping[str, Point]) -> str:
    """The digest of the earlier problems' points that a problem was given."""
    parts = [(name, point.components, point.values.tolist()) for name, point in points.items()]
    return _short(repr(parts).encode()) if parts else ""


def _short(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
