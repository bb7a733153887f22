"""The lines that name a matrix: `matrix_r = returns(matrix_prices)`."""

import re
from collections.abc import Iterable, Sequence

from psgrun.checking.operands import Operand, object_name, one_matrix
from psgrun.language.limits import CALL_DEPTH
from psgrun.language.parser import parse_definition
from psgrun.language.syntax import Line

_MATRIX_NAME = re.compile(r"\bp?matrix_\w+")


class Definitions(dict[str, tuple[Line, Operand]]):
    """By name, in the statement's order. Each may use those above it."""

    def __init__(self, lines: Sequence[Line]) -> None:
        super().__init__()
        self._depths: dict[str, int] = {}
        parsed = [(line, *parse_definition(line)) for line in lines]
        names = {line[word] for line, word, _ in parsed}
        for line, word, node in parsed:
            name, operand = object_name(line, word, "matrix"), one_matrix(line, node)
            if name in self:
                hint = f"the other is on line {self[name][0].number}"
                raise line.error(f"{name} is defined twice", word, hint)
            for used in operand.names():
                if used.label in names and used.label not in self:
                    hint = "give the result a name of its own" if used.label == name else ""
                    raise line.error(f"{used.label} is used before it is defined", used.node, hint)
            self._depths[name] = self._depth(operand)
            CALL_DEPTH.check(self._depths[name], line.span(node))
            self[name] = line, operand

    def resolved(self, labels: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
        """Pairs of a matrix and its column, with the data object in place of a defined name."""
        return {(self._root(matrix), column) for matrix, column in labels}

    def needed_by(self, text: str) -> list[str]:
        """The names that the text uses, and that these use, in the statement's order."""
        found: set[str] = set()
        waiting = _MATRIX_NAME.findall(text) if self else []
        while waiting:
            if (name := waiting.pop()) in self and name not in found:
                found.add(name)
                waiting += [used.label for used in self[name][1].names()]
        return sorted(found, key=lambda name: self[name][0].number)

    def _root(self, name: str) -> str:
        return self._root(self[name][1].root) if name in self else name

    def _depth(self, operand: Operand) -> int:
        inner = map(self._depth, operand.operands)
        return 1 + max(inner, default=self._depths.get(operand.label, -1))
