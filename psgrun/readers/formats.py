"""A file of any supported format, as a table."""

from pathlib import Path

import pandas as pd

from psgrun.common.errors import InputError
from psgrun.data.source import Source
from psgrun.readers.delimited import read_delimited
from psgrun.readers.table import Expected, Table

SUFFIXES = (".txt", ".tsv", ".csv", ".xlsx", ".parquet")


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def read_table(path: Path, form: Expected) -> Table:
    """A workbook or a text file."""
    try:
        if path.suffix.lower() == ".xlsx":
            from psgrun.readers.workbook import read_workbook

            return read_workbook(path, form)
        return read_delimited(path, form)
    except OSError as error:
        raise unreadable(path, error) from None


def read_parquet(path: Path) -> pd.DataFrame:
    source = Source(str(path))
    try:
        import pyarrow
    except ImportError:
        hint = "That is the extra psgrun[parquet]: pip install pyarrow"
        raise source.error("reading Parquet files needs pyarrow", hint=hint) from None
    try:
        file = path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from None
    try:
        with file:
            return pd.read_parquet(file, engine="pyarrow")
    except (pyarrow.ArrowException, OSError, ValueError, TypeError, KeyError):
        raise source.error("the file is damaged, or is not a Parquet file") from None


def unreadable(path: Path, error: OSError) -> InputError:
    return Source(str(path)).error(f"cannot be read: {(error.strerror or str(error)).lower()}")
