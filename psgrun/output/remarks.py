"""Notes and conflicts, each said once however many problems share it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence


def gathered(remarks: Iterable[tuple[str, Sequence[str]]]) -> list[tuple[str, str]]:
    """From (problem, its remarks) to (which problems, a remark)."""
    problems = defaultdict(list)
    for name, texts in remarks:
        for text in dict.fromkeys(texts):
            problems[text].append(name)
    return [(_named(names), text) for text, names in problems.items()]


def _named(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"
