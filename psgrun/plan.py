"""A statement that has been checked against its data, and is ready to run."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psgrun.checking import check_statement
from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError
from psgrun.language import read_statement
from psgrun.problem import Problem
from psgrun.readers.store import Store

Location = str | os.PathLike[str]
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

    @property
    def notes(self) -> tuple[str, ...]:
        """What reading the data found worth saying. Each problem has notes of its own."""
        return tuple(dict.fromkeys(self.store.notes))

    @property
    def input_files(self) -> list[Path]:
        return [path for path in (self.file, *self.store.inputs.values()) if path]


def check(statement: Location, data: Data = None) -> Plan:
    """Read and check a statement and all its data, solving nothing. Faults raise InputError."""
    started = time.perf_counter()
    text, file = _text_and_file(statement)
    store = Store(data, file.parent if file else None)
    with one_thread():
        problems = check_statement(text, str(file or UNNAMED), store)
    data_folder = Path(data) if isinstance(data, str | os.PathLike) else None
    return Plan(text, file, data_folder, store, problems, time.perf_counter() - started)


def _text_and_file(statement: Location) -> tuple[str, Path | None]:
    if isinstance(statement, os.PathLike):
        return read_statement(Path(statement)), Path(statement)
    if not isinstance(statement, str):
        raise InputError(f"a statement is text or a Path, not {type(statement).__name__}")
    if "\n" not in statement and (statement.endswith(".txt") or os.path.isfile(statement)):
        raise InputError(
            "a str is taken as the statement's text, but this one looks like a file's name",
            hint=f"To run the file, pass Path({statement!r}).",
        )
    return statement, None
