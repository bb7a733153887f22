"""One run at a time in a folder. A lock whose holder has died binds nobody."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from psgrun.common.errors import InputError
from psgrun.common.files import cannot_write

LOCK = ".psgrun.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and hold it. The lock's file is gone afterwards."""
    path = folder / LOCK
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path, blocking=False))
        except Timeout:
            hint = "Wait for it to end, or choose another folder with --out."
            raise InputError(f"another run is writing to {folder}", hint=hint) from None
        except FileExistsError:
            raise InputError(f"cannot write into {folder}: it is not a folder") from None
        except OSError as error:
            raise cannot_write(folder, error) from None
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
