"""The points that a problem names, and its Box."""

import math
from collections.abc import Container, Hashable, Sequence

import numpy as np

from psgrun.checking.constraints import binds, check_order
from psgrun.checking.items import Items
from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError, Span, did_you_mean
from psgrun.common.wording import listed
from psgrun.data.objects import Point
from psgrun.problem import Box, Earlier
from psgrun.readers.store import Store

_FREE = Box()


class Points:
    def __init__(self, store: Store, problems: Container[str]) -> None:
        """`problems` holds the names of all the statement's problems."""
        self._store = store
        self._problems = problems
        self.variables: dict[str, tuple[str, ...]] = {}  # of each problem checked so far
        self._notes: dict[Hashable, tuple[str, ...]] = {}

    def named(self, name: str, span: Span) -> Point | Earlier:
        problem = name.removeprefix("point_")
        if problem in self.variables:
            return Earlier(problem)
        if problem.startswith("problem_") and not self._store.has(name):
            if problem in self._problems:
                message = f"{name} is not known yet: {problem} does not come before this problem"
                raise InputError(message, span)
            if recent := [f"point_{earlier}" for earlier in list(self.variables)[-1000:]]:
                message = f"cannot find '{name}': it is neither data nor an earlier problem's point"
                raise InputError(message, span, did_you_mean(name, recent))
        return self._store.point(name, span)

    def box(self, items: Items) -> Box:
        if not items:
            return _FREE
        found: dict[str, float | Point | Earlier] = {
            key: self.named(given.value, given.line.span(given.item.value))
            if isinstance(given.value, str)
            else given.value
            for key, given in items.items()
        }
        types = found.get("types", 0)
        if isinstance(types, Earlier):
            given = items["types"]
            raise given.line.error("types cannot come from a problem's point", given.item.value)
        return Box(found.get("lower", -math.inf), found.get("upper", math.inf), types)

    def check_box(self, box: Box, items: Items, variables: tuple[str, ...]) -> tuple[str, ...]:
        """Refuse bounds in the wrong order and unknown types. Returns notes."""
        if not items:
            return ()
        parts = (box.lower, box.upper, box.types)
        key = id(variables), *map(self._identity, parts)
        if key not in self._notes:
            line = max((given.line for given in items.values()), key=lambda line: line.number)
            lower = _entries(box.lower, variables, -math.inf)
            check_order(line, lower, _entries(box.upper, variables, math.inf), variables)
            if isinstance(box.types, Point):
                _check_types(box.types, items)
            self._notes[key] = tuple(
                f"the Box ignores {listed(extra, 5)} of {part.name}: "
                "the problem has no such variable"
                for part in dict.fromkeys(parts)
                if isinstance(part, Point) and (extra := _absent(part.components, variables))
            )
        return self._notes[key]

    def check_calculated(
        self, point: Point | Earlier | None, variables: tuple[str, ...], span: Span
    ) -> tuple[str, ...]:
        """Notes on the point of a calculate problem."""
        if point is None:
            return ("the problem has no point, so every variable is 0",)
        key = id(variables), self._identity(point)
        if key not in self._notes:
            if isinstance(point, Point):
                infinite = np.isinf(_entries(point, variables, 0.0))
                if infinite.any():
                    name = variables[infinite.argmax()]
                    raise InputError(f"{point.name} is infinite in '{name}'", span)
            known = point.components if isinstance(point, Point) else self.variables[point.problem]
            missing = _absent(variables, known)
            self._notes[key] = (f"the point lacks {listed(missing, 5)}: 0 is used",) * bool(missing)
        return self._notes[key]

    def _identity(self, part: float | Point | Earlier) -> Hashable:
        """Points of problems with the same variables are alike to every check here."""
        return (id(self.variables[part.problem]),) if isinstance(part, Earlier) else part


def restricts(box: Box, variables: tuple[str, ...]) -> bool:
    if isinstance(box.lower, Earlier) or isinstance(box.upper, Earlier):
        return True
    bounds = (_entries(bound, variables, math.inf) for bound in (box.lower, box.upper))
    return any(map(binds, bounds)) or bool(np.any(_entries(box.types, variables, 0)))


def _entries(
    part: float | Point | Earlier, variables: Sequence[str], absent: float
) -> float | Floats:
    if not isinstance(part, Point):
        return absent if isinstance(part, Earlier) else part
    values = dict(zip(part.components, part.values.tolist(), strict=True))
    return np.array([values.get(name, absent) for name in variables])


def _check_types(point: Point, items: Items) -> None:
    wrong = ~np.isin(point.values, (0, 1, 2))
    if wrong.any():
        index, given = wrong.argmax(), items["types"]
        found = f"{point.name} has {point.values[index]:g} for '{point.components[index]}'"
        hint = "0 is real, 1 boolean and 2 integer"
        raise given.line.error(f"types must be 0, 1 or 2, but {found}", given.item.value, hint)


def _absent(names: Sequence[str], among: Sequence[str]) -> list[str]:
    known = set(among)
    return [name for name in names if name not in known]
