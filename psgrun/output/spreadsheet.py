"""CSV that a spreadsheet can open without running users' text as a formula."""

import csv
import io
from collections.abc import Iterable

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
