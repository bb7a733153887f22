"""From an interior point that is nearly optimal to the exact optimum on its active constraints.

Interior-point solvers leave small errors, and 1e-12 where the answer is 0. Newton's method on
the optimality conditions removes both. The result is kept only if it satisfies all of them.
"""

from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.active import Active, Entries, entries_of, kkt_solver
from psgrun.solve.conic.answer import Answer, Limits, Stop
from psgrun.solve.conic.cones import ConeKind
from psgrun.solve.conic.program import ConicProgram

_MOST_ROUNDS = 10  # three times as many with cones, whose boundaries bend
_MOST_CONES = 2000


def polished(form: ConicProgram, answer: Answer, limits: Limits) -> Answer:
    if len(form.cones) > _MOST_CONES or answer.stop is Stop.LIMIT:
        return answer
    state, before = _ActiveSet(form, answer), np.inf
    for _ in range(_MOST_ROUNDS * (3 if form.cones else 1)):
        if not limits.seconds:
            return replace(answer, stop=Stop.LIMIT)
        if not state.linearize():
            break
        if state.is_stationary():
            if not state.release():
                return state.answer() or answer
            before = np.inf
            continue
        miss = state.miss()
        if miss > max(before / 2, tol.NOISE) and not form.cones:  # they cannot all be tight
            break
        if not (share := state.step()):
            break
        before = miss if share == 1 and miss > tol.NOISE else np.inf
    return answer


