"""A study for people to read: the comparison first, and the decision last."""

from collections.abc import Iterable

from psgrun.output.findings import Findings
from psgrun.output.overview import comparison
from psgrun.output.overview.choices import choices
from psgrun.output.overview.positions import positions
from psgrun.output.overview.problems import folds_in_brief, one_problem, problems_in_brief
from psgrun.output.overview.section import Section
from psgrun.result import Result

_MOST_ROWS = 40
_MOST_FOLDS = 12  # the comparison should stay on the screen
_MOST_CANDIDATES = 20
_MOST_POSITIONS = 15


def overview(findings: Findings, results: Iterable[Result]) -> list[Section]:
    """Short, however long the run was."""
    rows, by_name, with_model = findings.rows, {r.name: r for r in results}, has_models(findings)
    sections = comparison.leading(findings, with_model, _MOST_ROWS)
    if len(rows) == 1:
        sections.append(one_problem(rows[0], by_name[rows[0].problem]))
    elif sections:
        function = next((g[0].function for g in comparison.held_out_groups(findings.scores)), "")
        sections.append(folds_in_brief(rows, by_name, _MOST_FOLDS, function))
    else:
        means = comparison.other_groups(findings.scores)[:1]
        sections = [comparison.in_full(group, with_model, _MOST_ROWS) for group in means]
        sections.append(problems_in_brief(rows, by_name, _MOST_ROWS))
    sections += choices(rows, by_name, with_model, _MOST_CANDIDATES)
    return [*sections, *positions(rows, by_name, _MOST_POSITIONS)]


def has_models(findings: Findings) -> bool:
    """Whether several models have folds, so that tables must name them."""
    return len({row.model for row in findings.rows if row.fold is not None}) > 1
