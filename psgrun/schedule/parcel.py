"""Tasks packed for another process, with the large objects that they share left out.

A worker keeps one object per matrix and row order for all its tasks, which lets problems share
work through `Matrix.memo` there as they do here.
"""

import io
import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.schedule.task import Task


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.shared: dict[int, Any] = {}

    def persistent_id(self, item: Any) -> int | None:
        if type(item) is Matrix:
            self.shared[id(item)] = item
        elif type(item) is Fold and item.order is not None:
            self.shared[id(item.order)] = item.order  # met next, among the fold's fields
        return id(item) if id(item) in self.shared else None


def pack(tasks: Sequence[Task]) -> tuple[bytes, dict[int, Any]]:
    """The parcel, and by key the objects that must go with it. A key holds for the whole run."""
    file = io.BytesIO()
    packer = _Packer(file)
    packer.dump(list(tasks))
    return file.getvalue(), packer.shared


def unpack(parcel: bytes, shared: Callable[[int], Any]) -> list[Task]:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return shared(key)

    return Unpacker(io.BytesIO(parcel)).load()


def for_travel(shared: Any) -> Any:
    """Labels stay at home: solving reads none, and a million dates are slow to pickle."""
    return replace(shared, labels={}) if type(shared) is Matrix else shared
