"""How the program ends: the one place where an exception becomes a message and a status."""

import io
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

import psgrun
from psgrun.cli.printing import warn
from psgrun.common.errors import InputError

UNSOLVED, BAD_INPUT, BUG, INTERRUPTED = 1, 2, 70, 130


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            with _interruptible():
                return super().invoke(context)
        except KeyboardInterrupt as interrupt:
            _leave_now(" ".join(["interrupted", *getattr(interrupt, "__notes__", ())]))
        except InputError as error:
            warn(str(error))
            context.exit(BAD_INPUT)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except MemoryError:
            warn("error: there is not enough memory")
            context.exit(BAD_INPUT)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            warn(f"error: {place}{error.strerror or error}")
            context.exit(BAD_INPUT)
        except Exception:
            warn(traceback.format_exc())
            warn(f"This is a bug in psgrun {psgrun.__version__}. Please report the lines above.")
            context.exit(BUG)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C stays a KeyboardInterrupt, though a library may make an ImportError of it."""
    pressed = []

    def press(*_: Any) -> None:
        pressed.append(True)
        raise KeyboardInterrupt

    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if ours:
        signal.signal(signal.SIGINT, press)
    try:
        yield
    except Exception:
        if pressed:
            raise KeyboardInterrupt from None
        raise
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _leave_now(message: str) -> NoReturn:
    """Exit without taking the interpreter down under a solver that may still be running."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warn(message)
    os._exit(INTERRUPTED)