class _ActiveSet:
    def __init__(self, form: ConicProgram, given: Answer) -> None:
        self.form, self.given, self.active = form, given, Active.of(form, given)
        self.w, self.duals = given.w.copy(), given.row_duals.copy()
        self.cone_duals = np.zeros(len(form.cones))
        for number, cone in enumerate(form.cones):
            boundary = cone.boundary(self.w)
            if self.active.on_boundary[number] and boundary:
                dual = given.column_duals[cone.columns]
                self.cone_duals[number] = np.linalg.norm(dual) / np.linalg.norm(boundary.gradient)
            elif self.active.at_corner[number]:
                near_zero = np.abs(self.w[cone.columns]) < tol.INTERIOR
                self.w[cone.columns[near_zero]] = 0
        self.size = max(
            np.abs(form.gradient(self.w)).max(), np.abs(self.duals).max(initial=0), tol.SOLVER
        )

    def linearize(self) -> bool:
        """Set up the optimality conditions at the point. False if a cone has no smooth boundary."""
        form, active = self.form, self.active
        held = active.rows != 0
        self.w = np.where(
            active.columns > 0, form.upper, np.where(active.columns < 0, form.lower, self.w)
        )
        self.duals = np.where(held, self.duals, 0)
        self.values = form.matrix @ self.w
        self.free = ~active.fixed(form)
        self.dual_residual = form.gradient(self.w) + self.duals @ form.matrix
        self.cone_gradient = np.zeros(len(self.w))
        self.squares: list[Entries] = [] if form.hessian is None else [entries_of(form.hessian)]
        equations, count = [entries_of(form.matrix, held)], int(held.sum())
        misses = [(np.where(active.rows > 0, form.row_upper, form.row_lower) - self.values)[held]]
        for row, number in enumerate(np.flatnonzero(active.on_boundary), count):
            columns, boundary = form.cones[number].columns, form.cones[number].boundary(self.w)
            if boundary is None:
                return False
            self.cone_gradient[columns] = self.cone_duals[number] * boundary.gradient
            bend = self.cone_duals[number] * boundary.hessian.ravel()
            self.squares.append(
                (columns.repeat(len(columns)), np.tile(columns, len(columns)), bend)
            )
            equations.append((np.full(len(columns), row), columns, boundary.gradient))
            misses.append(np.array([-boundary.value]))
        self.dual_residual += self.cone_gradient
        rows, columns, entries = map(np.concatenate, zip(*equations, strict=True))
        self.equations, self.misses = (rows, columns, entries), np.concatenate(misses)
        return True

    def miss(self) -> float:
        """How far the active constraints are from being tight."""
        return float(np.abs(self.misses).max(initial=0) / max(np.abs(self.w).max(), 1.0))

    def is_stationary(self) -> bool:
        balance = np.abs(self.dual_residual[self.free]).max(initial=0)
        return bool(balance <= tol.ROUNDING * self.size and self.miss() <= tol.NOISE)

    def step(self) -> float:
        """A Newton step, as far as the first constraint in its way, which then holds.

        Returns the share of it that was taken, and 0 if there is no step.
        """
        form, active = self.form, self.active
        squares = [(rows, columns, values / self.size) for rows, columns, values in self.squares]
        solve = kkt_solver(squares, self.equations, len(self.misses), self.free, tol.ROUNDING)
        if solve is None:
            return 0.0
        move, change = solve(-self.dual_residual / self.size, self.misses)
        if not (np.isfinite(move).all() and np.isfinite(change).all()):
            return 0.0
        lower, upper = form.all_bounds()
        values, rates = np.append(self.values, self.w), np.append(form.matrix @ move, move)
        ends = values + rates
        blocks = np.append(active.rows == 0, self.free) & (
            (ends > upper + tol.ROUNDING) | (ends < lower - tol.ROUNDING)
        )
        shares = np.where(
            blocks, np.clip((np.where(ends > upper, upper, lower) - values) / rates, 0, 1), 1
        )
        share, held = np.nan_to_num(shares).min(initial=1), active.rows != 0
        self.w += share * move
        self.duals[held] += share * self.size * change[: held.sum()]
        self.cone_duals[active.on_boundary] += share * self.size * change[held.sum() :]
        sides = np.where(ends > upper, 1, -1) * (blocks & ~(shares > share))
        active.rows = active.rows + sides[: len(held)]
        active.columns = active.columns + sides[len(held) :]
        return max(float(share), tol.EPSILON)

    def release(self) -> bool:
        """Let go of the constraint whose dual has most clearly the wrong sign, if any has."""
        form, active = self.form, self.active
        pulls = [
            -active.rows * self.duals * (form.row_lower < form.row_upper),
            active.columns * self.dual_residual * (form.lower < form.upper),
            -self.cone_duals * active.on_boundary,
        ]
        kind = int(np.argmax([pull.max(initial=0) for pull in pulls]))
        if pulls[kind].max(initial=0) <= 100 * tol.ROUNDING * self.size:
            return False
        (active.rows, active.columns, active.on_boundary)[kind][pulls[kind].argmax()] = 0
        return True

    def answer(self) -> Answer | None:
        form, duals = self.form, self.cone_gradient - self.dual_residual
        outside = np.maximum(form.row_lower - self.values, self.values - form.row_upper)
        if outside.max(initial=0) > tol.CONVERGED * max(np.abs(self.w).max(), 1):
            return None
        bound, is_certain = form.value(self.w), True
        for cone, at_corner in zip(form.cones, self.active.at_corner, strict=True):
            dual = -duals[cone.columns]
            if at_corner and cone.kind is ConeKind.SECOND_ORDER:
                if np.linalg.norm(dual[1:]) > dual[0] + tol.SOLVER * self.size:
                    return None
            elif at_corner:  # there is no test of its duals, so the solver's own bound must do
                if self.given.stop is not Stop.SOLVED:
                    return None
                bound, is_certain = min(bound, self.given.bound), False
            elif cone.depth(self.w) < -tol.CONVERGED:
                return None
        if (
            not is_certain
            and form.value(self.w) > form.value(self.given.w) + tol.CONVERGED * self.size
        ):
            return None
        duals = _without_noise(duals, self.size)
        row_duals = _without_noise(self.duals, self.size)
        return replace(
            self.given,
            stop=Stop.SOLVED,
            is_polished=is_certain,
            w=self.w,
            bound=bound,
            row_duals=row_duals,
            column_duals=duals,
        )


def _without_noise(duals: Floats, size: float) -> Floats:
    return np.where(np.abs(duals) > 10 * tol.ROUNDING * size, duals, 0)
