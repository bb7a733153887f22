"""Operations that give a table of another shape."""

import numpy as np
import pandas as pd
from scipy import sparse

from psgrun.common.errors import InputError
from psgrun.common.wording import shown
from psgrun.data.dates import label_texts
from psgrun.data.fold import Fold
from psgrun.data.levels import groups_of
from psgrun.data.missing import require_values
from psgrun.data.names import COMPONENT, RESERVED, ROW_NAMES, clean_name, unprintable
from psgrun.data.objects import Matrix
from psgrun.data.operations.columns import INTERCEPT, require_label
from psgrun.data.operations.record import Use
from psgrun.data.operations.workbench import Workbench
from psgrun.language.limits import BLOCK_ENTRIES, BLOCK_VARIABLES


def ones(use: Use, bench: Workbench) -> Fold:
    source = use.source.matrix

    def make() -> Matrix:
        added = INTERCEPT if source.has_added_intercept else None
        names = tuple(name for name in source.columns if name != added)
        row = np.ones((1, len(names)))
        return Matrix(f"ones({source.name})", names, row, spelling=source.spelling)

    return Fold(bench.once((source, "ones"), make), ((0, 1),), use.label)


def groups(use: Use, bench: Workbench) -> Fold:
    source, (column,) = use.source, use.arguments
    require_label(source.matrix, column)
    rows = source.indices()
    codes, texts = groups_of(source.matrix, column, rows)
    merged = pd.factorize(np.array([clean_name(text) for text in texts]))[0]
    names = np.array(texts)[np.unique(merged, return_index=True)[1]]
    members = label_texts(source.pick(_member_names(source.matrix, column)))
    spelling: dict[str, str] = {}
    for row, member in zip(rows.tolist(), members, strict=True):
        name = clean_name(member)
        if not name or name in RESERVED or unprintable(name):
            raise source.matrix.row_error(row, f"{shown(member)} cannot be a variable's name")
        spelling.setdefault(name, member)
    values = np.zeros((len(names), len(spelling)))
    values[merged[codes], pd.factorize(np.array([clean_name(m) for m in members]))[0]] = 1
    return Fold.whole(
        Matrix(
            use.label,
            tuple(spelling),
            values,
            row_names=names,
            spelling=spelling,
            is_membership=True,
        )
    )


def _member_names(matrix: Matrix, group: str) -> np.ndarray:
    others = [name for name in matrix.labels if name != group]
    if COMPONENT in others:
        return matrix.label(COMPONENT)
    if matrix.row_names is not None and matrix.row_names.dtype.kind not in "iu":
        return matrix.row_names
    if others:
        return matrix.label(min(others, key=lambda name: name in ROW_NAMES))
    if matrix.row_names is not None:
        return matrix.row_names
    raise InputError(
        f"{matrix.name} has no column with the variables' names beside {shown(group)}",
        hint="if the names are numbers, call their column 'id'",
    )


def block(use: Use, bench: Workbench) -> Fold:
    """Copies of a matrix along a diagonal, each with variables of its own."""
    source, matrix, (copies,) = use.source, use.source.matrix, use.arguments
    require_values(source, unlisted_too=True)
    for column in source.columns:
        if not column.endswith("_1"):
            message = f"block needs variables that end in _1, but {source.label} has '{column}'"
            raise InputError(message)
    BLOCK_VARIABLES.check(copies * len(source.columns), use.span)
    values = sparse.csr_array(source.pick(matrix.values))
    BLOCK_ENTRIES.check(copies * (values.nnz + source.row_count), use.span)
    spelling = {
        f"{column[:-1]}{k}": f"{matrix.spelled(column).rstrip()[:-1]}{k}"
        for k in range(1, copies + 1)
        for column in source.columns
    }
    diagonal = sparse.kron(sparse.eye_array(copies, format="csr"), values, format="csr")
    made = Matrix(
        use.label,
        tuple(spelling),
        sparse.csr_array(diagonal),
        None if matrix.benchmark is None else np.tile(source.benchmark(), copies),
        None if matrix.probability is None else np.tile(source.probability() / copies, copies),
        spelling=spelling if matrix.spelling else {},
    )
    return Fold.whole(made)
