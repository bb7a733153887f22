"""Text files, read a block at a time: by pandas where the block is regular, else row by row."""

import io
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd

from psgrun.common.arrays import Floats
from psgrun.data.names import MISSING_MARKS, column_names
from psgrun.data.source import Source
from psgrun.readers.columns import Column
from psgrun.readers.dialect import BLANKS, Dialect, find_dialect, split
from psgrun.readers.header import HEAD_ROWS, trimmed, width_error
from psgrun.readers.layouts import accept, note_footer
from psgrun.readers.numbers import Spelling, is_doubtful, is_number
from psgrun.readers.table import Expected, Table

MAX_LINE = 50_000_000  # characters
BLOCK_SIZE = 1 << 20  # characters
_IN_FLIGHT = 1 << 23  # characters being parsed at once; pandas needs ten times as many bytes
_BLANK = " \t\n,;|"
_BLANK_LINE = re.compile(rb"\n[ \t,;|]*+\n")
_BELOW_BLANK_LINE = re.compile(rb"\n[ \t,;|]*+\n(?=[ \t,;|]*+[^\n])")
_NOT_UTF8 = "the file's encoding is not UTF-8"
_SAVE_AS_UTF8 = "Save it again as UTF-8 text (in Excel: 'CSV UTF-8')."


class Block(NamedTuple):
    first_line: int
    line_count: int
    text: bytes  # UTF-8
    has_blank_line: bool


class Chunk(NamedTuple):
    lines: Sequence[int]  # of its rows
    pieces: dict[int, np.ndarray]
    rest: Floats | None = None  # see Table.add


def read_delimited(path: Path, form: Expected) -> Table:
    try:
        table, spelling = _read(path, form, [])
        # The first rows may not show the decimal mark: try again with what the later ones show.
        unread = [column.first_unread for column in table.columns if column.first_unread]
        if spelling == Spelling() and (late := [c for _, c in unread if "," in c and is_number(c)]):
            table, _ = _read(path, form, late)
        return table
    except UnicodeDecodeError:
        raise Source(str(path)).error(_NOT_UTF8, _undecodable_line(path), _SAVE_AS_UTF8) from None


