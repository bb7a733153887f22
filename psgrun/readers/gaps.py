"""Finds the missing cells among a table's numbers, those written as codes too."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.wording import counted
from psgrun.data.names import BENCHMARK, PROBABILITY
from psgrun.data.objects import Missing
from psgrun.data.source import Source

_WRITTEN = (-99.99, -999.0, -999.99, -9999.0)
# A column of single precision holds the nearest that it can.
CODES = tuple(dict.fromkeys([*_WRITTEN, *np.array(_WRITTEN, np.float32).tolist()]))

_NEGATIVE = re.compile(r"(?<![\d.,])[-\u2212](\d+(?:[.,]\d+)?)")


@dataclass(frozen=True, eq=False)
class Numbers:
    names: Sequence[str]  # of the variables
    values: Any
    special: dict[str, Floats]  # the benchmark and the probability, if they are given
    is_full: bool  # there is no NaN among them


def without_gaps(
    numbers: Numbers, firsts: Mapping[str, tuple[int, str]], source: Source, is_dated: bool
) -> tuple[Numbers, Missing | None]:
    """The numbers with 0 in their missing cells, and which these are. `firsts` is as in Missing."""
    values, special = numbers.values, numbers.special
    is_dense = isinstance(values, np.ndarray)
    codes = missing_codes([values, *special.values()], source, is_dated) if is_dense else []
    if numbers.is_full and not codes:
        return numbers, None

    def gaps(block: Floats) -> Any:
        return np.isnan(block) | np.isin(block, codes) if codes else np.isnan(block)

    flags = np.zeros((values.shape[0], len(numbers.names) + 2), bool, order="F")
    if is_dense:
        flags[:, :-2] = gaps(values)
    firsts, coded = dict(firsts), 0
    for place, name in enumerate((*numbers.names, BENCHMARK, PROBABILITY)):
        if name in special:
            flags[:, place] = gaps(special[name])
        if flags[row := int(flags[:, place].argmax()), place]:
            cells = special[name] if name in special else values[:, place]
            firsts[name] = min(
                firsts.get(name, (row + 1, "")),
                (row, f"{cells[row]:g}"),
                key=lambda first: first[0],
            )
            coded += int(np.isin(cells, codes).sum()) if codes else 0
    if codes:
        source.note(
            f"read as missing: {' and '.join(f'{c:g}' for c in codes)}, in {counted(coded, 'cell')}"
        )
    if flags[:, :-2].any():
        values = values if values.flags.writeable else values.copy(order="K")  # not the user's own
        np.copyto(values, 0, where=flags[:, :-2])
    special = {name: np.where(gaps(column), 0, column) for name, column in special.items()}
    return Numbers(numbers.names, values, special, True), Missing(
        flags, firsts
    ) if flags.any() else None


def missing_codes(blocks: Sequence[Floats], source: Source, is_dated: bool) -> list[float]:
    """The codes in use among a table's numbers. Without dates or a title, -9999 may be a big-M."""
    if source.legacy or not (is_dated or source.title):
        return []
    lows = [block[block <= max(CODES)] for block in blocks if _least(block) <= max(CODES)]
    if not lows:
        return []
    low = np.concatenate(lows)
    mentioned = {-float(text.replace(",", ".")) for text in _NEGATIVE.findall(source.title)}
    lowest_other = low[~np.isin(low, CODES)].min(initial=0)
    return [
        code
        for code in CODES
        if (count := np.count_nonzero(low == code))
        and (code in mentioned or (is_dated and count > 1 and code < lowest_other))
    ]


def _least(block: Floats) -> float:
    return np.fmin.reduce(block.ravel(order="K"), initial=0)
