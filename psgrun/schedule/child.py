"""What a worker process does first, before it has imported anything slow."""

import math
import os
import shutil
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from joblib.externals.loky import process_executor


def prepare(lifeline: Connection, folder: Path) -> None:
    # loky would take a mapped matrix for a leak, and restart the worker without its shared work.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    threading.Thread(target=_leave_with_parent, args=(lifeline, folder), daemon=True).start()


def _leave_with_parent(lifeline: Connection, folder: Path) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
