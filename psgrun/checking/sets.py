"""How many members the function sets of a statement have, found without writing any out."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from psgrun.checking.operands import range_of
from psgrun.common.errors import InputError
from psgrun.data.operations import OPERATIONS
from psgrun.functions import find
from psgrun.language.drafts import Draft
from psgrun.language.limits import ALL_MEMBERS, SET_MEMBERS
from psgrun.language.parser import parse_line
from psgrun.language.syntax import Apply, Line, Node, Summand
from psgrun.readers.store import Store

_MAY_HOLD_SET = re.compile(r"vector_|\bcut\b|, *[^\W\d]|\.\.\.")


class SetSizes:
    """A term with any other fault counts as no set here, and is refused in its turn."""

    def __init__(self, store: Store | None = None) -> None:
        self._store = store  # without data, vectors do not count
        self._known: dict[str, int] = {}

    def of_line(self, line: Line) -> int:
        if line.text not in self._known:
            terms: Sequence[Summand] = ()
            if _MAY_HOLD_SET.search(line.text):
                with suppress(InputError):
                    terms = parse_line(line).terms
            self._known[line.text] = sum(self._of_term(line, term) for term in terms)
        return self._known[line.text]

    def check(self, drafts: Iterable[Draft]) -> None:
        """The exact count, of which `Expansion` has checked an estimate."""
        members = 0
        for draft in drafts:
            for line, tree in draft.lines:
                if tree.terms and (more := self.of_line(line)):
                    members += more
                    ALL_MEMBERS.check(members, line.span())

    def _of_term(self, line: Line, term: Summand) -> int:
        call = term.call
        try:
            function = find(line[call.name], line.span(call.name))
            first = bool(function.parameter)
            sizes = _sizes(line, call.arguments[first:])
            is_list = len(function.slots) == 1 and function.name != "spline_sum"
            numbers = (term.coefficient, *call.arguments[:first])
            lengths = [self._length(line, node) for node in numbers if node]
        except InputError:
            return 0
        size = max(0, sum(sizes) * is_list, *sizes, *lengths)
        SET_MEMBERS.check(size, line.span(term))
        return size if size > 1 else 0

    def _length(self, line: Line, node: Node) -> int:
        if self._store is None or not line[node].startswith("vector_"):
            return 1
        return len(self._store.vector(line[node], line.span(node)).values)


def _sizes(line: Line, nodes: Sequence[Node]) -> list[int]:
    """How many matrices or variables each argument stands for. A range is one argument."""
    sizes: list[int] = []
    index = 0
    while index < len(nodes):
        node = nodes[index]
        if index + 2 < len(nodes) and line[nodes[index + 1]] == "...":
            _, low, high = range_of(line, node, nodes[index + 2])
            sizes.append(int(high) - int(low) + 1)
            index += 2
        elif isinstance(node, Apply) and line[node.name] == "cut" and node.arguments:
            sizes.append(line.whole(node.arguments[0], "the number of folds", 1))
        elif isinstance(node, Apply) and line[node.name].split("_")[0] in ("l", "g", "abs"):
            sizes.append(sum(_sizes(line, node.arguments)))
        elif isinstance(node, Apply) and line[node.name] not in OPERATIONS:  # a call
            sizes.append(max(_sizes(line, node.arguments), default=1))
        else:
            sizes.append(1)
        index += 1
    return sizes
