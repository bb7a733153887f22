"""Which of a table's first rows is its header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from psgrun.common.errors import InputError
from psgrun.common.wording import listed
from psgrun.data.names import COMPONENT, LABEL_NAMES, RESERVED, column_name, is_gap, repeated
from psgrun.data.source import Source
from psgrun.readers.numbers import is_amount, is_number

HEAD_ROWS = 100

_WORD = re.compile(r"\b[^\W\d_]{4,}\b")
_UNIT = re.compile(
    r"[(\[].*|.*%.*|\W+|in .*|units?|usd|eur|gbp|chf|jpy|bps?|pct|percent|[kcm]?[gm]|lbs?|ft"
    r"|(?:day|month|year)s",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Line:
    line: int
    cells: list[str]  # without padding or trailing blanks; never empty
    text: str = ""  # as written, in a text file
    last_line: int = 0  # a quoted cell may span lines
    fields: int = 0  # how many cells it has, with the trailing blanks


@dataclass(frozen=True, slots=True)
class Header:
    index: int  # among the rows given; -1 if the data start with no header above them
    cells: list[str]
    width: int  # of most data rows; 0 if no row holds a number
    depth: int = 1  # how many rows it takes
    fields: Sequence[str] = ()  # what tells equal names apart, in a header of several rows

    @property
    def fits(self) -> bool:
        return self.index >= 0 and len(self.cells) == self.width


def trimmed(cells: Sequence[str]) -> list[str]:
    kept = [cell.strip() for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return kept


def find_header(rows: Sequence[Line], separator: str = "", triplets: bool = False) -> Header:
    """The header, given that only titles stand above it. No row of data passes for a title."""
    if triplets:
        return _above_triplets(rows)
    if len(rows) > 1 and _plainly_starts(rows[0].cells, rows[1].cells):
        return Header(0, rows[0].cells, len(rows[0].cells))
    width, numeric = _shape(rows)
    if not width:
        widest = max(range(len(rows)), key=lambda i: len(rows[i].cells))
        return Header(widest, rows[widest].cells, 0)
    start = next((i for i in range(len(rows)) if _is_data(rows, i, width, numeric)), len(rows) - 1)
    chosen: Header | None = None
    for i, row in enumerate(rows[:start]):
        cells = _as_names(row, rows[start], width, separator)
        if cells and (not chosen or _is_title(rows[chosen.index], row, separator)):
            chosen = Header(i, cells, width)
    if chosen and not _names_below(rows, chosen.index, start):
        return chosen
    # No row has the data's width. The rows will be refused, against the likeliest header.
    above = [i for i in range(start) if not all(map(is_value, rows[i].cells))]
    return Header(above[-1], rows[above[-1]].cells, width) if above else Header(-1, [], width)


def width_error(source: Source, line: int, cells: Sequence[str], names: list[str]) -> InputError:
    """The error for a row that has too few or too many cells for the columns `names`."""
    if len(cells) < len(names):
        lacking = listed(name for name in names[len(cells) :] if name)
        message = f"the row is short: it has {len(cells)} of {len(names)} fields"
        return source.error(f"{message}, and none for column {lacking}", line)
    return source.error(
        f"the row is long: it has {len(trimmed(cells))} fields for {len(names)} columns, "
        f"the last of which is {listed(names[-1:])}",
        line,
        'Name every column, and put quotes around a cell that holds the separator, such as "0,5".',
    )


def _plainly_starts(first: list[str], second: list[str]) -> bool:
    return (
        len(first) == len(second)
        and all(name[:1].isalpha() for name in first)
        and all(map(is_number, second))
        and not any(map(is_number, first))
    )


def is_value(cell: str) -> bool:
    return is_number(cell) or is_gap(cell) or is_amount(cell)


def _shape(rows: Sequence[Line]) -> tuple[int, set[int]]:
    """The width of the rows that hold the most numbers, and where they hold them."""
    last = [
        (len(row.cells), [i for i, c in enumerate(row.cells) if is_number(c) or is_amount(c)])
        for row in reversed(rows[-12:])
    ]
    weights: Counter[int] = Counter()
    for width, places in last:
        weights[width] += len(places)
    width, weight = weights.most_common(1)[0]
    if not weight:
        return 0, set()
    typical = [places for size, places in last if size == width and places]
    counts = Counter(place for places in typical for place in places)
    return width, {place for place, count in counts.items() if 2 * count >= len(typical)}


def _has_reserved(cells: Sequence[str]) -> bool:
    return any(column_name(cell) in RESERVED for cell in cells)


def _is_data(rows: Sequence[Line], index: int, width: int, numeric: set[int]) -> bool:
    cells = rows[index].cells
    if index and 1 < len(cells) != width and all(map(is_number, cells)):
        return True
    values = [cell for i, cell in enumerate(cells) if i in numeric and cell]
    if len(cells) < width or not values or not all(map(is_value, values)):
        return False
    if index + 1 == len(rows):
        return True
    # Names may be numbers where something else shows that they are names.
    below = rows[index + 1]
    is_corner = not cells[0] and bool(below.cells[0]) and all(map(str.isdigit, cells[1:]))
    is_quoted = is_value(cells[-1]) and rows[index].text.endswith('"') and '"' not in below.text
    is_text = not any(is_number(cell) or is_gap(cell) for cell in values) and any(
        map(is_number, below.cells)
    )
    return not (is_corner or is_quoted or is_text or _has_reserved(cells))


def _as_names(row: Line, data: Line, width: int, separator: str) -> list[str]:
    """The row as a header for `data`, if it can be one."""
    cells = row.cells
    if separator == " " and len(cells) > width and '"' not in row.text:
        aligned = re.split(r"\s*\t\s*| {2,}", row.text)  # names that hold single spaces
        cells = aligned if len(aligned) > 1 else cells
    # R quotes its names, and gives none to the column of row names.
    is_from_r = row.text.startswith('"') and data.text.startswith('"') and data.text[-1] != '"'
    if is_from_r and len(cells) == width - 1 and not has_id(cells):
        cells = ["", *cells]
    return cells if len(cells) == width else []


def has_id(cells: Sequence[str]) -> bool:
    return column_name(cells[0]) in (*LABEL_NAMES, COMPONENT)


def _names_below(rows: Sequence[Line], index: int, start: int) -> bool:
    """Whether a row that fits is a title, and the true header below it has the wrong width."""
    below = [row.cells for row in rows[index + 1 : start]]
    return not _has_reserved(rows[index].cells) and any(map(_has_reserved, below))


def _is_title(upper: Line, lower: Line, separator: str) -> bool:
    """Of two rows that could be the header, whether the upper is a title.

    If it is not, the lower is a row of units or of bad cells, and will be refused.
    """
    if _has_reserved(upper.cells) or _has_reserved(lower.cells):
        return not _has_reserved(upper.cells)
    names = lower.cells[not lower.cells[0] :]
    if repeated(names) or any(is_value(name) or _UNIT.fullmatch(name) for name in names):
        return False
    is_apart = lower.line > max(upper.line, upper.last_line) + 1
    is_groups = bool(repeated(upper.cells)) or "" in upper.cells[1:]
    if len(upper.cells) == 1:
        is_prose = " " in upper.cells[0]
    else:
        spaced = f"{separator} "
        is_spaced = separator == " " or (spaced in upper.text and spaced not in lower.text)
        is_prose = is_spaced and bool(_WORD.search(upper.text))
    has_number = any(map(is_number, upper.cells))
    return is_apart or is_groups or is_prose or has_number or len(upper.cells) < len(lower.cells)


def _above_triplets(rows: Sequence[Line]) -> Header:
    """The last row above the first that looks like an entry, sound or not."""

    def is_entry(index: int, cells: list[str]) -> bool:
        numbers = sum(map(is_number, cells))
        if index and rows[index].line == rows[index - 1].line + 1 and len(cells) <= 3:
            return bool(numbers)
        return 2 * sum(map(is_value, cells)) > len(cells) > 1 and not _has_reserved(cells)

    start = next((i for i, row in enumerate(rows) if is_entry(i, row.cells)), len(rows))
    width = len(rows[start].cells) if start < len(rows) else 0
    if start and re.fullmatch(r"row col(umn)? val(ue)?", " ".join(rows[start - 1].cells).lower()):
        start -= 1  # these are not the matrix's columns
    elif start > 1 and all(map(_UNIT.fullmatch, filter(None, rows[start - 1].cells))):
        start -= 1  # a row of units, to be refused as an entry
    return Header(start - 1, rows[start - 1].cells if start else [], width)
