"""Points, vectors and matrices as text in PSG's layout. Each reads back bit for bit."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from psgrun.data.dates import label_texts
from psgrun.data.names import BENCHMARK, COMPONENT, PROBABILITY, is_gap
from psgrun.data.objects import Matrix

_NEEDS_QUOTES = re.compile(r'[\s",;|]')


def point_text(components: Iterable[str], values: Any) -> str:
    rows = zip(map(_quoted, components), _numbers(values), strict=True)
    return _lines([(COMPONENT, "value"), *rows])


def vector_text(values: Any, labels: np.ndarray | None = None) -> str:
    """The ids are the labels, or else the rows' numbers."""
    ids = map(str, range(1, len(values) + 1)) if labels is None else label_texts(labels)
    rows = zip(ids if labels is None else map(_quoted, ids), _numbers(values), strict=True)
    return _lines([("id", "value"), *rows])


def matrix_text(matrix: Matrix) -> str:
    """The variables and special columns; as entries if the matrix's name is a pmatrix's."""
    special = {BENCHMARK: matrix.benchmark, PROBABILITY: matrix.probability}
    given = {name: column[:, None] for name, column in special.items() if column is not None}
    names = [*matrix.columns, *given]
    parts: list[Any] = [matrix.values, *given.values()]
    # Beside 'id', any names are known for a header, even those that look like numbers.
    if not all(name[0].isalpha() and name.isidentifier() and not is_gap(name) for name in names):
        names, parts = ["id", *names], [np.arange(1.0, matrix.row_count + 1)[:, None], *parts]
    header = map(_quoted, names)
    if matrix.name.startswith("pmatrix_"):
        return _lines([header, *_entries(sparse.hstack(list(map(sparse.csr_array, parts))))])
    cells = np.hstack([part.toarray() if sparse.issparse(part) else part for part in parts])
    return _lines([header, *map(_numbers, cells)])


def table_text(rows: Iterable[Iterable[str]]) -> str:
    """Cells of any text."""
    return _lines(map(_quoted, row) for row in rows)


def _entries(cells: Any) -> list[tuple[str, str, str]]:
    found = cells.tocsr().tocoo()
    rows, columns = (map(str, (index + 1).tolist()) for index in found.coords)
    entries = list(zip(rows, columns, _numbers(found.data), strict=True))
    last = str(cells.shape[0])
    if not entries or entries[-1][0] != last:
        entries.append((last, "1", "0"))  # the largest row index is the row count
    return entries


def _numbers(values: Any) -> list[str]:
    """The shortest text that gives each float back."""
    return list(map(repr, np.asarray(values, float).tolist()))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if _NEEDS_QUOTES.search(name) else name


def _lines(rows: Iterable[Iterable[str]]) -> str:
    return "".join("\t".join(row) + "\n" for row in rows)
