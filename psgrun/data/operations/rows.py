"""Operations that select or order rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from psgrun.common.arrays import Indices
from psgrun.common.errors import InputError
from psgrun.common.wording import counted, shown
from psgrun.data.dates import Dates, agreed, label_texts
from psgrun.data.fold import Fold
from psgrun.data.names import BENCHMARK, PROBABILITY
from psgrun.data.objects import Matrix
from psgrun.data.operations.record import Use
from psgrun.data.operations.workbench import Workbench
from psgrun.data.reshape import with_rows
from psgrun.data.splits import FILE_ORDER, Lineup


def takein(use: Use, bench: Workbench) -> Fold:
    lineup = _lineup(use, bench)
    return lineup.fold((lineup.part(*use.arguments),), use.label, use.span)


def cutout(use: Use, bench: Workbench) -> Fold:
    lineup, (k, parts) = _lineup(use, bench), use.arguments
    return lineup.fold(lineup.around(k, parts, use.gap), use.label, use.span)


def _lineup(use: Use, bench: Workbench) -> Lineup:
    """A gap lies between neighbours in time."""
    source, parts = bench.in_time_order(use.source) if use.gap else use.source, use.arguments[1]
    key = "parts", use.source.label, parts, use.arrangement
    if bench.once(key, lambda: source.label) != source.label:
        label = use.source.label
        raise InputError(
            f"{label} is cut in time order with a gap and in file order without, so that its "
            "parts would overlap",
            hint=f"write by_date({label}) in both",
        )
    lineup = bench.lineup(source, use.arrangement, use.span)
    lineup.check(parts, use.gap, use.span)
    return lineup


def numbered(use: Use, bench: Workbench) -> Fold:
    source, (first, last) = use.source, use.arguments
    if last > source.row_count:
        raise InputError(f"{source.label} has {source.row_count} rows, so it has no row {last}")
    lineup = bench.lineup(source, FILE_ORDER, use.span)
    return lineup.fold(((first - 1, last),), use.label, use.span)


def dated(use: Use, bench: Workbench) -> Fold:
    """A date stands for its whole day, and "2021-03" for its month."""
    source, (first, last) = use.source, use.arguments
    start, stop = period_of(first).start_time, (period_of(last) + 1).start_time
    dates = dates_of(source)
    inside = agreed(lambda times: (times >= start.asm8) & (times < stop.asm8), dates.local)
    if not inside.any():
        low, high = label_texts(np.sort(dates.readings[0])[[0, -1]])
        raise InputError(f"{use.label} has no rows: the dates run from {low} to {high}")
    edges = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
    lineup = bench.lineup(source, FILE_ORDER, use.span)
    fold = lineup.fold(tuple((low, high) for low, high in edges.tolist()), use.label, use.span)
    return replace(fold, made_from=source.lineage)


def period_of(text: str) -> pd.Period:
    """Raises ValueError unless the text is a date with its year first."""
    if not text[:4].isdigit():
        raise ValueError(text)
    return pd.Period(text.upper())


def dates_of(source: Fold) -> Dates:
    if dates := source.dates():
        return dates
    hint = "a matrix is dated if a column of labels, or a frame's index, holds dates"
    raise InputError(f"{source.label} has no dates", hint=hint)


def by_date(use: Use, bench: Workbench) -> Fold:
    if use.source.matrix.dates is None:
        dates_of(use.source)
    return replace(bench.in_time_order(use.source), label=use.label, made_from=use.source.lineage)


def complete(use: Use, bench: Workbench) -> Fold:
    return bench.changed(use.source, use.label, lambda m: complete_rows(m, bench.notes))


def complete_rows(matrix: Matrix, notes: list[str]) -> tuple[Matrix, Indices | None]:
    if matrix.missing is None:
        return matrix, None
    flags = matrix.missing.flags
    rows = np.flatnonzero(~flags.any(axis=1))
    if not len(rows):
        counts = flags.sum(axis=0)
        name = (*matrix.columns, BENCHMARK, PROBABILITY)[counts.argmax()]
        raise InputError(
            f"no row of {matrix.name} is complete: column {shown(name)} is missing in "
            f"{counts.max():,} of {counted(len(flags), 'row')}",
            hint="columns(..) keeps only the variables that it names",
        )
    dropped = counted(len(flags) - len(rows), "row")
    notes.append(f"{matrix.name}: left out {dropped} of {len(flags):,} for missing cells")
    return with_rows(replace(matrix, missing=None), rows), rows
