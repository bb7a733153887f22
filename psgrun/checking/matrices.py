"""Matrix operands bound to their rows. Each is worked out once per statement."""

import numpy as np
from scipy import sparse

from psgrun.checking.operands import FILE_ORDER, Operand
from psgrun.common.arrays import Runs
from psgrun.common.errors import InputError, Span
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.data.splits import Arrangement, Lineup
from psgrun.language.limits import BLOCK_ENTRIES, BLOCK_VARIABLES
from psgrun.language.syntax import Line
from psgrun.readers.store import Store


class Matrices:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._folds: dict[str, Fold] = {}
        self._lineups: dict[tuple[str, Arrangement], Lineup] = {}

    def fold(self, line: Line, operand: Operand) -> Fold:
        fold = self._folds.get(operand.label)
        if fold is None:
            fold = self._folds[operand.label] = self._make(line, operand, line.span(operand.node))
        return fold

    def lineup(self, source: Fold, arrangement: Arrangement, span: Span) -> Lineup:
        key = source.label, arrangement
        if key not in self._lineups:
            self._lineups[key] = Lineup(source, arrangement, span)
        return self._lineups[key]

    def _make(self, line: Line, operand: Operand, span: Span) -> Fold:
        if not operand.operation:
            return Fold.whole(self.store.matrix(operand.label, span))
        source = self.fold(line, operand.operands[0])
        if operand.operation == "block":
            return Fold.whole(_block(source, operand.numbers[0], operand.label, span))
        if operand.operation == "rows":
            first, last = operand.numbers
            if last > source.row_count:
                message = f"{source.label} has {source.row_count} rows, so it has no row {last}"
                raise InputError(message, span)
            lineup = self.lineup(source, FILE_ORDER, span)
            return lineup.fold(((first - 1, last),), operand.label, span)
        k, parts = operand.numbers
        lineup = self.lineup(source, operand.arrangement, span)
        lineup.check(parts, operand.gap, span)
        runs: Runs = (lineup.part(k, parts),)
        if operand.operation == "cutout":
            runs = lineup.around(k, parts, operand.gap)
        return lineup.fold(runs, operand.label, span)


def _block(source: Fold, copies: int, name: str, span: Span) -> Matrix:
    """Copies of a matrix along a diagonal, each with variables of its own."""
    for column in source.columns:
        if not column.endswith("_1"):
            message = f"block needs variables that end in _1, but {source.label} has '{column}'"
            raise InputError(message, span)
    BLOCK_VARIABLES.check(copies * len(source.columns), span)
    values = sparse.csr_array(source.pick(source.matrix.values))
    BLOCK_ENTRIES.check(copies * (values.nnz + source.row_count), span)
    matrix = source.matrix
    return Matrix(
        name,
        tuple(f"{column[:-1]}{k}" for k in range(1, copies + 1) for column in source.columns),
        sparse.csr_array(sparse.kron(sparse.eye_array(copies, format="csr"), values, format="csr")),
        None if matrix.benchmark is None else np.tile(source.benchmark(), copies),
        None if matrix.probability is None else np.tile(source.probability() / copies, copies),
    )
