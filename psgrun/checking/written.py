"""What a call was called before the names of cycles were put in."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from psgrun.language.outline import Outline
from psgrun.language.substitution import Scope
from psgrun.language.syntax import Apply, Line, Node

Piece = tuple[Node, str]  # an argument's place, and its label
_BLANKS = re.compile(r'("[^"]*")| +')


class Written:
    """Works out the labels in a line's first pass and keeps them, so that all passes agree."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._known: dict[tuple[int, int, int], list[str]] = {}
        self._traced: tuple[Line, list[tuple[int, int]]] | None = None
        self._owners: dict[tuple[int, str], tuple[int, str]] = {}

    def labels(
        self,
        line: Line,
        scope: Scope,
        place: tuple[int, Apply],
        labels: list[str],
        pieces: Sequence[Sequence[Piece]],
    ) -> list[str]:
        """A label per member of a call, which `place` gives with its index among the line's."""
        if not scope.levels:
            return labels
        index, call = place
        key = line.number, index, len(labels)
        if key not in self._known:
            texts = [
                self._label(line, scope, call, *one) for one in zip(labels, pieces, strict=True)
            ]
            counts = Counter(dict(zip(labels, texts, strict=True)).values())
            texts = [f"{t}[{i}]" if counts[t] > 1 else t for i, t in enumerate(texts, 1)]
            # One item may hold several calls, which then all go by the same name.
            owner, label = self._owners.setdefault((line.number, texts[0]), (index, labels[0]))
            if owner != index and label != labels[0]:
                texts = [f"{text}[{index + 1}]" for text in texts]
            self._known[key] = texts
        return self._known[key]

    def _label(
        self, line: Line, scope: Scope, call: Apply, label: str, pieces: Sequence[Piece]
    ) -> str:
        source = self._outline.source(line.number).text
        if not self._traced or self._traced[0] is not line:
            self._traced = line, scope.origins(source)
        origins = self._traced[1]
        if len(origins) < len(line.text):  # lower case has changed the length
            return label

        def extent(node: Node) -> tuple[int, int]:
            """Up to its neighbours, so as to take in a name that stands for nothing."""
            start, end = origins[node.start][0], origins[node.end - 1][1]
            before = origins[node.start - 1][1] if node.start else 0
            after = origins[node.end][0] if node.end < len(origins) else len(source)
            return min(start, before), max(end, after)

        def text(node: Node, plain: str) -> str:
            typed = source[slice(*extent(node))]
            return _BLANKS.sub(r"\1", typed) if scope.pattern.search(typed) else plain

        parts = [(call.name, line[call.name]), *pieces]
        extents = [extent(node) for node, _ in parts]
        if any(one[1] >= two[0] for one, two in pairwise(extents)):
            return text(call, label)
        name, *arguments = (text(*part) for part in parts)
        return f"{name}({','.join(arguments)})"
