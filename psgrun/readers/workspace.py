"""R workspaces, in which PSG's case studies come. They are parsed as data: no R code runs."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from psgrun.common.errors import InputError, Span
from psgrun.common.wording import listed
from psgrun.data.names import clean_name
from psgrun.readers.formats import unreadable

_PROBLEM, _STATEMENT = "problem.list", "problem_statement"
_OBJECTS = ("matrix_", "pmatrix_", "point_", "vector_")


def is_workspace(path: Any) -> bool:
    return Path(path).suffix.lower() in (".rdata", ".rda") and not Path(path).is_dir()


def opened(data: Any) -> Any:
    """A workspace for its path, and anything else as it is."""
    return (
        Workspace(Path(data)) if isinstance(data, str | PathLike) and is_workspace(data) else data
    )


class Workspace:
    """The data objects in `problem.list` or beside it, each converted when it is asked for."""

    def __init__(self, path: Path) -> None:
        try:
            import rdata
        except ImportError:
            hint = 'In psgrun\'s folder, run: pip install ".[rdata]"'
            message = "an R workspace needs the extra psgrun[rdata]"
            raise InputError(message, Span(str(path)), hint) from None
        warnings.filterwarnings("ignore", module="rdata")  # what matters of them ends in an error
        self.path = path
        classes = defaultdict(lambda: _as_it_is, rdata.conversion.DEFAULT_CLASS_MAP) | _CLASSES
        self._converter = rdata.conversion.SimpleConverter(classes, default_encoding="utf-8")
        with self._reading("this is not an R workspace, or it is damaged"):
            self._top = dict(self._pairs(rdata.parser.parse_data(path.read_bytes()).object))
            problem: Any = self._top.get(_PROBLEM)
            names = dict(self._pairs(problem.attributes)).get("names") if problem else None
            members = zip(self._convert(names), problem.value, strict=True) if names else ()
            self._members = {clean_name(name): member for name, member in members}
        everything = self._top | self._members
        self._objects = {name: one for name, one in everything.items() if name.startswith(_OBJECTS)}

    def statement(self) -> str:
        if _STATEMENT not in self._members:
            message = f"the workspace has no {_PROBLEM} with a {_STATEMENT}"
            hint = f"It holds {listed(self._top)}." if self._top else ""
            raise InputError(message, Span(str(self.path)), hint)
        with self._reading(f"its {_STATEMENT} is not text"):
            return "\n".join(np.ravel(self._convert(self._members[_STATEMENT])).tolist()) + "\n"

    def scalars(self) -> dict[str, Any]:
        """The list's other members of one value, which PSG puts into the statement."""
        found = {}
        for name, member in self._members.items():
            is_one = isinstance(member.value, list | np.ndarray) and len(member.value) == 1
            if is_one and not name.startswith((*_OBJECTS, "problem_")):
                with self._reading(f"its {name} cannot be read"):
                    found[name] = np.ravel(self._convert(member))[0]
        return found

    def __getitem__(self, name: str) -> Any:
        member = self._objects[name]
        with self._reading(f"its {name} is not a {name.partition('_')[0]} of numbers with names"):
            return _in_python(self._convert(member), is_matrix="matrix_" in name[:8])

    def __iter__(self) -> Iterator[str]:
        return iter(self._objects)

    def _convert(self, member: Any) -> Any:
        return self._converter.convert(member)

    def _pairs(self, pairs: Any) -> Iterator[tuple[str, Any]]:
        """R keeps a workspace's objects, and an object's attributes, as a linked list."""
        while pairs is not None and pairs.value is not None:
            yield clean_name(self._convert(pairs.tag)), pairs.value[0]
            pairs = pairs.value[1]

    @contextmanager
    def _reading(self, fault: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the parser raises whatever a broken file leads it to
            if isinstance(error, OSError) and error.errno:
                raise unreadable(self.path, error) from None
            raise InputError(fault, Span(str(self.path))) from error


def _in_python(value: Any, is_matrix: bool) -> Any:
    if isinstance(value, pd.DataFrame | tuple):
        return value
    if not hasattr(value, "dims"):  # it has no names
        if is_matrix:
            raise ValueError("no column names")
        return np.ma.filled(np.ma.asarray(value, float), np.nan)
    if is_matrix:
        columns = value.coords[value.dims[-1]].to_numpy().tolist()
        has_rows = value.ndim == 2 and value.dims[0] in value.coords
        index = value.coords[value.dims[0]].to_numpy() if has_rows else None
        if not all(isinstance(name, str) for name in columns):
            raise ValueError("no column names")
        return pd.DataFrame(np.atleast_2d(value.to_numpy()), index, columns)
    return value.squeeze().to_pandas() if value.size > 1 else value.to_series()


def _as_it_is(value: Any, _: Any) -> Any:
    return value


def _sparse(value: Any, _: Any) -> tuple[list[str], Any]:
    """From the package Matrix, by columns or as triplets."""
    entries = (value.x, value.i, value.p) if hasattr(value, "p") else (value.x, (value.i, value.j))
    return value.Dimnames[1].tolist(), sparse.csc_array(entries, shape=tuple(value.Dim)).tocsr()


def _times(seconds: Any, attributes: Any) -> pd.DatetimeIndex:
    zone = np.ravel(attributes.get("tzone", ""))[0] or "UTC"
    return pd.to_datetime(np.asarray(seconds), unit="s", utc=True).tz_convert(str(zone))


_CLASSES = {
    "dgCMatrix": _sparse,
    "dgTMatrix": _sparse,
    "ts": _as_it_is,
    "Date": lambda days, _: pd.to_datetime(np.asarray(days), unit="D"),
    "POSIXct": _times,
}
