"""A table's columns, whatever the format: each gathers its cells and judges them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from math import isinf, nan
from numbers import Real
from typing import Any

import numpy as np

from psgrun.arrays import Floats
from psgrun.data.names import LABEL_NAMES
from psgrun.data.source import Source, shown
from psgrun.data.spelling import Spelling, infer_spelling, is_amount, is_doubtful, is_gap, is_number
from psgrun.errors import InputError

SAMPLE_ROWS = 200
LABEL_HINT = "A column of labels is named 'id' or 'date', or holds no numbers."


class Column:
    """Cells arrive in pieces: arrays of numbers, or of text and other objects."""

    def __init__(self, source: Source, name: str, position: int, label: bool = False) -> None:
        self.source, self.name, self.position = source, name, position
        self.verbatim = label  # never turned into numbers, so that "007" is not "7"
        self.is_label = label or name in LABEL_NAMES or not name  # whatever it holds
        self.size = 0
        self.has_numbers = False
        self.first_unread: tuple[int, str] | None = None  # row and cell
        self._first_infinite: tuple[int, str] | None = None
        self._numbers = bytearray()  # grows in place, where joining pieces would hold all twice
        self._pieces: list[np.ndarray] = []

    def __str__(self) -> str:
        return f"column {shown(self.name) if self.name else self.position + 1}"

    def add(self, piece: np.ndarray, spelling: Spelling) -> None:
        if self.is_label:
            self._pieces.append(piece if piece.dtype != object else _texts(piece))
        elif piece.dtype.kind in "fiub":
            self._add_numbers(np.ascontiguousarray(piece, float), piece)
        elif piece.dtype != object:  # dates and durations
            self.first_unread = self.first_unread or (self.size, str(piece[0]))
            self._pieces.append(piece)
        else:
            self._add_numbers(_read(piece, spelling), piece)
            if not self.has_numbers:
                self._pieces.append(_texts(piece))
        self.size += len(piece)

    def _add_numbers(self, numbers: Floats, cells: np.ndarray) -> None:
        finite = np.isfinite(numbers)
        if finite.all():
            self.has_numbers = True
        else:
            self.has_numbers |= cells.dtype != object or bool(finite.any())
            for row in np.flatnonzero(np.isnan(numbers))[:1].tolist():
                self.first_unread = self.first_unread or (self.size + row, cell_text(cells[row]))
            for row in np.flatnonzero(np.isinf(numbers))[:1].tolist():
                found = (self.size + row, cell_text(cells[row]))
                self._first_infinite = self._first_infinite or found
        self._numbers += numbers.data

    def fault(self, infinite: bool = False) -> tuple[int, str] | None:
        """The row and text of the first cell that is no (finite) number."""
        faults = (self.first_unread, None if infinite else self._first_infinite)
        return min(filter(None, faults), default=None)

    def take_numbers(self, infinite: bool = False) -> Floats:
        """The column as numbers. It keeps no copy, so ask once."""
        if fault := self.fault(infinite):
            raise cell_error(self.source, str(self), *fault)
        numbers, self._numbers = self._numbers, bytearray()
        return np.frombuffer(numbers)

    def cells(self) -> np.ndarray:
        """A label column's cells: numbers or dates if all are, else text without padding."""
        if len(self._pieces) != 1:
            same = len({piece.dtype.kind for piece in self._pieces}) == 1
            pieces = self._pieces if same else [_texts(piece) for piece in self._pieces]
            self._pieces = [np.concatenate(pieces) if pieces else np.array([], str)]
        return self._pieces[0]

    def texts(self) -> Iterable[str]:
        """The cells of a label column, or of one without numbers, as they are asked for."""
        return map(cell_text, chain(*self._pieces))

    def is_blank(self) -> bool:
        return not self.has_numbers and not any(self.texts())

    def holds_words(self) -> bool:
        """Whether the column is wholly non-numeric: neither numbers nor mostly gaps or amounts."""
        if self.has_numbers:
            return False
        filled = list(islice((cell for cell in self.texts() if not is_gap(cell)), SAMPLE_ROWS))
        return 2 * sum(is_amount(cell) or is_number(cell) for cell in filled) < len(filled)


