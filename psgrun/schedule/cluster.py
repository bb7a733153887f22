"""The workers of an existing Dask cluster."""

import logging
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from typing import Any

from psgrun.common.errors import InputError
from psgrun.common.versions import versions
from psgrun.result import Result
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

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            hint = 'In psgrun\'s folder, run: pip install ".[dask]"'
            raise InputError("a cluster needs Dask, which is not installed", hint=hint) from None
        self.address = address
        self.members: set[str] = set()
        self._fit: set[str] = set()
        self._polled = 0.0
        self._staffed = time.monotonic()
        # Dask logs a traceback for each broken connection, which we report in our own words.
        self._log = logging.getLogger("distributed")
        self._log_level = self._log.level
        self._log.setLevel(logging.CRITICAL + 1)
        try:
            self.client = _connect(distributed, address)
        except BaseException:
            self._log.setLevel(self._log_level)
            raise
        try:
            self._poll()
        except BaseException:
            self.close()
            raise

    def recruit(self, queue: TaskQueue, active: Sequence[Worker]) -> Sequence[Worker]:
        if active and time.monotonic() - self._polled < _POLL_SECONDS:
            return []
        self._poll()
        taken = {worker.address for worker in active if isinstance(worker, _DaskWorker)}
        return [_DaskWorker(self, address) for address in sorted(self.members - taken)]

    def close(self) -> None:
        try:
            self.client.close(timeout=1)
        except (OSError, CancelledError):
            pass
        finally:
            self._log.setLevel(self._log_level)

    def _poll(self) -> None:
        """Learn which workers there are, and check the new ones."""
        try:
            members = set(self._ask(self.client.nthreads))
            if new := members - self._fit:
                self._admit(new)
        except (OSError, CancelledError, RuntimeError):
            message = f"lost the Dask scheduler at {self.address}"
            raise InputError(message, hint=_RESUME) from None
        self._fit &= members
        self.members = set(self._fit)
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

    def _admit(self, addresses: set[str]) -> None:
        ours = versions()
        answers = self._ask(
            self.client.run,
            _version_probe(),
            list(ours),
            workers=list(addresses),
            on_error="return",
        )
        for address, theirs in sorted(answers.items()):
            if isinstance(theirs, OSError):
                continue  # it has just left
            if isinstance(theirs, Exception):
                raise _unfit(address, theirs)
            for name, version in ours.items():
                # A missing extra is reported by the problem that needs it.
                if theirs.get(name) != version and (name in theirs or name != "pyscipopt"):
                    has = f"{name} {theirs[name]}" if name in theirs else f"no {name}"
                    raise InputError(
                        f"the Dask worker at {address} has {has}, but this is {name} {version}",
                        hint="Results depend on the version: install the same on every worker.",
                    )
            self._fit.add(address)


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

    with warnings.catch_warnings(action="ignore"):
        threading.Thread(target=connect, daemon=True).start()
        try:
            return outcome.result(timeout=1.2 * CONNECT_SECONDS)
        except Exception:
            raise InputError(f"cannot reach a Dask scheduler at {address}", hint=hint) from None


class _DaskWorker(Worker):
    """Its tasks and matrices are tied to one worker, so each matrix travels there just once."""

    remote = True
    attempts = 3

    def __init__(self, pool: ClusterPool, address: str) -> None:
        self.address = address
        self._pool = pool
        self._held: dict[int, Any] = {}  # futures; Dask frees their objects when we leave

    def start(self) -> None:
        self._wait(self._submit("solve_parcel", pack([])[0], {}), solving=False)

    def solve(self, jobs: Sequence[Job]) -> list[Result]:
        parcel, shared = pack(jobs)
        for key in shared.keys() - self._held.keys():
            content = pickle.dumps(for_travel(shared[key]), protocol=5)
            self._held[key] = self._submit("receive", self._send(content))
        held = {key: self._held[key] for key in shared}
        large = len(parcel) > 1 << 20  # too much to pass inside a task
        future = self._submit("solve_parcel", self._send(parcel) if large else parcel, held)
        return pickle.loads(self._wait(future, solving=True))

    def _send(self, content: bytes) -> Any:
        try:
            return self._pool.client.scatter(
                content, workers=[self.address], hash=False, timeout=_POLL_SECONDS
            )
        except Exception as error:
            raise WorkerLostError(solving=False) from error

    def _submit(self, function: str, *arguments: Any) -> Any:
        try:
            return self._pool.client.submit(
                _by_name(), function, *arguments, workers=[self.address], pure=False
            )
        except Exception as error:
            raise WorkerLostError(solving=False) from error

    def _wait(self, future: Any, solving: bool) -> Any:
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
        raise WorkerLostError(solving)


# Dask sends nested functions by value, so these two load where psgrun does not: on the scheduler.


def _by_name() -> Callable[..., Any]:
    def psgrun(function: str, *arguments: Any) -> Any:
        from psgrun.schedule import cluster

        return getattr(cluster, function)(*arguments)

    return psgrun


def _version_probe() -> Callable[[list[str]], dict[str, str]]:
    def probe(names):  # type: ignore[no-untyped-def]
        from contextlib import suppress
        from importlib import import_module, metadata

        found = {}
        for name in names:
            with suppress(ImportError, AttributeError):
                ours = name == "psgrun"
                found[name] = import_module(name).__version__ if ours else metadata.version(name)
        return found

    return probe


_one_at_a_time = threading.Lock()  # a Dask worker may have threads, and cvxpy is not safe in them


def receive(content: bytes) -> Any:
    return pickle.loads(content)


def solve_parcel(parcel: bytes, shared: dict[int, Any]) -> bytes:
    with _one_at_a_time:
        return pickle.dumps(solve_batch(unpack(parcel, shared.__getitem__)), protocol=5)
