"""The points that a study hands in, by their largest positions."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from psgrun.common.sheet import Sheet
from psgrun.common.wording import counted
from psgrun.output.overview.section import Section
from psgrun.output.rows import Row
from psgrun.output.summary import first_spellings
from psgrun.result import Result, Status

_MOST_POINTS = 8
_CONTRIBUTIONS = "vector_risk_contributions"


def positions(rows: Sequence[Row], results: Mapping[str, Result], most: int) -> Iterator[Section]:
    """The final passes of the walks, and the problems outside any split if they are few."""
    found = [r for r in rows if r.fold is None and r.own_point and results[r.problem].variables]
    if finals := [results[row.problem] for row in found if row.is_final]:
        ends = {row.fit_period[1] for row in found if row.is_final and row.fit_period}
        end = ends.pop() if len(ends) == 1 else ""
        when = f", fitted up to {'row ' * end.isdigit()}{end}" if end else ""
        yield _section(f"The position to take{when}", finals, most)
    wanted = (r for r in found if len(rows) == 1 or r.status is not Status.CALCULATED)
    others = [results[row.problem] for row in wanted if not row.is_final]
    if 0 < len(others) <= _MOST_POINTS:
        yield _section("The point" + "s" * (len(others) > 1), others, most)


def _section(title: str, results: Sequence[Result], most: int) -> Section:
    points = results[:_MOST_POINTS]
    table = pd.DataFrame({r.name: pd.Series(r.coordinates, r.components) for r in points})
    sizes = table.abs().max(axis=1).sort_values(ascending=False, kind="stable")
    names = sizes.index if len(sizes) <= most else sizes.index[sizes > 0][:most]
    for name, values in points[0].vectors.items() if len(points) == 1 else ():
        if name.startswith(_CONTRIBUTIONS):
            table[name.removeprefix("vector_")] = pd.Series(values, points[0].components)
    kept, spelling = table.loc[names], first_spellings(points)
    cells = kept.astype(object).where(kept.notna(), None).to_numpy().tolist()
    rows = [[spelling[name], *own] for name, own in zip(names, cells, strict=True)]
    remarks = []
    if left := len(sizes) - len(names):
        zeros = int((sizes == 0).sum())
        how_many = "all" if zeros == left else f"{zeros:,} of them"
        remarks.append(f"and {counted(left, 'more variable')}" + f", {how_many} 0" * bool(zeros))
    if len(points) < len(results):
        remarks.append(f"and {counted(len(results) - len(points), 'more point')}")
    header = ["variable", *table.columns]
    if len(points) > len(rows) > 0:  # the longer side goes down the page
        header, *rows = map(list, zip(["problem", *table.columns], *rows, strict=True))
    return Section(title, Sheet(header, rows), "; ".join(remarks))
