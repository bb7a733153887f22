"""Where a table starts and ends, in the layouts that libraries and data sites write."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from psgrun.common.wording import listed
from psgrun.data.names import LABEL_NAMES, column_name, repeated
from psgrun.data.source import Source
from psgrun.readers.columns import TRUTHS
from psgrun.readers.date_formats import parsers_for
from psgrun.readers.header import Header, Line, find_header, has_id, is_value
from psgrun.readers.numbers import is_number
from psgrun.readers.table import Expected

_SENTENCE = re.compile(r"[^\W\d]{3} [^\W\d]{2}")
_DECIMAL_COMMA = re.compile(r"(?<![.\w])\d+,\d+(?![.\w])")


@dataclass(frozen=True)
class Head:
    """The first rows of a table that are not blank, with its titles and its header."""

    rows: Sequence[Line]
    header: Header

    @property
    def data(self) -> Sequence[Line]:
        return self.rows[self.header.index + self.header.depth :]

    @cached_property
    def _numeric(self) -> set[int]:
        """The places of the columns that hold numbers."""
        names = enumerate(map(column_name, self.header.cells))
        places = {place for place, name in names if name and name not in LABEL_NAMES}
        cells = (pair for row in self.data[:20] for pair in enumerate(row.cells))
        return {place for place, cell in cells if place in places and is_number(cell)}

    def is_footer(self, cells: Sequence[str]) -> bool:
        """Whether a row below a blank line is text or another table's header, and so no data."""
        words = [cell for cell in map(str.strip, cells) if _is_word(cell)]
        inside = [c for k, c in enumerate(map(str.strip, cells)) if c and k in self._numeric]
        if not words:
            return False
        if len(cells) != len(self.header.cells):  # numbers beside one label are a faulty row
            return len(words) > 1 or not any(map(is_number, inside))
        if inside and all(map(_is_word, inside)):
            return True
        first = cells[0].strip()
        if not any(_is_word(row.cells[0]) for row in self.data):  # dates, numbers or no labels
            return not inside or (first.isalpha() and 0 not in self._numeric)
        # Either a sentence that a spreadsheet has padded, or a named row without values.
        return " " in first and not "".join(cells[1:]).strip()


def find_head(rows: Sequence[Line], separator: str, form: Expected) -> Head:
    """The first table among the rows."""
    if form.legacy or form.triplets:
        return Head(rows, find_header(rows, separator, form.triplets))
    whole = _head(rows, separator, form)
    for stop, (above, row) in enumerate(pairwise(rows), 1):
        if row.line > max(above.line, above.last_line) + 1 and _is_text(row.cells):
            first = _head(rows[:stop], separator, form)
            is_table = first.header.fits and first.data and first.is_footer(row.cells)
            if is_table and (first.header.index == whole.header.index or not _are_details(first)):
                return first
    return whole


def _is_word(cell: str) -> bool:
    # What starts with a digit is a date or a code, unless it goes on as a sentence.
    is_text = _SENTENCE.search(cell) if cell[:1].isdigit() else any(map(str.isalpha, cell))
    return bool(is_text) and not is_value(cell) and cell.lower() not in TRUTHS


def _is_text(cells: Sequence[str]) -> bool:
    return any(map(_is_word, cells))


def _are_details(head: Head) -> bool:
    """Whether what looks like a table is a few lines such as 'Rows, 250' above the real one."""
    is_pairs = head.header.width <= 2 and all(_is_word(row.cells[0]) for row in head.data)
    return is_pairs or len(head.data) < 2


def _head(rows: Sequence[Line], separator: str, form: Expected) -> Head:
    header = find_header(rows, separator)
    if header.index < 0:
        return Head(rows, _for_bare_values(rows, header) if form.bare_values else header)
    header = _stacked(rows, header)
    return Head(rows, header if header.fits else _fitted(Head(rows, header), separator))


def _for_bare_values(rows: Sequence[Line], header: Header) -> Header:
    if header.width == 1:
        return Header(0, ["value"], 1, depth=0)
    if header.width == 2 and not any(is_number(row.cells[0]) for row in rows):
        return Header(0, ["id", "value"], 2, depth=0)
    return header


