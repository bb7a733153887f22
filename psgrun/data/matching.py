"""Pairs the rows of two tables by their dates or names."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from psgrun.common.arrays import Indices
from psgrun.common.errors import InputError
from psgrun.common.wording import shown
from psgrun.data.dates import Dates, agreed, label_texts, times_of
from psgrun.data.fold import Fold
from psgrun.data.names import clean_name


@dataclass(frozen=True, eq=False)
class Keys:
    """What a table says its rows are."""

    owner: str  # for messages
    dates: Dates | None
    names: np.ndarray | None
    # Numbers that may only count the rows, as in a frame's default index or under PSG's 'id'.
    # They stand for names if the other table has just the same ones.
    numbers: np.ndarray | None = None

    @classmethod
    def of(cls, fold: Fold) -> "Keys":
        origin, numbers = fold.matrix.origin, None
        if origin and origin.source.has_index:
            numbers = fold.indices() if origin.rows is None else fold.pick(origin.rows)
        return cls(fold.label, fold.dates(), fold.row_names(), numbers)


def matched(first: Keys, second: Keys, hint: str = "") -> Indices | None:
    """For each row of the first table, its row in the second. None: they pair as they stand.

    Tables that say different things of their rows are refused. Rows with the same date or name
    pair in their order.
    """
    if first.dates and second.dates:
        rows = agreed(_by_key, first.dates, second.dates)
        if rows is None:
            ours, theirs = times_of(first.dates, second.dates)
            raise _difference(first, second, ours, theirs, "date", hint)
        # Within a date, as in a panel, names tell the rows apart.
        if first.names is not None and second.names is not None:
            days = np.unique(times_of(first.dates)[0], return_inverse=True)[1]
            both = [
                np.strings.add(np.strings.add(day.astype(str), " "), _comparable(names))
                for day, names in ((days, first.names), (days, second.names[rows]))
            ]
            if (within := _by_key(*both)) is not None:
                rows = rows[within]
    else:
        rows = _by_name(first, second, hint)
    return None if rows is None or (rows == np.arange(len(rows))).all() else rows


def _by_name(first: Keys, second: Keys, hint: str) -> Indices | None:
    first, second = _named(first, second), _named(second, first)
    ours, theirs = (k.numbers if k.names is None else k.names for k in (first, second))
    if ours is None or theirs is None or (first.names is None and second.names is None):
        return None
    numbered = [names.dtype.kind in "iu" for names in (ours, theirs)]
    if not all(numbered):
        ours, theirs = _comparable(ours), _comparable(theirs)
    rows = _by_key(ours, theirs)
    if rows is not None:
        return rows
    if all(numbered) or not any(numbered):
        must_match = first.names is not None and second.names is not None
    else:  # numbers that do more than count are codes, such as a sector's, if the text has some
        numbers = first if numbered[0] else second
        must_match = not _count_rows(numbers) and bool(np.isin(ours, theirs).any())
    if must_match:
        raise _difference(first, second, ours, theirs, "label", hint)
    return None


def _count_rows(keys: Keys) -> bool:
    numbers = keys.numbers if keys.names is None else None
    return numbers is not None and numbers[0] <= 1 and bool((np.diff(numbers) == 1).all())


def _named(keys: Keys, other: Keys) -> Keys:
    """Beside rows that are named in text, dates count as names too."""
    if (
        keys.dates
        and keys.names is None
        and other.names is not None
        and other.names.dtype.kind in "UO"
    ):
        return replace(keys, names=np.array(label_texts(keys.dates.labels)))
    return keys


def _comparable(names: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(names)
    return np.array([clean_name(name) for name in distinct], str)[codes]


def _by_key(ours: np.ndarray, theirs: np.ndarray) -> Indices | None:
    """None unless both hold the same keys, each as often."""
    if np.array_equal(ours, theirs):
        return np.arange(len(ours))
    our_order, their_order = (np.argsort(keys, kind="stable") for keys in (ours, theirs))
    if not np.array_equal(ours[our_order], theirs[their_order]):
        return None
    rows = np.empty(len(ours), int)
    rows[our_order] = their_order
    return rows


def _difference(
    first: Keys, second: Keys, ours: np.ndarray, theirs: np.ndarray, noun: str, hint: str
) -> InputError:
    keys, places, codes = np.unique(
        np.concatenate([ours, theirs]), return_index=True, return_inverse=True
    )
    counts = [np.bincount(part, minlength=len(keys)) for part in np.split(codes, [len(ours)])]
    unequal = np.flatnonzero(counts[0] != counts[1])
    key = unequal[0] if noun == "date" else unequal[places[unequal].argmin()]
    more, fewer = (first, second) if counts[0][key] > counts[1][key] else (second, first)
    name = shown(label_texts(keys[key : key + 1])[0])
    lack = f"more often than {fewer.owner}"
    if not min(counts[0][key], counts[1][key]):
        lack = f"and {fewer.owner} does not"
    message = f"the rows are matched by {noun}, but {more.owner} has {name} {lack}"
    return InputError(message, hint=hint)
