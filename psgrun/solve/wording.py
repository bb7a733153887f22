"""Lists of names, as notes and conflicts show them."""

from collections.abc import Sequence

_MOST_NAMES = 30


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        return f"{', '.join(names[:_MOST_NAMES])} and {len(names) - _MOST_NAMES:,} more"
    return ", ".join(names)
