"""One `Constraint:` or `MultiConstraint:` section, as the constraints that it stands for."""

import math
from collections.abc import Sequence

import numpy as np

from psgrun.checking.alignment import bounds_for
from psgrun.checking.items import Given, Items
from psgrun.checking.terms import TermSet
from psgrun.common.arrays import Floats
from psgrun.common.errors import located
from psgrun.functions.record import Curvature, Term
from psgrun.language.limits import SET_MEMBERS
from psgrun.language.syntax import Kind, Line, Tree
from psgrun.problem import Constraint
from psgrun.readers.store import Store

Bound = float | Floats


def constraints_of(
    line: Line, tree: Tree, items: Items, sets: Sequence[TermSet], store: Store, before: int
) -> list[Constraint]:
    """`before` is the number of constraints that the problem has so far."""
    bounds = {
        side: store.vector(given.value, line.span(given.item.value)).values
        if isinstance(given.value, str)
        else given.value
        for side, given in items.items()
        if side in ("lower", "upper")
    }
    vectors = {side: len(bound) for side, bound in bounds.items() if isinstance(bound, np.ndarray)}
    multiple = tree.kind is Kind.MULTICONSTRAINT
    by_rows = _is_by_rows(sets, multiple)

    groups: list[tuple[Term, ...]]
    if by_rows:
        groups = [(term,) for term in sets[0].members]
    elif multiple:
        count = _common_length(line, sets, vectors, items)
        groups = [tuple(one.members[i % len(one.members)] for one in sets) for i in range(count)]
    elif vectors:
        given = items[next(iter(vectors))]
        message = f"{given.value} is a vector, but this constraint needs a number as its bound"
        hint = "vector bounds are for linearmulti and for MultiConstraint:"
        raise line.error(message, given.item.value, hint)
    else:
        groups = [tuple([term for one in sets for term in one.members])]

    lower, upper = bounds.get("lower", -math.inf), bounds.get("upper", math.inf)
    if not by_rows:
        check_order(line, lower, upper, "entry")
    numbered = multiple and (not by_rows or sets[0].is_set)
    span = line.span(tree.name)
    constraints = []
    for index, terms in enumerate(groups):
        name = f"constraint_{before + index + 1}"
        if tree.name:
            name = f"{line[tree.name]}_{index + 1}" if numbered else line[tree.name]
        if by_rows:
            ordered = bounds | {side: _for_rows(terms[0], items[side], store) for side in vectors}
            low, high = ordered.get("lower", lower), ordered.get("upper", upper)
            check_order(line, low, high, "entry")
        else:
            low, high = _entry(lower, index), _entry(upper, index)
        constraints.append(Constraint(name, terms, low, high, span))
    return constraints


def binds(bound: Bound) -> bool:
    """Whether the bound, or any entry of it, is finite."""
    return bool(np.isfinite(bound).any()) if isinstance(bound, np.ndarray) else math.isfinite(bound)


def check_order(line: Line, lower: Bound, upper: Bound, unit: str | Sequence[str]) -> None:
    """Refuse bounds that no number meets. `unit` is what entries are called, or their names."""
    wrong = (lower > upper) | (lower == math.inf) | (upper == -math.inf)
    if wrong is False or not np.any(wrong):
        return
    index = int(np.argmax(wrong))
    where = ""
    if np.ndim(wrong):
        where = f" in {unit} {index + 1}" if isinstance(unit, str) else f" for '{unit[index]}'"
    low, high = _entry(lower, index), _entry(upper, index)
    if low > high:
        raise line.error(f"the lower bound {low:.15g} is above the upper bound {high:.15g}{where}")
    side = "a lower bound of Infinity" if low > 0 else "an upper bound of -Infinity"
    raise line.error(f"no number meets {side}{where}")


def refuse_vectors(sets: Sequence[TermSet]) -> None:
    for one in sets:
        call = one.members[0].call
        if call.function.vector:
            each = "variable" if call.leaves[0] is not call else "row"
            places = "a constraint of its own or " * (call.function.curvature is Curvature.LINEAR)
            message = f"{call.name} gives a number per {each}, so it belongs under {places}Value:"
            raise one.line.error(message, one.node)


def _is_by_rows(sets: Sequence[TermSet], multiple: bool) -> bool:
    """Whether the section bounds each row of a matrix."""
    for one in sets:
        call = one.members[0].call
        if call.function.vector and call.function.curvature is Curvature.LINEAR:
            if len(sets) > 1 or (len(one.members) > 1 and not multiple):
                message = f"{call.name} must be the only term of its constraint"
                raise one.line.error(message, one.node)
            return True
    refuse_vectors(sets)
    return False


def _for_rows(term: Term, given: Given, store: Store) -> Floats:
    fold, vector = term.call.arguments[0], store.vector(str(given.value))
    with located(given.line.span(given.item.value)):
        values = bounds_for(vector, fold)
    if len(vector.values) != fold.row_count:
        sizes = f"{len(vector.values)} entries, but {fold.label} has {fold.row_count} rows"
        raise given.line.error(f"{given.value} has {sizes}", given.item.value)
    return values


def _common_length(
    line: Line, sets: Sequence[TermSet], vectors: dict[str, int], items: Items
) -> int:
    lengths = {length: str(items[side].value) for side, length in vectors.items()}
    lengths |= {len(one.members): one.line[one.node] for one in sets if one.is_set}
    if len(lengths) > 1:
        sizes = ", ".join(f"{name} has {length}" for length, name in lengths.items())
        raise line.error(f"the parts of the MultiConstraint have unequal lengths: {sizes}")
    count = max(lengths, default=1)
    SET_MEMBERS.check(count, line.span())
    return count


def _entry(bound: Bound, index: int) -> float:
    return float(bound[index]) if isinstance(bound, np.ndarray) else bound
