"""Dates that must not be taken for text, for another century or for another day."""

import numpy as np
import pandas as pd
import pytest
from labelled import frame_of, gains, solved

import psgrun
from psgrun.common.errors import InputError
from psgrun.readers.matrices import given_matrix, read_matrix

# Sydney's trading hours lie across midnight in UTC.
HOURS = pd.DatetimeIndex(
    [f"2024-01-0{day} {hour}:00" for day in (2, 3, 4, 5) for hour in range(10, 16)], name="date"
).tz_localize("Australia/Sydney")


def dates_in(tmp_path, cells, name="date"):
    path = tmp_path / "matrix_m.csv"
    path.write_text(f"{name};a\n" + "".join(f"{cell};1.5\n" for cell in cells), "utf-8")
    return read_matrix(path)[0].dates


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["Nov-68", "Dec-68", "Jan-69"], ["1968-11", "1968-12", "1969-01"]),
        (["12/31/68", "1/2/69", "1/2/03"], ["1968-12-31", "1969-01-02", "2003-01-02"]),
        (["1871.09", "1871.10", "1871.11"], ["1871-09", "1871-10", "1871-11"]),
        (["Q4 2020", "Q1 2021"], ["2020-10", "2021-01"]),
        (["2020-W53", "2021-W01"], ["2020-12-28", "2021-01-04"]),
        (["2021-01-04/2021-01-10", "2021-01-11/2021-01-17"], ["2021-01-04", "2021-01-11"]),
        (["20210105 09:30:00", "20210104 16:00:00"], ["2021-01-05T09:30", "2021-01-04T16:00"]),
        (["202101050930", "202101041600"], ["2021-01-05T09:30", "2021-01-04T16:00"]),
        (["2021年3月5日", "2021年12月4日"], ["2021-03-05", "2021-12-04"]),
        (["X2021.03.05", "X2021.03.04"], ["2021-03-05", "2021-03-04"]),
    ],
)
def test_layouts(tmp_path, cells, meant):
    (times,) = dates_in(tmp_path, cells).readings
    np.testing.assert_array_equal(times, np.array(meant, "M8[s]"))


@pytest.mark.parametrize(
    ("cells", "name", "line"),
    [
        (["Today", "2021-01-04", "2021-01-03"], "day", 2),
        (["2021-0l-05", "2021-01-04", "2021-01-03"], "date", 2),
        (["01/13/2021", "2021-01-12", "2021-01-11", "2021-01-10"], "date", 3),
        (["5. März 2021", "4. März 2021"], "date", 2),
        (["15012021", "14012021"], "date", 2),
    ],
)
def test_unreadable_dates_are_refused_where_their_order_is_needed(tmp_path, cells, name, line):
    dates = dates_in(tmp_path, cells, name)
    with pytest.raises(InputError, match=f"matrix_m.csv:{line}.*is not a date"):
        dates.time_order()


@pytest.mark.parametrize("cells", [["t1", "t2"], [1, 2, 3], [2020.25, 2020.5, 2020.75]])
def test_counters_under_date_stay_undated(tmp_path, cells):
    assert dates_in(tmp_path, cells) is None


def test_a_short_year_that_may_stand_first(tmp_path):
    with pytest.raises(InputError, match=r"or year\) could be swapped"):
        dates_in(tmp_path, ["21-01-28", "21-01-29", "21-02-01"]).time_order()


def test_a_last_column_of_dates_needs_no_name(tmp_path):
    for header in ("a,b,", "a,b"):
        (tmp_path / "matrix_m.csv").write_text(f"{header}\n1,2,2021-01-05\n3,4,2021-01-04\n")
        matrix = read_matrix(tmp_path / "matrix_m.csv")[0]
        assert (matrix.columns, matrix.dates.time_order().tolist()) == (("a", "b"), [1, 0])


def test_an_index_of_years():
    table = pd.DataFrame({"a": [1.0, 2]}, pd.Index([2021, 2020], name="Year"))
    assert given_matrix(table, "matrix_m")[0].dates.time_order().tolist() == [1, 0]


@pytest.mark.parametrize("form", ["index", "column", "file"])
def test_days_are_those_of_the_local_clock(tmp_path, form):
    table = gains().set_axis(HOURS)
    table.to_csv(tmp_path / "matrix_r.csv")
    data = {"index": {"matrix_r": table}, "column": {"matrix_r": table.reset_index()}}
    study = psgrun.run(
        "for {#a; #b; #k} = WalkForward(2, 1, matrix_r, by = date)\nProblem: p#k, maximize\n"
        ' avg_g(#a)\nValue:\n L(#b)\n L_3(rows("2024-01-03", "2024-01-03", matrix_r))\n'
        "Box: == 1\nend for",
        data.get(form, tmp_path),
        jobs=1,
    )
    losses = -table.sum(axis=1)
    for result, day in zip(study, ("2024-01-04", "2024-01-05"), strict=True):
        np.testing.assert_allclose(result.vectors["vector_l"], losses.loc[day])
        np.testing.assert_allclose(result.vectors["vector_l_3"], losses.loc["2024-01-03"])


@pytest.mark.parametrize("zone", ["UTC", "America/St_Johns", None])
def test_zones_join_by_the_instant_and_plain_times_by_the_clock(zone):
    table = gains().set_axis(HOURS)
    other = table.Gold.tz_convert(zone) if zone else table.Gold.tz_localize(None)
    joined = frame_of("benchmark(matrix_b, matrix_r)", {"matrix_r": table, "matrix_b": other})
    assert joined.b.tolist() == table.Gold.tolist()


def test_the_hour_that_clocks_repeat_keeps_its_order():
    times = pd.date_range("2024-11-03 00:30", periods=6, freq="30min", tz="America/New_York")
    table = pd.DataFrame({"a": 2.0 ** np.arange(6)}, times)[::-1]
    result = solved(
        "calculate\nValue: L(returns(matrix_p))\nPoint: point_p", matrix_p=table, point_p={"a": 1}
    )
    assert result.vectors["vector_l"].tolist() == [-1] * 5
