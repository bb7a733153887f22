"""Matrix operands bound to their rows. Each is worked out once per statement."""

from collections.abc import Hashable
from dataclasses import replace

from psgrun.checking.definitions import Definitions
from psgrun.checking.operands import Operand
from psgrun.common.errors import located
from psgrun.data.fold import Fold
from psgrun.data.operations.record import Use
from psgrun.data.operations.workbench import Workbench
from psgrun.language.syntax import Line
from psgrun.readers.store import Store


class Matrices:
    def __init__(self, store: Store, definitions: Definitions) -> None:
        self.store = store
        self.definitions = definitions
        self.bench = Workbench(store.notes)
        self.by_label: dict[str, Fold] = {}  # those that are made so far
        self._folds: dict[Hashable, Fold] = {}

    def fold(self, line: Line, operand: Operand) -> Fold:
        key = operand.key
        if (fold := self._folds.get(key)) is None:
            fold = self._folds[key] = self.by_label[operand.label] = self._make(line, operand)
        return fold

    def _make(self, line: Line, operand: Operand) -> Fold:
        span = line.span(operand.node)
        if operand.record:
            *arguments, source = (
                self.fold(line, given) if isinstance(given, Operand) else given
                for given in (*operand.arguments, operand.operands[-1])
            )
            use = Use(
                operand.label, source, tuple(arguments), span, operand.arrangement, operand.gap
            )
            with located(span):
                return operand.record.apply(use, self.bench)
        if operand.label in self.definitions:
            return self._defined(operand.label)
        return Fold.whole(self.store.matrix(operand.label, span))

    def _defined(self, name: str) -> Fold:
        if self.store.has(name):
            self.store.notes.append(f"{name} is defined in the statement, so its data are not read")
        fold = self.fold(*self.definitions[name])
        if fold.is_whole:
            return Fold.whole(replace(fold.matrix, name=name))
        return replace(fold, label=name)
