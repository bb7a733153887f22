"""Parameters whose values come with the data, and not from the statement's own lines."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from psgrun.common.errors import InputError, Span
from psgrun.language.limits import STATEMENT_SIZE


def with_values(text: str, file: str, values: Mapping[str, Any]) -> str:
    """The text with each name, as a whole word, replaced. Its lines keep their numbers."""
    for name, value in values.items():
        word = rf"(?i)(?<![\w#]){re.escape(name)}(?!\w)"
        defined = re.search(rf"{word}(?= *=)", re.sub("%.*", "", text))
        if defined and name.startswith("parameter_"):
            line = defined.string.count("\n", 0, defined.start()) + 1
            message = f"the parameter '{name}' is defined here, and also among the data"
            raise InputError(message, Span(file, line), "Keep one of the two.")
        parts, written = re.split(word, text), _written(name, value)
        STATEMENT_SIZE.check(len(text) + (len(parts) - 1) * len(written), Span(file))
        text = written.join(parts)
    return text


def _written(name: str, value: Any) -> str:
    one = np.ravel(value)[0].item() if isinstance(value, np.ndarray) and value.size == 1 else value
    one = one.item() if isinstance(one, np.generic) else one
    if isinstance(one, int | float) and not np.isnan(one):
        return repr(one + 0).removesuffix(".0").replace("inf", "Infinity")
    if not isinstance(one, str) or len(one.splitlines()) > 1:
        raise InputError(f"'{name}' must be one number or one line of text, not {value!r:.60}")
    return one.strip()
