"""The tables with a row per problem."""

from collections.abc import Sequence

from psgrun.common.sheet import Cell, Sheet, apart, typed
from psgrun.output.rows import Row
from psgrun.result import Result

_LEADING = ("problem", "status", "objective")
_MOST_EMPTY_CELLS = 10_000_000


def summary_table(rows: Sequence[Row]) -> Sheet:
    names = list(dict.fromkeys(name for row in rows for name in row.cycle))
    functions = list(dict.fromkeys(column for row in rows for column in row.values))
    items = [typed([row.cycle.get(name) for row in rows]) for name in names]
    cells = [
        [row.problem, str(row.status), row.objective]
        + [column[place] for column in items]
        + [row.values.get(column) for column in functions]
        for place, row in enumerate(rows)
    ]
    return Sheet([*_LEADING, *apart([*names, *functions], _LEADING)], cells)


def points_table(results: Sequence[Result]) -> Sheet:
    """A row per point and a column per variable; a row per entry if that would be mostly blank."""
    points = {
        result.name: dict(zip(result.components, result.coordinates.tolist(), strict=True))
        for result in results
        if result.coordinates is not None
    }
    variables = list(dict.fromkeys(name for point in points.values() for name in point))
    spelling = first_spellings(results)
    rows: list[list[Cell]]
    if len(points) * len(variables) - sum(map(len, points.values())) > _MOST_EMPTY_CELLS:
        rows = [
            [problem, spelling[name], value]
            for problem, point in points.items()
            for name, value in point.items()
        ]
        return Sheet(["problem", "variable", "value"], rows)
    rows = [[problem, *map(point.get, variables)] for problem, point in points.items()]
    return Sheet(["problem", *apart(map(spelling.__getitem__, variables), ["problem"])], rows)


def first_spellings(results: Sequence[Result]) -> dict[str, str]:
    """By its name in lower case, each variable as the first result that has it spells it."""
    distinct = {result.variables: result for result in results}.values()
    pairs = [pair for r in distinct for pair in zip(r.components, r.variables, strict=True)]
    return dict(reversed(pairs))
