"""Missing and unreadable cells, which are errors only where something reads them."""

import numpy as np

from psgrun.common.wording import shown
from psgrun.data.fold import Fold
from psgrun.data.names import BENCHMARK, PROBABILITY
from psgrun.data.source import Origin


def require_values(fold: Fold, way_out: str = "", unlisted_too: bool = False) -> None:
    """Refuse rows with a cell that has no value, but for the variables of a `listed` matrix."""
    matrix = fold.matrix
    for fault in matrix.faults.values():
        raise fault
    if matrix.missing is None:
        return
    names = (*matrix.columns, BENCHMARK, PROBABILITY)
    skipped = len(matrix.columns) if matrix.is_listed and not unlisted_too else 0
    flags = fold.pick(matrix.missing.flags[:, skipped:])
    if not flags.any():
        return
    position = int(flags.any(axis=1).argmax())
    name, row = names[skipped + flags[position].argmax()], int(fold.indices()[position])
    count = np.count_nonzero(matrix.missing.flags[:, skipped:])
    if not way_out:
        way_out = f"complete({matrix.name}) keeps the rows that have none"
        if name in matrix.columns and not unlisted_too:
            way_out += f"; listed({matrix.name}) takes a missing cell for 'not on the market'"
    origin: Origin | None = matrix.origin
    if name == BENCHMARK and matrix.missing.benchmark_from:
        origin, name = matrix.missing.benchmark_from
    assert origin is not None
    first, cell = matrix.missing.firsts.get(name, (-1, ""))
    state = missing_state(cell)
    if first != origin.row(row):
        state = "has no value" + f" ({shown(cell)} stands for none)" * bool(cell)
    amount = "1 cell is" if count == 1 else f"{count:,} cells are"
    hint = f"{amount} missing in {matrix.name}. {way_out}."
    raise origin.error(row, f"column {shown(name)} {state}", hint)


def missing_state(cell: str) -> str:
    if cell[1:2].isdigit():
        return f"holds {shown(cell)}, a code for a missing value"
    return f"holds {shown(cell)}, not a number" if cell else "is empty"


def unlisted(fold: Fold) -> tuple[str, ...]:
    """The variables that are not on the market in some row of the fold."""
    matrix = fold.matrix
    if matrix.missing is None or not matrix.is_listed:
        return ()
    flags = fold.pick(matrix.missing.flags[:, :-2]).any(axis=0)
    return tuple(matrix.columns[position] for position in np.flatnonzero(flags))
