"""Models as versioned JSON. Every later release must read what this one writes."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.common.errors import InputError, Span
from psgrun.common.files import write_whole
from psgrun.regression.significance import r_squared_of_slopes

FORMAT = "psgrun model"
VERSION = 2  # adds `levels` and, in most files, `r_squared`
_KINDS = {"LinearFit": "linear_regression", "Selection": "predictive_least_squares"}


def plain_fields(model: Any, *derived: str) -> dict[str, Any]:
    """The model's fields in JSON's types, with null for what is not finite."""
    names = [*(field.name for field in fields(model)), *derived]
    return {name: _plain(getattr(model, name)) for name in names}


def json_text(record: dict[str, Any]) -> str:
    """One key a line. Python writes the shortest digits that read back exactly."""
    lines = (f"  {json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in record.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def save(model: Any, path: Path) -> None:
    kind = _KINDS[type(model).__name__]
    record = {"format": FORMAT, "version": VERSION, "kind": kind, **plain_fields(model)}
    if model.levels is None:
        record["version"] = 1
        del record["levels"], record["r_squared"]
    write_whole(path, json_text({**record, "sha256": _digest(record)}))


def load(path: Path, classes: Iterable[type]) -> Any:
    def refusal(message: str, line: int = 0) -> InputError:
        return InputError(message, Span(str(path), line))

    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise refusal(f"cannot read the model: {(error.strerror or str(error)).lower()}") from None
    except json.JSONDecodeError as error:
        message = f"the file is damaged or is not a model: invalid JSON ({error.msg})"
        raise refusal(message, error.lineno) from None
    except (ValueError, RecursionError):
        raise refusal("the file is damaged or is not a model: it is not JSON in UTF-8") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise refusal(f'the file is not a saved model: it lacks "format": "{FORMAT}"')
    if record.get("version") not in range(1, VERSION + 1):
        raise refusal(
            f"the model has format version {record.get('version')!r:.20}, "
            f"but this psgrun reads up to version {VERSION}"
        )
    if record.pop("sha256", None) != _digest(record):
        raise refusal("the model file is damaged: its contents do not match its checksum")
    if record["version"] == 1:
        record["levels"] = None
    try:
        kind = {_KINDS[kind.__name__]: kind for kind in classes}[record["kind"]]
        if "r_squared" not in record:
            record["r_squared"] = _recovered_r_squared(record)
        return kind(**{f.name: _restored(record[f.name], f.type) for f in fields(kind)})
    except (KeyError, TypeError, ValueError) as error:
        raise refusal(f"the model file is damaged: a field is missing or wrong ({error})") from None


def _recovered_r_squared(record: dict[str, Any]) -> float | None:
    """Without an intercept, a file does not say whether its columns span a constant."""
    if not record["has_intercept"] or record.get("covariance") is None:
        return None
    slopes, covariance = np.array(record["coefficients"]), np.array(record["covariance"])
    return r_squared_of_slopes(slopes, covariance[:-1, :-1], record["degrees_of_freedom"])


def _digest(record: dict[str, Any]) -> str:
    """Of the values, so that layout, key order and line ends do not matter."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        missing = ~np.isfinite(value)
        return (np.where(missing, np.array(None), value) if missing.any() else value).tolist()
    return list(value) if isinstance(value, tuple) else value


def _restored(value: Any, annotation: Any) -> Any:
    if isinstance(value, dict):
        return {key: tuple(items) for key, items in value.items()}
    if not isinstance(value, list):
        return value
    if annotation == Indices:
        return np.array(value, int)
    return np.array(value, float) if Floats in (annotation, *get_args(annotation)) else tuple(value)
