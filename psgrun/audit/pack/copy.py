"""A copy of a result folder that needs nothing outside it, and names nothing there."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from psgrun.audit.pack.objects import write_given
from psgrun.audit.saved import SavedStudy
from psgrun.data.names import clean_name
from psgrun.output.folder.manifest import MANIFEST, read_manifest
from psgrun.plan import Data
from psgrun.readers.store import Store, file_digest
from psgrun.readers.workspace import is_workspace

_INPUTS = "inputs"
_TIMES = re.compile(rb"(?<=_time = )\d+\.\d+")


def copy_study(study: SavedStudy, store: Store, data: Data, top: Path) -> str:
    """Fill the new folder `top` from a store that has read the inputs. Gives the study's name."""
    (top / _INPUTS).mkdir(parents=True)
    for name in study.files:
        (top / name).write_bytes(_without_times(name, (study.folder / name).read_bytes()))
    inputs = _copy_inputs(store, data, top / _INPUTS)
    statement = _copy_statement(study, inputs, top / _INPUTS)
    workspaces = [file for file in inputs.values() if is_workspace(file) and file != statement]

    manifest = read_manifest(study.folder)
    digests = {file: file_digest(file) for file in set(inputs.values())}
    manifest["statement"]["path"] = f"{_INPUTS}/{statement.name}"
    manifest["data"] = f"{_INPUTS}/{workspaces[0].name}" if workspaces else _INPUTS
    manifest["inputs"] = {
        name: {"path": f"{_INPUTS}/{file.name}", "sha256": digests[file]}
        for name, file in sorted(inputs.items())
    }
    manifest["notes"] = [_without_folder(note, study) for note in study.notes]
    (top / MANIFEST).write_bytes(f"{json.dumps(manifest, indent=1)}\n".encode())
    return statement.stem


def _copy_inputs(store: Store, data: Data, folder: Path) -> dict[str, Path]:
    """Each object's file in the folder. A workspace is the file of several."""
    given = {clean_name(key): one for key, one in data.items()} if isinstance(data, Mapping) else {}
    copies: dict[Path, Path] = {}
    inputs = {}
    for name, path in sorted(store.inputs.items()):
        if path is None:
            inputs[name] = folder / f"{name}.txt"
            write_given(given[name], store.objects[name], inputs[name])
            continue
        if path not in copies:
            copies[path] = shutil.copyfile(path, _free_place(folder, path.name))
        inputs[name] = copies[path]
    return inputs


def _copy_statement(study: SavedStudy, inputs: Mapping[str, Path], folder: Path) -> Path:
    """The workspace that holds it with some inputs, or else a file of the text that was run."""
    path = study.statement.path or Path("study.txt")
    for name, recorded in study.inputs.items():
        if recorded.path == path and is_workspace(inputs[name]):
            return inputs[name]
    file = _free_place(folder, f"{path.stem}.txt")
    file.write_bytes(study.text.encode(errors="replace"))
    return file


def _free_place(folder: Path, name: str) -> Path:
    """Two folders may each have given a workspace or a statement of one name."""
    place = folder / name
    rivals = [file for file in folder.iterdir() if is_workspace(file) == is_workspace(place)]
    while clean_name(place.stem) in {clean_name(file.stem) for file in rivals}:
        place = place.with_stem(f"{place.stem}_")
    return place


def _without_times(name: str, content: bytes) -> bytes:
    """The times in a solution file are all that two runs differ in. Its hash leaves them out."""
    return _TIMES.sub(b"0.00", content, count=3) if name.startswith("solution_") else content


def _without_folder(note: str, study: SavedStudy) -> str:
    """A reader's note starts with its file's path, as the run was given it."""
    for name in {recorded.path.name for recorded in study.inputs.values() if recorded.path}:
        if folder := re.match(rf".*?[/\\](?={re.escape(name)}: )", note, re.DOTALL):
            return note[folder.end() :]
    return note
