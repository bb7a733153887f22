"""A study as plain text, short however long the run was."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from psgrun.output.rows import Row
from psgrun.output.scores import by_function, readable_table, scores_of, telling_places
from psgrun.output.summary import summary_table
from psgrun.output.table import Sheet, excerpt, shown
from psgrun.result import Result

_MOST_ROWS = 40
_MOST_COLUMNS = 24
_MOST_FUNCTIONS = 6
_GAP = "  "


def study_text(rows: Sequence[Row], width: int | None = None) -> str:
    """The summary and the cross-validation's scores. Tables wider than `width` come in parts."""
    places = excerpt([not row.status.succeeded for row in rows], _MOST_ROWS)
    parts = [_table_text(summary_table([rows[place] for place in places]), places, width)]
    if len(places) < len(rows) or not all(row.status.succeeded for row in rows):
        parts.append(tally(rows))
    groups = by_function(scores_of(rows))
    several_models = len({group[0].model for group in groups}) > 1
    budget = 2 * _MOST_ROWS
    for number, group in enumerate(groups):
        if number == _MOST_FUNCTIONS or budget <= 0:
            parts.append(f"... and {len(groups) - number} more functions")
            break
        title = f"Mean over the folds of {group[0].function}"
        title += f", for {group[0].model}" if several_models else ""
        places = telling_places(group, _MOST_ROWS)
        budget -= len(places)
        table = readable_table([group[place] for place in places])
        parts.append(f"{title}\n{_table_text(table, places, None)}")
    return "\n\n".join(parts)


def point_text(result: Result) -> str:
    """The point of a study's only problem, which is then what the user came for."""
    assert result.coordinates is not None
    values = result.coordinates.tolist()
    places = excerpt([value != 0 for value in values], _MOST_ROWS)
    table = Sheet(["variable", "value"], [[result.variables[k], values[k]] for k in places])
    return _table_text(table, places, None)


def tally(rows: Sequence[Row]) -> str:
    counts = ", ".join(f"{n:,} {status}" for status, n in Counter(r.status for r in rows).items())
    return f"{len(rows):,} problem{'s' * (len(rows) != 1)}: {counts}"


def _table_text(table: Sheet, places: Sequence[int], width: int | None) -> str:
    columns = []
    for number, heading in enumerate(table.header[:_MOST_COLUMNS]):
        cells = [row[number] for row in table.rows]
        texts = [heading, *map(shown, cells)]
        align = str.ljust if any(isinstance(cell, str) for cell in cells) else str.rjust
        columns.append([align(text, max(map(len, texts))) for text in texts])
    blocks = [[columns[0]]]
    for column in columns[1:]:
        used = sum(len(other[0]) + len(_GAP) for other in blocks[-1])
        if width and len(blocks[-1]) > 1 and used + len(column[0]) > width:
            blocks.append([columns[0]])
        blocks[-1].append(column)
    text = "\n\n".join(_block_text(block, places) for block in blocks)
    hidden = len(table.header) - len(columns)
    return f"{text}\n... and {hidden:,} more columns" if hidden else text


def _block_text(columns: list[list[str]], places: Sequence[int]) -> str:
    heading, *rows = (_GAP.join(cells).rstrip() for cells in zip(*columns, strict=True))
    lines = [heading]
    for place, before, row in zip(places, [-1, *places], rows, strict=False):
        if place > before + 1:
            lines.append(f"... {place - before - 1:,} more")
        lines.append(row)
    return "\n".join(lines)


def gathered(remarks: Iterable[tuple[str, Sequence[str]]]) -> list[tuple[str, str]]:
    """From (problem, its remarks) to (which problems, a remark)."""
    problems = defaultdict(list)
    for name, texts in remarks:
        for text in dict.fromkeys(texts):
            problems[text].append(name)
    return [(_named(names), text) for text, names in problems.items()]


def _named(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"
