"""From an interior point that is nearly optimal to the exact optimum on its active constraints.

Interior-point solvers leave small errors, and 1e-12 where the answer is 0. Newton's method on
the optimality conditions removes both. The result is kept only if it satisfies all of them.
"""

from dataclasses import replace

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.active import Active, entries_of
from psgrun.solve.conic.answer import Answer, Limits, Stop
from psgrun.solve.conic.cones import Boundaries, ConeKind
from psgrun.solve.conic.kkt import Entries, kkt_solver
from psgrun.solve.conic.program import ConicProgram

_MOST_ROUNDS = 10  # three times as many with cones, whose boundaries bend
_LARGE = 1500  # columns, from which those further rounds are too dear


def polished(form: ConicProgram, answer: Answer, limits: Limits) -> Answer:
    if answer.stop is Stop.LIMIT:
        return answer
    state, before = _ActiveSet(form, answer), np.inf
    for _ in range(_MOST_ROUNDS * (3 if form.cones and len(form.cost) < _LARGE else 1)):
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
        if form.cones:
            cones, corners = self.active.cones, self.active.corner_columns
            near = Boundaries(cones, self.w)
            self.radii = near.own_radii  # Newton's method needs the same functions in every step
            forces = cones.lengths(given.column_duals[cones.columns])
            slopes, on = cones.lengths(near.gradients), self.active.on_boundary
            self.cone_duals[on] = forces[on] / slopes[on]
            self.w[corners[np.abs(self.w[corners]) < tol.INTERIOR]] = 0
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
        self.free = ~active.fixed()
        self.dual_residual = form.gradient(self.w) + self.duals @ form.matrix
        self.cone_gradient = np.zeros(len(self.w))
        self.squares: list[Entries] = [] if form.hessian is None else [entries_of(form.hessian)]
        equations, count = [entries_of(form.matrix, held)], int(held.sum())
        misses = [(np.where(active.rows > 0, form.row_upper, form.row_lower) - self.values)[held]]
        if form.cones:
            cones, on = active.cones, active.on_boundary
            self.near = Boundaries(cones, self.w, self.radii)
            if not self.near.is_smooth[on].all():
                return False
            weights, members = self.cone_duals * on, on[cones.owners]
            owners, columns = cones.owners[members], cones.columns[members]
            self.cone_gradient[columns] = weights[owners] * self.near.gradients[members]
            self.squares.append(self.near.hessian(weights))
            rows = count - 1 + np.cumsum(on)[owners]
            equations.append((rows, columns, self.near.gradients[members]))
            misses.append(-self.near.values[on])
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
        if form.cones and not self._are_cones_met(-duals):
            return None
        bound, is_certain = form.value(self.w), True
        if np.any(self.active.at_corner & (self.active.cones.kinds != ConeKind.SECOND_ORDER)):
            # There is no test of its duals, so the solver's own bound must do.
            if self.given.stop is not Stop.SOLVED:
                return None
            bound, is_certain = min(bound, self.given.bound), False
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

    def _are_cones_met(self, duals: Floats) -> bool:
        """Whether each holds the point, or at the tip of a second-order cone, the duals."""
        cones, at_corner = self.active.cones, self.active.at_corner
        duals, at_tip = duals[cones.columns], at_corner & (cones.kinds == ConeKind.SECOND_ORDER)
        outside = (cones.radii(duals) - duals[cones.heads])[at_tip] > tol.SOLVER * self.size
        return not (outside.any() or np.any(self.near.depths[~at_corner] < -tol.CONVERGED))


def _without_noise(duals: Floats, size: float) -> Floats:
    return np.where(np.abs(duals) > 10 * tol.ROUNDING * size, duals, 0)
