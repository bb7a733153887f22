import sys
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from tables import read_in_full

from psgrun.common.errors import InputError
from psgrun.readers.matrices import read_matrix
from psgrun.readers.points import read_point, read_vector


@pytest.fixture
def workbook(tmp_path):
    def save(name="matrix_a.xlsx", **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / name)
        return tmp_path / name

    return save


def test_a_sheet_as_people_lay_it_out(workbook):
    rows = [
        [None, "Monthly returns"],
        [],
        [None, "Date", "S&P 500", 2021, "scenario_benchmark"],
        [None, date(2021, 1, 31), 0.1, "1.5%", 1],
        [],
        [None, date(2021, 2, 28), -3, 2, 2],
    ]
    matrix, notes = read_matrix(workbook(notes=[["Read me"]], data=rows, old=[["a"], [1]]))
    assert matrix.columns == ("s&p 500", "2021")
    assert matrix.values.tolist() == [[0.1, 0.015], [-3, 2]]
    assert matrix.labels["date"].tolist() == ["2021-01-31", "2021-02-28"]
    assert "read sheet 'data', and not 'notes', 'old'" in notes[0]


def test_the_sheet_named_after_the_object_wins(workbook):
    matrix, _ = read_matrix(workbook(first=[["a"], [1]], Matrix_A=[["b"], [2]]))
    assert matrix.columns == ("b",)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (["#N/A", "#N/A"], "'a' holds '#N/A'"),
        (["=1+1", "=2+2"], "never calculated"),
        ([1], "'b' is empty"),
        ([1, date(2021, 1, 2)], "'b' holds '2021-01-02'"),
        ([1, 2, 3], "long"),
    ],
)
def test_bad_rows_of_a_sheet_are_never_skipped(workbook, row, words):
    with pytest.raises(InputError, match=r"xlsx:4: error: .*" + words):
        read_in_full(workbook(data=[["a", "b"], [1, 2], [], row, [3, 4]]))


@pytest.mark.parametrize(
    ("rows", "place"),
    [
        ([["name", "a"], ["x", 1], ["=A2", 2]], ":3: error: column 'name'"),
        ([["date", "a"], ["2021-01-01", 1], ["=A2+1", 2]], ":3: error: column 'date'"),
        ([["a", "=A1"], [1, 2]], ":1: error: column 2"),
    ],
)
def test_an_uncalculated_formula_is_no_label_and_no_name(workbook, rows, place):
    with pytest.raises(InputError, match=f"{place} holds a formula that was never calculated"):
        read_matrix(workbook(data=rows))


def test_a_title_may_be_an_uncalculated_formula(workbook):
    matrix, _ = read_matrix(workbook(data=[["=TODAY()"], [], ["a", "b"], [1, 2]]))
    assert matrix.values.tolist() == [[1, 2]]


def test_a_stray_cell_far_off_is_refused_before_it_is_allocated(workbook):
    book = openpyxl.load_workbook(path := workbook(data=[["a"], [1]]))
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        read_matrix(path)


def test_points_vectors_and_pmatrices_in_sheets(workbook):
    point = read_point(workbook(s=[["component_name", "value"], [7203, 1], ["B", "-inf"]]))
    assert (point.components, point.values.tolist()) == (("7203", "b"), [1, -np.inf])
    assert read_vector(workbook(s=[["id", "value"], [2, 5], [1, 6]])).values.tolist() == [5, 6]
    matrix, _ = read_matrix(workbook("pmatrix_a.xlsx", s=[list("abcd"), [2, 4, 0.5]]))
    assert matrix.values.toarray().tolist() == [[0, 0, 0, 0], [0, 0, 0, 0.5]]


def test_damaged_files(workbook, refusal):
    whole = workbook(data=[["a"], [1]]).read_bytes()
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2]):
        assert "not an Excel workbook" in refusal(content, "matrix_a.xlsx")
    assert "not UTF-8" in refusal(whole, "matrix_a.csv")
    with pytest.raises(InputError, match="workbook is empty"):
        read_matrix(workbook(data=[]))


def test_parquet(tmp_path, refusal):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"A": [0.1, 0], "name": ["x", "y"], "b": [1, 2]}, index=[5, 9])
    frame.to_parquet(path := tmp_path / "matrix_a.parquet")
    matrix, _ = read_matrix(path)
    assert (matrix.columns, matrix.values.tolist()) == (("a", "b"), [[0.1, 1], [0, 2]])
    assert sparse.issparse(read_matrix(path, "pmatrix_a")[0].values)
    frame.assign(b=[1, None]).to_parquet(path)
    with pytest.raises(InputError, match="parquet: error: row 2: column 'b'"):
        read_in_full(path)
    pd.Series({"X": 1.5}, name="weight").to_frame().to_parquet(path)
    assert read_point(path).components == ("x",)
    assert "not a Parquet file" in refusal("a,b\n1,2\n", "matrix_a.parquet")


def test_parquet_without_its_extra(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in refusal("", "matrix_a.parquet")


PMATRIX = "id a b scenario_benchmark\n3 3 -1.5\n1 2 2\n1 4 7\n2 1 2\n"


@pytest.mark.parametrize(
    "text",
    [
        PMATRIX,
        PMATRIX.replace(" ", "\t").replace("\n", "\r\n"),
        PMATRIX.replace(" ", ";").replace(".", ","),
        PMATRIX.replace(" ", "\t", 3),
        PMATRIX.replace(" ", "\t").replace("\t", " ", 3),
        "Sparse returns, 2021\n\n" + PMATRIX.replace(" ", ",").replace("\n", ",\n\n"),
    ],
)
def test_a_pmatrix_stays_sparse(saved, text):
    matrix, _ = read_matrix(saved(text, "pmatrix_a.txt"))
    assert isinstance(matrix.values, sparse.csr_array)
    assert matrix.columns == ("a", "b")
    assert matrix.values.toarray().tolist() == [[2, 0], [0, 0], [0, -1.5]]
    assert matrix.benchmark.tolist() == [7, 0, 0]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("0 1 5", "indices start at 1"),
        ("1 0 5", "indices start at 1"),
        ("-1 1 5", "not a whole number"),
        ("1.5 1 5", "not a whole number"),
        ("1 3 5", "past the header's last column"),
        ("1000000000000 1 5", "limit of 10,000,000 rows"),
        ("1 1 5", "given twice"),
        ("2 1", "short"),
        ("2 1 nan", "not a number"),
    ],
)
def test_bad_entries(refusal, entry, words):
    message = refusal(f"a b\n1 1 2\n{entry}\n", "pmatrix_a.txt")
    assert "pmatrix_a.txt:3: error" in message and words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a b\n", "no 'row column value' lines"),
        ("1 1 2\n", "no header"),
        ("row column value\n1 1 2\n", "no header"),
        ("a b\nx y 2\n1 1 2\n", ":2: error"),
        ("a b\nkg (m)\n1 1 2\n", ":2: error"),
        ("a b\n1\n1 1 2\n", ":2: error"),
        ("a scenario_probability\n1 1 1\n2 2 -1\n", "row 2: column 'scenario_probability'"),
    ],
)
def test_bad_pmatrices(refusal, text, words):
    assert words in refusal(text, "pmatrix_a.txt")
