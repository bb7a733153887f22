"""A study as one zip: a result folder that holds its own report, statement and inputs."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from psgrun.audit.pack.archive import require_free, write_archive
from psgrun.audit.pack.copy import copy_study
from psgrun.audit.report import report
from psgrun.audit.saved import SavedStudy
from psgrun.audit.verify import verify
from psgrun.common.errors import InputError
from psgrun.common.files import cannot_write
from psgrun.plan import Data, Location

_HINT = "'psgrun verify' lists the differences, and a run with --resume mends them."


def pack(folder: Location, data: Data = None, out: Location | None = None) -> Path:
    """Write a finished study into one zip, by default beside its folder, and return that path.

    `data` is needed only if the inputs have moved apart from the folder, or were in memory.
    """
    study = SavedStudy(Path(folder))
    target = Path(out) if out is not None else _beside(study.folder)
    require_free(target)
    store = study.store(data)
    faults = [*filter(None, map(study.fault_in, study.files)), *study.problems(data, store)[1]]
    if faults:
        raise InputError(f"cannot pack {study.folder}: {faults[0]}", hint=_HINT)
    try:
        with TemporaryDirectory(prefix="psgrun-") as scratch:
            top = Path(scratch, "top").resolve()
            name = copy_study(study, store, data, top)
            for difference in verify(top).differences[:1]:
                cause = difference.replace(f"{top}{os.sep}", "")
                raise InputError(f"cannot pack {study.folder}: {cause}", hint=_HINT)
            report(top)
            write_archive(top, name, target)
    except OSError as error:
        raise cannot_write(target, error) from None
    return target


def _beside(folder: Path) -> Path:
    named = folder.resolve() if folder.name in ("", "..") else folder
    return named.parent / f"{named.name}.zip"
