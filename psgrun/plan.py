"""A statement that has been checked against its data, and is ready to run."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from psgrun.checking import check_statement
from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError
from psgrun.data.names import clean_name
from psgrun.language import read_statement
from psgrun.language.parameters import with_values
from psgrun.problem import Problem
from psgrun.readers.store import Store
from psgrun.readers.workspace import Workspace, is_workspace, opened

Location = str | os.PathLike[str]
Statement = Location | Sequence[str]
Data = Location | Mapping[str, Any] | None

UNNAMED = "<statement>"  # stands for the file in messages about a statement given as text


@dataclass(frozen=True, eq=False)
class Plan:
    text: str
    file: Path | None  # None: the statement was given as text
    data_folder: Path | None
    store: Store
    problems: tuple[Problem, ...]
    seconds: float  # spent on reading and checking
    suits: tuple[str | None, ...] = ()  # the choice of solver that it is set to, once checked

    @property
    def notes(self) -> tuple[str, ...]:
        """What reading the data found worth saying. Each problem has notes of its own."""
        return tuple(dict.fromkeys(self.store.notes))

    @property
    def input_files(self) -> list[Path]:
        return [path for path in (self.file, *self.store.inputs.values()) if path]


def check(statement: Statement, data: Data = None) -> Plan:
    """Read and check a statement and all its data, solving nothing. Faults raise InputError."""
    started = time.perf_counter()
    file = Path(statement) if isinstance(statement, os.PathLike) else None
    given = opened(data)
    text, home = (
        text_and_home(file, given) if file else (_filled_in(_typed(statement), given), None)
    )
    store = Store(given, home)
    with one_thread():
        problems = check_statement(text, str(file or UNNAMED), store)
    data_folder = Path(data) if isinstance(data, str | os.PathLike) else None
    return Plan(text, file, data_folder, store, problems, time.perf_counter() - started)


def text_and_home(file: Path, data: Data = None) -> tuple[str, Path | Workspace]:
    """The statement in a file, and where its own data are."""
    if not is_workspace(file):
        return _filled_in(read_statement(file), data, file), file.parent
    workspace = Workspace(file)
    text = _filled_in(workspace.statement(), data, file)
    return with_values(text, str(file), workspace.scalars()), workspace


def _filled_in(text: str, data: Data, file: Path | None = None) -> str:
    data = opened(data)
    data = data.scalars() if isinstance(data, Workspace) else data
    given = {clean_name(key): one for key, one in data.items()} if isinstance(data, Mapping) else {}
    values = {name: value for name, value in given.items() if name.startswith("parameter_")}
    return with_values(text, str(file or UNNAMED), values)


def _typed(statement: Any) -> str:
    is_lines = isinstance(statement, list | tuple | np.ndarray)
    if is_lines and all(isinstance(line, str) for line in statement):
        return "".join(line.rstrip("\r\n") + "\n" for line in statement)
    if not isinstance(statement, str):
        raise InputError(
            f"a statement is text, a list of lines or a Path, not {type(statement).__name__}"
        )
    if "\n" not in statement and (statement.endswith(".txt") or os.path.isfile(statement)):
        raise InputError(
            "a str is taken as the statement's text, but this one looks like a file's name",
            hint=f"To run the file, pass Path({statement!r}).",
        )
    return statement
