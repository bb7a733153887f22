"""Worker processes on this machine. Each has its own loky executor, so that it dies alone."""

import multiprocessing
import shutil
import signal
import tempfile
import threading
import warnings
from collections.abc import Sequence
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

from joblib.externals import loky

from psgrun.common.files import cannot_write
from psgrun.result import Result
from psgrun.schedule import child
from psgrun.schedule.dispatch import Worker, WorkerLostError
from psgrun.schedule.job import Job, solve_batch
from psgrun.schedule.sharing import for_travel, load, pack, save, unpack

_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")
_FAILED_STARTS = 3  # after which the calling process solves what is left


class Processes:
    """The worker processes of one run, and the folder through which they share matrices."""

    def __init__(self) -> None:
        self.cores: int = loky.cpu_count()
        self.failed_starts = 0
        self._folder: Path | None = None
        self._saved: dict[int, Any] = {}
        self._executors: list[loky.ProcessPoolExecutor] = []
        self._closed = False
        self._spawning, self._saving = threading.Lock(), threading.Lock()
        # Nothing is ever sent: workers learn from the pipe's end that this process is gone.
        self._lifeline, self._our_end = multiprocessing.Pipe(duplex=False)

    def hire(self, count: int) -> list[Worker]:
        if self.failed_starts >= _FAILED_STARTS:
            return []
        return [_Process(self) for _ in range(count)]

    def spawn(self) -> loky.ProcessPoolExecutor:
        """A new worker, ready to solve."""
        with self._spawning:
            if self._closed:
                raise WorkerLostError(solving=False)
            self._folder = self._folder or Path(tempfile.mkdtemp(prefix="psgrun-"))
            executor = loky.ProcessPoolExecutor(
                1,
                initializer=child.prepare,
                initargs=(self._lifeline, self._folder),
                env=_ONE_THREAD,
            )
            self._executors.append(executor)
            if hasattr(signal, "pthread_sigmask"):
                # A terminal sends Ctrl-C to workers too; they inherit this thread's deafness.
                resource_tracker.ensure_running()  # which would undo it
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            loaded = executor.submit(solve_batch, [])
        loaded.result()
        return executor

    def share(self, objects: dict[int, Any]) -> Path:
        """The folder in which workers find these objects, each under its key."""
        assert self._folder
        with self._saving:
            for key in objects.keys() - self._saved.keys():
                try:
                    save(for_travel(objects[key]), self._folder / str(key))
                except OSError as error:
                    raise cannot_write(self._folder, error) from None
                self._saved[key] = objects[key]
        return self._folder

    def close(self) -> None:
        with self._spawning, warnings.catch_warnings(action="ignore"):
            self._closed = True
            for executor in self._executors:
                executor.shutdown(kill_workers=True)
            self._executors.clear()
            self._lifeline.close()
            self._our_end.close()
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)


class _Process(Worker):
    remote = True

    def __init__(self, processes: Processes) -> None:
        self._processes = processes

    def start(self) -> None:
        try:
            self._executor = self._processes.spawn()
        except Exception as error:  # killed, or barred, as inside another pool's worker
            self._processes.failed_starts += 1
            raise WorkerLostError(solving=False) from error

    def solve(self, jobs: Sequence[Job]) -> list[Result]:
        parcel, shared = pack(jobs)
        folder = self._processes.share(shared)
        future = None
        try:
            future = self._executor.submit(_solve_parcel, parcel, folder)
            return future.result()
        except loky.BrokenProcessPool as error:
            raise WorkerLostError(solving=future is not None) from error


def _solve_parcel(parcel: bytes, folder: Path) -> list[Result]:
    return solve_batch(unpack(parcel, lambda key: load(folder / str(key))))
