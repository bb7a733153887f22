"""Whether a call fits its data, and whether it may stand where it does."""

import math
from collections.abc import Sequence

from psgrun.common.errors import InputError, Span, located
from psgrun.data.fold import Fold
from psgrun.data.names import united
from psgrun.functions.derive import check_pairs, require_equal_rows
from psgrun.functions.families import drawdown, normal_mixtures, quadratic, several
from psgrun.functions.families.of_calls import RATIO
from psgrun.functions.record import Call, Curvature, Function, Slot, Term
from psgrun.functions.scenarios import Scenarios, parts_of
from psgrun.functions.two_stage.recourse import Recourse


def variables_of(call: Call) -> tuple[str, ...]:
    if call.function.own:
        return call.function.own.variables(call)
    lists: list[tuple[str, ...]] = []
    for slot, argument in call.slotted:
        if slot is Slot.SCENARIOS:
            lists += [part.columns for part in parts_of(argument)]
        elif slot is Slot.MATRIX:
            lists.append(argument.columns)
        elif slot is Slot.VARIABLE:
            lists.append((argument,))
        elif slot is Slot.CALL:
            lists.append(variables_of(argument))
    return united(lists)


def follows_time(function: Function) -> bool:
    """Whether the order of the rows matters to it."""
    return function in drawdown.FUNCTIONS


def pairs_rows(function: Function) -> bool:
    """Whether it compares its matrices row by row."""
    return function in several.ROW_BY_ROW or function in normal_mixtures.ROW_BY_ROW


def square_places(call: Call) -> range:
    """Which arguments have a row for each of their columns."""
    if call.function in quadratic.FUNCTIONS:
        return range(1)
    return range(1, len(call.arguments) if "_nd" in call.function.name else 0)


def is_fit(function: Function) -> bool:
    """Whether it measures how well the benchmark is predicted."""
    return function.name.endswith("_err") or function.classifies


def check_call(call: Call) -> tuple[str, ...]:
    """Refuse data that the function cannot take. Returns notes."""
    for slot, argument in call.slotted:
        linear = call.function.curvature is Curvature.LINEAR
        if slot is Slot.MATRIX and not argument.columns and not linear:
            raise InputError(f"{argument.label} has no variables for {call.name}", call.span)
        if slot is Slot.SCENARIOS:
            _check_source(call, argument)
    return call.function.check(call) if call.function.check else ()


def _check_source(call: Call, scenarios: Scenarios) -> None:
    if isinstance(scenarios.source, Recourse):
        with located(call.span):
            scenarios.source.check()
    elif len(scenarios.members) > 1:
        require_equal_rows(call, "lmax", scenarios.members)


def curvature_of(call: Call) -> Curvature:
    return call.function.bends(call)[0] if call.function.bends else call.function.curvature


def check_objective(terms: Sequence[Term], maximize: bool) -> None:
    for term in terms:
        _check_use(term, terms, not maximize, "maximized" if maximize else "minimized")


def check_constraint(terms: Sequence[Term], bounded_below: bool, bounded_above: bool) -> None:
    for term in terms:
        if term.coefficient and term.call.function.own and (bounded_below or bounded_above):
            message = f"{term.call.name} is not convex, so it cannot be bounded"
            raise InputError(message, term.call.span, "it can be the objective, or under Value:")
        if bounded_below:
            _check_use(term, terms, False, "bounded from below")
        if bounded_above:
            _check_use(term, terms, True, "bounded from above")


def check_bounds(terms: Sequence[Term], lower: float, upper: float) -> None:
    """Refuse a bound at which a probability's or a ratio's feasible set is not convex."""
    for term in terms:
        if term.call.function is RATIO and term.coefficient:
            is_negative = any(-math.inf < b / term.coefficient < 0 for b in (lower, upper))
            if is_negative and curvature_of(term.call.arguments[1]) is not Curvature.LINEAR:
                message = f"{term.call.name} is bounded where it is positive, so not by less than 0"
                raise InputError(message, term.call.span)
        bound = upper if term.coefficient > 0 else lower
        highest = term.call.function.highest_bound
        if term.coefficient and highest < bound / term.coefficient < 1:
            message = f"{term.call.name} is not convex above {highest:g}, so its bound cannot be"
            raise InputError(message, term.call.span)


def check_selection(terms: Sequence[Term], span: Span) -> None:
    """Refuse an objective whose columns `Solver: predictive` cannot select."""
    if len(terms) == 1 and terms[0].coefficient and is_least_squares(terms[0].call):
        return
    message = "Solver: predictive needs an objective that is one least-squares error of a matrix"
    raise InputError(message, span, "such as meansquare_err(matrix_a)")


def is_least_squares(call: Call) -> bool:
    if not call.function.squares:
        return False
    return isinstance(call.arguments[0].source, Fold) and not call.arguments[0].absolute


def _check_use(term: Term, section: Sequence[Term], pushed_down: bool, use: str) -> None:
    call, function = term.call, term.call.function
    if term.coefficient == 0:
        return
    curvature, why = function.bends(call) if function.bends else (function.curvature, "")
    wanted = Curvature.CONVEX if pushed_down == (term.coefficient > 0) else Curvature.CONCAVE
    if function is RATIO:
        _check_ratio(call, wanted, use)
    elif function.own and curvature is not wanted:
        way = "minimized" if curvature is Curvature.CONVEX else "maximized"
        raise InputError(f"{call.name} can only be {way}, with a positive coefficient", call.span)
    elif curvature not in (Curvature.LINEAR, wanted):
        kind = {Curvature.NEITHER: "neither convex nor concave"}.get(curvature, curvature.value)
        if curvature is Curvature.CONVEX and (function.discrete or not function.model):
            kind = "treated as convex"
        negative = term.coefficient < 0 and curvature is not Curvature.NEITHER
        message = (
            f"{call.label} is {kind}{f' ({why})' if why else ''}, so it cannot be {use}"
            f"{' with a negative coefficient' * negative}: the problem would not be convex"
        )
        raise InputError(message, call.span, "it can still be reported under Value:")
    if not (function.model or function.vector) and sum(t.coefficient != 0 for t in section) > 1:
        message = f"{call.name} must be the only term: a sum with it is not convex"
        raise InputError(message, call.span)
    if not function.discrete:  # a search sorts the pairs
        check_pairs(call)


def _check_ratio(call: Call, above: Curvature, use: str) -> None:
    below = Curvature.CONCAVE if above is Curvature.CONVEX else Curvature.CONVEX
    for inner, wanted in zip(call.arguments, (above, below), strict=True):
        is_exact = inner.function.model and not inner.function.discrete
        if not is_exact or curvature_of(inner) not in (Curvature.LINEAR, wanted):
            message = (
                f"{call.name} can be {use} only as a {above.value} call over a {below.value} one, "
                f"but {inner.label} is not {wanted.value}"
            )
            raise InputError(message, inner.span, "it can still be reported under Value:")
        check_pairs(inner)
