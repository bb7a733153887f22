"""Newton steps for the smooth sums of a program."""

from dataclasses import dataclass

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.functions.kernels import Taylor
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear, Square
from psgrun.solve.model.smooth_sums import SmoothSum

_MOST_STEPS = 150
_MOST_IDLE_STEPS = 3


class NoConvergenceError(ArithmeticError):
    """Another formulation may do better."""


class _Move:
    """One sum's way from its centre to a solution."""

    def __init__(self, part: SmoothSum, w: Floats, row_duals: Floats) -> None:
        self.part = part
        self.step = w[part.scaling.columns] - part.centre
        self.end = part.losses(part.centre + self.step)
        self.dual = max(float(row_duals[part.rows].sum()), 0.0)
        self.weight = max(self.dual, part.multiplier)

    def losses(self, share: float) -> Floats:
        return self.end if share == 1 else self.part.z + share * (self.end - self.part.z)

    def rise(self, share: float, new: Taylor) -> float:
        """How far the sum rises above its tangent."""
        tangent = self.part.expansion.value + share * self.part.gradient @ self.step
        return float(self.weight * (new.value - tangent))


@dataclass(frozen=True)
class _Probe:
    share: float
    expansions: list[Taylor]
    rise: float

    @classmethod
    def of(cls, moves: list[_Move], share: float) -> "_Probe":
        found = [move.part.kernel.expand(move.losses(share), move.part.p) for move in moves]
        return cls(
            share, found, sum(m.rise(share, new) for m, new in zip(moves, found, strict=True))
        )


def curvature(sums: list[SmoothSum]) -> tuple[list[Square], list[Linear]]:
    """Each sum's `multiplier * (w - centre)' H (w - centre) / 2`, in two parts."""
    squares, rest = [], []
    for part in sums:
        columns, hessian = part.scaling.columns, part.multiplier * part.hessian()
        pull, count = hessian @ part.centre, len(columns)
        squares.append((columns.repeat(count), np.tile(columns, count), hessian.ravel()))
        rest.append(Linear(columns, -pull, pull @ part.centre / 2))
    return squares, rest


class Newton:
    def __init__(self, sums: list[SmoothSum], weight: float, keep_tangents: bool) -> None:
        self.sums = sums
        self.weight = weight  # of the objective in the program
        self.keep_tangents = keep_tangents
        self.steps = self.idle_steps = 0
        self.decrement = np.inf
        # The last step's slopes balance exactly. In each row they lie between the true slopes at
        # the centre and two steps on, whose tangents then bound the sums to within this.
        self.doubt = 0.0
        self.way = np.zeros(1)  # the last step
        self.drift: list[Linear] = []  # the last step, if it was long though it gained nothing

    def step(self, w: Floats, row_duals: Floats, rough: bool) -> bool:
        """Move the centres towards the solution. False once they are there."""
        moves = [_Move(part, w, row_duals) for part in self.sums]
        self.steps += 1
        if self.steps > _MOST_STEPS or max(m.dual for m in moves) > tol.FAR * self.weight:
            raise NoConvergenceError
        bend = sum(float(m.weight * m.step @ m.part.hessian() @ m.step) for m in moves)
        self.doubt = 2 * max(bend, 0.0)
        noise = tol.NOISE * sum(m.weight * (1 + abs(m.part.expansion.value)) for m in moves)
        stride = max(np.abs(move.end - move.part.z).max() for move in moves)
        if self._is_last(moves, bend / self.weight, stride, rough):
            return False
        trial = _Probe.of(moves, 1.0)
        decrement = (bend + abs(trial.rise) * (not abs(trial.rise) < noise)) / self.weight
        stalled, self.decrement = self.decrement / 2 < decrement < tol.TIGHT, decrement
        above = (
            new.value - w[m.part.column] for m, new in zip(moves, trial.expansions, strict=True)
        )
        # Long steps one way that gain next to nothing head for an optimum at infinity.
        before, self.way = self.way, np.concatenate([move.step for move in moves])
        same_way = np.sum(before * self.way) > 0.9 * np.linalg.norm(before) * np.linalg.norm(
            self.way
        )
        is_idle = (
            same_way and stride > 0.5 and bend > 0 and tol.DECREMENT < decrement < tol.INTERIOR
        )
        self.idle_steps = (self.idle_steps + 1) * is_idle
        if self.idle_steps >= _MOST_IDLE_STEPS:
            self.drift = [Linear(move.part.scaling.columns, move.step) for move in moves]
            return False
        arrived = (decrement < (tol.ROUGH if rough else tol.DECREMENT) or stalled) and (
            rough or not self.idle_steps
        )
        if arrived and max(above) <= (tol.ROUGH if rough else tol.CONVERGED):
            if not sum(move.part.sharpen(move.end) for move in moves):
                for move in moves:
                    move.part.z = move.end
                return False
            trial, self.decrement = _Probe.of(moves, 1.0), np.inf
        else:
            trial = _shortened(moves, trial, bend, noise)
        for move, new in zip(moves, trial.expansions, strict=True):
            part = move.part
            part.move(part.centre + trial.share * move.step, move.losses(trial.share), new)
            part.multiplier = part.cost or max(move.dual, part.multiplier / 10)
            # Old tangents steer a constraint while far off. Close by they only blur the duals.
            # Without a dual, a small decrement says nothing of how far off it is.
            is_close = decrement < 10 * tol.ROUGH and move.dual > tol.ROUGH * self.weight
            if not self.keep_tangents and (part.cost or is_close):
                part.forget_old_tangents()
        return True

    def _is_last(self, moves: list[_Move], decrement: float, stride: float, rough: bool) -> bool:
        """Whether a short step in the objective leaves so little that it needs no look."""
        if not all(move.part.cost and move.part.kernel.is_gentle for move in moves):
            return False
        if rough:
            return stride < 0.5 and decrement < tol.NOTICEABLE
        # Decrements fall at least geometrically, which tells how large the next one would be.
        return stride < tol.ROUGH and decrement * decrement < tol.DECREMENT / 10 * min(
            self.decrement, tol.SOLVER
        )


def _shortened(moves: list[_Move], whole: _Probe, bend: float, noise: float) -> _Probe:
    """The solve promises a gain of `bend`, and the rise must leave some of it (Armijo's rule)."""
    trial = whole
    while not trial.rise <= 0.9 * trial.share * bend + noise * trial.share**0.5:
        if trial.share < tol.ROUNDING:
            return whole  # the centre is a corner, from which any move is news
        shorter = _Probe.of(moves, trial.share / 2)
        if shorter.rise == 0 and np.isfinite(trial.rise):
            break  # flat up to here, so only the longer step can learn a curvature
        trial = shorter
    return trial
