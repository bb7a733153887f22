"""The workers of an existing Dask cluster."""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from typing import Any

from psgrun.common.errors import InputError
from psgrun.common.versions import versions
from psgrun.result import Result
from psgrun.schedule import trace
from psgrun.schedule.dispatch import Worker, WorkerLostError
from psgrun.schedule.job import Job, solve_batch
from psgrun.schedule.sharing import for_travel, pack, unpack
from psgrun.schedule.task_queue import TaskQueue

CONNECT_SECONDS = 5
EMPTY_SECONDS = 20  # how long a cluster may be without workers
_POLL_SECONDS = 0.5
_RESUME = "Finished problems are kept: --resume continues with the rest."


class ClusterPool:
    """One Worker for each of the cluster's worker processes, as they come and go."""

    def __init__(self, address: str, solver: str) -> None:
        try:
            import distributed
        except ImportError:
            hint = 'In psgrun\'s folder, run: pip install ".[dask]"'
            raise InputError("a cluster needs Dask, which is not installed", hint=hint) from None
        self.address, self._solver = address, solver
        self.members: set[str] = set()  # the workers that have been checked
        self._polled = self._staffed = time.monotonic()
        with ExitStack() as stack:
            # Dask logs a traceback for each broken connection, which we report in our own words.
            log = logging.getLogger("distributed")
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
            self.client = _connect(distributed, address)
            stack.callback(self.client.close, timeout=1)
            self._poll()
            self._cleanup = stack.pop_all()

    def recruit(self, queue: TaskQueue, active: Sequence[Worker]) -> Sequence[Worker]:
        if active and time.monotonic() - self._polled < _POLL_SECONDS:
            return []
        self._poll()
        taken = {worker.address for worker in active if isinstance(worker, _DaskWorker)}
        return [_DaskWorker(self, address) for address in sorted(self.members - taken)]

    def close(self) -> None:
        with suppress(OSError, CancelledError):
            self._cleanup.close()

    def _poll(self) -> None:
        """Learn which workers there are, and check the new ones."""
        try:
            present = set(self._ask(self.client.nthreads))
            self.members = (self.members & present) | self._admitted(present - self.members)
        except (OSError, CancelledError, RuntimeError):
            message = f"lost the Dask scheduler at {self.address}"
            raise InputError(message, hint=_RESUME) from None
        self._polled = time.monotonic()
        if self.members:
            self._staffed = self._polled
        elif self._polled - self._staffed > EMPTY_SECONDS:
            raise InputError(
                f"the Dask cluster at {self.address} has had no worker for {EMPTY_SECONDS} s",
                hint=f"Start one with: dask worker {self.address} --nthreads 1",
            )

    def _ask(self, question: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """A client's call, which would otherwise wait long for a scheduler that is gone."""
        if self.client.status != "running":
            raise OSError("not connected")

        async def ask() -> Any:
            return await question(*arguments, **options)

        return self.client.sync(ask, callback_timeout=3 * CONNECT_SECONDS)

    def _admitted(self, new: set[str]) -> set[str]:
        """Those of the new workers that are still there. One that is unfit raises InputError."""
        options = {"workers": list(new), "on_error": "return"}
        answers = self._ask(self.client.run, _probe(), self._solver, **options) if new else {}
        answers = {at: answer for at, answer in answers.items() if not isinstance(answer, OSError)}
        for address, theirs in sorted(answers.items()):
            if isinstance(theirs, Exception):
                raise _unfit(address, theirs)
            if difference := _difference(self._solver, *theirs):
                hint = "Results depend on the versions: install the same on every worker."
                raise InputError(f"the Dask worker at {address} has {difference}", hint=hint)
        return set(answers)


def _difference(solver: str, theirs: dict[str, str], lacks_solver: bool) -> str:
    if lacks_solver:
        return f"no solver {solver}"
    for name, version in versions(solver).items():
        # A missing extra is reported by the problem that needs it.
        if theirs.get(name) != version and (name in theirs or name != "pyscipopt"):
            has = f"{name} {theirs[name]}" if name in theirs else f"no {name}"
            return f"{has}, but this is {name} {version}"
    return ""


def _unfit(address: str, error: Exception) -> InputError:
    return InputError(f"the Dask worker at {address} cannot run psgrun: {error!r}", hint=_RESUME)


def _connect(distributed: Any, address: str) -> Any:
    """Dask's own timeout does not cover a port that accepts a connection and then says nothing."""
    hint = "'dask scheduler' prints its address as it starts, like tcp://HOST:8786"
    try:
        # A client with a malformed address hangs as it is collected, and then prints a traceback.
        distributed.comm.get_address_host(address)
    except ValueError:
        raise InputError(f"'{address}' is not a Dask scheduler's address", hint=hint) from None
    outcome: Future[Any] = Future()

    def connect() -> None:
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            outcome.set_result(client)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=connect, daemon=True).start()
    try:
        return outcome.result(timeout=1.2 * CONNECT_SECONDS)
    except Exception:
        raise InputError(f"cannot reach a Dask scheduler at {address}", hint=hint) from None


