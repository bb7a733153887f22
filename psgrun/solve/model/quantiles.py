"""The interpolated quantile of a loss, in the form that a `Fixing` asks for."""

import math
from typing import Any

import numpy as np

from psgrun.common.arrays import Flags, Floats
from psgrun.functions.distribution import Sample
from psgrun.functions.families.tails import cvar_model
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear, summed
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.binary_tails import BinaryTail, given_up
from psgrun.solve.model.losses import PieceLoss, SourceLoss
from psgrun.solve.model.maximum import Maximum
from psgrun.solve.model.pair_sums import Pairing
from psgrun.solve.model.ranges import OpenRangeError
from psgrun.solve.model.smooth_quantiles import SmoothQuantile

_SAMPLED_PAIRS = 600


def quantile(fixing: Fixing, loss: PieceLoss, level: float) -> Any:
    model = loss.model
    if pairing := Pairing.of(loss):
        if fixing.ranges is not None:
            raise OpenRangeError(np.zeros(0, int))
        if fixing.reference is not None:
            kept: Any = pairing.kept(fixing.reference[model.scaling.columns], level)
            counts = (kept.counts > 0) & (pairing.p > 0)
            return model.screened(Maximum(model.scaling, kept, counts))
        pieces, p = pairing.sample(min(_SAMPLED_PAIRS, model.most_rows))
        loss = PieceLoss(model, lambda: pieces, lambda: p)
    elif level == 1:
        return loss.maximum(possible_only=True)
    if fixing.smoothed is not None:
        smooth = SmoothQuantile(model.scaling, loss.pieces, loss.probability, level, pairing)
        fixing.smoothed.append(smooth)
        return model.placeholder((), smooth.bind)
    if fixing.ranges is not None:
        return model.placeholder((), lambda _: _by_binaries(fixing, loss, level))
    if fixing.reference is None:
        return cvar_model(loss, level)
    p, losses = loss.probability, loss.values(fixing.reference[model.scaling.columns])
    if fixing.share < 1:
        rest = np.where(given_up(losses, p, fixing.share * (1 - level)), 0, p)
        total, rest = rest.sum(), rest / rest.sum()
        return cvar_model(PieceLoss(model, lambda: loss.pieces, lambda: rest), level / total)
    if steps := _order_statistics(p, level):
        return sum(share * _largest(loss, ~given_up(losses, p, tail)) for share, tail in steps)
    ordered = _in_order(loss, losses, level) if fixing.keeps_order else None
    return _largest(loss, ~given_up(losses, p, 1 - level)) if ordered is None else ordered


def _order_statistics(p: Floats, level: float) -> list[tuple[float, float]]:
    """For equal probabilities, (1 - f) Z_(k) + f Z_(k+1) with level * J = k + f: shares, tails."""
    p = p[p > 0]
    if p.max() - p.min() > tol.ROUNDING * p.max():
        return []
    count = len(p)
    rank = math.floor(level * count + tol.SOLVER)
    share = level * count - rank
    if rank == 0 or share < tol.SOLVER:
        return [(1.0, (count - max(rank, 1)) / count)]
    return [(1 - share, (count - rank) / count), (share, (count - rank - 1) / count)]


def _largest(loss: PieceLoss, rows: Flags) -> Any:
    counts = rows & (loss.probability > 0)
    return loss.model.screened(Maximum(loss.model.scaling, loss.pieces, counts))


def _in_order(loss: PieceLoss, losses: Floats, level: float) -> Any:
    """With unequal probabilities, the share of each end depends on which rows lie above it.

    So those are held above. Of the rows tied at the quantile, the likeliest gives the least value.
    """
    p, noise = loss.probability, tol.ALMOST * loss.model.size
    top = Sample(losses, p).quantile(level)
    below = (losses < top - noise) & (p > 0)
    pivot = int(np.where(np.abs(losses - top) <= noise, p, 0).argmax())
    share = (level - p @ below) / p[pivot]
    if not (below.any() and 0 < share < 1):
        return None
    kept = below | (np.arange(len(p)) == pivot)
    upper, above = _largest(loss, kept), ~kept & (p > 0)
    if above.any() and isinstance(loss, SourceLoss) and not loss.is_absolute:
        loss.model.require(upper + _largest(loss.negated(), above) <= -tol.INTERIOR)
    return share * upper + (1 - share) * _largest(loss, below)


def _by_binaries(fixing: Fixing, loss: PieceLoss, level: float) -> Linear:
    tail = BinaryTail(fixing, loss)
    if steps := _order_statistics(loss.probability, level):
        return summed([tail.order_statistic(mass).weighted(np.array([f])) for f, mass in steps])
    return tail.interpolated(level)
