"""Where a table came from, so that errors and notes can point into it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from psgrun.common.arrays import Indices
from psgrun.common.errors import InputError, Span


@dataclass(eq=False)
class Source:
    """A file, or an object in memory."""

    name: str
    # Read for a result folder or a model of format 1, whose numbers were found without labels:
    # no dates, row names, spellings, truth values or missing codes, and none of their refusals.
    legacy: bool = False
    header_line: int = 0
    # Of the rows, a chunk at a time. Rows in memory and in Parquet files have no lines.
    lines: list[Sequence[int]] = field(default_factory=list)
    title: str = ""  # the text above the header
    header: Sequence[object] = ()  # its cells, as they are spelled
    has_index: bool = False  # it is a DataFrame
    # By column of times with a zone, how far each is ahead of UTC.
    offsets: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def error(self, message: str, line: int = 0, hint: str = "") -> InputError:
        return InputError(message, Span(self.name, line), hint)

    def header_error(self, message: str, hint: str = "") -> InputError:
        return self.error(message, self.header_line, hint)

    def row_error(self, row: int, message: str, hint: str = "") -> InputError:
        """An error in a data row, counted from 0."""
        if not self.lines:
            return self.error(f"row {row + 1}: {message}", hint=hint)
        return self.error(message, next(islice(chain(*self.lines), row, None)), hint)

    def note(self, message: str) -> None:
        self.notes.append(f"{self.name}: {message}")


@dataclass(frozen=True, eq=False)
class Origin:
    """Which rows of a source a matrix holds."""

    source: Source
    rows: Indices | None = None  # None: all, in their order

    def take(self, rows: Indices) -> "Origin":
        return Origin(self.source, rows if self.rows is None else self.rows[rows])

    def row(self, row: int) -> int:
        return row if self.rows is None else int(self.rows[row])

    def error(self, row: int, message: str, hint: str = "") -> InputError:
        return self.source.row_error(self.row(row), message, hint)
