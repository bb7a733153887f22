"""Well-conditioned variables for the scenario arguments that lack them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from psgrun.common.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.data.spline import Spline
from psgrun.functions.record import Call, leaves_of
from psgrun.functions.rows import matrix_rows, recent, weights_of
from psgrun.functions.scenarios import Scenarios, parts_of
from psgrun.functions.usage import is_least_squares
from psgrun.solve import tolerances as tol
from psgrun.solve.task import Task

_MOST_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class Substitution:
    """The user's variables `raw` are `to_raw @ hidden`, and `design` has the same losses."""

    call: Call
    raw: tuple[str, ...]
    hidden: tuple[str, ...]
    to_raw: Floats
    design: Fold
    limits: Fold | None = None  # rows with `A @ hidden + benchmark <= 0`


def substitutions(task: Task) -> dict[Any, Substitution]:
    """By fold or spline."""
    found: dict[Any, Substitution | None] = {}
    is_free = (task.lower < -tol.EXTREME) & (task.upper > tol.EXTREME) & ~task.integer
    # A lone least-squares fit works to forty digits where it must.
    is_direct = len(task.calls) == 1 and is_least_squares(task.calls[0]) and not task.solver
    has_free = np.count_nonzero(is_free) > 1 and not (is_direct or task.selection)
    for call in leaves_of(task.calls):
        for part in (p for a in call.arguments if isinstance(a, Scenarios) for p in parts_of(a)):
            if part not in found and isinstance(part, Spline):
                basis = part.basis()
                hidden = basis.design.columns
                found[part] = Substitution(
                    call, part.columns, hidden, basis.to_raw, basis.design, basis.limits
                )
            elif part not in found and has_free and isinstance(part, Fold):
                free = np.flatnonzero(is_free[task.variables.positions(part.columns)])
                found[part] = _orthogonalized(call, part, free)
    return {part: change for part, change in found.items() if change}


def _orthogonalized(call: Call, fold: Fold, free: Any) -> Substitution | None:
    """Each nearly dependent column, such as a timestamp, less its fit on those before it."""
    values, count = fold.matrix.values, min(fold.row_count, 2 * len(free) + 50)
    if not (isinstance(values, np.ndarray) and 1 < len(free) <= min(count, _MOST_COLUMNS)):
        return None
    rows = matrix_rows(fold, np.arange(count) * fold.row_count // count)
    if recent(fold, f"independent {count}", lambda: _are_clearly_independent(values, rows)):
        return None
    sample = values[rows][:, free]
    order = np.argsort(np.ptp(sample, axis=0) > 0, kind="stable")  # a constant first, to centre
    sample, free = sample[:, order], free[order]
    lengths = np.linalg.norm(sample, axis=0)
    novelty = np.abs(np.diag(np.linalg.qr(sample / np.where(lengths, lengths, 1), mode="r")))
    nearly = np.flatnonzero((novelty > 10 * tol.EPSILON) & (novelty < 1 / tol.OFF_SCALE))
    if not len(nearly):
        return None
    design, to_raw = fold.dense().copy(), np.eye(len(free))
    for column in nearly:
        before = np.flatnonzero(novelty[:column] > 10 * tol.EPSILON)
        sizes = np.linalg.norm(sample[:, before], axis=0)
        shares = np.linalg.lstsq(sample[:, before] / sizes, sample[:, column])[0]
        if novelty[column] <= 10 * tol.EPSILON * np.abs(shares).sum() / lengths[column]:
            novelty[column] = 0  # it is dependent, but for the rounding of that sum
            continue
        shares *= (np.abs(shares) > tol.NOTICEABLE * lengths[column]) / sizes
        sample[:, column] -= sample[:, before] @ shares
        design[:, free[column]] -= design[:, free[before]] @ shares
        to_raw[:, column] -= to_raw[:, before] @ shares
    moved = np.count_nonzero(to_raw, axis=0) + np.count_nonzero(to_raw, axis=1) > 2
    if not moved.any():
        return None
    renamed = {fold.columns[k]: f"{fold.columns[k]} in {fold.label}" for k in free[moved]}
    columns = tuple(renamed.get(name, name) for name in fold.columns)
    benchmark = None if fold.matrix.benchmark is None else fold.benchmark()
    matrix = Matrix(fold.label, columns, design, benchmark, weights_of(fold))
    return Substitution(
        call, (*renamed,), (*renamed.values(),), to_raw[moved][:, moved], Fold.whole(matrix)
    )


def _are_clearly_independent(values: Floats, rows: Any) -> bool:
    """A quick look at all the columns, which the problems on one fold share."""
    if values.shape[1] > len(rows):
        return False
    sample = values[rows]
    gram = sample.T @ sample
    gram[np.diag_indices_from(gram)] *= 1 - tol.ALMOST
    return not lapack.dpotrf(gram)[1]
