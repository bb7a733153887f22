"""Results go to stdout; progress, notes and errors to stderr."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

_MOST_LINES = 20
_BAR_AFTER_SECONDS = 0.5


def say(text: str, err: bool = False) -> None:
    """A reader that has left, as `head` does, stops neither the run nor its exit status."""
    try:
        click.echo(text, err=err)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())
        if not err and not isinstance(error, BrokenPipeError):
            raise


def warn(text: str) -> None:
    say(text, err=True)


def warn_briefly(lines: Iterable[str], rest: str) -> None:
    """The first lines, and how many more there are; `rest` says of what."""
    lines = list(lines)
    for line in lines[:_MOST_LINES]:
        warn(line)
    if len(lines) > _MOST_LINES:
        warn(f"... and {len(lines) - _MOST_LINES:,} more {rest}")


@contextmanager
def showing_log() -> Iterator[None]:
    log, handler = logging.getLogger("psgrun"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def progress_bar(title: str, quiet: bool) -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws a bar on a terminal, once the work has proved long."""
    if quiet or not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    began = time.monotonic()
    bar: Any = None

    def show(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - began > _BAR_AFTER_SECONDS:
            bar = stack.enter_context(_new_bar(title))
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)

    with ExitStack() as stack:
        yield show


def _new_bar(title: str) -> Any:
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(title)
    return bar
