"""A statement as people save it, and the plain text that the grammar reads."""

import re
import unicodedata
from dataclasses import replace
from os import PathLike

from psgrun.common.errors import InputError, Span
from psgrun.language.limits import STATEMENT_SIZE

# What word processors, web pages and PDF files put in place of the plain characters.
_BLANKS = "\t\f\v\xa0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"
_INVISIBLE = "\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\x1a"
_LAYOUT = str.maketrans(
    dict.fromkeys(_BLANKS, " ") | dict.fromkeys(_INVISIBLE, "") | dict.fromkeys("\u201c\u201d", '"')
)
_SIGNS = dict.fromkeys("\u2010\u2011\u2013\u2212", "-") | {
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2026": "...",
}
_QUOTED_COMMENT_OR_SIGN = re.compile(
    r'(?P<quoted>"[^"\n]*")'
    r"|(?<=[0-9])(?P<percent>%)(?= *(?:[,;)}*\n]|\Z))"
    rf"|%[^\n]*|[{''.join(_SIGNS)}]"
)
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def read_statement(path: str | PathLike[str]) -> str:
    """The text of a statement file."""
    whole = Span(str(path))
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(STATEMENT_SIZE.most + 1)
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text", whole, "save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read the statement: {error.strerror}", whole) from None
    STATEMENT_SIZE.check(len(text), whole)
    return text


def plain(text: str, file: str) -> str:
    """The same lines without comments and typography. Quoted names keep their signs."""
    STATEMENT_SIZE.check(len(text), Span(file))
    text = text.replace("\r\n", "\n").replace("\r", "\n").translate(_LAYOUT)
    if "%" in text or not text.isascii():
        text = unicodedata.normalize("NFC", text)
        text = _QUOTED_COMMENT_OR_SIGN.sub(lambda found: _replacement(found, file), text)
    if found := _UNPRINTABLE.search(text):
        message = f"unexpected character {found[0]!a}"
        span = replace(_span(found, file), text="")
        raise InputError(message, span, "save the statement as plain UTF-8 text")
    return text + "\n"


def _replacement(found: re.Match[str], file: str) -> str:
    if found["percent"]:  # as a comment, it would quietly turn 5% into 5
        message = "% starts a comment, so it cannot mark a percentage"
        raise InputError(message, _span(found, file), "write 5% as 0.05")
    return found["quoted"] or _SIGNS.get(found[0], "")


def _span(found: re.Match[str], file: str) -> Span:
    text, place = found.string, found.start()
    start = text.rfind("\n", 0, place) + 1
    line = text[start:].partition("\n")[0]
    return Span(file, text.count("\n", 0, place) + 1, place - start + 1, 1, line)


def quoted(name: str) -> str:
    """A column's name as a statement has to write it."""
    return name if re.fullmatch(r"\w+", name) else '"' + name.replace('"', '""') + '"'
