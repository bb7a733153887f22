"""One column of a table, whatever the format: what its cells are, and the first bad one."""

from collections.abc import Iterable
from itertools import chain, islice
from math import isinf
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.common.errors import InputError
from psgrun.common.wording import shown
from psgrun.data.names import LABEL_NAMES, MISSING_MARKS, is_gap, is_missing
from psgrun.data.source import Source
from psgrun.readers.numbers import Spelling, is_amount, is_doubtful, is_mistyped, is_number

SAMPLE_ROWS = 200
TRUTHS = {"true": 1.0, "false": 0.0}
LABEL_HINT = "A column of labels is named 'id' or 'date', or holds nothing like a number."


def is_label_name(name: str, source: Source) -> bool:
    return name in LABEL_NAMES and not (source.legacy and name == "rownames")


class Column:
    """Cells arrive in pieces: arrays of numbers, or of text and other objects."""

    def __init__(self, source: Source, name: str, position: int, label: bool = False) -> None:
        self.source, self.name, self.position = source, name, position
        self.verbatim = label  # never turned into numbers, so that "007" is not "7"
        self.is_key = not name or is_label_name(name, source)
        self.is_label = label or self.is_key  # whatever it holds
        self.has_numbers = False
        self.first_unread: tuple[int, str] | None = None  # row and cell
        self.first_missing: tuple[int, str] | None = None
        self.percent_rows: list[Indices] = []  # those with a % sign
        self._first_infinite: tuple[int, str] | None = None
        self._pieces: list[np.ndarray] = []

    def __str__(self) -> str:
        return f"column {shown(self.name) if self.name else self.position + 1}"

    def add(self, piece: np.ndarray, start: int, spelling: Spelling) -> Floats | None:
        """Take in the cells from row `start` on, and give their numbers if the column has any."""
        if self.is_label or piece.dtype.kind in "Mm":  # dates and durations are labels
            if not self.is_label:
                self.first_unread = self.first_unread or (start, cell_text(piece[0]))
            self._pieces.append(piece if piece.dtype != object else _texts(piece))
            return None
        numbers = piece if piece.dtype.kind in "fiub" else self._read(piece, start, spelling)
        finite = np.isfinite(numbers)
        self.has_numbers |= piece.dtype != object or bool(finite.any())
        if not finite.all():
            self._first_infinite = self._first_infinite or _first(np.isinf(numbers), piece, start)
            if piece.dtype.kind == "f":
                self.first_missing = self.first_missing or _first(np.isnan(numbers), piece, start)
        if not self.has_numbers:
            self._pieces.append(_texts(piece))
        return None if self.first_unread else numbers

    def _read(self, piece: np.ndarray, start: int, spelling: Spelling) -> Floats:
        """The numbers of cells that may be text, with NaN for all others."""
        if self.first_unread:
            return _read(piece, spelling)
        filled = ~pd.Series(piece, dtype=object, copy=False).isin(MISSING_MARKS).to_numpy()
        numbers = np.full(len(piece), np.nan)
        numbers[filled] = _read(piece[filled], spelling)
        truths = {} if self.source.legacy else TRUTHS
        rows = np.flatnonzero(np.isnan(numbers) & filled)
        found = []
        for row in rows.tolist():
            text = cell_text(piece[row])
            found.append(truths.get(text.lower(), np.nan))
            if text.lower() not in truths and not is_missing(text):
                self.first_unread = start + row, text
                break
        else:
            numbers[rows] = found
        if not self.first_unread:
            percent = [isinstance(cell, str) and "%" in cell for cell in piece.tolist()]
            self.percent_rows += [start + np.flatnonzero(percent)] if any(percent) else []
        before = np.isnan(numbers[: self.first_unread[0] - start if self.first_unread else None])
        self.first_missing = self.first_missing or _first(before, piece, start)
        return numbers

    def unreadable(self, infinite: bool = False) -> tuple[int, str] | None:
        """The row and text of the first cell that is neither a (finite) number nor missing."""
        faults = (self.first_unread, None if infinite else self._first_infinite)
        return min(filter(None, faults), default=None)

    def fault(self, infinite: bool = False) -> tuple[int, str] | None:
        """The same, with missing cells."""
        return min(filter(None, (self.unreadable(infinite), self.first_missing)), default=None)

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
        """Whether the column has no numbers, and is not mostly gaps, amounts or slips."""
        if self.has_numbers:
            return False
        filled = list(islice((cell for cell in self.texts() if not is_gap(cell)), SAMPLE_ROWS))
        alone = len(filled) == 1
        meant = (is_amount(c) or is_number(c) or is_mistyped(c, alone) for c in filled)
        return 2 * sum(meant) < len(filled)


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
        if is_mistyped(cell, alone=True) and not is_amount(cell):
            hint = f"Is it a slip of the keyboard? {LABEL_HINT}"
        elif row == 0 and source.header_line and not is_amount(cell):
            hint = (
                f"The header is line {source.header_line}, and only data may follow it: "
                "delete a row of units, or one of two lines that could be the header, "
                f"and put a blank line below a title. {LABEL_HINT}"
            )
    return source.row_error(row, f"{column} {fault}", hint)


def _first(flags: Flags, cells: np.ndarray, start: int) -> tuple[int, str] | None:
    rows = np.flatnonzero(flags)[:1].tolist()
    return next(((start + row, cell_text(cells[row])) for row in rows), None)


def _read(cells: np.ndarray, spelling: Spelling) -> Floats:
    items = cells.tolist()
    kinds = set(map(type, items))
    if kinds == {str}:
        return spelling.numbers(items)
    if kinds == {float}:
        return np.array(items)
    return np.array([_number(cell, spelling) for cell in items], float)


def _number(cell: object, spelling: Spelling) -> float:
    if isinstance(cell, str):
        return spelling.number(cell)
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
