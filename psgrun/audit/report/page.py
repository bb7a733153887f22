"""Fill the templates. Jinja escapes all text; only our own charts go in as markup."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import jinja2

from psgrun.audit.findings import saved_findings, saved_record
from psgrun.audit.saved import SavedStudy
from psgrun.common.errors import InputError
from psgrun.output.findings import Findings
from psgrun.output.folder.manifest import HELD_OUT, MANIFEST, damage_reported
from psgrun.output.overview import comparison, has_models
from psgrun.output.overview.choices import choices
from psgrun.output.overview.positions import positions
from psgrun.output.overview.problems import all_problems, gathered, one_problem, tally
from psgrun.output.overview.section import Section, cell_text
from psgrun.plan import Data
from psgrun.result import Result

if TYPE_CHECKING:
    from psgrun.audit.report.drawing import Chart

SIGNATURE = '<meta name="generator" content="psgrun">'

_MOST_ROWS, _MOST_POSITIONS = 2000, 15
_MOST_COLUMNS = 60


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = cell_text
    environment.globals["most_columns"] = _MOST_COLUMNS
    return environment


def notebook_html(sections: Sequence[Section]) -> str:
    return _templates().get_template("notebook.html").render(sections=sections)


def report_html(study: SavedStudy, data: Data) -> str:
    names = [HELD_OUT, *(f"point_{row.problem}.txt" for row in study.rows)]
    if fault := next(filter(None, (study.fault_in(n) for n in names if n in study.files)), None):
        raise InputError(fault, hint="Run the study again, with --resume.")
    results = {name: study.result(name, with_vectors=False) for name in study.entries}
    findings = saved_findings(study)
    with damage_reported(study.folder / MANIFEST):
        conflicts = gathered((name, result.conflicts) for name, result in results.items())
        notes = gathered((name, result.notes) for name, result in results.items())
    general = [*findings.notes, *study.notes]
    path = study.statement.path
    return (
        _templates()
        .get_template("report.html")
        .render(
            _tables(findings, results),
            title=path.stem if path else "Study",
            tally=tally(study.rows),
            study=study,
            charts=_charts(study, findings, results, data),
            conflicts=conflicts,
            notes=[("", note) for note in general] + [n for n in notes if n[1] not in general],
            solvers=sorted({result.solver for result in results.values()} - {""}),
        )
    )


def _tables(findings: Findings, results: Mapping[str, Result]) -> dict[str, list[Section]]:
    rows, scores, with_model = findings.rows, findings.scores, has_models(findings)

    others = comparison.held_out_groups(scores)[1:] + comparison.other_groups(scores)
    return {
        "comparison": comparison.leading(findings, with_model, _MOST_ROWS),
        "decision": [
            *(one_problem(row, results[row.problem]) for row in rows if len(rows) == 1),
            *choices(rows, results, with_model, _MOST_ROWS),
            *positions(rows, results, _MOST_POSITIONS),
        ],
        "summary": [
            all_problems(rows, results, _MOST_ROWS),
            *(comparison.in_full(g, with_model, _MOST_ROWS) for g in others[:_MOST_COLUMNS]),
        ],
    }


def _charts(
    study: SavedStudy, findings: Findings, results: Mapping[str, Result], data: Data
) -> dict[str, list["Chart"]]:
    """By heading. Matplotlib is slow to import, and a notebook's view does without it."""
    from psgrun.audit.report import curves, drawing, folds, frontiers, history, losses, variables

    rows, scores, record = findings.rows, findings.scores, saved_record(study)
    with drawing.style():
        return {
            "Over time": history.gain_charts(record) + history.weight_charts(rows, results),
            "Across settings": [
                *curves.tuning_charts(rows, results),
                *frontiers.charts(rows, scores, record),
                *curves.validation_charts(scores),
            ],
            "In-sample against held-out, by fold": folds.charts(scores),
            "Held-out loss distribution": losses.charts(study, results, data),
            "Variables": variables.charts(rows, results),
        }
