"""What became of each problem."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from psgrun.common.sheet import Cell, Sheet
from psgrun.common.wording import counted
from psgrun.output.calls import Part
from psgrun.output.overview.section import Section, cell_text, excerpt, item_text
from psgrun.output.rows import Row
from psgrun.result import Result, Status

_SCATTERED = re.compile(r"\b(shuffle|group) ?=")  # a fold whose rows lie all over the matrix

Column = tuple[str, Sequence[Cell]]


def tally(rows: Sequence[Row]) -> str:
    counts = ", ".join(f"{n:,} {status}" for status, n in Counter(r.status for r in rows).items())
    return f"{counted(len(rows), 'problem')}: {counts}"


def one_problem(row: Row, result: Result) -> Section:
    """Its figures, one below the other."""
    figures: list[tuple[str, Cell]] = [("objective", row.objective)]
    figures += [("gap", _gap(result))] * (row.status is Status.FEASIBLE)
    figures += row.values.items()
    table = Sheet(["figure", "value"], [pair for pair in figures if pair[1] is not None])
    return Section(f"{row.problem}: {row.status}", table)


def all_problems(rows: Sequence[Row], results: Mapping[str, Result], most: int) -> Section:
    """A row per problem, with every setting and function."""
    places = _places(rows, most)
    kept = [rows[place] for place in places]
    return _section(rows, places, [*_outcomes(kept, results), *_settings(kept), *_functions(kept)])


def problems_in_brief(rows: Sequence[Row], results: Mapping[str, Result], most: int) -> Section:
    """Functions that would only repeat the objective or one number are named below the table."""
    places = _places(rows, most)
    kept = [rows[place] for place in places]
    solved = [row for row in rows if row.objective is not None]
    columns, remarks = [*_outcomes(kept, results), *_settings(kept)], []
    for name, cells in _functions(kept):
        texts = [cell_text(row.values.get(name)) for row in solved]
        if texts == [cell_text(row.objective) for row in solved]:
            remarks.append(f"objective: {name}")
        elif len(solved) > 1 and len(set(texts)) == 1:
            remarks.append(f"in each: {name} = {texts[0]}")
        else:
            columns.append((name, cells))
    return replace(_section(rows, places, columns), remark="; ".join(remarks))


def folds_in_brief(
    rows: Sequence[Row], results: Mapping[str, Result], most: int, function: str
) -> Section:
    """To follow a comparison: of all functions only its own, on the held-out rows."""
    places = _places(rows, most)
    kept, role = [rows[place] for place in places], (function, Part.HELD_OUT)
    values = [next((r.values[c] for c in r.roles if r.roles[c] == role), None) for r in kept]
    columns = [*_outcomes(kept, results), *_filled([("held-out", values)])]
    needed = len(columns) + any(row.chosen for row in kept)  # a chosen item leads the settings
    return replace(_section(rows, places, [*columns, *_settings(kept)]), needed=needed)


def _section(rows: Sequence[Row], places: Sequence[int], columns: Sequence[Column]) -> Section:
    header, cells = zip(*columns, strict=True)
    failed = [not rows[place].status.succeeded for place in places]
    table = Sheet(header, list(zip(*cells, strict=True)))
    return Section(tally(rows), table, places=places, failed=failed)


def _outcomes(rows: Sequence[Row], results: Mapping[str, Result]) -> list[Column]:
    gaps = [_gap(results[row.problem]) if row.status is Status.FEASIBLE else None for row in rows]
    columns: list[Column] = [
        ("problem", [row.problem for row in rows]),
        ("status", [str(row.status) for row in rows]),
        ("fold", list(map(_held_out, rows))),
        ("objective", [row.objective for row in rows]),
        ("gap", gaps),
    ]
    return _filled(columns)


def _settings(rows: Sequence[Row]) -> list[Column]:
    bindings = [{**row.chosen, **dict(row.setting)} for row in rows]
    names = dict.fromkeys(name for binding in bindings for name in binding)
    return [(name, [item_text(binding.get(name)) for binding in bindings]) for name in names]


def _places(rows: Sequence[Row], most: int) -> Sequence[int]:
    """A short table shows some that failed or, if none did, some that lack a proof."""
    failed = [not row.status.succeeded for row in rows]
    return excerpt(failed if any(failed) else [r.status is Status.FEASIBLE for r in rows], most)


def _gap(result: Result) -> Cell:
    return "unknown" if result.gap is None else result.gap


def _held_out(row: Row) -> str | None:
    if row.is_final and row.fit_period:
        return f"after {'row ' * row.fit_period[1].isdigit()}{row.fit_period[1]}"
    if row.fold is None:
        return None
    if not row.held_out_period or any(map(_SCATTERED.search, row.cycle.values())):
        return str(row.fold)
    first, last = row.held_out_period
    if first.isdigit():
        return f"row {first}" if first == last else f"rows {first}-{last}"
    return first if first == last else f"{first} to {last}"


def _functions(rows: Sequence[Row]) -> list[Column]:
    """The held-out ones first."""
    held_out = {c for row in rows for c, (_, part) in row.roles.items() if part is Part.HELD_OUT}
    names = dict.fromkeys(column for row in rows for column in row.values)
    ordered = sorted(names, key=lambda name: name not in held_out)
    return _filled((name, [row.values.get(name) for row in rows]) for name in ordered)


def _filled(columns: Iterable[Column]) -> list[Column]:
    return [(name, cells) for name, cells in columns if any(cell is not None for cell in cells)]


def gathered(remarks: Iterable[tuple[str, Sequence[str]]]) -> list[tuple[str, str]]:
    """From (problem, its remarks) to (which problems, a remark)."""
    problems = defaultdict(list)
    for name, texts in remarks:
        for text in dict.fromkeys(texts):
            problems[text].append(name)
    return [(_named(names), text) for text, names in problems.items()]


def _named(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"
