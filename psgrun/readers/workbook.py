"""Excel workbooks: which sheet holds the table, and its cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import python_calamine as calamine

from psgrun.common.arrays import Indices
from psgrun.common.errors import InputError
from psgrun.common.wording import listed, shown
from psgrun.data.names import clean_name, column_names
from psgrun.data.source import Source
from psgrun.readers.columns import cell_text
from psgrun.readers.header import HEAD_ROWS, Line, trimmed, width_error
from psgrun.readers.layouts import Head, accept, find_head, note_footer
from psgrun.readers.table import Expected, Table

MAX_CELLS = 50_000_000  # in the rectangle from A1 to the last row and column in use
MAX_BYTES = 4_000_000_000  # unpacked

_CELL = rb'c r="([A-Z]+)([0-9]+)"[^>/]*>'
_FILLED = re.compile(_CELL)
_UNCALCULATED = re.compile(_CELL + rb"<f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>")
_ZERO = re.compile(_CELL + rb"<f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>0?</v>)?</c>")
_ASKS_TO_RECALCULATE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)([0-9]+)"')


@dataclass(frozen=True, eq=False)
class _Sheet:
    name: str
    cells: np.ndarray  # from A1 on; "" where blank
    head: Head
    uncalculated: list[tuple[int, int]]  # rows and columns, from 1


def read_workbook(path: Path, form: Expected) -> Table:
    source = form.source(path)
    with path.open("rb") as file:
        try:
            sheet = _choose(file, clean_name(path.stem), form, source)
        except (InputError, KeyboardInterrupt, SystemExit, MemoryError):
            raise
        except BaseException:  # where calamine panics, what it raises is no Exception
            raise source.error(
                "the file is empty, damaged, protected by a password or not an Excel workbook",
                hint="If it opens in a spreadsheet program, look for a cell with an impossible "
                "date or duration, or save the table as CSV.",
            ) from None
    accept(sheet.head, source)
    filled = sheet.cells != ""
    kept = _data_rows(sheet, np.flatnonzero(filled.any(axis=1)), form, source)
    lines = (kept + 1).tolist()
    _refuse_uncalculated(sheet, lines[-1] if lines else source.header_line, source)
    table = form.table(column_names(sheet.head.header.cells, source), source)
    cells, width = sheet.cells[kept], len(table.columns)
    misfits = filled[kept, width:].any(axis=1) | (cells.shape[1] < width)
    for row in np.flatnonzero(misfits)[:1].tolist():
        texts = list(map(cell_text, cells[row]))
        raise width_error(source, lines[row], texts, [column.name for column in table.columns])
    source.lines.append(lines)
    return table.fill(list(cells.T[:width]))


def _data_rows(sheet: _Sheet, filled: Indices, form: Expected, source: Source) -> Indices:
    """Of the rows that are not blank, from 0, those between the header and any footer."""
    rows = filled[sheet.head.header.index + sheet.head.header.depth :]
    width = len(sheet.head.header.cells)
    for place in () if form.legacy or form.triplets else np.flatnonzero(np.diff(rows) > 1) + 1:
        cells = trimmed(list(map(cell_text, sheet.cells[rows[place]])))
        if sheet.head.is_footer(cells + [""] * (width - len(cells))):
            note_footer(source, rows[place] + 1, cells)
            return rows[:place]
    return rows


def _refuse_uncalculated(sheet: _Sheet, last_line: int, source: Source) -> None:
    """Be it a number, a label or a name, what the cell holds is unknown. Only titles may be."""
    names = sheet.head.header.cells
    for line, column in sheet.uncalculated:
        if source.header_line <= line <= last_line:
            name = names[column - 1] if line > source.header_line and column <= len(names) else ""
            raise source.error(
                f"column {shown(clean_name(name)) if name else column} holds a formula "
                "that was never calculated",
                line,
                "Open the workbook in a spreadsheet program and save it.",
            )


def _choose(file: BinaryIO, name: str, form: Expected, source: Source) -> _Sheet:
    """The sheet named after the object, or else the first visible one with a table of numbers."""
    archive = ZipFile(file)
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise source.error(f"unpacked, the workbook is past the limit of {MAX_BYTES:,} bytes")
    parts = _sheet_parts(archive)
    # Libraries that cannot calculate save 0 for each formula, and ask for a recalculation.
    is_stale = not form.legacy and _ASKS_TO_RECALCULATE.search(archive.read("xl/workbook.xml"))
    file.seek(0)
    book = calamine.CalamineWorkbook.from_filelike(file)
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and sheet.visible == calamine.SheetVisibleEnum.Visible
    ]
    chosen = None
    for title in [title for title in visible if clean_name(title) == name] or visible:
        uncalculated = _inspect(archive, parts[title], _ZERO if is_stale else _UNCALCULATED, source)
        cells = _cells(book.get_sheet_by_name(title, load_merged_cells=False), uncalculated)
        rows = (
            Line(line, trimmed(list(map(cell_text, row))), fields=len(row))
            for line, row in enumerate(cells, 1)
        )
        if first := list(islice((row for row in rows if row.cells), HEAD_ROWS)):
            sheet = _Sheet(title, cells, find_head(first, "", form), uncalculated)
            chosen = sheet if sheet.head.header.width else chosen or sheet
            if sheet.head.header.width:
                break
    if not chosen:
        raise source.error("the workbook is empty")
    if others := [title for title in visible if title != chosen.name]:
        source.note(f"read sheet {shown(chosen.name)}, and not {listed(others)}")
    return chosen


def _cells(sheet: calamine.CalamineSheet, uncalculated: list[tuple[int, int]]) -> np.ndarray:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    used = (len(rows), len(rows[0]) if rows else 0)
    cells = np.full(np.max([used, *uncalculated], axis=0), "", object)
    for index, row in enumerate(rows):
        cells[index, : len(row)] = [cell if type(cell) is float else _plain(cell) for cell in row]
    for line, column in uncalculated:
        cells[line - 1, column - 1] = "#formula!"  # an error value, while the header is sought
    return cells


def _plain(cell: object) -> object:
    if isinstance(cell, calamine.CellError):
        return cell.value
    return cell if type(cell) is int else cell_text(cell)


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    """Where in the archive each sheet is."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    return {
        sheet.attrib["name"]: "xl/" + targets[link].lstrip("/").removeprefix("xl/")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id")
    }


