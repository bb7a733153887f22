"""Dates, missing cells, truth values, and the layouts of files as they are published."""

import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from labelled import assert_same, frame_of, gains
from statements import refusal as refused
from tables import read_in_full

from psgrun.common.errors import InputError
from psgrun.readers import delimited
from psgrun.readers.matrices import read_matrix
from psgrun.readers.points import read_vector

DAYS = pd.to_datetime(["2021-05-31", "2021-02-01", "2020-12-13"])
MONTHS = pd.to_datetime(["2021-05-01", "2021-02-01", "2020-12-01"])
TIMES = DAYS + pd.Timedelta("15:30:00")


def table_of(dates, name="date"):
    return f"{name};a\n" + "".join(f"{date};{k}\n" for k, date in enumerate(dates, 1))


@pytest.mark.parametrize(
    ("layout", "dates"),
    [
        *(
            (f, DAYS)
            for f in ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y")
        ),
        *((f, DAYS) for f in ("%b %d, %Y", "%d %B %Y", "%d-%b-%y", "%Y-%m-%d 00:00:00-05:00")),
        *((f, MONTHS) for f in ("%Y%m", "%Y-%m", "%m/%Y", "%b %Y", "%b-%y", "%YM%m", "%Y%b")),
        *((f, TIMES) for f in ("%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p")),
    ],
)
@pytest.mark.parametrize("name", ["Date", ""])
def test_dates_in_any_layout(saved, layout, dates, name):
    folder = saved(table_of(dates.strftime(layout), name)).parent
    assert_same(frame_of("by_date(matrix_a)", folder), pd.DataFrame({"a": [3, 2, 1]}, dates[::-1]))


@pytest.mark.parametrize(
    "index",
    [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.to_period("D"), DAYS.date, DAYS.astype(str)],
)
def test_an_index_or_a_column_of_a_frame_gives_dates(index):
    frame = pd.DataFrame({"a": [1, 2, 3]}, index)
    for given in (frame, frame.reset_index()):
        assert list(frame_of("matrix_a", {"matrix_a": given}).index) == list(DAYS)


@pytest.mark.parametrize("counts", [(44347, 44228, 44178), (1622419200, 1612137600, 1607817600)])
def test_days_and_seconds_as_spreadsheets_and_unix_count_them(saved, counts):
    assert list(frame_of("matrix_a", saved(table_of(counts)).parent).index) == list(DAYS)


def test_day_and_month_are_told_apart_by_the_order(saved):
    folder = saved(table_of(["11/01/2021", "12/01/2021", "01/02/2021"])).parent
    assert frame_of("matrix_a", folder).index.month.tolist() == [1, 1, 2]


def test_a_doubt_is_refused_only_where_it_matters(saved):
    folder = saved(table_of(["01/03/2021", "01/02/2021", "01/01/2021"])).parent
    assert frame_of("by_date(matrix_a)", folder).a.tolist() == [3, 2, 1]
    text = 'minimize\n avg(rows("2021-01-01", "2021-01-31", matrix_a))'
    assert ":2: error: column 'date' holds '01/03/2021', where day" in str(refused(text, folder))


def test_a_bad_date_is_refused_where_time_counts(saved):
    folder = saved(table_of(["2021-01-03", "2021-01-32", "2021-01-01"])).parent
    assert frame_of("matrix_a", folder).a.tolist() == [1, 2, 3]
    assert ":3: error: column 'date'" in str(refused("minimize\n cdar_dev(0.9, matrix_a)", folder))


@pytest.mark.parametrize("mark", ["", "NA", "N/A", "#N/A", "NaN", "?", "."])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_missing_cells_in_any_place(saved, monkeypatch, mark, separator):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 500)
    table = gains(300).mask(np.random.default_rng(0).random((300, 3)) < 0.1)
    table.iloc[:150, 2] = table.iloc[0] = np.nan
    folder = saved(table.to_csv(sep=separator, na_rep=mark)).parent
    assert_same(frame_of("matrix_a", folder), table)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Missing data are -99.99 or -999.\na,b\n-99.99,1\n2,-999\n", 2),
        ("date,a\n2021-01-01,-9999\n2021-01-02,-9999\n2021-01-03,-500\n", 2),
        ("date,a\n2021-01-01,-99.99\n2021-01-02,-99.99\n2021-01-03,-500\n", 0),
        ("date,a\n2021-01-01,-999\n2021-01-02,1\n", 0),
        ("Losses below -9990\na,b\n-999,1\n-999,2\n", 0),
        ("a,b\n-9999,1\n-9999,2\n", 0),
    ],
)
def test_missing_codes(saved, text, count):
    assert frame_of("matrix_a", saved(text).parent).isna().sum(axis=None) == count


