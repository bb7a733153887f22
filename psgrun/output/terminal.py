"""Sections as plain text that fits the terminal's width."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence
from unicodedata import combining, east_asian_width

from psgrun.common.sheet import Cell
from psgrun.common.wording import counted
from psgrun.output.overview.section import Section, cell_text, shortened

_MOST_COLUMNS = 24
_FEWEST_DIGITS = 4
_NARROWEST = 30
_GAP = "  "

Column = list[str]  # its heading and its cells, all of one width


def as_text(sections: Iterable[Section], width: int | None = None) -> str:
    """By default as wide as COLUMNS says, or else the terminal, or else 80."""
    width = max(width or shutil.get_terminal_size().columns, _NARROWEST)
    return "\n\n".join(_section_text(section, width) for section in sections)


def _section_text(section: Section, width: int) -> str:
    lines, hidden = textwrap.wrap(section.title, width), 0
    if section.table.rows:
        blocks = _blocks(section, width)
        lines.append("\n\n".join(_block_text(block, section) for block in blocks))
        if section.needed is None:
            hidden = len(section.table.header) - _MOST_COLUMNS
    if hidden > 0:
        lines.append(f"... and {counted(hidden, 'more column')}")
    return "\n".join(lines + textwrap.wrap(section.remark, width))


def _blocks(section: Section, width: int) -> list[list[Column]]:
    """One block, with fewer digits if that is enough; or else several, each led by the keys."""
    for digits in range(section.digits, _FEWEST_DIGITS - 1, -1):
        columns = _columns(section, digits)
        if _width(columns[: section.needed]) <= width:
            while _width(columns) > width:
                columns.pop()
            return [columns]
    columns = _columns(section, section.digits)[: section.needed]
    count = section.keys
    while count > 1 and _width(columns[:count]) > width // 2:
        count -= 1
    keys = [_cut(column, width // 2) for column in columns[:count]]
    blocks = [[*keys]]
    for column in columns[count:]:
        column = _cut(column, width - _width(keys) - len(_GAP))
        if _width([*blocks[-1], column]) > width:
            blocks.append([*keys])
        blocks[-1].append(column)
    return blocks


def _columns(section: Section, digits: int) -> list[Column]:
    table = section.table
    by_column = zip(table.header[:_MOST_COLUMNS], zip(*table.rows, strict=True), strict=False)
    return [_column(heading, cells, digits) for heading, cells in by_column]


def _column(heading: str, cells: Sequence[Cell], digits: int) -> Column:
    """Text stands at the left, and numbers at the right with their points in line."""
    texts = [cell_text(cell, digits) for cell in cells]
    if is_text := all(cell is None or isinstance(cell, str) for cell in cells):
        return _padded([heading, *texts], is_text)
    tails = {text: len(text.lstrip("-0123456789")) for text in texts if text[-1:].isdigit()}
    longest = max(tails.values(), default=0)
    texts = [text + " " * (longest - tails.get(text, longest)) for text in texts]
    return _padded([heading, *texts], is_text)


def _padded(texts: Sequence[str], at_left: bool) -> Column:
    widths = list(map(_cells_taken, texts))
    spaces = [" " * (max(widths) - own) for own in widths]
    return [t + s if at_left else s + t for t, s in zip(texts, spaces, strict=True)]


def _cut(column: Column, width: int) -> Column:
    most = width
    while _width([column]) > width:
        column = _padded([shortened(text.strip(), most) for text in column], at_left=True)
        most -= 1
    return column


def _cells_taken(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 1 + (east_asian_width(c) in "WF") for c in text)


def _width(columns: Sequence[Column]) -> int:
    return sum(_cells_taken(column[0]) for column in columns) + len(_GAP) * (len(columns) - 1)


def _block_text(columns: Sequence[Column], section: Section) -> str:
    heading, *rows = (_GAP.join(cells).rstrip() for cells in zip(*columns, strict=True))
    lines = [heading]
    for number, row in enumerate(rows):
        if skipped := section.skipped_before(number):
            lines.append(f"... {skipped:,} more")
        lines.append(row)
    return "\n".join(lines)