def _inspect(
    archive: ZipFile, part: str, unknown: re.Pattern[bytes], source: Source
) -> list[tuple[int, int]]:
    """The row and column of each formula without a result, after checking the sheet's size.

    calamine does neither. It shows such a formula as blank, so a row of them would vanish, and it
    allocates the whole rectangle up to a stray cell, however far off.
    """
    uncalculated: list[tuple[int, int]] = []
    height = width = 0
    is_small = None
    for xml in _whole_rows(archive, part):
        if is_small is None:
            stated = _DIMENSION.search(xml)
            is_small = bool(stated and _column(stated[1]) * int(stated[2]) <= MAX_CELLS)
        if not is_small and (places := _FILLED.findall(xml)):
            height = max(height, int(places[-1][1]))
            width = max(width, *map(_column, {letters for letters, _ in places}))
        if height * width > MAX_CELLS:
            raise source.error(
                f"the sheet spans {height:,} rows by {width:,} columns, "
                f"past the limit of {MAX_CELLS:,} cells",
                hint="Clear stray cells far from the table, or save the table as CSV.",
            )
        if b"<f" in xml:
            uncalculated += [
                (int(found[2]), _column(found[1]))
                for found in unknown.finditer(xml)
                if b't="str"' not in found[0]  # its result is the empty text
            ]
    return uncalculated


def _whole_rows(archive: ZipFile, part: str) -> Iterator[bytes]:
    rest = b""
    with archive.open(part) as file:
        while more := file.read(1 << 22):
            rows, _, rest = (rest + more).rpartition(b"row>")
            if rows:
                yield rows


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
