"""What `Tune:` chose, and from which scores."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from psgrun.common.sheet import Cell, Sheet
from psgrun.common.wording import counted
from psgrun.output.overview.section import (
    Section,
    beside,
    excerpt,
    item_text,
    setting_text,
    variant_columns,
)
from psgrun.output.rows import Row
from psgrun.result import Result

_MOST_TABLES = 3


def choices(
    rows: Sequence[Row], results: Mapping[str, Result], with_model: bool, most: int
) -> Iterator[Section]:
    if in_folds := [row for row in rows if row.chosen and row.fold is not None]:
        yield _counts(in_folds, with_model, most)
    tuned = [results[row.problem] for row in rows if row.fold is None]
    tuned = [result for result in tuned if result.trials]
    if len(tuned) <= _MOST_TABLES:
        yield from (_scores(result, most) for result in tuned)
    else:
        yield _winners(tuned, most)


def winner(result: Result) -> int | None:
    """The place of the chosen candidate."""
    chosen = (k for k, trial in enumerate(result.trials) if trial.items == result.chosen)
    return next(chosen, None)


def _scores(result: Result, most: int) -> Section:
    trials, best = result.trials, winner(result)
    near = range(max(best - 2, 0), min(best + 3, len(trials))) if best is not None else ()
    places = sorted({*excerpt([trial.failed > 0 for trial in trials], most), *near})
    rows: list[list[Cell]] = []
    for place in places:
        trial = trials[place]
        verdict = f"out: {counted(trial.failed, 'fold')} failed" if trial.failed else None
        items = map(item_text, trial.items.values())
        rows.append([*items, trial.score, "chosen" if place == best else verdict])
    names = list(trials[0].items)
    choice = setting_text(tuple(result.chosen.items())) or "nothing"
    table = Sheet([*names, "score", ""], rows)
    return Section(f"Chosen for {result.name}: {choice}", table, places=places, keys=len(names))


def _winners(results: Sequence[Result], most: int) -> Section:
    places = excerpt([not result.chosen for result in results], most)
    rows: list[list[Cell]] = [
        [r.name, setting_text(tuple(r.chosen.items())), None if k is None else r.trials[k].score]
        for r in (results[place] for place in places)
        for k in [winner(r)]
    ]
    return Section("Chosen", Sheet(["problem", "choice", "score"], rows), places=places)


def _counts(rows: Sequence[Row], with_model: bool, most: int) -> Section:
    """How steady the choice is from fold to fold."""
    counts: dict[tuple[object, ...], tuple[Row, Counter[str]]] = {}
    for row in rows:
        counter = counts.setdefault((row.model, row.setting), (row, Counter()))[1]
        counter[setting_text(tuple(row.chosen.items()))] += 1
    lines = [(row, pair) for row, counter in counts.values() for pair in counter.most_common()]
    places = excerpt([False] * len(lines), most)
    keys = variant_columns([lines[place][0] for place in places], with_model)
    table = beside(keys, ["choice", "folds"], [lines[place][1] for place in places])
    return Section("Chosen in the folds", table, places=places, keys=len(keys.header))
