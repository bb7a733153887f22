"""Worker processes on this machine, each at the end of its own pipe, so that it dies alone."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from logging import LogRecord
from multiprocessing import resource_tracker
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from joblib.externals import loky

from psgrun.common.files import cannot_write
from psgrun.result import Result
from psgrun.schedule import trace
from psgrun.schedule.dispatch import Worker, WorkerLostError
from psgrun.schedule.job import Job, solve_batch
from psgrun.schedule.sharing import for_travel, load, pack, save, unpack

_THREADS = "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
_FAILED_STARTS = 3  # after which the calling process solves what is left


class Processes:
    """The worker processes of one run, and the folder through which they share matrices."""

    def __init__(self) -> None:
        self.cores: int = loky.cpu_count()
        self.failed_starts = 0
        self._folder: Path | None = None
        self._saved: dict[int, Any] = {}
        self._started: list[tuple[Any, Any]] = []  # a pipe that closed would end its worker
        self._closed = False
        self._spawning, self._saving = threading.Lock(), threading.Lock()

    def hire(self, count: int) -> list[Worker]:
        return [_Process(self) for _ in range(count) if self.failed_starts < _FAILED_STARTS]

    def spawn(self) -> Any:
        """The pipe to a new worker."""
        ours, theirs = multiprocessing.Pipe()
        with self._spawning, theirs:
            if self._closed:
                raise WorkerLostError(solving=False)
            self._folder = self._folder or Path(tempfile.mkdtemp(prefix="psgrun-"))
            if hasattr(signal, "pthread_sigmask"):
                # A terminal sends Ctrl-C to workers too; they inherit this thread's deafness.
                resource_tracker.ensure_running()  # which would undo it
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            # Unlike the standard library's processes, loky's do not run the user's script again.
            process = loky.backend.get_context("loky").Process(
                target=_serve, args=(theirs, self._folder), env=dict.fromkeys(_THREADS, "1")
            )
            process.start()
            self._started.append((process, ours))
        return ours

    def share(self, objects: dict[int, Any]) -> None:
        """Put these objects where workers find them, each under its key."""
        assert self._folder
        with self._saving:
            for key in objects.keys() - self._saved.keys():
                try:
                    save(for_travel(objects[key]), self._folder / str(key))
                except OSError as error:
                    raise cannot_write(self._folder, error) from None
                self._saved[key] = objects[key]

    def close(self) -> None:
        with self._spawning:
            self._closed = True
            for process, _ in self._started:
                process.terminate()
                process.join()
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)


class _Process(Worker):
    remote = True

    def __init__(self, processes: Processes) -> None:
        self._processes = processes

    def start(self) -> None:
        try:
            self._pipe = self._processes.spawn()
            self.solve([])
        except Exception as error:  # killed, or barred, as inside another pool's worker
            self._processes.failed_starts += 1
            raise WorkerLostError(solving=False) from error

    def solve(self, jobs: Sequence[Job]) -> list[Result]:
        parcel, shared = pack(jobs)
        self._processes.share(shared)
        sent = False
        try:
            self._pipe.send((parcel, trace.is_wanted()))
            sent = True
            while isinstance(reply := self._pipe.recv(), LogRecord):
                trace.replay(reply)
        except (EOFError, OSError) as error:
            raise WorkerLostError(solving=sent) from error
        return reply


def _serve(pipe: Any, folder: Path) -> None:
    """A worker's life. A second thread reads the pipe, to notice even in mid-solve that it ends."""
    inbox: SimpleQueue[tuple[bytes, bool]] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                inbox.put(pipe.recv())
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        parcel, logged = inbox.get()
        with trace.forwarded(pipe.send, logged):
            results = solve_batch(unpack(parcel, lambda key: load(folder / str(key))))
        with suppress(OSError):
            pipe.send(results)
