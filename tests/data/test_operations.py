"""Each matrix operation against the same step in pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled import assert_same, frame_of, gains, prices
from scipy import sparse
from statements import check, refusal

from psgrun.data.operations import RECORDS
from psgrun.functions.reference import describe, listing, page


def refused(operand, data):
    return str(refusal(f"calculate\nValue: avg({operand})", data))


@given(st.lists(st.booleans(), min_size=48, max_size=48), st.integers(0, 15), st.randoms())
@settings(max_examples=40, deadline=None, derandomize=True)
def test_returns_carry_a_price_for_five_rows_in_time_order(gaps, pause, random):
    table = prices()
    table.iloc[:, :2] = table.iloc[:, :2].mask(np.reshape(gaps, (24, 2)))
    table.iloc[10 : 10 + pause, 2] = np.nan
    expected = (table.ffill(limit=5) / table.ffill().shift() - 1)[1:]
    shuffled = table.iloc[random.sample(range(24), 24)]
    assert_same(frame_of("returns(matrix_p)", {"matrix_p": shuffled}), expected)


def test_returns_of_the_benchmark_and_of_consecutive_rows():
    table = prices()
    expected = table.pct_change()[1:].rename(columns={"Gold": "b"})
    assert_same(frame_of("returns(benchmark(gold, matrix_p))", {"matrix_p": table}), expected)
    found = frame_of("returns(takein(2, 2, matrix_p))", {"matrix_p": table})
    assert_same(found, table.pct_change()[13:])


def test_what_returns_refuses():
    table = prices()
    assert "taken those of" in refused("returns(cutout(2, 3, matrix_p))", {"matrix_p": table})
    twice = pd.concat([table, table[3:4]])
    assert "row 25: the date 2024-01-04 occurs" in refused("returns(matrix_p)", {"matrix_p": twice})
    table.iloc[4, 1] = 0
    assert "row 20: column 'bond' holds 0" in refused(
        "returns(matrix_p)", {"matrix_p": table[::-1]}
    )
    found = frame_of("columns(gold, returns(matrix_p))", {"matrix_p": table})
    assert_same(found, table[["Gold"]].pct_change()[1:])


@pytest.mark.parametrize("rows", ["matrix_r", "rows(1, 23, matrix_r)"])
def test_a_benchmark_is_joined_by_date(rows):
    table, index = gains().drop(gains().index[5]), gains(30, 1).Gold.drop(gains().index[9])[::-1]
    found = frame_of(f"benchmark(matrix_i, {rows})", {"matrix_r": table, "matrix_i": index})
    assert_same(found, table.join(index.rename("b"), how="inner"))


def test_a_benchmark_without_dates_pairs_in_order():
    data = {"matrix_r": gains(), "matrix_i": (["i"], np.arange(24.0))}
    assert_same(frame_of("benchmark(matrix_i, matrix_r)", data), gains().assign(b=range(24)))
    assert "has 24 and rows(1,5,matrix_r) has 5" in refused(
        "benchmark(matrix_i, rows(1, 5, matrix_r))", data
    )
    assert "not one variable but 3" in refused("benchmark(matrix_r, matrix_r)", data)


def test_a_missing_benchmark_is_found_in_its_own_table():
    index = gains().Gold[::-1].copy()
    index.iloc[2] = np.nan
    message = refused("benchmark(matrix_i, matrix_r)", {"matrix_r": gains(), "matrix_i": index})
    assert message.startswith("matrix_i: error: row 3: column 'gold'")


@pytest.mark.parametrize(
    "split", ["cutout(2, 4, {})", "takein(3, 4, {}, shuffle = 1)", "rows(3, 17, {})"]
)
def test_operations_on_a_split_keep_to_its_rows(split):
    table = gains().sample(frac=1, random_state=0)
    table.iloc[[1, 8, 9, 20], 1] = np.nan
    data, rows = {"matrix_r": table}, split.format("matrix_r")
    part = frame_of(rows, data)
    assert_same(frame_of(f"complete({rows})", data), part.dropna())
    assert_same(frame_of(f"by_date({rows})", data), part.sort_index())
    assert_same(
        frame_of(f"takein(1, 1, by_date(complete({rows})))", data), part.dropna().sort_index()
    )
    found = frame_of(f"intercept(columns(gold, equity, {rows}))", data)
    assert_same(found, part[["Gold", "Equity"]].assign(intercept=1))
    found = frame_of(f'rows("2024-01-08", "2024-01-24", {rows})', data)
    assert_same(found, part[(part.index >= "2024-01-08") & (part.index <= "2024-01-24")])


def test_a_last_date_stands_for_its_whole_day():
    table = gains().set_axis(pd.date_range("2024-01-01 06:00", periods=24, freq="8h"))
    found = frame_of('rows("2024-01-02", "2024-01-03", matrix_r)', {"matrix_r": table})
    assert_same(found, table["2024-01-02":"2024-01-03"])
    assert "has no dates" in refused('rows("2024", "2024", matrix_r)', {"matrix_r": (["a"], [1])})
    assert "year first" in refused('rows("01/02/2024", "2024", matrix_r)', {"matrix_r": table})


def test_dummies_take_their_levels_from_the_whole_file():
    table = gains(6).assign(Desk=["West", "East", "North", "West", None, "West"])
    expected = pd.get_dummies(table, drop_first=True, dtype=float)
    expected.iloc[4, 3:] = np.nan
    assert_same(frame_of("dummies(desk, matrix_r)", {"matrix_r": table}), expected)
    table.iloc[1, 0] = np.nan
    found = frame_of("dummies(desk, rows(1, 3, complete(matrix_r)))", {"matrix_r": table})
    assert_same(found, expected.iloc[[0, 2, 3]])
    numbers = gains(4).assign(n=[10, 9, 2, 9])
    assert list(frame_of("dummies(n, matrix_r)", {"matrix_r": numbers}))[3:] == ["n_9", "n_10"]


def test_ones_leave_out_an_added_intercept_and_read_no_rows():
    found = frame_of("ones(intercept(matrix_r))", {"matrix_r": gains().assign(Bond=np.nan)})
    assert found.to_dict("records") == [{"Equity": 1, "Bond": 1, "Gold": 1}]


@pytest.mark.parametrize("in_file", [False, True])
def test_groups_give_a_labelled_row_each(in_file, tmp_path):
    table = pd.DataFrame({"Sector": ["Tech", "Oil", "tech"]}, ["AAPL", "XOM", "MSFT"])
    table.to_csv(tmp_path / "matrix_s.csv", index_label="ticker")
    found = frame_of("groups(sector, matrix_s)", tmp_path if in_file else {"matrix_s": table})
    assert_same(found, pd.DataFrame([[1, 0, 1], [0, 1, 0]], ["Tech", "Oil"], table.index))


def test_a_sparse_matrix_takes_the_same_operations():
    cells = np.array([[1.0, 0, 2], [0, 3, 4]])
    data = {"matrix_a": (["x", "y", "z"], sparse.csr_array(cells))}
    found = frame_of("intercept(benchmark(y, matrix_a))", data)
    assert found.to_numpy().tolist() == [[1, 2, 1, 0], [0, 4, 1, 3]]


def test_all_folds_share_one_result_of_an_operation():
    text = "for {#a} = CrossValidation(4, matrix_r)\ncalculate\nValue: avg(intercept(#a))"
    problems = check(text, {"matrix_r": gains()})
    assert len({id(p.values[0].arguments[0].source.matrix) for p in problems}) == 1


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.usage)
def test_each_record_is_listed_described_and_documented(record):
    assert all(record.usage in text for text in (listing(), describe(record.name), page()))
