"""The held-out record: each held-out row's gain at the point of its own fold."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np
import orjson
import pandas as pd

from psgrun.common.arrays import Floats, Indices
from psgrun.common.files import as_text, csv_text
from psgrun.data.dates import label_texts
from psgrun.data.timeline import Timeline
from psgrun.evaluation.pooling import Window, timeline_of
from psgrun.functions.record import UndefinedError
from psgrun.functions.scenarios import fold_of
from psgrun.output.passes import Passes
from psgrun.output.rows import Setting

_CELLS_AT_ONCE = 8000


@dataclass(frozen=True)
class Track:
    """A column of the record: one model at one setting."""

    model: str
    setting: Setting
    is_walk: bool
    has_benchmark: bool

    @property
    def heading(self) -> str:
        return " ".join([self.model, *(f"{name}={item}" for name, item in self.setting)])


@dataclass(frozen=True, eq=False)
class HeldOutRecord:
    labels: np.ndarray  # dates, or else row numbers from 1
    tracks: Sequence[Track]
    gains: Floats  # a row per label and a column per track; NaN where there is none

    @property
    def header(self) -> list[str]:
        return ["row" if self.labels.dtype.kind == "i" else "date"] + [
            track.heading for track in self.tracks
        ]

    def frame(self) -> pd.DataFrame:
        name, *headings = self.header
        return pd.DataFrame(self.gains, pd.Index(self.labels, name=name), headings, copy=True)

    def csv(self) -> Iterator[bytes]:
        """The file in pieces, since it can be far larger than the data."""
        yield csv_text([self.header]).encode()
        labels = label_texts(self.labels)
        if self.labels.dtype.kind not in "iM":
            labels = ['"' + as_text(label).replace('"', '""') + '"' for label in labels]
        count = _CELLS_AT_ONCE // len(self.tracks) + 1
        for start in range(0, len(labels), count):
            lines = _lines(self.gains[start : start + count])
            yield b"".join(map(add, map(str.encode, labels[start : start + count]), lines))

    @classmethod
    def from_csv(cls, text: str, tracks: Sequence[Track]) -> "HeldOutRecord":
        table = pd.read_csv(io.StringIO(text), index_col=0)
        labels = table.index.to_numpy()
        if table.index.name == "date":
            labels = labels.astype(str)
            if np.strings.find(labels, "-").min() == 4:
                labels = labels.astype("M8")
        return cls(labels, tracks, table.to_numpy(float))


def _lines(gains: Floats) -> list[bytes]:
    """Each row's cells, with a comma before each. Python's own formatting is far slower."""
    text = orjson.dumps(np.ascontiguousarray(gains), option=orjson.OPT_SERIALIZE_NUMPY)
    return [b",%s\n" % row for row in text[2:-2].replace(b"null", b"").split(b"],[")]


def record_of(studied: Sequence[Passes]) -> HeldOutRecord:
    studied = [passes for passes in studied if track_of(passes)]
    timeline = timeline_of([passes.windows for passes in studied])
    is_held_out = np.zeros(len(timeline), bool)
    for passes in studied:
        is_held_out[_places(passes, timeline)] = True
    lines = np.cumsum(is_held_out) - 1
    gains = np.full((np.count_nonzero(is_held_out), len(studied)), np.nan, order="F")
    for column, passes in zip(gains.T, studied, strict=True):
        places, values = gains_of(passes, timeline)
        column[lines[places]] = values
    tracks = [track for passes in studied if (track := track_of(passes))]
    return HeldOutRecord(timeline.labels(np.flatnonzero(is_held_out)), tracks, gains)


def track_of(passes: Passes) -> Track | None:
    """None if the model has none of the held-out rows' variables."""
    sources = _sources(passes)
    if any(source is None for source in sources):
        return None
    has_benchmark = fold_of(sources[0]).matrix.benchmark is not None
    return Track(passes.model, passes.setting, passes.is_walk, has_benchmark)


def gains_of(passes: Passes, timeline: Timeline) -> tuple[Indices, Floats]:
    """The places of the held-out rows, fold after fold, and the gain in each."""
    pairs = zip(passes.windows, _sources(passes), strict=True)
    gains = [_gains(window, source, timeline) for window, source in pairs]
    return _places(passes, timeline), np.concatenate(gains)


def _places(passes: Passes, timeline: Timeline) -> Indices:
    pairs = zip(passes.windows, _sources(passes), strict=True)
    return np.concatenate([window.places(source, timeline) for window, source in pairs])


def _sources(passes: Passes) -> list[Any]:
    return [problem.split and problem.split.scenarios for problem in passes.problems]


def _gains(window: Window, source: Any, timeline: Timeline) -> Floats:
    rows = fold_of(source)
    matrix, blank = rows.matrix, np.full(rows.row_count, np.nan)
    if window.point is None or matrix.faults:
        return blank
    try:
        with np.errstate(all="ignore"):
            gains = 0.0 - window.losses(source, timeline)
    except UndefinedError:
        return blank
    if matrix.missing:  # no call may have read these rows, and so refused them
        unknown = matrix.missing.flags[:, len(matrix.columns) * matrix.is_listed :]
        gains[rows.pick(unknown).any(axis=1)] = np.nan
    return gains
