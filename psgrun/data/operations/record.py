"""What is known of a matrix operation, and one use of it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from psgrun.common.errors import Span
from psgrun.data.fold import Fold
from psgrun.data.operations.workbench import Workbench
from psgrun.data.splits import FILE_ORDER, Arrangement
from psgrun.language.limits import Limit


class Argument(Enum):
    """What may stand before the matrix, and what it becomes."""

    COLUMN = auto()  # str
    COLUMNS = auto()  # one or more, a str each
    LABEL = auto()  # str; the column is read as labels, whatever it holds
    DATE = auto()  # str, in double quotes
    MATRIX = auto()  # Fold


@dataclass(frozen=True)
class Whole:
    """An argument that is a whole number from 1."""

    what: str  # for messages
    least: int | None = None  # the position of another argument that it cannot be below
    most: int | None = None  # or above
    limit: Limit | None = None


@dataclass(frozen=True)
class Use:
    """An operation's arguments, bound to their data."""

    label: str  # the call as text: "columns(a,b,matrix_r)"
    source: Fold  # the last argument
    arguments: tuple[Any, ...]  # the others
    span: Span
    arrangement: Arrangement = FILE_ORDER
    gap: int = 0


@dataclass(frozen=True, eq=False)
class Operation:
    usage: str
    result: str  # for the reference page
    apply: Callable[[Use, Workbench], Fold]  # raises InputError
    arguments: tuple[Argument | Whole, ...] = ()  # before the matrix
    options: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.usage.partition("(")[0]
