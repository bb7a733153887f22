"""study.json: what was run, on what, and what came of it."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from psgrun.common.errors import InputError, Span
from psgrun.common.versions import versions
from psgrun.data.fold import Fold
from psgrun.functions.scenarios import folds_in
from psgrun.output.folder.entry import Entry
from psgrun.plan import Plan
from psgrun.problem import Problem

FORMAT = "psgrun study"
# 2: the inputs are read with their labels. Readers pass over keys that they do not know, and
# check whatever files are listed, so either may be added without a new version.
FORMAT_VERSION = 2

MANIFEST = "study.json"
JOURNAL = ".psgrun.journal"  # the entries of a run that has not ended, one a line
SUMMARY, POINTS, HELD_OUT, REPORT = "summary.csv", "points.csv", "held_out.csv", "report.html"

Manifest = dict[str, Any]

as_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


class NewerFormatError(InputError):
    """The folder was written by a later release."""


def manifest_text(
    plan: Plan, folder: Path, entries: Sequence[Entry], tables: Mapping[str, str], held_out: Any
) -> str:
    """`tables` holds the digests of the files that belong to no one problem."""
    home = folder.resolve()
    head = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "versions": versions(plan.problems[0].settings.solver),
        "statement": {
            "path": _relative(plan.file, home),
            "sha256": text_digest(plan.text),
            "text": plan.text,
        },
        "data": _relative(plan.data_folder, home),
        "inputs": {
            name: {"path": _relative(path, home), "sha256": plan.store.digest(name)}
            for name, path in sorted(plan.store.inputs.items())
        },
        "notes": plan.notes,
        "folds": fold_rows(plan.problems),
        "held_out": held_out,
        "files": tables,
    }
    # A problem a line: json's indenting encoder is far slower than its plain one.
    opening = json.dumps(head, indent=1).removesuffix("\n}")
    problems = ",\n  ".join(map(as_json, entries))
    return f'{opening},\n "problems": [\n  {problems}\n ]\n}}\n'


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _relative(path: Path | None, home: Path) -> str | None:
    if path is None:
        return None
    # A file that is a link keeps its own name, by which the statement knows it.
    place = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return Path(os.path.relpath(place, home) if place.drive == home.drive else place).as_posix()


def fold_rows(problems: Sequence[Problem]) -> dict[str, str]:
    """The rows of each part of a matrix that the problems use, counted from 1: "1-7,15-19"."""
    rows = {}
    for problem in problems:
        for call in problem.calls:
            for fold in folds_in(call):
                if fold.label not in rows and fold.label != fold.matrix.name:
                    spans = (f"{a + 1}-{b}" if b > a + 1 else str(b) for a, b in _runs(fold))
                    rows[fold.label] = ",".join(spans)
    return rows


def _runs(fold: Fold) -> Sequence[Sequence[int]]:
    """The fold's runs in file order, found at the cost of the fold or of the rest, if smaller."""
    if fold.order is None:
        return fold.runs
    total = fold.matrix.row_count
    edges = np.ravel(fold.runs)
    inverted = 2 * fold.row_count > total
    parts = np.r_[0, edges, total] if inverted else edges
    rows = np.concatenate([fold.order[start:stop] for start, stop in parts.reshape(-1, 2)])
    edges = np.setxor1d(rows, rows + 1, assume_unique=True)
    return (np.setxor1d(edges, [0, total]) if inverted else edges).reshape(-1, 2).tolist()


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        if (folder / JOURNAL).exists():
            hint = "Run the same command again with --resume to finish it."
            raise InputError(f"the run into {folder} has not ended", hint=hint) from None
        raise InputError(f"{folder} holds no study: there is no {path}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    with damage_reported(path):
        manifest = json.loads(content)
        check_format(manifest, path)
    return manifest


def check_format(head: Mapping[str, Any], path: Path) -> None:
    if head["format"] != FORMAT:
        raise ValueError(f"its format is not '{FORMAT}'")
    if head["format_version"] > FORMAT_VERSION:
        raise NewerFormatError(
            f"this has format version {head['format_version']}, and psgrun "
            f"{versions()['psgrun']} reads up to version {FORMAT_VERSION}",
            Span(str(path)),
            "Install a later psgrun.",
        )


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    """For code that takes a manifest apart, and would trip over a missing or mistyped field."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"this is damaged, or not psgrun's: {cause}", Span(str(path))) from None
