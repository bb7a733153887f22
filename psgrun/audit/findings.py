"""A saved study's pooled scores and held-out record: as stored, and against their recomputation."""

from collections.abc import Iterator, Sequence

import numpy as np

from psgrun.audit.agreement import figures_agree
from psgrun.audit.saved import SavedStudy
from psgrun.data.dates import label_texts
from psgrun.functions.scenarios import fold_of
from psgrun.output.findings import Findings
from psgrun.output.folder.findings import findings_from, tracks_from
from psgrun.output.folder.manifest import HELD_OUT, MANIFEST, damage_reported
from psgrun.output.performance import FIGURES
from psgrun.output.record import HeldOutRecord
from psgrun.output.tabulation import Tabulation
from psgrun.problem import Problem


def saved_findings(study: SavedStudy) -> Findings:
    with damage_reported(study.folder / MANIFEST):
        return findings_from(study.held_out, study.rows)


def saved_record(study: SavedStudy) -> HeldOutRecord | None:
    """None for a study without one. The file must be as it was written."""
    if study.held_out is None or HELD_OUT not in study.files or study.fault_in(HELD_OUT):
        return None
    with damage_reported(study.folder / MANIFEST):
        tracks = tracks_from(study.held_out)
    with damage_reported(study.folder / HELD_OUT):
        return HeldOutRecord.from_csv(study.read(HELD_OUT), tracks)


def record_differences(
    study: SavedStudy, problems: Sequence[Problem], found: Tabulation
) -> Iterator[str]:
    if study.held_out is None:
        return
    true, stored = found.record, saved_record(study)
    size = _size(problems, true)
    if stored is None:
        if true.tracks and HELD_OUT not in study.files:
            yield f"{study.folder / MANIFEST}: does not list {HELD_OUT}"
    elif label_texts(stored.labels) != label_texts(true.labels):
        yield f"{study.folder / HELD_OUT}: its rows are not those that the statement holds out"
    elif not figures_agree(stored.gains, true.gains, size):
        yield f"{study.folder / HELD_OUT}: its gains are not those at the folds' points"
    ours, theirs = _figures(found.findings), _figures(saved_findings(study))
    for what in ours:
        if not figures_agree(theirs[what], ours[what], size):
            yield f"{study.folder / MANIFEST}: its {what} are not those at the folds' points"


def _size(problems: Sequence[Problem], record: HeldOutRecord) -> float:
    """Of the largest gain or benchmark. Its rounding is all that a perfect fit leaves."""
    sources = (p.split.scenarios for p in problems if p.split and p.split.scenarios)
    matrices = {fold_of(source).matrix for source in sources}
    arrays = [record.gains, *(m.benchmark for m in matrices if m.benchmark is not None)]
    return max(np.abs(array[np.isfinite(array)]).max(initial=0) for array in arrays)


def _figures(findings: Findings) -> dict[str, np.ndarray]:
    lines = [[getattr(line, figure) for figure in FIGURES] for line in findings.performance]
    return {
        "pooled values": np.array([score.pooled for score in findings.scores], float),
        "figures of performance": np.array(lines, float),
    }
