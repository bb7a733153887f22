"""How a text file splits into cells: its separator, found together with its header."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from psgrun.data.source import Source
from psgrun.readers.header import Line, trimmed
from psgrun.readers.layouts import Head, find_head
from psgrun.readers.numbers import is_number
from psgrun.readers.table import Expected

BLANKS = " "  # as a separator: any run of spaces and tabs, as in PSG
_SEPARATORS = ("\t", ";", ",", "|")
_PLAIN_WORDS = re.compile(r"[\w()\s]+", re.ASCII)


@dataclass(frozen=True)
class Dialect(Head):
    separator: str


def split(
    lines: Sequence[str], separator: str, first_line: int, source: Source
) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of each row."""
    if separator == BLANKS:
        lines = [line.replace("\t", " ").strip(" \n") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            following = first_line + reader.line_num
            yield line, following - 1, cells
            line = following
    except csv.Error:
        raise source.error(
            f"a cell is past the limit of {csv.field_size_limit():,} characters",
            line,
            "Is a closing quote missing?",
        ) from None


def find_dialect(lines: Sequence[str], source: Source, form: Expected) -> Dialect:
    """The first separator under which a header fits the numbers below it."""
    text, triplets = "".join(lines), form.triplets
    tried: dict[str, Dialect] = {}

    def under(separator: str) -> Dialect:
        if separator not in tried:
            rows = [
                Line(first, kept, lines[first - 1].strip(), last, len(cells))
                for first, last, cells in split(lines, separator, 1, source)
                if (kept := trimmed(cells))
            ]
            if not rows:
                raise source.error("the file is empty")
            head = find_head(rows, separator, form)
            tried[separator] = Dialect(head.rows, head.header, separator)
        return tried[separator]

    def fits(separator: str) -> bool:
        header, rows = under(separator).header, under(separator).rows
        if triplets:
            return header.width == 3
        return header.fits and (header.width > 1 or rows[-1].text.endswith(separator))

    present = [separator for separator in _SEPARATORS if separator in text]
    for separator in present:
        if fits(separator):
            is_aligned = separator == "\t" and _is_aligned(under(separator), triplets)
            return under(BLANKS if is_aligned and fits(BLANKS) else separator)
    if fits(BLANKS) and not any(_splits_header(under(s)) for s in present if s != "\t"):
        return under(BLANKS)

    # One column, or a fault that is best reported under the separator that the header shows.
    for separator in present:
        if _splits_header(under(separator)):
            return under(separator)
    for separator in present:
        if under(separator).header.width > 1 or under(separator).header.index < 0:
            return under(separator)
    header = under(BLANKS).header
    is_psg = source.name.lower().endswith(".txt") and _PLAIN_WORDS.fullmatch(" ".join(header.cells))
    is_one_column = header.width == 1 and not triplets and not (is_psg and len(header.cells) > 1)
    return under("\t" if is_one_column else BLANKS)


def _splits_header(dialect: Dialect) -> bool:
    """Whether the separator is in the header, and not just within a name above numbers."""
    if len(dialect.header.cells) < 2:
        return False
    below = dialect.data
    return not below or any(len(row.cells) > 1 or " " not in _spaced(row) for row in below)


def _spaced(row: Line) -> str:
    return row.text.replace("\t", " ")


def _is_aligned(dialect: Dialect, triplets: bool) -> bool:
    """Whether tabs only line the fields up, with more tabs or with spaces."""
    header = dialect.header.cells
    if "" in header[1:] or (triplets and len(header) == 1):
        return True
    return any(
        " " in cell and not is_number(cell) and all(map(is_number, cell.split()))
        for row in dialect.data[:3]
        for cell in row.cells
    )
