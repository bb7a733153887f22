"""Many short descents at once, from points scattered around a smoothed optimum.

Within its sampling error, a quantile has a great many local optima. Only the rows near it tell
them apart, so a whole population moves for the price of a few small products. Its points are
guesses: each is worth what an exact convex solve makes of the rows that it gives up.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space

from psgrun.common.arrays import Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.model.smooth_quantiles import SmoothQuantile
from psgrun.solve.nonconvex.descent import Descent

_POINTS = 64
_STEPS = 33
_STEPS_PER_GENERATION = 3  # then the better half takes the place of the worse
_PACE, _MOMENTUM = 0.7, 0.5  # of the heavy-ball steps, which move rows by about the ramp's width
_BAND_ERRORS = 6  # the width of a band, in sampling errors
_FEWEST_BAND_ROWS, _MOST_BAND_ROWS = 100, 2000


def _single(values: Floats) -> Any:
    return values.astype(np.float32)


class _Band:
    """The rows near one quantile. Losses are counted from it, in the usual gap between rows."""

    def __init__(self, quantile: SmoothQuantile, w: Floats, count: int, aim: float | None) -> None:
        z, piece = quantile.losses(w)
        self.threshold = 0.0
        self.follows = aim is None  # whether the threshold goes with the best point's quantile
        top = z.quantile(quantile.level) if aim is None else aim
        losses, p, slopes, _ = quantile.band(z, piece, top, count)
        distances, unit = np.abs(losses - top), quantile.copies / quantile.count
        near = np.sort(distances)[min(max(int(quantile.tail_rows / 5), 4), len(p) - 1)]
        gap = 2 * near * unit / p[distances <= near].sum()
        gap = max(gap, 0.1 * quantile.spread / quantile.tail_rows)  # many rows may be tied
        self.gap = gap / quantile.scaling.size
        self.z, self.p = _single((losses - top) / gap), _single(p / unit)
        self.slopes: Any = np.zeros((len(p), len(w)))
        self.slopes[:, quantile.scaling.columns] = slopes / self.gap
        outside = quantile.p @ (z.values > top) - p @ (losses > top)
        self.room = float(1 - quantile.level - outside) / unit  # for rows above the quantile
        self.reach = max(distances.max() / gap, 1.0) if p.sum() < 1 - tol.SOLVER else np.inf

    def expand(self, moves: Any, width: float) -> tuple[Any, Any]:
        """For each move, how many rows too many are above the threshold, and the slopes of that."""
        u = moves @ (self.slopes.T / width)
        u += (self.z - self.threshold) / width
        np.clip(u, -1, 1, out=u)
        on_ramp = u * u
        np.subtract(1, on_ramp, out=on_ramp)
        slopes = on_ramp @ (self.slopes * (self.p * (0.75 / width))[:, None])
        on_ramp += 2
        on_ramp *= u
        return (on_ramp @ self.p + 2 * self.p.sum()) / 4 - self.room, slopes


class Neighbourhood:
    """The moves from x that keep the linear constraints.

    The other terms and constraints enter to first order. Their sum at its prices is either held as
    it is, or if it `trades`, weighed against the quantiles.

    A move of length 1 shifts the rows at the quantiles by about one place each.
    `aim` is the threshold of a probability that is the objective.
    """

    def __init__(self, descent: Descent, x: Floats, aim: float | None, trades: bool) -> None:
        self.steps = descent.relaxation.steps
        self.w = w = x / self.steps
        quantiles = [q for q in descent.quantiles if not q.pairing]
        # So many places, by sampling error, the rows at a quantile are from where they belong.
        self.error = math.sqrt(len(w) * max(q.tail_rows for q in quantiles))
        count = min(int(_BAND_ERRORS * self.error) + _FEWEST_BAND_ROWS, _MOST_BAND_ROWS)
        assert descent.run is not None
        bounds = (descent.run.answer.w[q.column] * q.scaling.size for q in quantiles)
        self.bands = [
            _Band(q, w, count, aim if q.cost else bound if trades else None)
            for q, bound in zip(quantiles, bounds, strict=True)
        ]
        self.penalties = [0.5 * (trades and not q.cost) for q in quantiles]
        pulls = descent.multipliers[[not q.pairing for q in descent.quantiles]]
        weights = pulls * [band.gap for band in self.bands]
        self.weights = (weights / weights.sum()).tolist()
        self._choose_basis(descent, float(weights.sum()), trades)

    def _choose_basis(self, descent: Descent, unit: float, trades: bool) -> None:
        """`unit` is what one place at the quantiles is worth in the descent's program."""
        metric = np.zeros((len(self.w), len(self.w)))
        for band, weight in zip(self.bands, self.weights, strict=True):
            metric += weight / len(band.z) * band.slopes.T @ band.slopes
        # A price that the noise in a gradient cannot make up for keeps its variable on its bound.
        noise = unit * np.sqrt(metric.diagonal() / self.error)
        rest, tight, limits, room = _linearized(descent, self.w, 3 * noise)
        held = null_space(np.vstack([tight, rest * (not trades) / (np.abs(rest).max() or 1.0)]))
        sizes, directions = np.linalg.eigh(held.T @ metric @ held)
        matters = sizes > tol.ALMOST * sizes.max(initial=0)
        self.basis = held @ directions[:, matters] / np.sqrt(sizes[matters])
        self.tilt = _single(rest @ self.basis / unit)
        for band in self.bands:
            band.slopes = _single(band.slopes @ self.basis)
        limits = limits @ self.basis
        lengths = np.linalg.norm(limits, axis=1)
        near = np.abs(room) < 4 * self.error * lengths - tol.ROUNDING
        self.limits = _single(limits[near] / lengths[near, None])
        self.room = _single(room[near] / lengths[near])

    def best(self, rng: np.random.Generator) -> Floats:
        """The best point of one population. It starts a sampling error away, on a wide ramp."""
        count = self.basis.shape[1]
        if not count:
            return self.w * self.steps
        reach = min(_BAND_ERRORS * self.error, *(band.reach / 2 for band in self.bands))
        error = min(self.error * math.sqrt(count / len(self.w)), reach)

        def scattered(rows: int, length: float) -> Any:
            return rng.standard_normal((rows, count), np.float32) * (length / math.sqrt(count))

        moves, half = scattered(_POINTS, error), _POINTS // 2
        speeds = np.zeros_like(moves)
        widths = np.geomspace(max(error / 2, 2), 0.3 * math.sqrt(count) + 0.5, _STEPS).tolist()
        for step, width in enumerate(widths, 1):
            moves, order, slopes = self._ranked(moves, reach, width)
            if step == _STEPS:
                break
            speeds = _MOMENTUM * speeds - _PACE * width * math.sqrt(width / count) * slopes
            moves = moves + speeds
            if step % _STEPS_PER_GENERATION == 0 and step < _STEPS - _STEPS_PER_GENERATION:
                moves[order[half:]] = moves[order[:half]] + scattered(half, 2 * width)
                speeds[order[half:]] = 0
        return (self.w + self.basis @ moves[order[0]]) * self.steps

    def _ranked(self, moves: Any, reach: float, width: float) -> tuple[Any, Indices, Any]:
        """The moves within their limits, their order from the best one, and their slopes."""
        moves, outside = self._confined(moves, reach)
        values, slopes, surpluses = outside + moves @ self.tilt, self.tilt, []
        for band, weight, penalty in zip(self.bands, self.weights, self.penalties, strict=True):
            surplus, own = band.expand(moves, width)
            weights = weight * (1 + penalty * np.sign(surplus))  # room under a limit is worth less
            values, slopes = values + weights * surplus, slopes + weights[:, None] * own
            surpluses.append(surplus)
        order = np.argsort(values, kind="stable")
        for band, surplus in zip(self.bands, surpluses, strict=True):
            band.threshold += band.follows * float(surplus[order[0]]) / 2
        return moves, order, slopes

    def _confined(self, moves: Any, reach: float) -> tuple[Any, Any]:
        """Drawn back towards the linear constraints and the bands, and how far out they stay."""
        lengths = np.sqrt((moves * moves).sum(axis=1, keepdims=True))
        moves = moves / np.maximum(lengths / reach, 1)
        if not len(self.room):
            return moves, 0.0
        for _ in range(3):
            excess = np.maximum(moves @ self.limits.T - self.room, 0)
            back = excess @ self.limits
            # Limits may be nearly parallel, so their sum is cut to what they ask for together.
            share = (excess * excess).sum(axis=1) / ((back * back).sum(axis=1) + tol.ALMOST)
            moves -= np.minimum(share, 1)[:, None] * back
        return moves, np.maximum(moves @ self.limits.T - self.room, 0).sum(axis=1)


