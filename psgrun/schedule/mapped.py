"""Objects in files whose arrays every process maps into memory, so that none holds a copy."""

import mmap
import pickle
from functools import cache
from pathlib import Path
from typing import Any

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
