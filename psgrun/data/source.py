"""Where a table came from, so that errors and notes can point into it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from psgrun.errors import InputError, Span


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


def shown(text: str, width: int = 60) -> str:
    """A user's text in quotes, cut short and safe to print."""
    cut = text if len(text) <= width else text[: width - 3] + "..."
    return "'" + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in cut) + "'"


def listed(names: Iterable[str], most: int = 20) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
