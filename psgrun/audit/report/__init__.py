"""report.html: one page, which needs no other file and no network."""

from pathlib import Path

from psgrun.audit.report.page import SIGNATURE, report_html
from psgrun.audit.saved import SavedStudy
from psgrun.common.errors import InputError
from psgrun.common.files import write_whole
from psgrun.output.folder.manifest import REPORT
from psgrun.plan import Data, Location


def report(folder: Location, data: Data = None) -> Path:
    """Write a finished study's report into its folder, and return the page's path.

    Only the held-out losses need the inputs; `data` says where they are, as for `verify`.
    """
    study = SavedStudy(Path(folder))
    path = study.folder / REPORT
    if path.is_file() and SIGNATURE.encode() not in path.read_bytes():
        raise InputError(f"{path} was not written by psgrun", hint="Move it, and try again.")
    write_whole(path, report_html(study, data))
    return path
