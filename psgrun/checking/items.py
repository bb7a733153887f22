"""The `key = value` items of a line, read without data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from psgrun.checking.operands import object_name
from psgrun.common.errors import did_you_mean
from psgrun.common.selection_options import MOST_TRIALS, REAL_OPTIONS
from psgrun.language.mistakes import HINTS
from psgrun.language.syntax import Item, Kind, Line, Tree

SOLVERS = ("van", "car", "tank", "buldozer", "vangrb", "cargrb", "heli")
SELECTOR = "predictive"
SELECTION_KEYS = ("numtrials", "tolerance", "samplesize", "seed")
_WHOLE = {
    "precision": (1, 99),
    "stages": (1, 30),
    "print": (0, 2**53 - 1),
    "numtrials": (1, MOST_TRIALS),
    "seed": (0, 2**53 - 1),
}
_REAL = {
    "timelimit": (lambda value: value > 0, "a positive number of seconds"),
    **REAL_OPTIONS,
}
_SIDES = {
    **dict.fromkeys((">=", ">", "lower_bound", "lowerbounds"), ("lower",)),
    **dict.fromkeys(("<=", "<", "upper_bound", "upperbounds"), ("upper",)),
    **dict.fromkeys(("==", "="), ("lower", "upper")),
    "types": ("types",),
}


@dataclass(frozen=True, slots=True)
class Given:
    value: float | str  # a number, or the name of a vector or a point
    line: Line
    item: Item


Items = Mapping[str, Given]


def items_of(line: Line, tree: Tree) -> Items:
    """A line's items by key. Bounds have the keys "lower" and "upper", however written."""
    if tree.kind is Kind.SCORE:
        return {}
    if tree.kind is Kind.POINT and tree.name:
        object_name(line, tree.name, "point")
    elif tree.kind is Kind.LABELS and tree.name:
        object_name(line, tree.name, "matrix")
    elif tree.kind is Kind.SOLVER:
        _check_solver_name(line, tree)
    elif tree.name:
        _check_name(line, tree)
    found: dict[str, Given] = {}
    for item in tree.items:
        key = line.name(item.key)
        if tree.kind is Kind.SOLVER:
            keys, value = (key,), _solver_value(line, tree, item)
        elif key in HINTS:
            keys, value = (key,), _hint_value(line, tree, item)
        else:
            keys, value = _SIDES[key], _bound_value(line, tree, item)  # type: ignore[assignment]
        for key in keys:
            if key in found:
                what = f"the {key} bound" if key in ("lower", "upper") else f"'{key}'"
                raise line.error(f"{what} is given twice", item)
            found[key] = Given(value, line, item)
    return found


def _check_name(line: Line, tree: Tree) -> None:
    assert tree.name
    name = line.name(tree.name)
    if name.startswith("parameter_"):
        raise line.unexpected("a name", tree.name)
    # `Constraint: uper_bound = 3` would otherwise be an equality with an odd name.
    first = tree.items[0] if tree.items else None
    if first and line[first.key] == "=" and "," not in line.text[tree.name.end : first.start]:
        hint = did_you_mean(name, ("lower_bound", "upper_bound", "linearize"))
        if hint or name in ("lower", "upper", "lb", "ub"):
            hint = f"{hint} If it is the constraint's name, put a comma after it".strip()
            raise line.error(f"unknown option '{name}'", tree.name, hint)


def _hint_value(line: Line, tree: Tree, item: Item) -> float:
    key = line[item.key]
    if key not in ("linearize", "mip") and tree.kind not in (Kind.OBJECTIVE, Kind.LONE_HINT):
        raise line.error(f"the option '{key}' belongs to an objective", item.key)
    return line.whole(item.value, key, 0, 1)


def _bound_value(line: Line, tree: Tree, item: Item) -> float | str:
    text = line[item.value]
    if item.value.kind == "NUMBER" or text == "infinity":
        value = item.sign * (math.inf if text == "infinity" else line.real(item.value))
        if line[item.key] == "types" and value not in (0, 1, 2):
            hint = "0 is real, 1 boolean and 2 integer"
            raise line.error(f"types must be 0, 1, 2 or a point, not {value:g}", item.value, hint)
        return value
    kind = "point" if tree.kind is Kind.BOX else "vector"
    name = object_name(line, item.value, kind, f"a number or a {kind}")
    if item.sign < 0:
        raise line.error(f"a {kind} cannot have a sign", item)
    return name


def _check_solver_name(line: Line, tree: Tree) -> None:
    known = (*SOLVERS, SELECTOR)
    if tree.name and line.name(tree.name) not in known:
        hint = did_you_mean(line[tree.name], known) or f"the solvers are {', '.join(known)}"
        raise line.error(f"unknown solver '{line[tree.name]}'", tree.name, hint)


def _solver_value(line: Line, tree: Tree, item: Item) -> float | str:
    key = line[item.key]
    selects = tree.name and line[tree.name] == SELECTOR
    if key in SELECTION_KEYS and not selects:
        raise line.error(f"the option '{key}' belongs to Solver: {SELECTOR}", item.key)
    if key == "init_point":
        return object_name(line, item.value, "point")
    if key in _WHOLE:
        return line.whole(item.value, key, *_WHOLE[key])
    if key not in _REAL:
        known = {"init_point", *_WHOLE, *_REAL}
        if not selects:
            known -= {*SELECTION_KEYS}
        hint = did_you_mean(key, known) or f"the options are {', '.join(sorted(known))}"
        raise line.error(f"unknown solver option '{key}'", item.key, hint)
    allows, wanted = _REAL[key]
    value = line.real(item.value)
    if not allows(value):
        raise line.error(f"{key} must be {wanted}, not {line[item.value]}", item.value)
    return value
