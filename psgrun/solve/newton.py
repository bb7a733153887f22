"""Newton steps for the smooth sums of a program."""

import numpy as np

from psgrun.arrays import Floats
from psgrun.solve.program import Linear, Square
from psgrun.solve.tangents import SmoothSum

_MOST_STEPS = 150


class NoConvergenceError(ArithmeticError):
    """Another formulation may do better."""


class Newton:
    def __init__(self, sums: list[SmoothSum], weight: float, keep_tangents: bool) -> None:
        self.sums = sums
        self.weight = weight  # of the objective in the program
        self.keep_tangents = keep_tangents
        self.steps = 0
        self.decrement = np.inf
        self.stride = 0.0  # how far the last step moved a loss
        self.direction: list[Linear] = []

    def curvature(self) -> tuple[list[Square], list[Linear]]:
        """Each sum's `multiplier * (w - centre)' H (w - centre) / 2`, in two parts."""
        squares, rest = [], []
        for part in self.sums:
            columns, hessian = part.frame.columns, part.multiplier * part.hessian()
            pull = hessian @ part.centre
            squares.append(
                (columns.repeat(len(columns)), np.tile(columns, len(columns)), hessian.ravel())
            )
            rest.append(Linear(columns, -pull, pull @ part.centre / 2))
        return squares, rest

    def step(self, w: Floats, row_duals: Floats, rough: bool) -> bool:
        """Move the centres towards the solution. False once they are there."""
        self.steps += 1
        if self.steps > _MOST_STEPS:
            raise NoConvergenceError
        sums = self.sums
        moves = [w[part.frame.columns] - part.centre for part in sums]
        duals = [max(float(row_duals[part.rows].sum()), 0.0) for part in sums]
        weights = [max(dual, part.multiplier) for dual, part in zip(duals, sums, strict=True)]
        bend = sum(
            k * move @ part.hessian() @ move
            for k, move, part in zip(weights, moves, sums, strict=True)
        )
        ends = [part.losses(part.centre + move) for part, move in zip(sums, moves, strict=True)]

        def trial(share: float) -> tuple[float, list[Floats], list]:
            """How far the sums rise above their tangents, after this share of the step."""
            zs = (
                ends
                if share == 1
                else [p.z + share * (end - p.z) for p, end in zip(sums, ends, strict=True)]
            )
            found = [part.kernel.expand(z, part.p) for part, z in zip(sums, zs, strict=True)]
            rise = sum(
                k * (new.value - part.expansion.value - share * part.gradient @ move)
                for k, new, part, move in zip(weights, found, sums, moves, strict=True)
            )
            return rise, zs, found

        share, (rise, zs, found) = 1.0, trial(1.0)
        noise = 1e-15 * sum(
            k * (1 + abs(p.expansion.value)) for k, p in zip(weights, sums, strict=True)
        )
        decrement = (bend + (0.0 if abs(rise) < 100 * noise else abs(rise))) / self.weight
        holds = all(
            new.value <= w[p.column] + (1e-5 if rough else 1e-10)
            for new, p in zip(found, sums, strict=True)
        )
        stalled = self.decrement / 2 < decrement < 1e-11
        self.decrement = decrement
        self.stride = max(
            float(np.abs(end - part.z).max()) for end, part in zip(ends, sums, strict=True)
        )
        self.direction = [
            Linear(p.frame.columns, move) for p, move in zip(sums, moves, strict=True)
        ]
        if holds and (decrement < (1e-5 if rough else 1e-16) or stalled):
            for part, z in zip(sums, ends, strict=True):
                part.z = z
            return False
        # The solve promises a gain of `bend`; the rise must leave some of it (Armijo's rule).
        while not rise <= 0.9 * share * bend + 100 * noise and share > 1e-12:
            shorter = trial(share / 2)
            if shorter[0] <= noise < rise and np.isfinite(rise):
                break  # flat up to here, so only the longer step can learn a curvature
            share, (rise, zs, found) = share / 2, shorter
        for part, move, z, new, dual in zip(sums, moves, zs, found, duals, strict=True):
            part.move(part.centre + share * move, z, new)
            part.multiplier = part.cost or max(dual, part.multiplier / 10)
            # Old tangents steer a constraint while far off. Close by they only blur the duals.
            if not self.keep_tangents and (part.cost or decrement < 1e-4):
                part.forget_old_tangents()
        return True
