"""A problem's entry in the manifest: its Result as JSON, but for what its files hold in full."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from psgrun.data.names import clean_name
from psgrun.output.calls import Part
from psgrun.output.folder.layout import CONSTRAINT_PARTS, is_number, read_back
from psgrun.output.rows import Row
from psgrun.result import ConstraintValue, Result, Status, Trial

Entry = dict[str, Any]

# A Row's fields that are stored only where they are set, with their types.
_OPTIONAL: dict[str, Any] = {
    "fit_period": tuple,
    "held_out_period": tuple,
    "is_walk": bool,
    "is_final": bool,
    "chosen": dict,
}


def entry_of(result: Result) -> Entry:
    spelled = [
        name
        for name, lower in zip(result.variables, result.components, strict=True)
        if name != lower
    ]
    trials = list(map(asdict, result.trials))
    tuning = {"chosen": result.chosen, "tuning": trials} if trials else {}
    return (
        {
            "name": result.name,
            "status": str(result.status),
            "solver": result.solver,
            "objective": _stored(result.objective),
            "gap": _stored(result.gap),
            "functions": [
                {"label": label, "vector": value}
                if isinstance(value, str)
                else {"label": label, "value": _stored(value)}
                for label, value in result.lines
            ],
            "constraints": {
                name: {part: _stored(getattr(constraint, part)) for part in CONSTRAINT_PARTS}
                if is_number(constraint.value)
                else None  # its numbers are among the vectors
                for name, constraint in result.constraints.items()
            },
            "vectors": list(result.vectors),
            "notes": list(result.notes),
            "conflicts": list(result.conflicts),
        }
        | ({"spelling": spelled} if spelled else {})
        | tuning
    )


def result_of(entry: Entry, read: Callable[[str], str], with_vectors: bool = True) -> Result:
    """The Result again. `read` gives the text of one of the entry's files."""
    name = entry["name"]
    has_point = f"point_{name}.txt" in entry["files"]
    variables, coordinates = read_back(read(f"point_{name}.txt")) if has_point else ((), None)
    spelling = {clean_name(spelled): str(spelled) for spelled in entry.get("spelling", ())}
    vectors, row_labels = {}, {}
    for vector in entry["vectors"] if with_vectors and has_point else ():
        ids, vectors[vector] = read_back(read(f"{vector}_{name}.txt"))
        if ids != tuple(map(str, range(1, len(ids) + 1))):
            row_labels[vector] = np.array(ids)
    constraints = {}
    for key, numbers in entry["constraints"].items():
        parts: list[Any] = [
            _number(numbers[part]) if numbers else vectors.get(f"vector_{word}{key}")
            for part, word in CONSTRAINT_PARTS.items()
        ]
        constraints[key] = ConstraintValue(*parts)
    return Result(
        name,
        Status(entry["status"]),
        objective=_number(entry["objective"]),
        gap=_number(entry["gap"]),
        variables=tuple([spelling.get(variable, variable) for variable in variables]),
        coordinates=coordinates,
        lines=tuple(
            (str(f["label"]), f.get("vector") or float(f["value"])) for f in entry["functions"]
        ),
        constraints=constraints,
        vectors=vectors,
        notes=tuple(map(str, entry["notes"])),
        conflicts=tuple(map(str, entry["conflicts"])),
        solver=str(entry["solver"]),
        row_labels=row_labels,
        trials=tuple(
            Trial(dict(trial["items"]), _number(trial["score"]), int(trial["failed"]))
            for trial in entry.get("tuning", ())
        ),
        chosen=dict(entry.get("chosen", {})),
    )


def place_of(row: Row) -> Entry:
    """What a Row has beyond the entry, so that tables can be made again without the data."""
    return {
        "cycle": row.cycle,
        "columns": {column: _stored(value) for column, value in row.values.items()},
        "model": row.model,
        "own_point": row.own_point,
        "setting": dict(row.setting),
        "fold": row.fold,
        "roles": row.roles,
    } | {name: value for name in _OPTIONAL if (value := getattr(row, name))}


def row_of(entry: Entry) -> Row:
    place = entry["summary"]
    values = {column: _number(value) for column, value in place["columns"].items()}
    cycle = {name: str(item) for name, item in place["cycle"].items()}
    roles = place["roles"]
    return Row(
        str(entry["name"]),
        Status(entry["status"]),
        _number(entry["objective"]),
        cycle,
        values,
        str(place["model"]),
        bool(place["own_point"]),
        tuple((name, str(item)) for name, item in place["setting"].items()),
        None if place["fold"] is None else int(place["fold"]),
        {c: (str(roles[c][0]), Part(roles[c][1])) for c in values if c in roles},
        **{name: kind(place[name]) for name, kind in _OPTIONAL.items() if name in place},
    )


def _stored(number: Any) -> float | str | None:
    """JSON has no infinities, so they are stored as the text that `float` reads."""
    if number is None:
        return None
    return float(number) if math.isfinite(number) else str(float(number))


def _number(stored: float | str | None) -> float | None:
    return None if stored is None else float(stored)
