"""The models and settings of a study, side by side."""

from collections import defaultdict
from collections.abc import Sequence

from psgrun.common.sheet import Cell, Sheet
from psgrun.output.calls import Part
from psgrun.output.findings import Findings
from psgrun.output.overview.section import Section, beside, excerpt, variant_columns
from psgrun.output.performance import FIGURES
from psgrun.output.scores import Score, comparisons

_DIGITS = 5
_POOLED = "pooled: on all held-out rows together; the other figures are over the folds"


def leading(findings: Findings, with_model: bool, most: int) -> list[Section]:
    """The one comparison, the performance of walks, and the other held-out functions."""
    groups = held_out_groups(findings.scores)
    sections = [in_full(group, with_model, most) for group in groups[:1]]
    if any(line.mean is not None for line in findings.performance):
        sections.append(_performance(findings, with_model, most))
    if groups[1:]:
        sections.append(_in_brief(groups[1:], with_model, most))
    return sections


def held_out_groups(scores: Sequence[Score]) -> list[list[Score]]:
    """A group per held-out function. The one that compares the most comes first."""
    return sorted(comparisons(scores), key=lambda group: -len(group))


def other_groups(scores: Sequence[Score]) -> list[list[Score]]:
    """Likewise for the other functions, but those that never change, like a budget."""
    groups = defaultdict(list)
    for score in scores:
        if Part.HELD_OUT not in score.values and _is_telling(score):
            groups[score.function].append(score)
    return list(groups.values())


def _is_telling(score: Score) -> bool:
    mean, error = score.estimate(Part.OTHER)
    return Part.IN_SAMPLE in score.values or (error or 0.0) > 1e-7 * abs(mean or 0.0)


def in_full(group: Sequence[Score], with_model: bool, most: int) -> Section:
    """One function, with a row per model and setting."""
    places = _telling_places(group, most)
    scores = [group[place] for place in places]
    is_held_out = Part.HELD_OUT in group[0].values
    part = Part.HELD_OUT if is_held_out else next(iter(group[0].values))
    estimates = [score.estimate(part) for score in scores]
    columns: dict[str, Sequence[Cell]] = {
        "pooled": [score.pooled for score in scores],
        "fold mean": [mean for mean, _ in estimates],
        "std. error": [error for _, error in estimates],
        "in-sample": [s.estimate(Part.IN_SAMPLE)[0] if is_held_out else None for s in scores],
        "folds": [score.folds for score in scores],
        "failed": [score.failed or None for score in scores],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) != {None}}
    keys = variant_columns(scores, with_model)
    where = {Part.HELD_OUT: "Held-out", Part.IN_SAMPLE: "In-sample", Part.OTHER: "The folds'"}[part]
    return Section(
        f"{where} {group[0].function}",
        beside(keys, list(columns), list(zip(*columns.values(), strict=True))),
        remark=_POOLED if "pooled" in columns else "",
        places=places,
        keys=len(keys.header),
        digits=_DIGITS,
        failed=[score.failed > 0 for score in scores],
    )


def _in_brief(groups: Sequence[Sequence[Score]], with_model: bool, most: int) -> Section:
    """Several held-out functions in one table, by their pooled values alone."""
    pooled = [{score.place: score.pooled for score in group} for group in groups]
    variants = sorted({s.place: s for g in groups for s in g}.values(), key=lambda s: s.place)
    places = excerpt([False] * len(variants), most)
    keys = variant_columns([variants[place] for place in places], with_model)
    rows = [[values.get(variants[place].place) for values in pooled] for place in places]
    table = beside(keys, [group[0].function for group in groups], rows)
    title = "Other held-out values, pooled"
    if len(groups) > len(variants):  # the longer side goes down the page
        names = [" ".join(map(str, filter(None, row))) for row in keys.rows]
        cells = zip((group[0].function for group in groups), *rows, strict=True)
        return Section(title, Sheet(["function", *names], list(cells)), digits=_DIGITS)
    return Section(title, table, places=places, keys=len(keys.header), digits=_DIGITS)


def _performance(findings: Findings, with_model: bool, most: int) -> Section:
    lines = findings.performance
    places = _with_extremes([line.sharpe for line in lines], [n.mean is None for n in lines], most)
    kept = [lines[place] for place in places]
    keys = variant_columns(kept, with_model)
    rows = [[getattr(line, figure) for figure in FIGURES] for line in kept]
    units = {"year" if line.per_year else "row" for line in lines if line.mean is not None}
    unit = units.pop() if len(units) == 1 else "year if dated"
    return Section(
        "Performance out of sample",
        beside(keys, FIGURES, rows),
        remark=f"mean, volatility and sharpe are per {unit}, and turnover per rebalancing",
        places=places,
        keys=len(keys.header),
        digits=_DIGITS,
    )


def _telling_places(group: Sequence[Score], most: int) -> Sequence[int]:
    values = [s.estimate(Part.HELD_OUT)[0] if s.pooled is None else s.pooled for s in group]
    return _with_extremes(values, [score.failed > 0 for score in group], most)


def _with_extremes(values: Sequence[float | None], failed: Sequence[bool], most: int) -> list[int]:
    """The rows of a short table. The best is among them, be it the least or the greatest."""
    ranked = sorted((value, place) for place, value in enumerate(values) if value is not None)
    return sorted({*excerpt(failed, most), *(place for _, place in ranked[:1] + ranked[-1:])})
