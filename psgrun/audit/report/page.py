"""Fill the templates. Jinja escapes all text; only our own charts go in as markup."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2

from psgrun.audit.saved import SavedStudy
from psgrun.common.errors import InputError
from psgrun.output.folder.manifest import MANIFEST, damage_reported
from psgrun.output.rows import Row
from psgrun.output.scores import by_function, readable_table, scores_of, telling_places
from psgrun.output.summary import summary_table
from psgrun.output.table import excerpt, shown
from psgrun.output.terminal import gathered, tally
from psgrun.plan import Data

SIGNATURE = '<meta name="generator" content="psgrun">'

_PAGE_ROWS, _NOTEBOOK_ROWS = 2000, 40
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
    environment.filters["shown"] = shown
    environment.globals["most_columns"] = _MOST_COLUMNS
    return environment


def notebook_html(rows: Sequence[Row]) -> str:
    return _templates().get_template("notebook.html").render(_tables(rows, _NOTEBOOK_ROWS))


def _tables(rows: Sequence[Row], most: int) -> dict[str, Any]:
    places = excerpt([not row.status.succeeded for row in rows], most)
    scores = []
    for group in by_function(scores_of(rows))[:_MOST_COLUMNS]:
        kept = telling_places(group, most)
        scores.append((group[0], readable_table([group[k] for k in kept]), len(group)))
    return {
        "tally": tally(rows),
        "count": len(rows),
        "summary": summary_table([rows[place] for place in places]),
        "failed": [not rows[place].status.succeeded for place in places],
        "scores": scores,
    }


def report_html(study: SavedStudy, data: Data) -> str:
    from psgrun.audit.report import curves, folds, losses, variables
    from psgrun.audit.report.drawing import style

    names = [f"point_{row.problem}.txt" for row in study.rows]
    if fault := next(filter(None, (study.fault_in(n) for n in names if n in study.files)), None):
        raise InputError(fault, hint="Run the study again, with --resume.")
    results = {name: study.result(name, with_vectors=False) for name in study.entries}
    groups = by_function(scores_of(study.rows))
    with style():
        charts = {
            "curves": curves.charts(study.rows, groups),
            "folds": folds.charts(groups),
            "losses": losses.charts(study, results, data),
            "variables": variables.charts(study.rows, results),
        }
    with damage_reported(study.folder / MANIFEST):
        conflicts = gathered((name, result.conflicts) for name, result in results.items())
        notes = gathered((name, result.notes) for name, result in results.items())
    path = study.statement.path
    return (
        _templates()
        .get_template("report.html")
        .render(
            _tables(study.rows, _PAGE_ROWS),
            title=path.stem if path else "Study",
            study=study,
            charts=charts,
            conflicts=conflicts,
            notes=[("", n) for n in study.notes] + [n for n in notes if n[1] not in study.notes],
            solvers=sorted({result.solver for result in results.values()} - {""}),
        )
    )