class _Linearized(NamedTuple):
    rest: Floats  # the slopes of all but quantiles and linear constraints, at their prices
    tight: Floats  # the rows and bounds that stay as they are
    limits: Floats  # the others, as `limits @ move <= room`
    room: Floats


def _linearized(descent: Descent, w: Floats, noise: Floats) -> _Linearized:
    assert descent.run is not None
    form, answer, count = descent.relaxation.form(), descent.run.answer, len(w)
    duals = np.append(answer.row_duals, np.zeros(len(form.row_lower)))[: len(form.row_lower)]
    is_simple = np.diff(form.matrix[:, count:].indptr) == 0
    others = duals * ~is_simple
    others[[row for quantile in descent.quantiles for row in quantile.rows]] = 0
    rest = (form.gradient(answer.w) + others @ form.matrix)[:count]
    rows = np.vstack([form.matrix[is_simple][:, :count].toarray(), np.eye(count)])
    lower = np.append(form.row_lower[is_simple], form.lower[:count])
    upper = np.append(form.row_upper[is_simple], form.upper[:count])
    prices = np.abs(np.append(duals[is_simple], answer.column_duals[:count]))
    is_held = (lower == upper) | ((prices[:, None] * np.abs(rows)) > noise).any(axis=1)
    tight, rows, lower, upper = rows[is_held], rows[~is_held], lower[~is_held], upper[~is_held]
    room = np.append(upper - rows @ w, rows @ w - lower)
    return _Linearized(rest, tight, np.vstack([rows, -rows]), room)
