"""Newton steps for a smooth composite task, on a working set of its columns.

Most variables end on a bound or a kink. Each round prices all of them with one product, takes
the worst offenders into the set, and makes a step there. Every variable of the set keeps to one
side of its kinks, so the step is a small dense quadratic program.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.solve import tolerances as tol
from psgrun.solve.backends import daqp
from psgrun.solve.conic.answer import Limits, Stop
from psgrun.solve.model.column_store import ColumnStore
from psgrun.solve.model.composite import Composite
from psgrun.solve.model.rounded_hinge import RoundedHinge
from psgrun.solve.model.rounded_ranks import RoundedRanks
from psgrun.solve.model.segments import Segment, Segments
from psgrun.solve.scaling.scale import Scale
from psgrun.solve.task import Task

_log = logging.getLogger(__name__)
_FEWEST_ENTERING, _FEWEST_ROOM = 30, 5
_SHARES = (*0.5 ** np.arange(12), 0.0)  # of a step
_MOST_SETBACKS = 8
_MOST_COLUMNS = 2500
_MOST_ENTRIES = 50_000_000  # of the columns that are copied from one matrix

Rounded = RoundedHinge | RoundedRanks


@dataclass(frozen=True, eq=False)
class LocalModel:
    """The task around a point, in some of its variables."""

    variables: Indices
    segment: Segment
    hessian: Floats  # of the Lagrangian
    units: Floats  # of the variables, in which the Hessian's diagonal is `size`, or less
    size: float

    def scaled(self) -> tuple[Floats, Floats, Floats]:
        """The Hessian and the rows in those units, and each row's own unit."""
        rows = self.segment.slopes[1:] * self.units
        lengths = np.linalg.norm(rows, axis=1)
        lengths[lengths == 0] = 1
        hessian = self.hessian * np.outer(self.units, self.units / self.size)
        return hessian, rows / lengths[:, None], lengths


