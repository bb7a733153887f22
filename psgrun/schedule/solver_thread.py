"""The thread that solves in this process, so that the caller's thread stays free for Ctrl-C."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

# Kept between runs: HiGHS sets itself up once per thread, which costs more than a small problem.
_spare: list["SolverThread"] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spare.clear)


class SolverThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="psgrun solver", daemon=True)
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.start()

    @classmethod
    def doing(cls, job: Callable[[], None]) -> "SolverThread":
        try:
            thread = _spare.pop()
        except IndexError:
            thread = cls()
        thread._jobs.put(job)
        return thread

    def run(self) -> None:
        with suppress(SystemExit):
            while True:
                self._jobs.get()()

    def release(self) -> None:
        """Its job has nothing left to do, so a later run may have it."""
        _spare.append(self)

    def abandon(self) -> None:
        """End it as soon as it is back from native code, so that it does not solve on unseen."""
        ident, exception = ctypes.c_ulong(self.ident or 0), ctypes.py_object(SystemExit)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, exception)
        self._jobs.put(sys.exit)
