"""What the text of a cell is: a number in one of its spellings, a gap, or a word."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.data.names import tidy_cell

_CURRENCY = "[$\u00a2-\u00a5\u20a0-\u20bf]"
_PLAIN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_SPELT = re.compile(
    rf"""(?P<open>\()?\ ?(?P<sign>[-+])?\ ?(?:{_CURRENCY}\ ?(?P<inner>[-+(])?)?
    (?P<digits>[.,]?[0-9](?:[0-9.,]|[ '][0-9])*+)(?:[ed](?P<exponent>[-+]?[0-9]{{1,9}}))?
    \ ?(?:(?P<percent>%)|{_CURRENCY})?(?P<close>[-)])?""",
    re.VERBOSE | re.IGNORECASE,
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other} '])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*)"
        rf"(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_INFINITE = re.compile(r"([-+]?)(?:inf|infinity|∞)", re.IGNORECASE)

# Amounts that are not read, but must not pass for labels: 'USD 12', '1.5k', '12 kg', '<0.1'.
_MONEY = (
    rf"(?:[a-z]{{0,3}}{_CURRENCY}|usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|rmb|hkd|sgd|inr|krw|sek|nok"
    r"|dkk|pln|czk|huf|rub|brl|mxn|zar|btc|kr\.?|rs\.?|fr\.|zł|kč|円|元)"
)
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz]|[ap]m\b|[qhw][0-9])"
_DATE_OR_CODE = re.compile(
    r"#\d+|\d+(?:[-:]\d.*|/\d+/\d.*|/\d{4})|\d{1,4}\. ?\d\d?\. ?\d{2,4}\b.*|\d{4}[/_ ]\d\d\b.*"
)
_AMOUNT = re.compile(
    rf"""[\W_]*+\d[\W\d_]*+ (?:(?:e|x\ ?10)[\W\d]*+)?           # no letters but an exponent's
    | [\W_]*+\d++[.,]\d++\ ?(?!{_MONTH})[^\W\d]\D*+\d?          # decimals, then anything
    | [-+(\ ]*+{_MONEY}[\W\d]*\d.{{0,3}}
    | [\W_]*+\d[\d.,'\ ]*?
      (?:\ ?(?:{_MONEY}|[kmbx]|mm|[mb]n|bps?|pct|[kmc][gm]|°[cf])|\ (?!{_MONTH})[^\W\d]+)\W*+
    | [\w.]++\([-+'"]*+\d++\.\d.*\)                             # np.float64(1.5)
    """,
    re.VERBOSE | re.IGNORECASE,
)

_LOOK_ALIKES = str.maketrans("OoIl", "0011")
_WRONG_MARK = re.compile(r"\d{1,3}-\d{1,3}|0[-:]\d+|\d+:\d")  # and no month or time of day
_CODE = re.compile(r"[^\W\d_]\d+|\d{4}[^\W\d_]\d\d?")  # 'r1', '2021Q1'

# These look at a whole column at once, as lines of one text.
_NOT_PLAIN = re.compile(r"[^-+0-9.eE \n]")
_MAYBE_NUMBER = re.compile(r"\n(?![0-9]++[-/:][0-9])(?:[^a-zA-Z\n]|(?<=[0-9.,])[eEdD])++(?=\n)")


@dataclass(frozen=True, slots=True)
class Spelling:
    """How one table writes its numbers."""

    mark: str = "."  # before the decimals
    grouped: bool = False  # the other mark is known to set off thousands, so '1,234' is 1234

    def number(self, cell: str) -> float:
        """The float nearest to the cell's number; NaN if it has none, or a doubtful one."""
        if self.mark == "." and _PLAIN.fullmatch(cell):
            return float(cell)
        text = tidy_cell(cell)
        if infinite := _INFINITE.fullmatch(text):
            return float(f"{infinite[1]}inf")
        parts = _SPELT.fullmatch(text)
        if not parts or not (digits := _DIGITS[self.mark].fullmatch(parts["digits"])):
            return nan
        if digits["gap"] and not self.grouped and _EITHER_WAY.fullmatch(digits[0]):
            return nan
        signs = "".join(filter(None, parts.group("open", "sign", "inner", "close")))
        if signs not in ("", "+", "-", "()"):
            return nan
        plain = digits[0].replace(digits["gap"] or " ", "").replace(",", ".")
        # A percentage moves the exponent: dividing by 100 would round a second time.
        exponent = int(parts["exponent"] or 0) - 2 * bool(parts["percent"])
        return float(f"{'-' if signs in ('-', '()') else ''}{plain}e{exponent}")

    def numbers(self, cells: Sequence[str]) -> Floats:
        """`number` of each cell, with short cuts for columns of one kind."""
        text = "\n".join(cells)
        if text.count("\n") == len(cells) - 1:
            plain = text.replace("%", "e-2 ").replace("\u2212", "-")
            if self.mark == ",":
                plain = plain.replace(".", "?").replace(",", ".")
            if not _NOT_PLAIN.search(plain):
                try:
                    return np.array(plain.split("\n"), float)
                except ValueError:
                    pass
            if (
                text.isascii()
                and "inf" not in text.lower()
                and not _MAYBE_NUMBER.search(f"\n{text}\n")
            ):
                return np.full(len(cells), nan)
        return np.array([self.number(cell) for cell in cells], float)


_POINT, _COMMA = Spelling(".", grouped=True), Spelling(",", grouped=True)


def infer_spelling(cells: Iterable[str], separator: str = "") -> Spelling:
    """The spelling that most of the cells that can be read in only one way agree on."""
    votes = {".": 0, ",": 0}
    grouping = {".": False, ",": False}
    unsure = set()
    for cell in cells:
        if "," not in cell and "." not in cell:
            continue
        as_point, as_comma = (not np.isnan(way.number(cell)) for way in (_POINT, _COMMA))
        if as_point and as_comma:
            unsure.add("," if "," in cell else ".")
        elif as_point or as_comma:
            mark, other = ".," if as_point else ",."
            votes[mark] += 1
            grouping[mark] |= other in cell
    if votes["."] == votes[","] == 0:
        return Spelling("," if separator == ";" and "," in unsure else ".")
    mark = "," if votes[","] > votes["."] else "."
    return Spelling(mark, grouping[mark] or (separator, mark) == (",", "."))


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return bool(_PLAIN.fullmatch(cell)) or not (
        np.isnan(_POINT.number(cell)) and np.isnan(_COMMA.number(cell))
    )


def is_doubtful(cell: str) -> bool:
    """Whether the cell's one mark could set off decimals or thousands."""
    parts = _SPELT.fullmatch(tidy_cell(cell))
    return bool(parts and _EITHER_WAY.fullmatch(parts["digits"]))


def is_amount(cell: str) -> bool:
    """Whether the cell is meant as a number, be it readable or not."""
    text = unicodedata.normalize("NFKC", tidy_cell(cell))
    return len(text) < 100 and bool(_AMOUNT.fullmatch(text)) and not _DATE_OR_CODE.fullmatch(text)


def is_mistyped(cell: str, alone: bool) -> bool:
    """Whether the cell is one slip away from a number.

    Among others like it, 'O1' or '2c' is a code, and only decimals such as 'O.5' give a slip away.
    """
    text = tidy_cell(cell)
    if len(text) > 30 or _DATE_OR_CODE.fullmatch(text):
        return alone and bool(_WRONG_MARK.fullmatch(text))
    has_digit = any(map(str.isdigit, text))
    if is_number(text.translate(_LOOK_ALIKES)):
        if has_digit or "." in text[:-1]:
            return alone or "." in text or "," in text
        return alone and len(text) == 1
    if not alone or _CODE.fullmatch(text):
        return False
    return any(is_number(text[:i] + text[i + 1 :]) for i in range(len(text)))
