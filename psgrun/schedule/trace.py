"""The log of a solve: each line names its problem, and workers' lines reach the caller's log."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from logging.handlers import QueueHandler
from types import SimpleNamespace
from typing import Any

_PACKAGE = logging.getLogger("psgrun")
_SOURCES = logging.getLogger("psgrun.solve"), logging.getLogger("psgrun.schedule")

solving: ContextVar[str] = ContextVar("solving", default="")  # the name of this thread's problem


class _Naming(logging.Handler):
    """A logger's filters miss its children's records, so a handler below the user's does this."""

    def emit(self, record: logging.LogRecord) -> None:
        if name := solving.get():
            record.msg, record.args = f"{name}: {record.getMessage()}", None


for _source in _SOURCES:
    _source.addHandler(_Naming())


def is_wanted() -> bool:
    return any(source.isEnabledFor(logging.DEBUG) for source in _SOURCES)


@contextmanager
def forwarded(send: Callable[[logging.LogRecord], None], wanted: bool) -> Iterator[None]:
    """In a worker: give `send` each record, in a form that can be pickled."""
    outlet: Any = SimpleNamespace(put_nowait=send)
    handler, level = QueueHandler(outlet), _PACKAGE.level
    if wanted:
        _PACKAGE.addHandler(handler)
        _PACKAGE.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        if wanted:
            _PACKAGE.removeHandler(handler)
            _PACKAGE.setLevel(level)


def replay(record: logging.LogRecord) -> None:
    """In the caller: log a worker's record as if it had been made here."""
    logger = logging.getLogger(record.name)
    if logger.isEnabledFor(record.levelno):
        logger.handle(record)
