"""The `Primitives` that one call's function is given."""

from collections.abc import Callable, Collection, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from psgrun.common.arrays import Flags, Floats, Indices
from psgrun.data.fold import Fold
from psgrun.functions import variables_of
from psgrun.functions.kernels import Kernel, Taylor
from psgrun.functions.record import Call, Curvature
from psgrun.functions.scenarios import Pairs, RowMaximum, Scenarios
from psgrun.functions.two_stage.recourse import Recourse
from psgrun.problem import Constraint
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import Linear, ProgramBuilder
from psgrun.solve.model import big_m, quantiles
from psgrun.solve.model.affine import Affine, AffineRows, FoldLoss, Listed, PairLoss, entry_count
from psgrun.solve.model.call_scaling import CallScaling, WarmStart
from psgrun.solve.model.compile import Placeholder, port
from psgrun.solve.model.cutting_planes import CuttingPlanes
from psgrun.solve.model.distance import add_distance
from psgrun.solve.model.drawdown_columns import drawdown_columns
from psgrun.solve.model.hinge_pool import HingePool
from psgrun.solve.model.losses import PieceLoss, SourceLoss, thin
from psgrun.solve.model.maximum import Maximum
from psgrun.solve.model.pieces import Drawdowns, Largest, Pieces
from psgrun.solve.model.screening import Hinges, Threshold
from psgrun.solve.model.smooth_sums import SmoothSum
from psgrun.solve.model.two_stage import FeasibleStages, StageCosts
from psgrun.solve.scaling.scale import Scale
from psgrun.solve.task import Task

Screen = Hinges | Maximum | CuttingPlanes | SmoothSum
# A row for each drawdown is cheaper than finding their peaks, up to the entries of so many dense
# rows per variable.
_WRITTEN = 3
_MOST_CONES = 1100  # on dense paths; with more, Clarabel's factors fill up


@dataclass(frozen=True, eq=False)
class Formulation:
    """The choices that one attempt at a task is built on."""

    scale: Scale
    guess: WarmStart
    most_rows: int = 2**62  # a matrix with more is sampled, which gives only a guess
    cones_only: bool = False  # smooth sums as a cone per row
    far_bounds: bool = False  # whether to keep bounds far beyond the variables' sizes
    fixing: big_m.Fixing | None = None  # for the functions that are not convex
    boost: float = 1.0  # a factor on the objective, so that its small costs show
    rank: int | None = None  # of the solver to use among the suitable ones; else any that answers
    elastic: Collection[Constraint] = ()  # these give way, at a high cost


