"""A task as a small scaled program, which grows towards the whole task where solutions need it."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.evaluation import recheck
from psgrun.functions.record import Term, UndefinedError
from psgrun.problem import Constraint
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import ConicProgram, Linear, ProgramBuilder, Square, summed
from psgrun.solve.model.call_model import CallModel, Formulation, Screen
from psgrun.solve.model.compile import add_model
from psgrun.solve.model.cutting_planes import CuttingPlanes
from psgrun.solve.model.hinge_pool import HingePool
from psgrun.solve.model.screening import Hinges
from psgrun.solve.model.smooth_sums import SmoothSum
from psgrun.solve.model.two_stage import FeasibleStages
from psgrun.solve.scaling.scaled_rows import linear_rows
from psgrun.solve.task import Task

_TALL = 5000  # rows, from which a pass costs more than it takes to spare one


class Relaxation:
    def __init__(self, task: Task, formulation: Formulation) -> None:
        self.task, self.formulation = task, formulation
        self.steps = formulation.scale.columns
        self.program = ProgramBuilder(is_scaled=not formulation.scale.is_stated)
        self.screens: list[tuple[Screen | FeasibleStages | HingePool, Constraint | None]] = []
        self.pool, self._made = HingePool(task), dict[Hashable, Any]()
        self.omits_bounds = False
        self.excess: list[int] = []  # the columns by which elastic constraints give way
        rows = task.most_scenarios
        self.is_sample = formulation.most_rows < rows
        self.is_tall = rows > _TALL and not self.is_sample
        self._rows: dict[str, tuple[Indices, Any]] = {}  # each constraint's, with their units
        lower, upper = self._near(task.lower / self.steps, task.upper / self.steps)
        start = formulation.guess.x / self.steps
        start = np.where(start - lower < tol.SOLVER, lower, start)
        start = np.where(upper - start < tol.SOLVER, upper, start)
        # Solvers work relative to the start, so one that is far out would cost them digits.
        start[np.abs(start) > tol.LARGE] = 0
        self.program.add_columns(len(lower), lower, upper, task.integer, start=start)
        # Per variable, -1 or 1 if the guess has it at that bound.
        self.sides = (
            None
            if formulation.guess.roughness == np.inf
            else 1 * (start == upper) - (start == lower)
        )
        # One scenario's share of the objective should stay well above the solvers' tolerances.
        self.weight = self.fine_weight = min(
            max(min(rows, formulation.most_rows) / 100, 1.0), 10 * tol.LARGE
        )
        value, self.unit = self._section(task.objective, None)
        self.constant = task.variables.constant(task.objective)  # no part of a solver's gap
        self.program.minimize(value._replace(constant=value.constant - self.constant / self.unit))
        self.units = {
            constraint.name: self._constrain(constraint) for constraint in task.constraints
        }
        limits = [rows for rows, _ in self._rows.values()]
        if self.pool.start(self.program, limits):
            self.screens.append((self.pool, None))
        self.sums = [screen for screen, _ in self.screens if isinstance(screen, SmoothSum)]

    @property
    def needs_guess(self) -> bool:
        """Cuts gain nothing from one, and it says nothing of columns beyond the task's own."""
        bands = (s for s, _ in self.screens if not isinstance(s, HingePool | CuttingPlanes))
        return any(np.all(band.scaling.columns < len(self.steps)) for band in bands)

    def _near(self, lower: Any, upper: Any) -> tuple[Any, Any]:
        if self.formulation.far_bounds:
            return lower, upper
        far = tol.EXTREME if self.formulation.scale.is_stated else tol.FAR
        far_below = (lower < -far) & (lower > -np.inf) & (upper > -far)
        far_above = (upper > far) & (upper < np.inf) & (lower < far)
        if not np.count_nonzero(far_below | far_above):
            return lower, upper
        self.omits_bounds = True
        return np.where(far_below, -np.inf, lower), np.where(far_above, np.inf, upper)

    def _section(self, terms: tuple[Term, ...], owner: Constraint | None) -> tuple[Linear, float]:
        """The sum of the terms, and the unit that it is in."""
        models = [
            CallModel(self.task, self.formulation, self.program, term.call, self.pool, self._made)
            for term in terms
        ]
        weights = [term.coefficient * model.unit for term, model in zip(terms, models, strict=True)]
        unit = sum(map(abs, weights)) or 1.0
        if owner is None:  # and so should its smallest term, beside a large penalty
            smallest = min(map(abs, weights), default=unit)
            self.weight = min(self.weight * max(0.01 * unit / smallest, 1), tol.HIDDEN)
            unit /= self.weight * self.formulation.boost
        values = []
        for model, weight in zip(models, weights, strict=True):
            assert model.call.function.model is not None
            expression = model.call.function.model(model.call, model)
            parts = expression, model.constraints, model.placeholders, weight / unit, owner is None
            values.append(add_model(self.program, *parts))
            self.screens += [(screen, owner) for screen in model.screens]
            model.placeholders.clear()  # they refer back to it, and so would keep its arrays
        return summed(values), unit

    def _constrain(self, constraint: Constraint) -> Any:
        if constraint.is_per_row:
            columns, entries, lower, upper = linear_rows(self.task, constraint)
            entries.data *= self.steps[columns][entries.indices]
            unit: Any = self.formulation.scale.of_rows(entries)
            if not self.formulation.scale.is_stated:
                unit = np.where(unit > 0, unit, np.minimum(np.abs(lower), np.abs(upper)))
            unit = np.where((unit > 0) & (unit < np.inf), unit, 1.0)
            entries.data /= np.repeat(unit, np.diff(entries.indptr))
            parts = [(columns, entries)]
            rows = self.program.add_rows(parts, *self._near(lower / unit, upper / unit))
            self._rows[constraint.name] = rows, unit
            return unit
        value, unit = self._section(constraint.terms, constraint)
        sides = (bound / unit - value.constant for bound in (constraint.lower, constraint.upper))
        (lower, upper), value = self._near(*sides), value._replace(constant=0.0)
        sign = 1.0
        if constraint in self.formulation.elastic:  # such a constraint has one side
            if upper == math.inf:
                value, lower, upper, sign = value.weighted(-np.ones(1)), -upper, -lower, -1.0
            excess = self.program.add_excess(np.array([tol.ELASTIC_COST * self.weight]))
            self.excess += excess.tolist()
            value = summed([value, Linear(excess, -np.ones(1))])
        row = self.program.add_row(value, float(lower), float(upper))
        self._rows[constraint.name] = np.array(row), sign * unit
        return unit

    def form(self, squares: Sequence[Square] = (), rest: Sequence[Linear] = ()) -> ConicProgram:
        """The program as it stands, with further quadratic and linear terms in its objective."""
        if not squares:
            return self.program.form()
        form, value = self.program.form(squares), summed(rest)
        form.cost[value.columns] += value.slopes
        return replace(form, offset=form.offset + value.constant)

    def refine(self, w: Floats, rough: bool = False, tangents: bool = False) -> bool:
        """Add what the point shows to be missing. Smooth sums take part only with `tangents`."""
        w = self._on_bounds(w) if self.is_tall else w
        grew, idle = False, self._idle_constraints(w)
        for screen, owner in self.screens:
            if (tangents or not isinstance(screen, SmoothSum)) and owner not in idle:
                grew |= screen.refine(w, rough)
        return grew

    def _on_bounds(self, w: Floats) -> Floats:
        """Without what rounding left beside a bound, so that its pass also serves `point`."""
        w = w.copy()
        own = w[: len(self.steps)]
        for target in (0.0, self.task.lower / self.steps, self.task.upper / self.steps):
            np.copyto(own, target, where=np.abs(own - target) <= tol.NOISE)
        return w

    def widen(self) -> bool:
        return sum(screen.widen() for screen, _ in self.screens if isinstance(screen, Hinges)) > 0

    def _idle_constraints(self, w: Floats) -> set[Constraint]:
        """Those that hold with room to spare, so that their models need no more rows."""
        owners = {owner for _, owner in self.screens if owner is not None}
        if not owners or self.formulation.fixing or self.is_sample:
            return set()
        at, idle = self.task.at(w[: len(self.steps)] * self.steps), set()
        for owner in owners:
            try:
                room = -recheck.slack(owner, recheck.total(owner.terms, at))
            except UndefinedError:
                continue
            if room > tol.SOLVER * self.units[owner.name]:
                idle.add(owner)
        return idle

    def point(self, w: Floats, snap: float = tol.ROUNDING) -> Floats:
        """The task's variables, with those that are all but on a bound, or 0, put there."""
        task, w = self.task, w[: len(self.steps)]
        x, near = w * self.steps, snap * self.steps
        x[np.abs(x) <= near] = 0
        np.rint(x, out=x, where=task.integer)
        x = np.where(x - task.lower <= near, task.lower, x)
        return np.where(task.upper - x <= near, task.upper, x) + 0.0

    def objective(self, value: float) -> float:
        """The program's objective in the task's units."""
        return value * self.unit + self.constant

    def noise(self, is_sharp: bool) -> float:
        """The solver's absolute tolerance, which only an objective near 0 needs to allow for."""
        return self.unit * max(
            tol.ROUNDING * self.weight, 0 if is_sharp else tol.SOLVER * self.fine_weight
        )

    def duals(self, row_duals: Floats) -> dict[str, Any]:
        """The objective's slope in each constraint's active bound."""
        duals = np.where(np.abs(row_duals) > tol.TIGHT * self.fine_weight, row_duals, 0)
        return {name: -duals[rows] * self.unit / unit for name, (rows, unit) in self._rows.items()}

    def by_constraint(self, weights: Floats) -> dict[str, Any]:
        """Weights on the program's rows as weights on the constraints that have some."""
        found = {name: weights[rows] / unit for name, (rows, unit) in self._rows.items()}
        return {name: own for name, own in found.items() if own.any()}