def test_a_column_that_is_set_aside_may_hold_anything(saved):
    folder = saved("a,Vol.,ID\n1,1.5M,0.5\n2,,0.25\n3,7,1\n").parent
    assert frame_of("columns(a, matrix_a)", folder).a.tolist() == [1, 2, 3]
    assert "'1.5M'" in str(refused("minimize\n avg(complete(matrix_a))", folder))
    assert read_in_full(folder / "matrix_a.txt", labels=["vol.", "id"])[0].columns == ("a",)


def test_truth_values_are_numbers_but_not_among_words(saved):
    matrix, _ = read_in_full(saved("rownames,name,a,b\n1,TRUE,TRUE,false\n2,IBM,FALSE,True\n"))
    assert (matrix.columns, matrix.values.tolist()) == (("a", "b"), [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("spy,ID\n0.1,0.2\n", ":2: error: column 'id' holds fractions"),
        ("a\n1%\n0\n-2.5\n3%\n4%\n", ":4: error: column 'a' holds -2.5 without the %"),
        ("equity bond\nstocks notes\n1 2\n", "either could be the header"),
        ("Equity Bond\nStocks Notes\n1 2\n", "either could be the header"),
        ("Price,Close,Open\nTicker,A,A\nDate,,\n2024-01-02,1,2\n", "several fields"),
        ("Price,Close,Close,Open,Open\nTicker,A,B,A,B\n2024-01-02,1,2,3,4\n", "several fields"),
        ("a,b\n1,2\n\n3,x\n5,6\n", ":4: error: column 'b' holds 'x'"),
        ("name,a,b\nx,1,2\n\ny,3\nz,5,6\n", "short"),
    ],
)
def test_slips_in_files(refusal, text, words):
    assert words in refusal(text)


