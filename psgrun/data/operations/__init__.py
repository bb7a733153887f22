"""The matrix operations: a record for each, from which the checker and the reference read."""

from psgrun.data.operations import columns, joins, prices, rows, tables
from psgrun.data.operations.record import Argument, Operation, Whole
from psgrun.data.splits import SPLIT_OPTIONS
from psgrun.language.limits import BLOCK_COPIES, SET_MEMBERS


def _fold_numbers(name: str) -> tuple[Whole, Whole]:
    return Whole(f"the fold of {name}", most=1), Whole(f"the number of folds of {name}")


RECORDS = (
    Operation(
        "returns(M)",
        "each price over the one before, less 1, in time order, under the later date; the "
        f"benchmark too. A price is carried forward for at most {prices.CARRIED_ROWS} rows; later "
        "cells are missing, and the next price gives the whole move",
        prices.returns,
    ),
    Operation(
        "benchmark(y, M)",
        "M with its column y as scenario_benchmark",
        columns.benchmark,
        (Argument.COLUMN,),
    ),
    Operation(
        "benchmark(B, M)",
        "M with the benchmark of the matrix B, or else B's only variable, as its benchmark, on the "
        "dates that both have. Undated rows pair in order",
        joins.benchmark,
        (Argument.MATRIX,),
    ),
    Operation("columns(a, b, M)", "only those variables", columns.columns, (Argument.COLUMNS,)),
    Operation("intercept(M)", "M with a column of ones named intercept", columns.intercept),
    Operation(
        "dummies(c, M)",
        "the text column c as a 0/1 variable c_level for each level but the first in sorted order. "
        "Levels come from the whole file",
        columns.dummies,
        (Argument.LABEL,),
    ),
    Operation(
        "ones(M)",
        "one row, with 1 for each variable of M but an added intercept: a budget, or a penalty's "
        "weights",
        tables.ones,
    ),
    Operation(
        "groups(c, M)",
        "from a table with a row per variable (its name, and its group in column c), a labelled "
        "row per group with 1 for its members",
        tables.groups,
        (Argument.LABEL,),
    ),
    Operation("complete(M)", "the rows with no missing cell", rows.complete),
    Operation(
        "listed(M)",
        "M, where a missing cell means 'not on the market': a variable that is missing in a row "
        "that a problem optimizes over leaves that problem",
        columns.listed,
    ),
    Operation("by_date(M)", "the rows in time order, equal dates in file order", rows.by_date),
    Operation(
        "rows(first, last, M)",
        "those rows, from 1, both included",
        rows.numbered,
        (Whole("the first row"), Whole("the last row", least=0)),
    ),
    Operation(
        'rows("2021-01-01", "2021-12-31", M)',
        "the rows between two dates, both included",
        rows.dated,
        (Argument.DATE, Argument.DATE),
    ),
    Operation(
        "takein(k, N, M)", "part k of N", rows.takein, _fold_numbers("takein"), SPLIT_OPTIONS
    ),
    Operation(
        "cutout(k, N, M)",
        "all rows but part k of N",
        rows.cutout,
        _fold_numbers("cutout"),
        SPLIT_OPTIONS,
    ),
    Operation(
        "cut(N, M)",
        "the function set of all N parts",
        rows.takein,
        (Whole("the number of folds of cut", limit=SET_MEMBERS),),
        SPLIT_OPTIONS,
    ),
    Operation(
        "block(N, M)",
        "N copies of M along a diagonal; the variables end in _1, and those of copy k in _k",
        tables.block,
        (Whole("the number of copies", limit=BLOCK_COPIES),),
    ),
)

# A name has several records if its first argument may be of several kinds.
OPERATIONS = {
    record.name: tuple(other for other in RECORDS if other.name == record.name)
    for record in RECORDS
}
