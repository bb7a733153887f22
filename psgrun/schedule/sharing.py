"""Jobs packed for another process, with the large objects that they share left out.

A worker keeps one object per matrix and row order for all its jobs, which lets problems share
work through `Matrix.memo` there as they do here.
"""

import io
import mmap
import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.schedule.job import Job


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


def pack(jobs: Sequence[Job]) -> tuple[bytes, dict[int, Any]]:
    """The parcel, and by key the objects that must go with it. A key holds for the whole run."""
    file = io.BytesIO()
    packer = _Packer(file)
    packer.dump(list(jobs))
    return file.getvalue(), packer.shared


def unpack(parcel: bytes, shared: Callable[[int], Any]) -> list[Job]:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return shared(key)

    return Unpacker(io.BytesIO(parcel)).load()


def for_travel(shared: Any) -> Any:
    """What only checking reads stays at home: a million labels are slow to pickle."""
    if type(shared) is not Matrix:
        return shared
    return replace(shared, labels={}, missing=None, origin=None)


_ALIGNMENT = 64
_SMALL = 1 << 20  # bytes; a map holds a file descriptor, which small arrays are not worth


def save(item: Any, path: Path) -> None:
    """Arrays keep their C or F layout, on which the last digits of products depend."""
    buffers: list[pickle.PickleBuffer] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _SMALL:
            return True
        buffers.append(buffer)
        return False

    skeleton = pickle.dumps(item, protocol=5, buffer_callback=stays_inside)
    with path.open("wb") as file:
        pickle.dump((skeleton, [buffer.raw().nbytes for buffer in buffers]), file)
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(buffer.raw())


@cache
def load(path: Path) -> Any:
    """The same object at every call. Its large arrays are plain and read-only."""
    buffers = []
    with path.open("rb") as file:
        skeleton, sizes = pickle.load(file)
        if sizes:
            whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            end = file.tell()
            for size in sizes:
                start = end + -end % _ALIGNMENT
                end = start + size
                buffers.append(whole[start:end])
    return pickle.loads(skeleton, buffers=buffers)
