"""`Grid(first, last, n)` and `LogGrid(first, last, n)`, which stand for n tuples."""

from decimal import Context, Decimal
from functools import lru_cache

from psgrun.language.limits import PROBLEMS
from psgrun.language.syntax import Apply, Item, Line, number_label

GRIDS = ("grid", "loggrid")
_DECIMALS = Context(prec=34)


def grid_values(line: Line, call: Apply) -> tuple[str, ...]:
    name = line[call.name]
    if len(call.arguments) != 3 or any(isinstance(node, Item) for node in call.arguments):
        raise line.error(f"{name} takes 3 arguments", call, f"write {name}(first, last, n)")
    first, last = (line.real(node) for node in call.arguments[:2])
    count = line.whole(call.arguments[2], f"the number of values of {name}", 1)
    PROBLEMS.check(count, line.span(call.arguments[2]))
    if name == "loggrid" and not (min(first, last) > 0 or max(first, last) < 0):
        raise line.error("the ends of loggrid must have the same sign, and not be 0", call)
    if count == 1 and first != last:
        raise line.error(f"a {name} from one number to another needs at least 2 values", call)
    return _values(first, last, count, name == "loggrid")


@lru_cache(maxsize=16)
def _values(first: float, last: float, count: int, is_geometric: bool) -> tuple[str, ...]:
    """In decimal arithmetic, which gives 0.3 for 0.3, and the same digits on every platform."""
    value, end, exact = Decimal(repr(first)), Decimal(repr(last)), _DECIMALS
    share = exact.divide(1, max(count - 1, 1))
    factor = exact.power(exact.divide(end, value), share) if is_geometric else None
    values = []
    for place in range(count):
        if factor is None:
            parts = exact.multiply(value, count - 1 - place), exact.multiply(end, place)
            values.append(exact.multiply(exact.add(*parts), share) if count > 1 else value)
        else:
            values.append(exact.multiply(value, exact.power(factor, place)))
    return tuple(number_label(float(one)) for one in values)