class Descent:
    price_of_misses = 2.0  # in a line search, times the row's dual
    fading = 10.0  # of a row's weight in the Hessian, in one step

    def __init__(
        self, task: Task, composite: Composite, scale: Scale, hinges: Sequence[Rounded] = ()
    ) -> None:
        self.limits, self.steps = Limits(task.deadline), scale.columns
        self.lower, self.upper = composite.lower, composite.upper
        self.segments = Segments(composite, task.lower, task.upper)
        self.rest = self.segments.rest()
        self.x = self.rest.copy()
        self.terms = [
            ColumnStore(row, term, self.rest)
            for row, each in enumerate(composite.sums)
            for term in each.smooth
        ]
        self.most = min([_MOST_COLUMNS, *(_MOST_ENTRIES // len(term.z) for term in self.terms)])
        for hinge in hinges:
            hinge.move_to(hinge.losses(self.rest))
        self.curved: list[ColumnStore | Rounded] = [*self.terms, *hinges]
        self.rises, self._kept = np.zeros((2, len(self.x)), bool)
        self._is_linear = np.array([not (s.smooth or s.hinges) for s in composite.sums[1:]], bool)
        self.promised = np.inf  # the gain of the last step, had it been whole and all sums linear
        self.setbacks = 0
        # With an L1 term, fewer variables move than there are rows, so the set need not be larger.
        is_thinned = bool(self.segments.distances) and not hinges
        self._rank = is_thinned * sum(len(term.z) for term in self.terms)
        self.measure()
        # The sums' weights in the Hessian, which follow the duals down only by degrees.
        sizes = [row.magnitude(scale.sizes) or 1.0 for row in scale.sections]
        self.weights = np.ones(len(composite.sums))
        for size, rows in zip(sizes[1:], composite.rows.values(), strict=True):
            self.weights[1:][rows] = sizes[0] / size
        self._first_weights = self.weights[1:].copy()
        self._penalties = tol.OFF_SCALE * self.weights[1:]  # for a row that gives way
        self._dearest = tol.OFF_SCALE * self._penalties
        # Until a program gives duals, the rows that are missed tell which way to go.
        self.duals = np.sign(self.misses) * self.weights[1:]

    @property
    def gives_way(self) -> bool:
        """Whether the last step would rather pay for missing a row than meet it."""
        return bool(np.any(np.abs(self.duals) >= self._penalties))

    def insist(self) -> None:
        """Where the steps have settled for missing a row, raise its price, up to a limit."""
        if self.gives_way and self.promised < tol.NOTICEABLE * abs(self.objective):
            self._penalties = np.minimum(tol.LARGE * self._penalties, self._dearest)

    def measure(self) -> None:
        """The sums' values, and by how much the rows miss their bounds."""
        values, sizes = self.segments.values(self.x)
        for term in self.curved:
            values[term.row] += term.value
            sizes[term.row] += abs(term.value)
        self.objective, self.values, self.rounding = values[0], values[1:], tol.ROUNDING * sizes
        misses = self.values - np.clip(self.values, self.lower, self.upper)
        self.misses = misses * (np.abs(misses) > self.rounding[1:])

    def price(self) -> LocalModel | None:
        """Choose the set. None if it is empty or too large, or if time is up."""
        self.slopes = self.segments.slopes.copy()
        for term in self.curved:
            self.slopes[term.row] += term.gradient()
        self.pulls, better = self.segments.pulls(self.x, self.slopes, np.append(1, self.duals))
        self.resting = self.segments.is_resting(self.x)
        chosen = self._chosen()
        self.rises, self.better = np.where(self._kept & ~chosen, self.rises, better), better
        return self.model(np.flatnonzero(chosen | self._kept), self.rises, self.weights)

    def _chosen(self) -> Flags:
        """All that are off their bounds and kinks, the offenders, and some that nearly offend."""
        chosen, pulls = ~self.resting, self.pulls * self.steps
        candidates = np.flatnonzero(self.resting & (pulls > -np.inf))
        most = max(int(np.sum(self.x != self.rest)), _FEWEST_ENTERING)
        count = min(most, 2 * int(np.sum(pulls[candidates] > 0)) + (not chosen.any()))
        if self.misses[self._is_linear | (self.duals == 0)].any() or self.gives_way:
            count = most  # the duals may not tell yet who can help
        if (room := self._rank - int(chosen.sum()) - 1) >= _FEWEST_ROOM:
            count = min(count, room)  # a singular Hessian makes the step ten times as slow
        if self._kept.any():  # a move may need partners that go the other way, so not all may turn
            count = min(count, (len(candidates) + 1) // 2)
        if count < len(candidates):
            candidates = candidates[np.argpartition(-pulls[candidates], count)[:count]]
        chosen[candidates] = True
        return chosen

    def model(self, variables: Indices, rises: Flags, weights: Floats) -> LocalModel | None:
        if not (0 < len(variables) <= self.most and self.limits.seconds):
            return None
        hessian = np.zeros((len(variables),) * 2)
        for term in self.curved:
            hessian += weights[term.row] * term.hessian(variables)
        steps = self.steps[variables]
        segment = self.segments.around(self.x, self.slopes, variables, rises)
        bends = hessian.diagonal() * steps**2
        size = float(bends.max() or np.abs(segment.slopes[0] * steps).max()) or 1.0
        if not np.isfinite(size + self.slopes.sum()):
            return None
        units = steps / np.sqrt(np.maximum(bends / size, tol.ALMOST))
        return LocalModel(variables, segment, hessian, units, size)

    def step(self, model: LocalModel, least_damping: float = 0.0) -> bool:
        """False once too many steps have failed or gained nothing.

        Where the Hessian is too flat for a step, it is damped (Levenberg and Marquardt).
        """
        for damping in (least_damping, tol.NOTICEABLE, 1.0):
            has_moved = self._step(model, damping)
            self.setbacks += not has_moved or self.promised <= self.rounding[0]
            if has_moved:
                break
        return self.setbacks <= _MOST_SETBACKS

    def _step(self, model: LocalModel, damping: float) -> bool:
        variables, (lower, upper, slopes), units = model.variables, model.segment, model.units
        (hessian, rows, lengths), x = model.scaled(), self.x[variables]
        hessian[np.diag_indices(len(x))] += damping
        # A row that only rounding misses stays as it is: the set may have no means to mend it.
        values = np.clip(self.values, self.lower, self.upper) + self.misses
        least, most = (self.lower - values) / lengths, (self.upper - values) / lengths
        # The square of a row that holds is 0, and bends a Hessian that is flat across it.
        held = (self.duals != 0) & (self.misses == 0) & (np.minimum(-least, most) < tol.SOLVER)
        hessian += rows[held].T @ rows[held]
        program = daqp.DenseProgram(
            *(hessian, slopes[0] * units / model.size, rows),
            *(np.append((lower - x) / units, least), np.append((upper - x) / units, most)),
        )
        costs = self._penalties * np.abs(self.misses) / model.size
        answer = daqp.solve_dense(_elastic(program, self.misses / lengths, costs), self.limits)
        _log.debug("%s on %d of %d columns: %s", daqp.NAME, len(x), len(self.x), answer.stop.name)
        if answer.stop is not Stop.SOLVED:
            return False
        w = answer.w[: len(x)]
        near = tol.NOISE * max(np.abs(x / units).max(), np.abs(w).max())
        end = np.where(w - program.lower[: len(x)] <= near, lower, x + w * units)
        end = np.where(program.upper[: len(x)] - w <= near, upper, end)
        self.duals = answer.row_duals * model.size / lengths
        # What is left from a row that gave way goes sooner.
        fading = np.maximum(self.fading, np.sqrt(self.weights[1:] / self._first_weights))
        self.weights[1:] = np.maximum(np.abs(self.duals), self.weights[1:] / fading)
        # At a degenerate vertex only the duals change, and they must satisfy these columns too.
        self._kept[variables] = True
        self._kept &= np.array_equal(x[self.resting[variables]], end[self.resting[variables]])
        return self._move(variables, end, slopes @ (end - x))

    def _move(self, variables: Indices, end: Floats, rates: Floats) -> bool:
        """Go as far towards the end as Armijo's rule allows, with a price on broken rows."""
        start, prices = self.x[variables], self.price_of_misses * np.abs(self.duals)

        def merit(objective: float, values: Floats) -> float:
            misses = values - np.clip(values, self.lower, self.upper)
            return objective + float(prices @ np.abs(misses))

        before = merit(self.objective, self.values)
        self.promised = max(before - merit(self.objective + rates[0], self.values + rates[1:]), 0)
        allowed = before + self.rounding @ np.append(1, prices)
        self.x[variables] = end
        ways = [(term, term.z, term.losses(self.x)) for term in self.curved]
        # Linear rows are met first, whatever that costs. The start may be a corner of the terms.
        is_forced = self.misses[self._is_linear].any()
        for share in _SHARES:
            self.x[variables] = end if share == 1 else start + share * (end - start)
            for term, first, last in ways:
                term.move_to(last if share == 1 else first + share * (last - first))
            self.measure()
            after = merit(self.objective, self.values)
            if is_forced or after <= allowed - share * self.promised / 10:
                break
        return bool(share)


def _elastic(program: daqp.DenseProgram, misses: Floats, costs: Floats) -> daqp.DenseProgram:
    """With a column for each row that is missed, which lets a share s of the miss stay.

    That costs s + s^2 / 2 times the row's cost. Where the set cannot meet a row yet, its dual
    then prices the columns that would help.
    """
    missed = np.flatnonzero(misses)
    if not len(missed):
        return program
    hessian, cost, matrix, lower, upper = program
    count, roots = len(cost), np.sqrt(costs[missed])
    hessian = np.pad(hessian, (0, len(missed)))
    hessian[count:, count:] = np.eye(len(missed))
    entries = -np.diag(misses)[:, missed] / roots
    return daqp.DenseProgram(
        *(hessian, np.append(cost, roots), np.hstack([matrix, entries])),
        np.insert(lower, count, np.zeros(len(missed))),
        np.insert(upper, count, np.full(len(missed), np.inf)),
    )
