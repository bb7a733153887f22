"""What the manifest keeps of the pooled scores, the performance and the record's columns."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from psgrun.output.findings import Findings
from psgrun.output.performance import Performance
from psgrun.output.record import Track
from psgrun.output.rows import Row
from psgrun.output.scores import scores_of

Stored = dict[str, Any]


def stored_findings(findings: Findings, tracks: Sequence[Track]) -> Stored:
    pooled = [
        {"model": s.model, "function": s.function, "setting": dict(s.setting), "value": s.pooled}
        for s in findings.scores
        if s.pooled is not None
    ]
    return {
        "columns": list(map(_stored, tracks)),
        "pooled": pooled,
        "performance": list(map(_stored, findings.performance)),
        "notes": list(findings.notes),
    }


def findings_from(stored: Stored | None, rows: Sequence[Row]) -> Findings:
    """A folder of format 1 has stored nothing, and so has the means over its folds alone."""
    if stored is None:
        return Findings(rows, scores_of(rows))
    pooled = {
        (one["model"], one["function"], tuple(one["setting"].items())): float(one["value"])
        for one in stored["pooled"]
    }
    return Findings(
        rows,
        [replace(s, pooled=pooled.get((s.model, s.function, s.setting))) for s in scores_of(rows)],
        [_record(Performance, one) for one in stored["performance"]],
        tuple(map(str, stored["notes"])),
    )


def tracks_from(stored: Stored) -> list[Track]:
    return [_record(Track, one) for one in stored["columns"]]


def _stored(record: Track | Performance) -> Stored:
    return asdict(record) | {"setting": dict(record.setting)}


def _record(kind: Any, stored: Stored) -> Any:
    known = {name: stored[name] for name in kind.__dataclass_fields__}
    return kind(**known | {"setting": tuple(stored["setting"].items())})
