"""A titled table, which the terminal, a notebook and the report each lay out in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from psgrun.common.sheet import Cell, Sheet, typed
from psgrun.output.rows import Setting


@dataclass(frozen=True)
class Section:
    title: str
    table: Sheet
    remark: str = ""  # stands below the table
    places: Sequence[int] = ()  # of the rows among all, if some are left out
    keys: int = 1  # the leading columns, which say what a row is
    needed: int | None = None  # the columns after this many may be left out for lack of room
    digits: int = 7
    failed: Sequence[bool] = ()  # by row

    def skipped_before(self, row: int) -> int:
        if not self.places:
            return 0
        return self.places[row] - (self.places[row - 1] + 1 if row else 0)


class Variant(Protocol):
    """Anything that belongs to one model at one setting."""

    @property
    def model(self) -> str: ...
    @property
    def setting(self) -> Setting: ...


def excerpt(failed: Sequence[bool], most: int) -> Sequence[int]:
    """Which rows a short table shows: the first, the last, and some of those that failed."""
    count, few = len(failed), most // 4
    if count <= most:
        return range(count)
    failures = [place for place in range(count) if failed[place]]
    return sorted({*range(few), *failures[:few], *range(count - few, count)})


def variant_columns(variants: Sequence[Variant], with_model: bool) -> Sheet:
    """The columns that tell models and settings apart."""
    settings = [dict(variant.setting) for variant in variants]
    names = list(dict.fromkeys(name for setting in settings for name in setting))
    with_model = with_model or not names
    rows: list[list[Cell]] = [
        [*[variant.model] * with_model, *(item_text(setting.get(name)) for name in names)]
        for variant, setting in zip(variants, settings, strict=True)
    ]
    return Sheet(["model"] * with_model + names, rows)


def beside(left: Sheet, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Sheet:
    joined = [[*ours, *theirs] for ours, theirs in zip(left.rows, rows, strict=True)]
    return Sheet([*left.header, *header], joined)


def item_text(item: str | None) -> str | None:
    """As it was written, but for the many digits of a grid's value."""
    if item is None:
        return None
    (cell,) = typed([item])
    return min(item, cell_text(cell), key=len) if len(item) > 9 else item


def setting_text(setting: Setting) -> str:
    return ", ".join(f"{name} = {item_text(item)}" for name, item in setting)


def cell_text(cell: Cell, digits: int = 7) -> str:
    if cell is None:
        return ""
    return f"{cell + 0.0:.{digits}g}" if isinstance(cell, float) else str(cell)


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    half = (most - 2) // 2
    return text if len(text) <= most else f"{text[: most - 2 - half]}..{text[len(text) - half :]}"
