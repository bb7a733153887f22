"""Files that appear whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from psgrun.errors import InputError


def write_whole(path: Path, text: str, draft: Path | None = None) -> None:
    """Write `text` as UTF-8 to `draft`, a new file on the same disk, and rename that to `path`.

    A link at `path` is replaced, not followed. A refusal by the system raises InputError.
    """
    draft = draft or path.parent / f".psgrun-{os.urandom(8).hex()}.tmp"
    try:
        try:
            with open(draft, "xb") as file:
                file.write(text.encode())
            os.replace(draft, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft)
            raise
    except OSError as error:
        raise cannot_write(path, error) from None


def cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(f"cannot write {path}: {error.strerror or error}")
