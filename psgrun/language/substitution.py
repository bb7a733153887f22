"""Putting text in for the names of cycles, and finding the way back."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from psgrun.common.errors import Span
from psgrun.language.limits import STATEMENT_SIZE


def replaced(
    text: str, pattern: re.Pattern[str], values: Mapping[str, str], span: Callable[[], Span]
) -> str:
    """The text with values put in for the pattern's one group, unless that is too long."""
    parts = pattern.split(text)
    parts[1::2] = [values.get(name, name) for name in parts[1::2]]
    if sum(map(len, parts)) > STATEMENT_SIZE.most + 1:
        raise STATEMENT_SIZE.error(span())
    return "".join(parts)


def names_pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Finds names anywhere, also inside words. Of two that start together the longer wins."""
    longest_first = sorted(set(names), key=lambda name: (-len(name), name))
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")


def sealed(text: str) -> str:
    """Text that inner cycles must leave alone. Names are in lower case, so capitals hide it."""
    return text.encode(errors="surrogatepass").upper().decode(errors="surrogatepass")


@dataclass(frozen=True, slots=True)
class Scope:
    """What the names of the cycles around a block stand for in one pass."""

    pattern: re.Pattern[str]  # finds the names of all these cycles, so none breaks up another
    levels: tuple[Mapping[str, str], ...] = ()  # outermost first

    def apply(self, text: str, span: Callable[[], Span]) -> str:
        for values in self.levels:
            text = replaced(text, self.pattern, values, span)
        return text.lower()

    def origins(self, text: str) -> list[tuple[int, int]]:
        """For each character of the expanded text, the part of `text` that it came from."""
        origins = [(index, index + 1) for index in range(len(text))]
        for values in self.levels:
            parts, traced, start = self.pattern.split(text), [], 0
            for index, part in enumerate(parts):
                own = origins[start : start + len(part)]
                start += len(part)
                if index % 2 and part in values:
                    parts[index] = values[part]
                    own = [(own[0][0], own[-1][1])] * len(values[part])
                traced += own
            text, origins = "".join(parts), traced
        return origins


NO_CYCLE = Scope(names_pattern(()))