@dataclass(frozen=True, eq=False)
class Table:
    source: Source
    names: list[str]  # the header; empty for a column without a name
    columns: list[Column]


@dataclass(frozen=True)
class Form:
    """What a reader needs to know of the kind of object that a table holds."""

    # Given the header, the positions of the columns that are kept as they are written.
    labels: Callable[[Sequence[str]], Collection[int]] = lambda names: ()
    triplets: bool = False  # rows are 'row column value', however long the header is

    def columns(self, names: Sequence[str], source: Source) -> list[Column]:
        names = ("row", "column", "value") if self.triplets else names
        labels = self.labels(names)
        return [Column(source, name, i, i in labels) for i, name in enumerate(names)]


def sample_spelling(
    columns: Sequence[Column], pieces: Sequence[Any], separator: str = "", more: Iterable[str] = ()
) -> Spelling:
    """The spelling of numbers in the first rows, and in `more` cells."""
    cells = (
        cell
        for column, piece in zip(columns, pieces, strict=False)
        if not column.is_label and getattr(piece, "dtype", object) == np.dtype(object)
        for cell in piece[:SAMPLE_ROWS]
        if isinstance(cell, str)
    )
    return infer_spelling(chain(cells, more), separator)


def fill(columns: Sequence[Column], pieces: Sequence[np.ndarray]) -> None:
    """Give the columns all their cells at once."""
    spelling = sample_spelling(columns, pieces)
    for column, piece in zip(columns, pieces, strict=True):
        if len(piece):
            column.add(piece, spelling)


def cell_error(source: Source, column: str, row: int, cell: str) -> InputError:
    hint = ""
    if not cell:
        fault = "is empty"
    elif isinf(Spelling().number(cell)):
        fault = f"holds {shown(cell)}, which is infinite"
    elif is_gap(cell):
        fault = f"holds {shown(cell)}, not a number"
    elif is_doubtful(cell):
        fault = (
            f"holds {shown(cell)}, which is ambiguous: its mark may be for decimals or thousands"
        )
        hint = "Write all numbers with one decimal mark and no thousands separator."
    elif is_number(cell):
        fault = f"holds {shown(cell)}, but other cells have another decimal mark"
        hint = "Write all numbers with one decimal mark and no thousands separator."
    else:
        fault = f"holds {shown(cell)}, which cannot be read as a number"
        hint = f"Write plain numbers, without units. {LABEL_HINT}"
        if row == 0 and source.header_line and not is_amount(cell):
            hint = f"The header is line {source.header_line}, and only data may follow it. {hint}"
    return source.row_error(row, f"{column} {fault}", hint)


def _read(cells: np.ndarray, spelling: Spelling) -> Floats:
    items = cells.tolist()
    kinds = set(map(type, items))
    if kinds == {str}:
        return spelling.numbers(items)
    if kinds == {float}:
        return np.array(items)
    return np.array([_number(cell, spelling) for cell in items])


def _number(cell: object, spelling: Spelling) -> float:
    if isinstance(cell, str):
        return spelling.number(cell)
    if isinstance(cell, bool):
        return nan
    try:
        return float(cell) if isinstance(cell, Real) else Spelling().number(str(cell))
    except OverflowError:
        return float("inf")


def cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return "" if cell is None else str(cell).strip()


def _texts(cells: np.ndarray) -> np.ndarray:
    """Short texts take less room at a fixed width, and pass to workers without pickling."""
    items = cells.tolist()
    texts = list(map(str.strip if set(map(type, items)) == {str} else cell_text, items))
    width = max(map(len, texts))
    return np.array(texts, f"U{width or 1}" if width <= 20 else object)
