"""Names of columns and components, and the few that have a meaning of their own."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain
from numbers import Integral
from typing import Any

from psgrun.common.wording import shown
from psgrun.data.source import Source

BENCHMARK = "scenario_benchmark"
PROBABILITY = "scenario_probability"
COMPONENT = "component_name"
ROW_NAMES = frozenset({"id", "rownames"})
LABEL_NAMES = ROW_NAMES | {"date"}
RESERVED = LABEL_NAMES | {BENCHMARK, PROBABILITY, COMPONENT}
MAX_COLUMNS = 1_000_000
MISSING_MARKS = ("", "NA", "N/A", "#N/A", "NaN", "?", ".", "n/a", "nan", "null", "<NA>")

_MISSING = frozenset(mark.lower() for mark in MISSING_MARKS)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_WRITTEN_AS_WORDS = re.compile(r"(scenario|component)[ .-]?(benchmark|probability|name)")
_PLAIN = re.compile(r"[a-z0-9_]*")
_LONG_WITH_S = re.compile(r" (s\w{14,})")
_UNNAMED = re.compile(r"unnamed: \d+")  # what pandas calls a column without a name


def clean_name(given: object) -> str:
    """The one spelling of a name: lower case, composed accents, single spaces, no padding."""
    name = str(given).lower()
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.translate(_INVISIBLE))
    return " ".join(name.split())


def column_name(given: object) -> str:
    """The name in a header's cell; empty for a column without one."""
    return _column_name(str(given))


@lru_cache(maxsize=4096)  # the matrices of a statement mostly share their names
def _column_name(text: str) -> str:
    name = clean_name(text)
    if words := _WRITTEN_AS_WORDS.fullmatch(name):
        joined = "_".join(words.groups())
        return joined if joined in RESERVED else name
    return "" if _UNNAMED.fullmatch(name) else name


def column_names(header: Iterable[object], source: Source) -> list[str]:
    source.header = list(header)
    cells = list(map(str, source.header))
    # One look at the whole header spares a look at each of thousands of ordinary names.
    text = (written := "".join(cells)).lower()
    is_plain = _PLAIN.fullmatch(text) and not _WRITTEN_AS_WORDS.search(text)
    clean = str.lower if is_plain else _column_name
    names = cells if is_plain and text == written else list(map(clean, cells))
    if len(names) > MAX_COLUMNS:
        raise source.header_error(f"the table is past the limit of {MAX_COLUMNS:,} columns")
    if twice := repeated(names):
        raise source.header_error(
            f"two columns are named {shown(twice)}", "Letter case does not tell names apart."
        )
    for name in _LONG_WITH_S.findall(" ".join(["", *names])) if is_plain else names:
        if fault := unprintable(name):
            raise source.header_error(fault)
        if name.startswith("s") and len(name) > 14 and name not in RESERVED:
            _refuse_misspelt(name, source)
    return names


def spelling_of(names: Sequence[str], source: Source) -> dict[str, str]:
    """How the source's header spells those of its `names` that it does not give in lower case."""
    if source.legacy or names == source.header:
        return {}
    pairs = zip(names, source.header, strict=False)
    return {name: _spelled(cell) for name, cell in pairs if name and name != cell}


def _spelled(cell: object) -> str:
    if isinstance(cell, Integral) and not isinstance(cell, bool):
        return Numeral(cell)
    text = str(cell)
    return text if text.isprintable() else " ".join(text.split())


class Numeral(str):
    """The name of a column that a DataFrame has under an integer."""

    __slots__ = ()


def as_given(names: Iterable[str]) -> list[Any]:
    """Spelled names as the keys that the caller's DataFrame has for them."""
    return [int(name) if isinstance(name, Numeral) else name for name in names]


def united(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Each name once, in order. The lists are mostly equal, and none repeats a name."""
    if lists and all(names == lists[0] for names in lists):
        return lists[0]
    return tuple(dict.fromkeys(chain.from_iterable(lists)))


def repeated(names: Sequence[str]) -> str:
    """The first name that occurs more than once, if any."""
    if len(set(names)) == len(names):
        return ""
    return next((name for name, count in Counter(names).items() if name and count > 1), "")


def unprintable(name: str) -> str:
    """Why a name cannot be written to a file or a terminal, if so."""
    if name.isprintable() or not any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        return ""
    return f"the name {shown(name)} holds a control character"


def _refuse_misspelt(name: str, source: Source) -> None:
    """As a variable, a misspelt special column would quietly give another problem."""
    for meant in get_close_matches(name, (BENCHMARK, PROBABILITY), n=1, cutoff=0.88):
        if not name[-1].isdigit() and not name.startswith(f"{meant}_"):
            raise source.header_error(
                f"column {shown(name)} is nearly the special column '{meant}'",
                f"Name it '{meant}' or, if it is a variable, something less alike.",
            )


_SIGNS = str.maketrans("\u2212\u2010\u2011\u2012\u2013\u2014\u2019", "------'", "\u200b\ufeff")
_GAP = re.compile(
    r"[-.?*_ ]*|#.*[!?]|#+|#?n[/.]?[adv]\.?(?: .*)?|-?nan|nat|<na>|null|none|nil|missing|\\n"
    r"|#?err(?:or)?(?::.*)?|#getting_data|-?1\.#\w+|[-+]?(?:inf|infinity|∞)",
    re.IGNORECASE,
)


def is_missing(cell: str) -> bool:
    return tidy_cell(cell).lower() in _MISSING


def is_gap(cell: str) -> bool:
    """Whether the cell is blank, or what a program writes where it has no finite number."""
    return bool(_GAP.fullmatch(tidy_cell(cell)))


def tidy_cell(cell: str) -> str:
    if not cell.isascii():
        # Not for superscripts and fractions, which NFKC would run into the digits before them.
        if not any(unicodedata.category(c) == "No" for c in cell):
            cell = unicodedata.normalize("NFKC", cell)
        cell = cell.translate(_SIGNS)
    return cell.strip()
