"""The one error for bad input, and how it is shown."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True, slots=True)
class Span:
    """A place in a user's file. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    length: int = 1
    text: str = ""  # the whole line, after parameters and cycle names were put in

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)


class InputError(ValueError):
    """Bad input. `str(error)` is the message that the command line prints."""

    def __init__(self, message: str, span: Span | None = None, hint: str = "") -> None:
        super().__init__(message, span, hint)
        self.message = message
        self.span = span
        self.hint = hint

    def __str__(self) -> str:
        span = self.span
        lines = [f"{span}: error: {self.message}" if span else f"error: {self.message}"]
        if span and span.text and span.column:
            lines += _marked(span)
            lines[-1] = f"{lines[-1]} {self.hint}".rstrip()
        elif self.hint:
            lines.append(f"    {self.hint}")
        return "\n".join(lines)


@contextmanager
def located(span: Span) -> Iterator[None]:
    """Gives this place to an InputError that has none."""
    try:
        yield
    except InputError as error:
        raise InputError(error.message, error.span or span, error.hint) from None


def _marked(span: Span, width: int = 160) -> list[str]:
    """The part of the line around the place, and carets under it."""
    start = max(span.column - 1 - width // 2, 0) if len(span.text) > width else 0
    shown = span.text[start : start + width].replace("\t", " ").rstrip()
    carets = " " * (span.column - 1 - start) + "^" * min(max(span.length, 1), width // 2)
    return [f"    {shown}", f"    {carets}"]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A hint that names the nearest known name, or nothing if none is near."""
    nearest = get_close_matches(name, sorted(known), n=1, cutoff=0.7)
    return f"did you mean '{nearest[0]}'?" if nearest else ""
