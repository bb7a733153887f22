"""Quantiles as mixed-integer models, in which binaries choose the rows that are given up."""

from collections.abc import Sequence

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.functions import rows as fold_rows
from psgrun.functions.distribution import Sample
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Block, Linear, single
from psgrun.solve.model.big_m import Fixing
from psgrun.solve.model.losses import PieceLoss
from psgrun.solve.model.pieces import Largest
from psgrun.solve.model.ranges import OpenRangeError

_CHUNK_ENTRIES = 30_000  # a block of rows that stays in the processor's cache


def given_up(losses: Floats, p: Floats, mass: float) -> Flags:
    """The largest losses, as many as have no more than this probability, but never all."""
    mass = min(mass * (1 + tol.SOLVER), 1 - p.min(where=p > 0, initial=1) / 2)
    top = Sample.of(losses, p).quantile(1 - mass)
    chosen, ties = losses > top, np.flatnonzero(losses == top)
    chosen[ties[np.cumsum(p[ties]) <= mass - p @ chosen]] = True
    return chosen


def _each(column: int, slopes: Floats) -> Block:
    """One column, in every row."""
    return np.array([column]), slopes[:, None]


def _own(columns: Indices, slopes: Floats) -> Block:
    """A column of its own for each row."""
    return columns[:, None], slopes[:, None]


class BinaryTail:
    def __init__(self, fixing: Fixing, loss: PieceLoss) -> None:
        if fixing.ranges is None or not isinstance(loss.pieces, Largest):
            raise OpenRangeError(np.zeros(0, int))
        self.fixing, self.ranges, self.loss, self.p = fixing, fixing.ranges, loss, loss.probability
        self.scaling, self.program = loss.model.scaling, loss.model.scaling.program
        self.parts = loss.pieces.parts
        self.lowest = (-self._highest(-1.0)).max(axis=0)
        if not fixing.only_bound:
            self.highest = self._highest(1.0)
            if not (np.isfinite(self.highest).all() and np.isfinite(self.lowest).all()):
                widths = (self.ranges.upper - self.ranges.lower)[self.scaling.columns]
                raise OpenRangeError(self.scaling.columns[np.isinf(widths)])

    def _highest(self, sign: float) -> Floats:
        """Of each piece, in each row."""
        ends, count, scaling = [], len(self.p), self.scaling
        chunk = max(_CHUNK_ENTRIES // max(len(scaling.columns), 1), 500)
        for part in self.parts:
            for start in range(0, count, chunk):
                rows = scaling.scaled(part.rows(np.arange(start, min(start + chunk, count))))
                slopes = sign * fold_rows.dense(rows.slopes)
                ends.append(self.ranges.highest(scaling.columns, slopes) + sign * rows.constant)
        return np.concatenate(ends).reshape(-1, count)

    def _floor(self, level: float) -> float:
        return Sample.of(self.lowest, self.p).quantile(max(level, 0.0))

    def _binaries(self, rows: Indices) -> Indices:
        return self.program.add_columns(len(rows), 0.0, 1.0, integer=True)

    def _cap(self, rows: Indices, column: int, floor: float, unless: Sequence[Indices]) -> None:
        """Each row's loss is at most the column, unless one of its binaries is 1."""
        for part, highest in zip(self.parts, self.highest[:, rows], strict=True):
            value, height = self.scaling.scaled(part.rows(rows)), np.maximum(highest - floor, 0)
            blocks = [(value.columns, value.slopes), _each(column, -np.ones(len(rows)))]
            blocks += [_own(binaries, -height) for binaries in unless]
            self.program.add_rows(blocks, -np.inf, -value.constant)

    def _hold_up(self, rows: Indices, column: int, ceiling: float, y: Indices, u: Indices) -> None:
        """Each row's loss is at least the column, if one of its binaries is 1.

        To keep their order, the rows y stay clear of it. Of equal rows, the first counts as lowest.
        """
        value = self.scaling.scaled(self.parts[0].rows(rows))
        depth, margin = np.maximum(ceiling - self.lowest[rows], 0), np.zeros(len(rows))
        if self.fixing.keeps_order:
            table = np.column_stack([fold_rows.dense(value.slopes), value.constant])
            margin[np.unique(table, axis=0, return_index=True)[1]] = tol.ROUGH
        blocks = [(value.columns, value.slopes), _each(column, -np.ones(len(rows)))]
        blocks += [_own(y, -depth - margin), _own(u, -depth)]
        self.program.add_rows(blocks, -depth - value.constant, np.inf)

    def order_statistic(self, tail: float) -> Linear:
        """Z_j <= t + B_j y_j for every row, with the y_j of probability `tail` at most."""
        p, floor, fixing = self.p, self._floor(1 - tail), self.fixing
        column = self.program.add_column(floor)
        if fixing.only_bound:
            return single(column)
        rows = np.flatnonzero((self.highest.max(axis=0) > floor) & (p > 0))
        binaries = self._binaries(rows)
        self._cap(rows, column, floor, [binaries])
        most = tail / p.max() * (1 + tol.ROUNDING)
        self.program.add_row(Linear(binaries, p[rows] / p.max()), -np.inf, most)
        if fixing.reference is not None:
            chosen = given_up(self.loss.values(fixing.reference[self.scaling.columns]), p, tail)
            fixing.start.update(zip(binaries.tolist(), chosen[rows].tolist(), strict=True))
        return single(column)

    def interpolated(self, level: float) -> Linear:
        """For unequal probabilities: t - g, where `p_u g = (tail - P(y)) (t - b)`.

        The rows y lie above t, the one row u is at t, and all others are at b or below. Products
        of a binary with g or with t - b are bounded from below, which is all that is needed.
        """
        program, p, tail = self.program, self.p, 1 - level
        floor = self._floor(level - p.max())
        if self.fixing.only_bound:
            return single(program.add_column(floor))
        rows = np.flatnonzero(p > 0)
        ceiling = Sample(self.highest.max(axis=0), p).quantile(level)
        t, b = program.add_columns(2, floor, ceiling).tolist()
        span, ones, shares = ceiling - floor, np.ones(len(rows)), p[rows] / p.max()
        g, d = program.add_columns(2, 0.0, span).tolist()
        y, u = self._binaries(rows), self._binaries(rows)
        self._cap(rows, t, floor, [y])
        self._cap(rows, b, floor, [y, u])
        if len(self.parts) == 1:  # the largest of several pieces cannot be held up by a row
            self._hold_up(rows, t, ceiling, y, u)
        program.add_rows([_own(y, ones), _own(u, ones)], -np.inf, 1.0)
        program.add_row(Linear(u, ones), 1.0, 1.0)
        most = tail / p.max()
        program.add_row(Linear(y, shares), -np.inf, most * (1 + tol.ROUNDING))
        program.add_row(
            Linear(np.append(y, u), np.tile(shares, 2)), most * (1 - tol.ROUNDING), np.inf
        )
        program.add_row(Linear(np.array([t, b, d]), np.array([1.0, -1, -1])), 0.0, 0.0)
        program.add_row(Linear(np.array([g, d]), np.array([1.0, -1])), -np.inf, 0.0)
        products = program.add_columns(2 * len(rows), 0.0)
        for own, factor, binaries in zip(np.split(products, 2), (d, g), (y, u), strict=True):
            blocks = [_each(factor, ones), _own(binaries, span * ones), _own(own, -ones)]
            program.add_rows(blocks, -np.inf, span)
        program.add_row(Linear(np.append(products, d), np.r_[shares, shares, -most]), -np.inf, 0.0)
        return Linear(np.array([t, g]), np.array([1.0, -1]))
