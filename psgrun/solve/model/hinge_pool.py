"""Where a task has many terms with hinges, which of them a solution still needs more of."""

from collections.abc import Iterator, Sequence

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.functions.record import Term
from psgrun.solve import tolerances as tol
from psgrun.solve.conic.program import ConicProgram, Linear, ProgramBuilder, single
from psgrun.solve.model.aggregate_cuts import AggregateCuts, PooledHinge
from psgrun.solve.model.call_scaling import CallScaling
from psgrun.solve.model.pieces import Pieces
from psgrun.solve.model.screening import Threshold
from psgrun.solve.task import Task

# From so many hinges on, cuts are quicker than a band each. Bands are cheap in the objective,
# where their rows only bound a dual.
_MANY_LIMITS, _MANY_COSTS = 2, 12
_CUTS_PER_LOSS = 2  # in one round; more of them mostly say the same
_PULL = 0.3  # of a solution on their running mean, where a cut does more good than at it
_PLAIN_ROUNDS = 5  # in which solutions move too far for their mean to tell anything


def _screened_terms(terms: Sequence[Term]) -> int:
    return sum(t.call.function.screened and not t.call.function.discrete for t in terms)


class HingePool:
    """The hinges that are known by cuts, as one screen."""

    def __init__(self, task: Task) -> None:
        self._costs = _screened_terms(task.objective)
        self._limits = _screened_terms(task.terms[len(task.objective) :])
        self.losses: list[AggregateCuts] = []
        self.rounds = 0
        self._added: dict[tuple[Pieces, int], tuple[Floats, list[PooledHinge]]] = {}

    def takes(self, count: int, is_cost: bool) -> bool:
        """A hinge of a call that has so many. `is_cost`: it only adds to the objective."""
        if is_cost:
            return max(count, self._costs) >= _MANY_COSTS
        return max(count, self._limits) >= _MANY_LIMITS

    def add(self, scaling: CallScaling, pieces: Pieces, p: Floats, threshold: Threshold) -> Linear:
        hinge = PooledHinge(scaling, threshold, scaling.program.add_column(0.0))
        self._added.setdefault((pieces, id(p)), (p, []))[1].append(hinge)
        return single(hinge.column)

    def start(self, program: ProgramBuilder, limits: Sequence[Indices]) -> bool:
        """Whether it holds any hinge of the finished program. `limits` are the task's own rows."""
        if not self._added:
            return False
        self.form = program.form()
        rows, slopes = _places(self.form)
        for (pieces, _), (p, hinges) in self._added.items():
            self.losses.append(loss := AggregateCuts(pieces, p, hinges, rows, slopes))
            for number in np.flatnonzero(~np.isin(loss.rows, np.hstack([[], *limits]))):
                loss.start(int(number))
        return True

    def refine(self, w: Floats, rough: bool) -> bool:
        outer, self.rounds = w[: len(self.form.cost)], self.rounds + 1
        if self.rounds <= _PLAIN_ROUNDS:
            self.inner = outer
        else:
            self.inner = self.inner + _PULL * (outer - self.inner)
            if self._tighten(self.inner, w, rough, is_last=False):
                return True
        return self._tighten(outer, w, rough, is_last=True)

    def _tighten(self, place: Floats, w: Floats, rough: bool, is_last: bool) -> bool:
        """Cut off w with what the place lacks. If `is_last`, w stands unless this does."""
        grew, outer = False, w[: len(place)]
        inside = np.minimum(outer - self.form.lower, self.form.upper - outer) > tol.SOLVER
        for loss, numbers in self._wanting(place, tol.ROUGH if rough else tol.ROUNDING):
            freedom = 0 if rough else int(inside[loss.scaling.columns].sum()) + 1
            for number in numbers if is_last else numbers[:1]:
                if (
                    loss.give_bands(number, freedom, self.rounds)
                    or loss.cut_off(number, w, rough)
                    # Cuts end at the solver's tolerance, short of the vertex.
                    or (is_last and freedom and loss.give_bands(number, freedom, np.inf))
                ):
                    grew = True
                    break
        return grew

    def _wanting(self, place: Floats, allowed: float) -> Iterator[tuple[AggregateCuts, list[int]]]:
        """The sums that the place understates, by stretches of like tails, the worst first.

        A row that holds with its hinges' true values needs nothing, whatever the place has.
        """
        form, true = self.form, place.copy()
        visits = [loss.visit(place, true) for loss in self.losses]
        values = form.matrix @ true
        excess = np.append(np.maximum(values - form.row_upper, form.row_lower - values), np.inf)
        for loss, (shortfalls, weights) in zip(self.losses, visits, strict=True):
            needs = np.minimum(shortfalls, excess.take(loss.rows, mode="clip") / loss.units)
            wanting, depths = np.flatnonzero(needs > allowed), needs / (weights + tol.ROUNDING)
            for stretch in np.array_split(wanting[np.argsort(weights[wanting])], _CUTS_PER_LOSS):
                yield loss, stretch[np.argsort(-depths[stretch])].tolist()

    def freeze(self, column_duals: Floats, row_duals: Floats) -> None:
        for loss in self.losses:
            loss.freeze(column_duals, row_duals)


def _places(form: ConicProgram) -> tuple[Indices, Floats]:
    """Per column, the one row that it stands in, and its slope there.

    The objective counts as a last row. A column with several places gets a row of its own beyond.
    """
    entries, count, last = form.matrix.tocoo(), len(form.cost), len(form.row_lower)
    rows, slopes = np.full(count, last), form.cost.copy()
    rows[entries.col], slopes[entries.col] = entries.row, entries.data
    is_single = np.bincount(entries.col, minlength=count) + (form.cost != 0) == 1
    if form.hessian is not None:
        is_single[form.hessian.indices] = False
    return np.where(is_single, rows, last + 1 + np.arange(count)), np.where(is_single, slopes, 1)
