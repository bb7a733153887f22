"""Tables for people to read: their cells, and the rows that a short one shows."""

from collections.abc import Sequence

from psgrun.common.sheet import Cell, Sheet, apart, setting_columns, typed

__all__ = ["Cell", "Sheet", "apart", "excerpt", "setting_columns", "shown", "typed"]


def shown(cell: Cell) -> str:
    """A cell for people to read."""
    if cell is None:
        return ""
    return f"{cell + 0.0:.7g}" if isinstance(cell, float) else str(cell)


def excerpt(failed: Sequence[bool], most: int) -> Sequence[int]:
    """Which rows a short table shows: the first, the last, and some of those that failed."""
    count, few = len(failed), most // 4
    if count <= most:
        return range(count)
    failures = [place for place in range(count) if failed[place]]
    return sorted({*range(few), *failures[:few], *range(count - few, count)})