class _DaskWorker(Worker):
    """Its jobs and matrices are tied to one worker, so each matrix travels there just once."""

    remote = True
    attempts = 3

    def __init__(self, pool: ClusterPool, address: str) -> None:
        self.address = address
        self._pool = pool
        self._held: dict[int, Any] = {}  # futures; Dask frees their objects when we leave

    def start(self) -> None:
        self.solve([])

    def solve(self, jobs: Sequence[Job]) -> list[Result]:
        parcel, shared = pack(jobs)
        for key in shared.keys() - self._held.keys():
            content = pickle.dumps(for_travel(shared[key]), protocol=5)
            self._held[key] = self._submit(pickle.loads, self._send(content))
        held = {key: self._held[key] for key in shared}
        large = len(parcel) > 1 << 20  # too much to pass inside a task
        content = self._send(parcel) if large else parcel
        future = self._submit(_remote_solve(), content, held, trace.is_wanted())
        results, records = pickle.loads(self._wait(future))
        for record in records:
            trace.replay(record)
        return results

    def _send(self, content: bytes) -> Any:
        try:
            return self._pool.client.scatter(
                content, workers=[self.address], hash=False, timeout=_POLL_SECONDS
            )
        except Exception as error:
            raise WorkerLostError(solving=False) from error

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._pool.client.submit(
                function, *arguments, workers=[self.address], pure=False
            )
        except Exception as error:
            raise WorkerLostError(solving=False) from error

    def _wait(self, future: Any) -> Any:
        from distributed import KilledWorker

        while self.address in self._pool.members and self._pool.client.status == "running":
            try:
                return future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                continue
            except (CancelledError, KilledWorker, OSError):
                break
            except Exception as error:
                raise _unfit(self.address, error) from None
        raise WorkerLostError(solving=True)


# Dask sends nested functions by value, so these two load where psgrun does not: on the scheduler.


def _remote_solve() -> Callable[..., bytes]:
    def psgrun(*arguments: Any) -> bytes:

        return solve_parcel(*arguments)

    return psgrun


def _probe() -> Callable[[str], tuple[dict[str, str], bool]]:
    def probe(solver: str) -> tuple[dict[str, str], bool]:
        found = {}
        with suppress(ImportError, AttributeError):  # then there is no psgrun, or another release
            import psgrun

            found["psgrun"] = psgrun.__version__
            from cvxpy import installed_solvers

            from psgrun.common.versions import versions

            return versions(solver), bool(solver) and solver not in installed_solvers()
        return found, False

    return probe


_one_at_a_time = threading.Lock()  # a Dask worker may have threads, and cvxpy is not safe in them


def solve_parcel(parcel: bytes, shared: dict[int, Any], logged: bool) -> bytes:
    records: list[logging.LogRecord] = []
    with _one_at_a_time, trace.forwarded(records.append, logged):
        results = solve_batch(unpack(parcel, shared.__getitem__))
    return pickle.dumps((results, records), protocol=5)
