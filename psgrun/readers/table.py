"""A table's columns, and the one array in which they keep their numbers."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.data.source import Source
from psgrun.readers.columns import SAMPLE_ROWS, Column, cell_error
from psgrun.readers.numbers import Spelling, infer_spelling


@dataclass(frozen=True)
class Expected:
    """What a reader needs to know of the kind of object that a table holds."""

    # Given the header, the positions of the columns that are kept as they are written.
    labels: Callable[[Sequence[str]], Collection[int]] = lambda names: ()
    triplets: bool = False  # rows are 'row column value', however long the header is
    bare_values: bool = False  # a column of numbers needs no header
    legacy: bool = False  # see Source

    def source(self, name: object) -> Source:
        return Source(str(name), self.legacy)

    def table(self, names: list[str], source: Source) -> "Table":
        fields = ["row", "column", "value"] if self.triplets else names
        labels = set(self.labels(fields))
        columns = [Column(source, name, i, i in labels) for i, name in enumerate(fields)]
        return Table(source, names, columns)


class Table:
    """Rows are added a chunk at a time, and their numbers are written to their final place."""

    def __init__(self, source: Source, names: list[str], columns: list[Column]) -> None:
        self.source, self.names, self.columns = source, names, columns
        self.size = 0
        numeric = [column for column in columns if not column.is_label]
        self._slots = {column: slot for slot, column in enumerate(numeric)}
        self._numbers = np.empty((len(numeric), 0))

    def reserve(self, rows: int) -> None:
        """Make room for so many rows in all. Room that stays unused takes no memory."""
        if rows > self._numbers.shape[1]:
            larger = np.empty((len(self._slots), rows))
            larger[:, : self.size] = self._numbers[:, : self.size]
            self._numbers = larger

    def add(
        self, pieces: Mapping[int, np.ndarray], spelling: Spelling, rest: Floats | None = None
    ) -> None:
        """Add rows: `pieces` by column, and a row of `rest`, all finite, for each other column."""
        count = len(next(iter(pieces.values()))) if rest is None else rest.shape[1]
        rows = slice(self.size, self.size + count)
        if rows.stop > self._numbers.shape[1]:
            self.reserve(max(rows.stop, 2 * self.size))
        for index, piece in pieces.items():
            column = self.columns[index]
            if (numbers := column.add(piece, rows.start, spelling)) is not None:
                self._numbers[self._slots[column], rows] = numbers
        if rest is not None:
            others = [column for i, column in enumerate(self.columns) if i not in pieces]
            self._numbers[[self._slots[column] for column in others], rows] = rest
            for column in others:
                column.has_numbers = True
        self.size = rows.stop

    def fill(self, pieces: Sequence[np.ndarray]) -> "Table":
        """Add all rows at once, as a piece per column."""
        if len(pieces) and len(pieces[0]):
            self.add(dict(enumerate(pieces)), self.spelling(pieces))
        return self

    def spelling(self, pieces: Sequence, separator: str = "", more: Iterable[str] = ()) -> Spelling:
        """How numbers are spelt in the first rows of the pieces, and in `more` cells."""
        cells = (
            cell
            for column, piece in zip(self.columns, pieces, strict=False)
            if not column.is_label and getattr(piece, "dtype", object) == np.dtype(object)
            for cell in piece[:SAMPLE_ROWS]
            if isinstance(cell, str)
        )
        return infer_spelling(chain(cells, more), separator)

    def numbers(self, column: Column, infinite: bool = False) -> Floats:
        """A view of a column's numbers, none of which is missing."""
        if fault := column.fault(infinite):
            raise cell_error(self.source, str(column), *fault)
        return self.with_gaps(column)

    def with_gaps(self, column: Column) -> Floats:
        """A view of a column's numbers, with NaN where one is missing."""
        return self._numbers[self._slots[column], : self.size]

    def take_block(self, columns: Sequence[Column]) -> Floats:
        """The columns as one contiguous array. They move together in place, over the others."""
        flat = self._numbers.reshape(-1)
        block = flat[: len(columns) * self.size].reshape(len(columns), self.size)
        for target, column in zip(block, columns, strict=True):
            target[:] = 0 if column.unreadable() else self.with_gaps(column)
        return block.T
