"""Files that appear whole or not at all, and CSV in which users' text stays text."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from psgrun.common.errors import InputError


def write_whole(path: Path, text: str, draft: Path | None = None) -> None:
    """Write `text` as UTF-8; see `writing_whole`."""
    with writing_whole(path, draft) as file:
        file.write(text.encode())


@contextmanager
def writing_whole(path: Path, draft: Path | None = None) -> Iterator[BinaryIO]:
    """Open `draft`, a new file on the same disk, and rename it to `path` once it is written.

    A link at `path` is replaced, not followed. A refusal by the system raises InputError.
    """
    draft = draft or path.parent / f".psgrun-{os.urandom(8).hex()}.tmp"
    try:
        try:
            with open(draft, "xb") as file:
                yield file
            os.replace(draft, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft)
            raise
    except OSError as error:
        raise cannot_write(path, error) from None


def cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(f"cannot write {path}: {error.strerror or error}")


# Spreadsheets skip leading blanks, and in some locales take the full-width signs too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def as_text(cell: str) -> str:
    """The cell, behind an apostrophe if a spreadsheet would read it as a formula."""
    risky = cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky else cell


def csv_text(rows: Iterable[Iterable[str | float | None]]) -> str:
    """Rows as CSV: text stays text, numbers keep every digit, and None is an empty cell."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
    return buffer.getvalue()