def _read(path: Path, form: Expected, evidence: list[str]) -> tuple[Table, Spelling]:
    source = form.source(path)
    with path.open(encoding="utf-8-sig") as file:
        head = _head(file, source)
        dialect = find_dialect(head, source, form)
        accept(dialect, source)
        table = form.table(column_names(dialect.header.cells, source), source)
        spelling = _spelling(dialect, table, evidence)
        above = dialect.rows[: dialect.header.index + dialect.header.depth]
        start = above[-1].last_line if above else 0
        # pandas pays for each column of each block, so a wide table gets larger ones.
        size = BLOCK_SIZE * min(1 + len(table.columns) // 32, 4)
        blocks = _blocks(file, "".join(head[start:]), start + 1, size, source)
        if not (form.legacy or form.triplets):
            blocks = _above_footer(blocks, dialect, source)
        parser = _Parser(source, table.columns, dialect.separator, spelling.mark)
        block_count = path.stat().st_size / size
        threads = min(os.cpu_count() or 1, 4, _IN_FLIGHT // size)
        for lines, pieces, rest in _in_order(parser.parse, blocks, threads):
            if lines:
                if not table.size and block_count > 1:
                    table.reserve(int(len(lines) * block_count * 1.05))
                source.lines.append(lines)
                table.add(pieces, spelling, rest)
    return table, spelling


def _line(file: TextIO, source: Source) -> str:
    line = file.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise source.error(f"a line is past the limit of {MAX_LINE:,} characters")
    return line


def _head(file: TextIO, source: Source) -> list[str]:
    """Enough of the first lines to hold the titles, the header and some data."""
    lines: list[str] = []
    filled = size = 0
    while filled < HEAD_ROWS and (size < 50_000 or filled < 12) and (line := _line(file, source)):
        if not filled and "\0" in line:
            raise source.error(f"{_NOT_UTF8}, or it is not text", 1, _SAVE_AS_UTF8)
        lines.append(line)
        filled += bool(line.strip(" \t\n,;"))
        size += len(line)
    return lines


def _spelling(dialect: Dialect, table: Table, evidence: list[str]) -> Spelling:
    rows = [row.cells for row in dialect.data]
    text = "".join(chain(*rows, evidence))
    if "," not in text and dialect.separator != ";":
        return Spelling()
    pieces = list(zip_longest(*rows, fillvalue=""))
    spelling = table.spelling(pieces, dialect.separator, evidence)
    if dialect.separator == ";" and spelling == Spelling():
        marked = [cell for cell in chain(*rows) if "." in cell and is_number(cell)]
        if marked and all(map(is_doubtful, marked)):
            table.source.note(
                f"the point in numbers such as {marked[0]} is read as a decimal point"
            )
    return spelling


def _blocks(file: TextIO, text: str, line: int, size: int, source: Source) -> Iterator[Block]:
    """Runs of whole rows, starting with `text`, which was read already."""
    while text := text + file.read(size) + _line(file, source):
        if '"' in text and text.count('"') % 2:
            for _ in range(HEAD_ROWS):  # go on to the end of a quoted cell
                text += (more := _line(file, source))
                if more.count('"') % 2:
                    break
        while not text[text.rfind("\n", 0, -1) + 1 :].strip(_BLANK) and (
            more := _line(file, source)
        ):
            text += more  # a blank line stays with the line below it
        block = _block(line, text.encode() if text.endswith("\n") else f"{text}\n".encode())
        yield block
        text, line = "", line + block.line_count


def _block(first_line: int, text: bytes) -> Block:
    codes = np.frombuffer(text, np.uint8)
    is_end = codes == ord("\n")
    # A blank line ends in a blank character, which is quick to tell for all lines at once.
    ends_blank = codes[:-1] <= ord(",")
    for separator in (mark for mark in b";|" if mark in text):
        ends_blank |= codes[:-1] == separator
    ends_blank &= is_end[1:]
    may_be_blank = bool(is_end[0] or ends_blank.any())
    has_blank_line = may_be_blank and bool(_BLANK_LINE.search(b"\n" + text))
    return Block(first_line, int(np.count_nonzero(is_end)), text, has_blank_line)


def _above_footer(blocks: Iterator[Block], dialect: Dialect, source: Source) -> Iterator[Block]:
    """The blocks up to the first blank line that text, or another table, follows."""
    for number, block in enumerate(blocks):
        if not block.has_blank_line:
            yield block
            continue
        text, line, done, quotes = b"\n" + block.text, block.first_line - 1, 0, 0
        top = 0 if number else len(text) - len(text.lstrip(_BLANK.encode()))
        for found in _BELOW_BLANK_LINE.finditer(text, top):
            line += text.count(b"\n", done, found.end())
            quotes += text.count(b'"', done, found.end())
            done = found.end()
            row = text[done : text.index(b"\n", done) + 1].decode()
            cells = next(split([row], dialect.separator, line, source))[2]
            if quotes % 2 == 0 and dialect.is_footer(cells):
                note_footer(source, line, cells)
                yield _block(block.first_line, text[1:done])
                return
        yield block


def _in_order(
    parse: Callable[[Block], Chunk], blocks: Iterator[Block], threads: int
) -> Iterator[Chunk]:
    """`map`, on a few threads if there are several blocks: pandas parses without the GIL."""
    first = list(islice(blocks, 2))
    if len(first) < 2:
        yield from map(parse, first)
        return
    # Once it has freed this much at a time, glibc keeps the parser's buffers from block to block.
    # Otherwise it returns them to the system each time, and page faults make reading 40% slower.
    np.empty(30 << 20, np.uint8)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Chunk]] = deque()
        for block in chain(first, blocks):
            pending.append(pool.submit(parse, block))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@dataclass(frozen=True, eq=False)
