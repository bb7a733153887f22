"""Where a table came from, so that errors and notes can point into it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from psgrun.common.errors import InputError, Span


@dataclass(eq=False)
class Source:
    """A file, or an object in memory."""

    name: str
    header_line: int = 0  # 0 where rows have no lines: in memory and in Parquet files
    lines: list[Sequence[int]] = field(default_factory=list)  # of the rows, a chunk at a time
    notes: list[str] = field(default_factory=list)

    def error(self, message: str, line: int = 0, hint: str = "") -> InputError:
        return InputError(message, Span(self.name, line), hint)

    def header_error(self, message: str, hint: str = "") -> InputError:
        return self.error(message, self.header_line, hint)

    def row_error(self, row: int, message: str, hint: str = "") -> InputError:
        """An error in a data row, counted from 0."""
        if not self.header_line:
            return self.error(f"row {row + 1}: {message}", hint=hint)
        return self.error(message, next(islice(chain(*self.lines), row, None)), hint)

    def note(self, message: str) -> None:
        self.notes.append(f"{self.name}: {message}")