def _fitted(head: Head, separator: str) -> Header:
    """The header with the width of its rows, if their difference has an everyday cause."""
    header, rows = head.header, head.data
    if not (rows and header.width):
        return header
    # The last columns start with blanks, which may leave the first rows with only their date.
    for index in range(header.index, -1, -1):
        cells = head.rows[index].cells
        if header.width < len(cells) <= rows[-1].fields and _is_text(cells):
            return Header(index, cells, len(cells))
    # A last column of dates has no name.
    lasts = [row.cells[-1] for row in rows]
    is_one_short = len(header.cells) == header.width - 1
    if is_one_short and all(parsers_for(cell, "label") and not is_number(cell) for cell in lasts):
        return replace(header, cells=[*header.cells, ""])
    # R gives the column of row names no field in the header.
    firsts = [row.cells[0] for row in rows]
    are_counted = len(rows) > 1 and firsts == [str(k + 1) for k in range(len(rows))]
    are_names = not (any(map(is_value, firsts)) or repeated(firsts))
    is_quoted = head.rows[header.index].text.startswith('"') and rows[0].text.startswith('"')
    # A separator inside a name or a number would give the same extra field.
    is_split = (len(header.cells) == 1 and " " in header.cells[0]) or (
        separator == "," and all(_DECIMAL_COMMA.search(r.text) and "." not in r.text for r in rows)
    )
    is_from_r = is_quoted or (not is_split and (are_counted or are_names))
    if is_one_short and is_from_r and not has_id(header.cells):
        return replace(header, cells=["", *header.cells])
    return header


def _stacked(rows: Sequence[Line], header: Header) -> Header:
    """pandas writes a row for each level of the columns' names, then one with the index's name."""
    for top, (upper, lower) in enumerate(pairwise(rows[: header.index + 3])):
        index_row = _index_row(rows, top + 2)
        corners = {upper.cells[0].lower(), lower.cells[0].lower()}
        is_stack = corners == {"price", "ticker"} or (index_row and lower.line == upper.line + 1)
        if is_stack and 1 < len(upper.cells) == len(lower.cells) and _is_text(upper.cells[1:]):
            levels = [upper.cells, lower.cells]
            levels.sort(key=lambda cells: (cells[0].lower() != "ticker", -len(set(cells[1:]))))
            fields = list(dict.fromkeys(levels[1][1:]))
            cells = [index_row, *levels[0][1:]]
            depth = 2 + bool(index_row)
            return Header(top, cells, len(cells), depth, fields if len(fields) > 1 else ())
        index_row = _index_row(rows, top + 1)
        if index_row and upper.cells[0].lower() == "ticker":
            return Header(top, [index_row, *upper.cells[1:]], len(upper.cells), 2)
    return header


def _index_row(rows: Sequence[Line], index: int) -> str:
    """The word of a row that holds nothing else, above rows that start with a date or number."""
    if index + 1 >= len(rows) or len(rows[index].cells) > 1 or rows[index].fields < 2:
        return ""
    word, below = rows[index].cells[0], rows[index + 1].cells[0]
    return word if _is_word(word) and below[:1].isdigit() else ""


def accept(head: Head, source: Source) -> None:
    """Record the header's place in `source`, with a note on what was skipped."""
    header, rows = head.header, head.rows
    if header.index < 0:
        raise source.error(
            "the table has no header: it starts with numbers",
            rows[0].line,
            "Add a line of column names. If these numbers are the names, add an 'id' column.",
        )
    source.header_line = rows[header.index].line
    if header.fields:
        raise source.header_error(
            f"the header has {header.depth} rows, and several fields for each name: "
            + listed(header.fields, 6),
            'Save one field, as with data["Close"].to_csv(..) after yfinance.download.',
        )
    if not source.legacy:
        _refuse_two_headers(head, source)
    if titles := [" ".join(filter(None, row.cells)) for row in rows[: header.index]]:
        source.title = " ".join(titles)
        source.note(f"the header is line {source.header_line}; skipped above it: {listed(titles)}")
    if header.depth > 1:
        source.note(f"the header has {header.depth} rows; skipped all but the columns' names")
    elif header.cells[1:] == rows[header.index].cells:
        source.note("the header has no field for the first column, which is read as row names")


def _refuse_two_headers(head: Head, source: Source) -> None:
    """The line above the header was taken for a title, but may be the names themselves."""
    header = head.header
    if header.depth != 1 or not header.fits or not header.index:
        return
    upper, lower = head.rows[header.index - 1 : header.index + 1]
    is_beside = upper.line == lower.line - 1 and len(upper.cells) == len(lower.cells)
    has_label = any(column_name(cell) in LABEL_NAMES for cell in lower.cells)
    if is_beside and not has_label and _are_names(upper) and all(map(_is_word, lower.cells)):
        raise source.error(
            f"lines {upper.line} and {lower.line} are both all words, "
            "and either could be the header",
            lower.line,
            "Delete one, or put a blank line below a title.",
        )


def _are_names(row: Line) -> bool:
    """Whether words read as a list of names, and not as a phrase or as repeated groups."""
    first, *others = row.cells
    is_phrase = first[:1].isupper() and any(word.islower() for word in others)
    are_plain = all(cell.replace("_", "").isalnum() and _is_word(cell) for cell in row.cells)
    return are_plain and not (is_phrase or repeated(row.cells))


def note_footer(source: Source, line: int, cells: Sequence[str]) -> None:
    text = " ".join(filter(None, map(str.strip, cells)))
    source.note(f"the table ends at a blank line; skipped from line {line} on: {listed([text])}")