class _Parser:
    source: Source
    columns: list[Column]
    separator: str
    mark: str

    def parse(self, block: Block) -> Chunk:
        return self._regular(block) or self._row_by_row(block.first_line, block.text.decode())

    def _regular(self, block: Block) -> Chunk | None:
        """The block's cells, if each row is one line and has a cell for every column."""
        first_line, line_count, text, has_blank_line = block
        # pandas pads short rows to the first one's width, which could take any amount of memory.
        first = text[: text.find(b"\n", len(text) - len(text.lstrip()))]
        fields = first.split(None if self.separator == BLANKS else self.separator.encode())
        if b"\0" in text or len(fields) * line_count > 4 * len(text):
            return None
        as_written = {column.position: object for column in self.columns if column.verbatim}
        # Once a column of numbers has shown a missing cell, pandas can be left to find the others.
        gappy = {
            c.position: MISSING_MARKS for c in self.columns if c.has_numbers and c.first_missing
        }
        try:
            frame = pd.read_csv(
                io.BytesIO(text),
                sep=r"\s+" if self.separator == BLANKS else self.separator,
                decimal="." if self.separator == self.mark else self.mark,
                dtype=object if self.separator == self.mark else as_written or None,
                header=None,
                na_filter=bool(gappy),
                na_values=gappy or None,
                keep_default_na=False,
                skipinitialspace=self.separator != BLANKS and b'"' in text,
                low_memory=False,
                engine="c",
            )
        except (ValueError, OverflowError):
            return None
        lines: Sequence[int] = range(first_line, first_line + line_count)
        if len(frame) != line_count:
            lines = [n for n, line in enumerate(text.split(b"\n"), first_line) if line.strip()]
        width, frame_width = len(self.columns), frame.shape[1]
        if len(frame) != len(lines) or frame_width < width:
            return None
        # pandas fills a short row with blanks, and a trailing separator adds a blank column.
        odd = [
            position
            for position, dtype in enumerate(frame.dtypes.tolist())
            if dtype.kind not in "fiu"
            or position >= width
            or position in gappy
            or self.columns[position].is_label
        ]
        pieces = {position: _piece(frame.pop(position)) for position in odd}
        if any(any(map(_filled, set(pieces.pop(extra)))) for extra in odd if extra >= width):
            return None
        if width - 1 in pieces and not all(map(_filled, set(pieces[width - 1].tolist()))):
            is_full = b'"' not in text and not has_blank_line and self.separator != BLANKS
            if not is_full or text.count(self.separator.encode()) != (frame_width - 1) * len(lines):
                return None
        rest = frame.to_numpy(float).T
        return Chunk(lines, pieces, rest) if np.isfinite(rest).all() else None

    def _row_by_row(self, first_line: int, text: str) -> Chunk:
        names = [column.name for column in self.columns]
        width = len(names)
        written = [f"{line}\n" for line in text.split("\n")[:-1]]
        lines, rows = [], []
        for line, last, cells in split(written, self.separator, first_line, self.source):
            if last > line and any(self._holds_rows(cell) for cell in cells):
                raise self.source.error("a quote opens here and is not closed on its line", line)
            if not "".join(cells).strip():
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                cells = self._realigned(written[line - first_line], line, cells, names)
            lines.append(line)
            rows.append(cells[:width])
        return Chunk(lines, dict(enumerate(np.array(rows, object).T)))

    def _holds_rows(self, cell: str) -> bool:
        """Whether a cell of several lines has swallowed rows of the table."""
        fields = [part.split(self.separator) for part in cell.split("\n")]
        return len(fields) > 1 and any(
            len(part) >= len(self.columns) and any(map(is_number, part)) for part in fields
        )

    def _realigned(self, text: str, line: int, cells: list[str], names: list[str]) -> list[str]:
        """PSG lets any row of a tab-separated file use spaces or more tabs."""
        if self.separator == "\t":
            [(_, _, spaced)] = split([text], BLANKS, line, self.source)
            if len(trimmed(spaced)) == len(names) and not any(
                " " in cell.strip() and is_number(cell) for cell in cells
            ):
                return spaced
        raise width_error(self.source, line, cells, names)


def _filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell == cell


def _piece(series: pd.Series) -> np.ndarray:
    cells = series.to_numpy()
    # pandas takes 'True' and 'False' for booleans, but a column of labels keeps them as words.
    return cells.astype(str).astype(object) if cells.dtype == bool else cells


def _undecodable_line(path: Path) -> int:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 0)
