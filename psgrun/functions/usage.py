"""Whether a call fits its data, and whether it may stand where it does."""

from collections.abc import Sequence

from psgrun.common.errors import InputError, Span
from psgrun.data.fold import Fold
from psgrun.functions.derive import check_pairs
from psgrun.functions.families import drawdown, quadratic, several
from psgrun.functions.record import Call, Curvature, Function, Slot, Term
from psgrun.functions.scenarios import Scenarios, parts_of


def variables_of(call: Call) -> tuple[str, ...]:
    names: dict[str, None] = {}
    slots = call.function.slots * (len(call.arguments) if call.function.variadic else 1)
    for slot, argument in zip(slots, call.arguments, strict=True):
        if slot is Slot.VARIABLE:
            names[argument] = None
        elif slot is not Slot.TABLE:
            for part in parts_of(argument) if isinstance(argument, Scenarios) else (argument,):
                names.update(dict.fromkeys(part.columns))
    return tuple(names)


def follows_time(function: Function) -> bool:
    """Whether the order of the rows matters to it."""
    return function in drawdown.FUNCTIONS


def pairs_rows(function: Function) -> bool:
    """Whether it compares its matrices row by row."""
    return function in several.ROW_BY_ROW


def square_position(function: Function) -> int | None:
    """Which argument has a row for each of its columns, if any has."""
    if function in quadratic.FUNCTIONS:
        return 0
    return 1 if "_nd" in function.name else None


def is_fit(function: Function) -> bool:
    """Whether it measures how well the benchmark is predicted."""
    return function.name.endswith("_err") or function.classifies


def check_call(call: Call) -> tuple[str, ...]:
    """Refuse data that the function cannot take. Returns notes."""
    for slot, argument in zip(call.function.slots, call.arguments, strict=False):
        linear = call.function.curvature is Curvature.LINEAR
        if slot is Slot.MATRIX and not argument.columns and not linear:
            raise InputError(f"{argument.label} has no variables for {call.name}", call.span)
    return call.function.check(call) if call.function.check else ()


def curvature_of(call: Call) -> Curvature:
    return call.function.bends(call)[0] if call.function.bends else call.function.curvature


def check_objective(terms: Sequence[Term], maximize: bool) -> None:
    for term in terms:
        _check_use(term, terms, not maximize, "maximized" if maximize else "minimized")


def check_constraint(terms: Sequence[Term], bounded_below: bool, bounded_above: bool) -> None:
    for term in terms:
        if bounded_below:
            _check_use(term, terms, False, "bounded from below")
        if bounded_above:
            _check_use(term, terms, True, "bounded from above")


def check_bounds(terms: Sequence[Term], lower: float, upper: float) -> None:
    """Refuse a bound at which a probability's feasible set is not convex."""
    for term in terms:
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
    if curvature not in (Curvature.LINEAR, wanted):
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
    check_pairs(call)
