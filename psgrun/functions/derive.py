"""From one measure of a loss to its family of names: centred, gain and absolute forms."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psgrun.common.errors import InputError
from psgrun.data.fold import Fold
from psgrun.functions import rows
from psgrun.functions.distribution import Distribution, largest
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.primitives import Expression, Loss, Primitives
from psgrun.functions.record import THRESHOLD, Call, Curvature, Function, Magnitude, Parameter, Slot
from psgrun.functions.scenarios import Pairs, Scenarios, Tranche, fold_of, parts_of
from psgrun.functions.tables import why_not_convex
from psgrun.functions.two_stage.recourse import Recourse

MOST_LISTED_PAIRS = 25_000_000


@dataclass(frozen=True)
class Measure:
    formula: str
    value: Callable[[Any, float], float]  # of a Distribution and the parameter
    model: Callable[[Any, float, Primitives], Expression] | None  # of a Loss, likewise
    parameter: Parameter | None = None
    curvature: Curvature = Curvature.CONVEX
    degree: float = 1  # multiplying losses and threshold by k multiplies the value by k ** degree
    rises: bool = False  # with every loss, so that it stays convex over `abs(..)`
    listed: bool = False  # needs every pair of `L(a) - L(b)` written out
    moments: bool = False  # depends on the mean and the variance alone
    squares: bool = False
    error: bool = False  # grows as Z moves away from 0, to either side
    discrete: bool = False
    ranked: bool = False
    tail: bool = False  # its parameter is the level of a tail
    # For a probability: the measure whose value at level 1 - q is at most w where this is <= q.
    inverse: "Measure | None" = None


@dataclass(frozen=True)
class Combination:
    """How a function of several matrices makes one value of their losses."""

    formula: str  # with {} for the measure's own
    value: Callable[[Measure, list[Distribution], float], float]
    model: Callable[[Measure, list[Loss], float, Primitives], Expression]
    variadic: bool = True
    rises: bool = True
    listed: bool = True


def measure_model(measure: Measure, loss: Loss, parameter: float, model: Primitives) -> Expression:
    assert measure.model is not None
    return measure.model(loss, parameter, model)


ONE_MATRIX = Combination(
    "{}",
    lambda measure, losses, parameter: measure.value(losses[0], parameter),
    lambda measure, losses, parameter, model: measure_model(measure, losses[0], parameter, model),
    variadic=False,
    listed=False,
)


def family(
    measure: Measure,
    plain: str,
    centred: str = "",
    gains: bool = True,
    combination: Combination = ONE_MATRIX,
) -> Iterator[Function]:
    """The records of the blank-separated plain and centred names, with their `_g` forms."""
    for names, is_centred in ((plain, False), (centred, True)):
        for name in names.split():
            for gain in (False, True) if gains else (False,):
                form = _Variant(measure, combination, is_centred, gain)
                yield form.record(f"{name}_g" if gain else name)


@dataclass(frozen=True)
class _Variant:
    measure: Measure
    combination: Combination
    centred: bool
    gain: bool

    def record(self, name: str) -> Function:
        measure = self.measure
        loss = ("L", "-L", "L - E L", "E L - L")[self.gain + 2 * self.centred]
        return Function(
            name,
            measure.parameter,
            (Slot.SCENARIOS,),
            f"{self.combination.formula.format(measure.formula)}; Z = {loss}",
            self.value,
            self.extents,
            measure.curvature,
            model=self.model if measure.model else None,
            level_set=self.level_set if measure.inverse else None,
            bends=self.bends,
            check=self.check,
            variadic=self.combination.variadic,
            discrete=measure.discrete,
            screened=not measure.moments or self.combination.listed,
            ranked=measure.ranked,
            squares=measure.squares,
            centred=self.centred,
            is_error=measure.error or self.centred,
        )

    def value(self, call: Call, at: Evaluator) -> float:
        def variant(scenarios: Scenarios, like: Distribution | None) -> Distribution:
            z = at.distribution(scenarios, call)
            if scenarios.absolute or self.measure.listed or self.combination.listed:
                z = z.listed()
            if self.centred:
                z = z.moved(
                    1, -(like.listed().expectation(z.listed().values) if like else z.mean())
                )
            if scenarios.absolute:
                z = z.listed().absolute()
            return z.moved(-1) if self.gain else z

        losses = self._losses(call, variant, largest)
        return self.combination.value(self.measure, losses, call.parameter)

    def model(self, call: Call, model: Primitives) -> Expression:
        def variant(scenarios: Scenarios, like: Loss | None) -> Loss:
            z = model.loss(scenarios)
            if isinstance(scenarios.source, Recourse):  # `bends` has left only a sign to apply
                return z
            if self.centred:
                z = z.centred(like or z)
            if scenarios.absolute:
                z = z.absolute()
            return z.negated() if self.gain else z

        losses = self._losses(call, variant, model.largest)
        value = self.combination.model(self.measure, losses, call.parameter, model)
        return -value if self.bends(call)[0] is Curvature.CONCAVE else value

    def _losses(
        self, call: Call, variant: Callable[..., Any], maximum: Callable[..., Any]
    ) -> list[Any]:
        """Z for each argument. Losses that are compared row by row are centred as the first is."""
        losses: list[Any] = []
        for scenarios in call.arguments:
            members: list[Any] = []
            for member in scenarios.members:
                earlier = losses + members if self.combination.listed else members
                members.append(variant(member, earlier[0] if earlier else None))
            losses.append(maximum(members) if len(members) > 1 else members[0])
        return losses

    def level_set(self, call: Call, bound: float) -> tuple[Call, float]:
        assert self.measure.inverse is not None
        inverse = replace(self, measure=self.measure.inverse).record(call.function.name)
        limit = math.inf if bound > 1 else -math.inf if bound < 0 else call.parameter
        return replace(call, function=inverse, parameter=min(max(1 - bound, 0), 1)), limit

    def extents(self, call: Call) -> tuple[Magnitude, ...]:
        shift = abs(call.parameter) if self.measure.parameter is THRESHOLD else 0.0
        found = loss_extents(call, self.centred)
        source = call.arguments[0].source
        if self.bends(call)[0] is Curvature.LINEAR and isinstance(source, Fold) and found[0].offset:
            sign = -1 if self.gain != call.arguments[0].gain else 1
            mean = sign * float(source.probability() @ source.benchmark())
            return (replace(found[0], offset=0.0, constant=mean),)
        return tuple(replace(e, offset=e.offset + shift, degree=self.measure.degree) for e in found)

    def bends(self, call: Call) -> tuple[Curvature, str]:
        if all(scenarios.is_affine for scenarios in call.arguments):
            return self.measure.curvature, ""
        rises = self.measure.rises and self.combination.rises
        for scenarios in call.arguments:
            keeps = rises and not (self.gain and any(m.absolute for m in scenarios.members))
            if isinstance(scenarios.source, Recourse):  # it is taken as it is, or not at all
                keeps &= not (self.centred or self.combination.listed)
                scenarios = replace(scenarios, gain=scenarios.gain != self.gain)
                if keeps and scenarios.gain and self.measure.curvature is Curvature.LINEAR:
                    return Curvature.CONCAVE, "it is the negative of a mean of recourse(..)"
            if why := why_not_convex(scenarios, keeps):
                return Curvature.NEITHER, why
        return Curvature.CONVEX, ""

    def check(self, call: Call) -> tuple[str, ...]:
        require_equal_rows(call, call.name, call.arguments)
        if self.centred and not self.measure.rises and len(call.arguments[0].members) > 1:
            message = f"{call.name} cannot take lmax(..), where each matrix is centred on its own"
            raise InputError(message, call.span)
        absolute = any(scenarios.absolute for scenarios in call.arguments)
        if absolute or self.measure.listed or self.combination.listed:
            check_pairs(call)
        return _thin_tail(call, scenario_count(call.arguments[0])) if self.measure.tail else ()


def require_equal_rows(call: Call, name: str, several: Sequence[Scenarios]) -> None:
    counts = list(map(scenario_count, several)) if len(several) > 1 else []
    if len(set(counts)) > 1:
        shown = ", ".join(f"{count:,}" for count in counts)
        message = f"the matrices of {name} need the same number of rows, but have {shown}"
        raise InputError(message, call.span)


def scenario_count(scenarios: Scenarios) -> int:
    return math.prod(fold_of(part).row_count for part in parts_of(scenarios.members[0]))


def check_pairs(call: Call) -> tuple[str, ...]:
    """Refuse a loss difference that is too large for a use that lists its pairs."""
    for scenarios in call.arguments:
        if isinstance(scenarios, Scenarios) and isinstance(scenarios.source, Pairs):
            count = scenario_count(scenarios)
            if count > MOST_LISTED_PAIRS:
                message = (
                    f"{call.name} needs each of these {count:,} pairs of rows here, "
                    f"and the limit is {MOST_LISTED_PAIRS:,}"
                )
                raise InputError(message, call.span)
    return ()


def _thin_tail(call: Call, count: int) -> tuple[str, ...]:
    folds = [fold_of(part) for part in parts_of(call.arguments[0].members[0])]
    tail = (1 - call.parameter) * (1 + 1e-9)
    if call.parameter == 1 or tail * count * len(call.arguments) >= 1:
        return ()
    least = math.prod(p[p > 0].min() for p in map(Fold.probability, folds))
    if tail >= least:
        return ()
    return (f"the tail of {call.label} is thinner than one scenario, so it is the worst loss",)


def loss_extents(call: Call, centred: bool = False) -> tuple[Magnitude, ...]:
    """The size of the losses in each of the call's matrices."""
    found = []
    for scenarios in call.arguments:
        for part in parts_of(scenarios) if isinstance(scenarios, Scenarios) else ():
            if isinstance(part, Recourse):
                found.append(part.magnitude())
            elif isinstance(part, Fold | Tranche):
                found.append(Magnitude(part.columns, *rows.magnitudes(fold_of(part), centred)))
            else:  # a spline's raw coefficients cancel, so only its target tells the size
                found.append(Magnitude((), np.zeros(0), rows.magnitudes(part.data, centred)[1]))
    return tuple(found)
