"""From prices to returns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.common.errors import InputError
from psgrun.common.wording import counted, listed, shown
from psgrun.data.dates import label_texts
from psgrun.data.fold import Fold
from psgrun.data.names import BENCHMARK
from psgrun.data.objects import Matrix
from psgrun.data.operations.record import Use
from psgrun.data.operations.workbench import Workbench
from psgrun.data.reshape import nothing_missing, own_matrix, standing_for, with_rows

CARRIED_ROWS = 5


def returns(use: Use, bench: Workbench) -> Fold:
    prices = _consecutive(bench.in_time_order(use.source), use.source.label)
    cells = prices.values.toarray() if sparse.issparse(prices.values) else prices.values
    blocks = [(prices.columns, cells, slice(-2))]
    if prices.benchmark is not None:
        blocks.append(((BENCHMARK,), prices.benchmark[:, None], slice(-2, -1)))
    gaps = (prices.missing or nothing_missing(prices)).flags
    flags, faults, results = gaps[1:].copy(order="F"), {}, []
    carried: dict[str, int] = {}
    for names, given, part in blocks:
        with np.errstate(all="ignore"):
            out = given[1:] / given[:-1]
            out -= 1
            counts = _bridge(given, gaps[:, part], out, flags[:, part])
        for place, fault in _faults(prices, names, given, gaps[:, part], out):
            faults[names[place]], out[:, place], counts[place] = fault, 0, 0
        carried |= {names[place]: int(counts[place]) for place in np.flatnonzero(counts)}
        results.append(out)
    if carried:
        bench.notes.append(
            f"{use.label}: the last price is carried forward, for at most {CARRIED_ROWS} rows, "
            f"into {counted(sum(carried.values()), 'missing cell')} of {listed(carried, 5)}"
        )
    later = np.arange(1, len(cells))
    matrix = replace(
        with_rows(replace(prices, missing=None), later, results[0]),
        benchmark=results[1].ravel() if len(results) > 1 else None,
        missing=prices.missing.on_rows(later, flags) if prices.missing else None,
        faults={**faults, **prices.faults},
    )
    return standing_for(use.source, use.label, matrix)


def _consecutive(source: Fold, label: str) -> Matrix:
    """The rows, if each follows on the one before."""
    if source.row_count < 2:
        raise InputError(f"returns needs two rows of prices, but {label} has one")
    if not source.is_whole and np.ptp(source.indices()) >= source.row_count:
        raise InputError(
            f"returns needs consecutive rows, but a split has taken those of {label} apart",
            hint="take the returns first, and split them",
        )
    prices = own_matrix(source)
    if prices.dates and len(starts := prices.dates.starts()) < prices.row_count:
        row = int(np.setdiff1d(np.arange(prices.row_count), starts)[0])
        date = label_texts(prices.dates.labels[row : row + 1])[0]
        hint = "returns(..) needs a row per date, and a column per asset."
        raise prices.row_error(row, f"the date {date} occurs twice", hint)
    return prices


def _bridge(prices: Floats, gaps: Flags, out: Floats, missing: Flags) -> Indices:
    """Mend the returns around missing prices, and flag those that stay missing.

    Return k leads into row k + 1. Gives for each column how many prices were carried forward.
    """
    columns, rows = np.divmod(np.flatnonzero(gaps.T), len(gaps))
    is_first = (np.diff(rows, prepend=-2) != 1) | (np.diff(columns, prepend=-1) != 0)
    last_priced = (rows[is_first] - 1)[is_first.cumsum() - 1]
    is_carried = (last_priced >= 0) & (rows - last_priced <= CARRIED_ROWS)
    out[rows[rows > 0] - 1, columns[rows > 0]] = 0
    missing[rows[is_carried] - 1, columns[is_carried]] = False
    counts = np.bincount(columns[is_carried], minlength=prices.shape[1])

    resumes = np.roll(is_first, -1) & (rows + 1 < len(prices))  # a price follows this cell
    rows, columns, last_priced = rows[resumes], columns[resumes], last_priced[resumes]
    moves = prices[rows + 1, columns] / prices[last_priced, columns] - 1
    out[rows, columns] = np.where(last_priced >= 0, moves, 0)
    missing[rows, columns] = last_priced < 0  # a first price has no return
    return counts


def _faults(
    prices: Matrix, names: Sequence[str], given: Floats, gaps: Flags, out: Floats
) -> Iterator[tuple[int, InputError]]:
    """The columns that are no prices, each with its first bad cell."""
    wrong = (given <= 0) ^ gaps  # a missing cell holds 0
    wrong[1:] |= out == np.inf
    hint = "Leave a cell blank if there is no price. columns(..) leaves out other columns."
    for place in np.flatnonzero(wrong.any(axis=0)).tolist():
        row = int(wrong[:, place].argmax())
        cell = f"column {shown(names[place])} holds {given[row, place]:g}"
        need = "prices above 0" if given[row, place] <= 0 else "a finite return"
        yield place, prices.row_error(row, f"{cell}, but returns(..) needs {need}", hint)
