"""A zip whose bytes depend on its files' names and contents alone."""

import hashlib
import os
import shutil
import stat
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from psgrun.common.errors import InputError
from psgrun.common.files import writing_whole

_UNIX = 3  # the zip format's number for the system that wrote an entry


def write_archive(folder: Path, top: str, target: Path) -> None:
    """All files under `folder`, in a top folder of that name."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    with writing_whole(target) as file, ZipFile(file, "w") as archive:
        for name in sorted(names):
            entry = ZipInfo(f"{top}/{name}")  # dated 1980, the format's earliest
            entry.create_system, entry.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
            entry.compress_type, entry.file_size = ZIP_DEFLATED, (folder / name).stat().st_size
            with (folder / name).open("rb") as source, archive.open(entry, "w") as packed:
                shutil.copyfileobj(source, packed)
        archive.comment = _seal(archive)


def require_free(target: Path) -> None:
    """Only a pack that is as psgrun left it may be replaced."""
    if os.path.lexists(target) and not _is_ours(target):
        message = f"{target} exists, and is not a pack as psgrun wrote it"
        raise InputError(message, hint="Move it, or give --out another file.")


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    try:
        with ZipFile(path) as archive:
            return archive.comment == _seal(archive)
    except (BadZipFile, OSError, ValueError, NotImplementedError):
        return False


def _seal(archive: ZipFile) -> bytes:
    listing = ascii([(entry.filename, entry.CRC) for entry in archive.infolist()])
    return f"psgrun pack {hashlib.sha256(listing.encode()).hexdigest()[:16]}".encode()