@dataclass(eq=False)
class CallModel:
    task: Task
    formulation: Formulation
    program: ProgramBuilder
    call: Call
    pool: HingePool
    made: dict[Hashable, Any]  # the losses and rows that the calls of one program share
    placeholders: list[Placeholder] = field(default_factory=list)
    constraints: list[Any] = field(default_factory=list)
    screens: list[Screen | FeasibleStages] = field(default_factory=list)
    thresholds: dict[int, Threshold] = field(default_factory=dict)  # by their variable's id
    hinge_count: int = 0

    def __post_init__(self) -> None:
        task, scale, guess = self.task, self.formulation.scale, self.formulation.guess
        self.size, self.unit = scale.of_call(task, self.call)
        self.most_rows, self.cones_only = self.formulation.most_rows, self.formulation.cones_only
        self.takes_cones = not (task.solver or task.is_discrete)  # the usual solvers do
        self.names = variables_of(self.call)
        columns = task.variables.positions(self.names)
        freedom = int(np.count_nonzero(self.shared("inside", self._inside)[columns])) or 1
        parts = scale.columns[columns], self.size, guess.x[columns], guess.roughness, freedom
        is_lone = sum(call.function.curvature is not Curvature.LINEAR for call in task.calls) == 1
        self.scaling = CallScaling(self.program, columns, *parts, is_lone)

    def _inside(self) -> Flags:
        """The variables that the guess leaves off their bounds and kinks."""
        task, guess = self.task, self.formulation.guess
        room = np.minimum(guess.x - task.lower, task.upper - guess.x)
        inside = room > tol.SOLVER * self.formulation.scale.columns
        return inside if guess.resting is None else inside & ~guess.resting

    def placeholder(self, shape: tuple[int, ...], bind: Callable[[float | None], Linear]) -> Any:
        self.placeholders.append(Placeholder(port(len(self.placeholders), shape), bind))
        return self.placeholders[-1].variable

    def screened(self, screen: Screen) -> Any:
        def bind(cost: float | None) -> Linear:
            self.screens.append(screen)
            return screen.bind(cost)

        return self.placeholder((), bind)

    def shared(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self.made:
            self.made[key] = make()
        return self.made[key]

    def hinges(self, pieces: Pieces, p: Floats, threshold: Threshold) -> Any:
        self.hinge_count += 1

        def bind(cost: float | None) -> Linear:
            is_sharp = self.scaling.roughness == 0  # then a band is tiny
            if not is_sharp and self.pool.takes(self.hinge_count, is_cost=cost is not None):
                return self.pool.add(self.scaling, pieces, p, threshold)
            self.screens.append(band := Hinges(self.scaling, pieces, p, threshold))
            return band.bind(cost)

        return self.placeholder((), bind)

    def rows(self, rows: AffineRows) -> Any:
        return self.placeholder(rows.slopes.shape[:-1], lambda _: self.scaling.scaled(rows))

    def sizes(self, columns: Sequence[str]) -> Floats:
        return self.formulation.scale.columns[self.task.variables.positions(columns)]

    def affine(self, columns: Sequence[str], slopes: Any, constant: Floats | float) -> Any:
        if slopes.ndim == 2 and slopes.shape[0] == 0:  # cvxpy has no empty variables
            slopes, constant = np.zeros((1, len(columns))), 0.0
        value = Linear(
            self.task.variables.positions(columns), slopes * self.sizes(columns), constant
        )
        return self.placeholder(slopes.shape[:-1], lambda _: value)

    def distance(self, columns: Sequence[str], weights: Floats, centres: Floats) -> Any:
        places, scale = self.task.variables.positions(columns), self.formulation.scale
        parts = self.task, scale, self.formulation.guess.x, places, weights, centres
        return self.placeholder((), lambda cost: add_distance(self.program, cost, *parts))

    def convex(self, columns: Sequence[str], expand: Callable[[Floats], Taylor]) -> Any:
        """The variables themselves stand as the losses."""
        unit, count = self.unit, len(columns)
        itself, p = Listed(AffineRows(np.eye(count), np.zeros(count))), np.ones(count)
        steps = self.scaling.steps

        def support(x: Floats, _: Floats) -> tuple[Floats, float]:
            found = expand(x)
            return found.slopes, found.value - float(found.slopes @ x)

        def scaled(w: Floats, p: Floats) -> Taylor:
            value, slopes, *_, hessian = expand(w * steps)
            assert hessian is not None
            return Taylor.of_variables(
                value / unit,
                slopes * steps / unit,
                lambda chosen: hessian(chosen) * np.outer(steps[chosen], steps[chosen] / unit),
            )

        if self.cones_only:
            scaling = self.scaling.in_units_of(unit)
            return self.screened(CuttingPlanes(scaling, Largest((itself,)), p, support))
        in_steps = Listed(itself.all.times(1 / steps))
        return self.screened(SmoothSum(self.scaling.in_units_of(1.0), in_steps, p, Kernel(scaled)))

    def require(self, constraint: Any) -> None:
        self.constraints.append(constraint)

    def _places(self, columns: Sequence[str]) -> Indices:
        place = {name: number for number, name in enumerate(self.names)}
        return np.array([place[name] for name in columns], int)

    def _stage_costs(self, recourse: Recourse) -> PieceLoss:
        stages, rows = self.task.variables.second_stages(recourse), recourse.data.row_count
        costs = StageCosts(stages, np.arange(rows), self._places(recourse.columns), len(self.names))
        loss = PieceLoss(self, lambda: costs, recourse.data.probability)
        self.screens.append(FeasibleStages(self.scaling, lambda: loss.pieces))
        return loss

    def _fold_loss(self, fold: Any) -> FoldLoss:
        assert isinstance(fold, Fold)  # splines have become folds by now
        places = None if fold.columns == self.names else self._places(fold.columns)
        parts = fold, places, len(self.names), fold.matrix in self.task.variables.factored
        is_common = self.formulation.guess.is_common and fold.is_most
        common = self.scaling.guess.tobytes() if is_common else b""
        return self.shared((fold, self.names), lambda: FoldLoss(*parts, common=common))

    def loss(self, scenarios: Scenarios) -> Any:
        given: Any = scenarios.source
        if isinstance(given, Recourse):
            return self._stage_costs(given)
        if isinstance(given, RowMaximum):
            losses = [(self.loss(member), member.absolute) for member in given.members]
            return self.largest([z.absolute() if absolute else z for z, absolute in losses])
        source: FoldLoss | PairLoss
        if isinstance(given, Pairs):
            source = PairLoss(
                self._fold_loss(given.first), self._fold_loss(given.second), given.sign
            )
        else:
            source = self._fold_loss(given)
        return SourceLoss.of(self, source, -1.0 if scenarios.gain else 1.0)

    def scores(self, scenarios: Scenarios) -> tuple[SourceLoss, Floats]:
        fold: Any = scenarios.source
        loss = SourceLoss.of(self, replace(self._fold_loss(fold), benchmarked=False), 1.0)
        labels = fold.benchmark()
        if len(labels) > self.most_rows:
            labels = labels[thin(loss.all_weights(), self.most_rows)[0]]
        return loss, labels

    def largest(self, losses: Sequence[Any]) -> PieceLoss:
        if len(losses) == 1:
            return losses[0]
        parts = tuple(part for loss in losses for part in loss.all_pieces().parts)
        return PieceLoss(
            self, lambda: self.shared(parts, lambda: Largest(parts)), losses[0].all_weights
        )

    def drawdowns(self, losses: Sequence[Any], is_smooth: bool) -> PieceLoss:
        paths = [loss.all_pieces().parts[0] for loss in losses]
        length = len(losses[0].all_weights())
        count = length * len(paths)
        rows_each: float = _WRITTEN
        if is_smooth:  # its tangents take the more rounds, the more variables there are
            rows_each = max(4 * _WRITTEN, (count <= _MOST_CONES) * len(self.names) / 4)
        if sum(entry_count(path, length) for path in paths) <= rows_each * len(self.names) ** 2:
            return self._written_drawdowns(paths, length)
        pieces, p = self.shared(
            (Drawdowns, *paths), lambda: (Drawdowns.of(paths, length), np.full(count, 1 / count))
        )
        return PieceLoss(self, lambda: pieces, lambda: p)

    def _written_drawdowns(self, paths: list[Affine], length: int) -> SourceLoss:
        """As the losses of a model whose variables are columns that bound the drawdowns."""
        key, inner = (drawdown_columns, *paths), copy(self)
        scaling, loss = self.shared(key, lambda: drawdown_columns(self.scaling, paths, length))
        inner.scaling = scaling.in_units_of(self.size)
        return SourceLoss.of(inner, loss, 1.0)

    def quantile(self, loss: PieceLoss, level: float) -> Any:
        assert self.formulation.fixing is not None
        return quantiles.quantile(self.formulation.fixing, loss, level)

    def count(self) -> Any:
        fixing, switches = self.formulation.fixing, self.call.function.switches
        assert fixing is not None and switches is not None
        names = switches(self.call).columns
        where = self.program, self.task.variables.positions(names), self.sizes(names), self.unit
        return self.placeholder((), lambda _: big_m.count(fixing, self.call, *where))
