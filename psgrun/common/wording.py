"""Names, lists and counts, as messages show them."""

from collections.abc import Iterable, Sequence


def shown(text: str, width: int = 60) -> str:
    """A user's text in quotes, cut short and safe to print."""
    cut = text if len(text) <= width else text[: width - 3] + "..."
    return "'" + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in cut) + "'"


def joined(names: Sequence[str], most: int = 30) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def listed(names: Iterable[str], most: int = 20) -> str:
    """A user's names, each in quotes."""
    return joined([shown(name) for name in names], most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