ROWS = "2024-01-02,1,2\n2024-01-03,3,4\n"
LAYOUTS = {
    "footer": f"date,a,b\n{ROWS}\nCopyright 2024 Nobody\n",
    "footer that starts with a year": f"date,a,b\n{ROWS}\n2024 figures are provisional\n",
    "second table of years": f"date,a,b\n{ROWS}\nyear,2020,2021\nmean,5,6\n",
    "footer below names": "name,a,b\nx,1,2\ny,3,4\n,,\nSource: nobody,,\n",
    "r with decimal commas": "a;b\n1;1,0;2\n2;3,0;4\n",
    "padded footer": f"date,a,b\n{ROWS},,\nSource: nobody,,\n",
    "second table": f"Monthly\n\n,a,b\n{ROWS}\n Annual \n,a,b\n2022,5,6\n2023,7,8\n2024,9,0\n",
    "wider table": f"date,a,b\n{ROWS}\nyear,a,b,c\n2022,5,6,7\n2023,7,8,9\n2024,9,0,1\n",
    "footer with spaces": "a b\n1 2\n3 4\n\nCopyright 2024 by Nobody\n",
    "yfinance": f"Price,Close,Close\nTicker,a,b\nDate,,\n{ROWS}",
    "yfinance by ticker": f"Ticker,a,b\nPrice,Close,Close\nDate,,\n{ROWS}",
    "yfinance without the index's name": f"Price,Close,Close\nTicker,a,b\n{ROWS}",
    "yfinance without the field": f"Ticker,a,b\nDate,,\n{ROWS}",
    "pandas": f",Close,Close\n,a,b\nDate,,\n{ROWS}",
    "r": "a b\n1 1 2\n2 3 4\n",
    "r with names": "a\tb\nMazda RX4\t1\t2\nValiant\t3\t4\n",
    "r with dates": "a b\n2024-01-02 1 2\n2024-01-03 3 4\n",
    "r with quoted text": '"a","b","c"\n"4",1,2,"x"\n"7",3,4,"y"\n',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_layouts_give_the_clean_matrix_and_a_note(saved, layout):
    matrix, notes = read_in_full(saved(LAYOUTS[layout]))
    assert (matrix.columns, matrix.values.tolist()) == (("a", "b"), [[1, 2], [3, 4]])
    assert notes and bool(matrix.dates) == ("2024-01" in LAYOUTS[layout])


@pytest.mark.parametrize("size", range(300, 340, 3))
def test_a_footer_is_found_wherever_a_block_ends(saved, monkeypatch, size):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", size)
    matrix, notes = read_in_full(
        saved("a,b\n" + "1,2\n" * 180 + "\n\nYearly\na,b\n" + "3,4\n" * 99)
    )
    assert matrix.row_count == 180 and "line 184" in notes[0]


def test_a_vector_needs_no_header(tmp_path):
    np.savetxt(path := tmp_path / "vector_a.txt", [0.1, 2, -3])
    assert read_vector(path).values.tolist() == [0.1, 2, -3]


def test_foreign_tables_and_levels_of_names():
    arrow = pytest.importorskip("pyarrow")
    one_level = gains().set_axis(pd.MultiIndex.from_arrays([gains().columns]), axis=1)
    one_field = pd.concat({"Close": gains()}, axis=1)
    for given in (one_level, one_field, arrow.Table.from_pandas(gains().reset_index())):
        assert_same(frame_of("matrix_a", {"matrix_a": given}), gains())


def workbook_bytes(rows, style=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if style:
        book.active["A3"].number_format = style
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_workbook_has_truths_blanks_and_a_footer(saved):
    rows = [["a", "b"], [True, None], [False, 2], [], ["Source: nobody"], ["x", "y", "z"]]
    folder = saved(workbook_bytes(rows), "matrix_a.xlsx").parent
    assert_same(frame_of("matrix_a", folder), pd.DataFrame({"a": [1, 0], "b": [np.nan, 2]}))


@pytest.mark.parametrize("asks", [True, False])
def test_a_formula_saved_as_0_is_refused_if_the_workbook_asks_to_be_recalculated(tmp_path, asks):
    given = zipfile.ZipFile(io.BytesIO(workbook_bytes([["a"], [1], ["=A2-1"]])))
    with zipfile.ZipFile(path := tmp_path / "matrix_a.xlsx", "w") as archive:
        for name in given.namelist():
            xml = given.read(name).replace(b"<v />", b"<v>0</v>").replace(b"<v></v>", b"<v>0</v>")
            archive.writestr(name, xml if asks else xml.replace(b'fullCalcOnLoad="1"', b""))
    if asks:
        with pytest.raises(InputError, match=r":3: error: .* never calculated"):
            read_matrix(path)
    else:
        assert read_matrix(path)[0].values.tolist() == [[1], [0]]


@pytest.mark.parametrize(("value", "style"), [(2e9, "[h]:mm"), (-1e15, "mm-dd-yy")])
def test_a_cell_that_the_workbook_library_cannot_take(refusal, value, style):
    content = workbook_bytes([["a", "b"], [1, 4], [value, 5]], style)
    assert "matrix_a.xlsx" in refusal(content, "matrix_a.xlsx")


PUBLIC = Path(__file__).parents[3] / "shared" / "reference" / "files"


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public files are not here")
def test_public_files_are_read_as_pandas_reads_them(tmp_path):
    def found(file, operand="matrix_a"):
        (tmp_path / "matrix_a.csv").write_bytes((PUBLIC / file).read_bytes())
        return frame_of(operand, tmp_path)

    managers = pd.read_csv(PUBLIC / "managers.csv", index_col=0, parse_dates=True)
    assert_same(found("managers.csv"), managers)
    french = pd.read_csv(PUBLIC / "french-factors.csv", skiprows=3, nrows=1125, index_col=0)
    french.index = pd.to_datetime(french.index.astype(str), format="%Y%m")
    assert_same(found("french-factors.csv"), french)
    index = pd.read_csv(
        PUBLIC / "investing-index.csv", index_col=0, parse_dates=True, thousands=","
    )
    expected = index[["Price"]].sort_index().pct_change()[1:]
    assert_same(found("investing-index.csv", "returns(columns(price, matrix_a))"), expected)
    insurance = pd.get_dummies(pd.read_csv(PUBLIC / "insurance.csv"), drop_first=True)
    operand = "dummies(region, dummies(smoker, dummies(sex, matrix_a)))"
    assert_same(found("insurance.csv", operand), insurance)
    stackloss = pd.read_csv(PUBLIC / "rdatasets-stackloss.csv", index_col=0)
    assert_same(found("rdatasets-stackloss.csv"), stackloss)


def test_missing_codes_in_single_precision():
    table = gains()
    table.iloc[[3, 5], 0] = -99.99
    assert len(frame_of("complete(matrix_r)", {"matrix_r": table.astype("f4")})) == len(table) - 2


def test_one_cell_of_three_without_its_percent_sign(tmp_path):
    (tmp_path / "matrix_m.csv").write_text("a,b\n1%,2\n-2.5,4\n3%,0\n")
    assert "without the %" in str(read_matrix(tmp_path / "matrix_m.csv")[0].faults["a"])
