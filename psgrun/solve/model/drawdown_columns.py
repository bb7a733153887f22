"""Drawdowns of short paths by their recursion: `d_j >= d_(j-1) + loss_j` and `d_j >= 0`."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.solve.model.affine import Affine, FoldLoss
from psgrun.solve.model.call_scaling import CallScaling


def drawdown_columns(
    scaling: CallScaling, paths: list[Affine], length: int
) -> tuple[CallScaling, FoldLoss]:
    """Add a column per row. Returns a scaling with those as variables, and them as its losses."""
    program, later = scaling.program, np.arange(1, length)
    totals = np.cumsum([path.values(scaling.guess) for path in paths], axis=1)
    guess = (totals - np.minimum.accumulate(totals, axis=1)).ravel()
    columns = program.add_columns(len(guess), 0.0)
    for path, own in zip(paths, columns.reshape(-1, length), strict=True):
        value = scaling.scaled(path.rows(later))
        steps = np.column_stack([own[:-1], own[1:]]), np.tile([1.0, -1.0], (len(later), 1))
        program.add_rows([(value.columns, value.slopes), steps], -np.inf, -value.constant)
    sizes = np.full(len(guess), scaling.size)
    itself = Fold.whole(Matrix("drawdowns", (), -sparse.eye_array(len(guess), format="csr")))
    inner = replace(scaling, columns=columns, steps=sizes, guess=guess, roughness=np.inf)
    return inner, FoldLoss(itself, None, len(guess))
