import numpy as np
import pytest
from statements import check

from psgrun.common.errors import InputError
from psgrun.readers import delimited
from psgrun.readers.matrices import read_matrix

VALUES = [[0.015, -2.0], [3.0, 1234.5], [-0.25, 0.0]]
TABS = "a\tb\n0.015\t-2\n3\t1234.5\n-0.25\t0\n"
COMMAS, SPACES = TABS.replace("\t", ","), TABS.replace("\t", " ")
GERMAN = TABS.replace("\t", ";").replace(".", ",")

FORMS = {
    "tabs": TABS,
    "commas": COMMAS,
    "spaces": SPACES,
    "bars": TABS.replace("\t", "|"),
    "semicolons": TABS.replace("\t", ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": TABS.replace(".", ","),
    "spaces and decimal commas": SPACES.replace(".", ","),
    "quoted decimal commas": 'a,b\n"0,015",-2\n3,"1234,5"\n"-0,25",0\n',
    "runs of tabs": "a\t\tb\n0.015\t-2\n3\t\t1234.5\n-0.25\t\t\t0\n",
    "runs of tabs below": "a\tb\n0.015\t-2\n3\t\t1234.5\n-0.25\t0\n",
    "tabs and spaces": "a\tb\n0.015 -2\n3\t1234.5\n  -0.25 \t 0\n",
    "tabs above spaces": "a\tb\n" + SPACES[4:],
    "spaces above tabs": "a b\n" + TABS[4:],
    "indented": "".join(f"\t{line}\n" for line in TABS.splitlines()),
    "bom": "\ufeff" + COMMAS,
    "crlf": TABS.replace("\n", "\r\n"),
    "cr": COMMAS.replace("\n", "\r"),
    "double spacing": COMMAS.replace("\n", "\r\r\n"),
    "no last line end": TABS[:-1],
    "quotes": '"a","b"\n"0.015","-2"\n"3", "1234.5"\n"-0.25" ,"0"\n',
    "padding": COMMAS.replace(",", "  ,  ").replace("\n", " \n "),
    "trailing separators": GERMAN.replace("\n", ";;\n"),
    "trailing tab below": "a\tb\n" + TABS[4:].replace("\n", "\t\n"),
    "trailing comma above": "a,b,\n" + COMMAS[4:],
    "blank rows": "\n\na,b\n\n0.015,-2\n,\n3,1234.5\n   \n-0.25,0\n,,,\n\n",
    "title": "Monthly returns\n" + TABS,
    "title of two words": "Monthly returns\n" + SPACES,
    "title with a year": "Returns 2021\n" + SPACES,
    "title with a comma": "Returns, monthly\n" + COMMAS,
    "title with commas over tabs": "Returns, 2020, 2021; net\n" + TABS,
    "title with a comma over spaces": "Returns, monthly\n" + SPACES,
    "title with a semicolon": "Returns; monthly\n" + COMMAS,
    "title with brackets": "Returns (monthly, net)\n" + COMMAS,
    "title beside a year": "Returns,2021\n" + COMMAS,
    "padded title": "Returns;\n;\n" + GERMAN,
    "year as title": "2021\n" + COMMAS,
    "export details": "Exported,2024-01-31\nRows,3\n\n" + COMMAS,
    "separator line": "sep=;\n" + GERMAN,
    "comment": "# made by hand, 3 rows\n" + SPACES,
    "capitals": TABS.upper(),
    "percent": "a\tb\n1.5%\t-200%\n300 %\t1234.5\n-25%\t0\n",
    "percent with commas": "a;b\n1,5%;-2\n3;1234,5\n-25 %;0\n",
    "unicode minus": TABS.replace("-", "\u2212"),
    "accountant": 'a,b\n$0.015,($2.00)\n$3,"$1,234.50"\n0.25-,0\n',
    "thousands points": "a;b\n0,015;-2\n3;1.234,5 €\n-0,25;0\n",
    "thousands spaces": "a;b\n0,015;-2\n3;1\u202f234,5\n-0,25;0\n",
    "thousands apostrophes": "a;b\n0.015;-2\n3;1'234.5\n-0.25;0\n",
    "fortran": "a b\n1.5D-2 -2.\n+3 1.2345d3\n-.25 0\n",
    "id": "ID\ta\tb\n9\t0.015\t-2\n8\t3\t1234.5\n7\t-0.25\t0\n",
    "date": "a,b,Date\n0.015,-2,20210131\n3,1234.5,20210228\n-0.25,0,20210331\n",
    "pandas index": ",a,b\n0,0.015,-2\n1,3,1234.5\n2,-0.25,0\n",
    "pandas index with tabs": "\ta\tb\n0\t0.015\t-2\n1\t3\t1234.5\n2\t-0.25\t0\n",
    "pandas index saved twice": "Unnamed: 0,a,b\n0,0.015,-2\n1,3,1234.5\n2,-0.25,0\n",
    "row names from r": '"a" "b"\n"1" 0.015 -2\n"2" 3 1234.5\n"3" -0.25 0\n',
    "words": 'a,note,b\n0.015,"up, then\ndown",-2\n3,,1234.5\n-0.25,NA,0\n',
    "blank last labels": "a,b,note\n0.015,-2,\n3,1234.5,high\n-0.25,0,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_matrix(saved, form):
    matrix, _ = read_matrix(saved(FORMS[form]))
    assert matrix.columns == ("a", "b")
    assert matrix.values.tolist() == VALUES
    assert matrix.values.flags.forc


@pytest.mark.parametrize(
    ("text", "name", "columns"),
    [
        ("S&P 500\tZu\u0308rich  Re\n1\t2\n", "m.txt", ("s&p 500", "zürich re")),
        ("S&P 500   Bonds\n1 2\n", "m.txt", ("s&p 500", "bonds")),
        ('"S&P 500" Bond(X)\n1 2\n', "m.txt", ("s&p 500", "bond(x)")),
        ("a,b\tc;d\n1\t2\n", "m.txt", ("a,b", "c;d")),
        ("f(a,b) c\n1 2\n", "m.txt", ("f(a,b)", "c")),
        ('"Gold\nprice",NA\n1,2\n', "m.csv", ("gold price", "na")),
        ("date,2020,2021\n2021-01-31,1,2\n", "m.csv", ("2020", "2021")),
        ("name,3M,10Y\nalpha,1,2\n", "m.csv", ("3m", "10y")),
        ("x,7203\n1,2\n", "m.csv", ("x", "7203")),
        (",0,1\n0,1,2\n", "m.csv", ("0", "1")),
        ('"1","2"\n1,2\n', "m.csv", ("1", "2")),
        ("S&P 500\n1\n2\n", "m.txt", ("s&p 500",)),
        ("Gold price\n1\n2\n", "m.csv", ("gold price",)),
        ("Daily prices\ngold\n1\n2\n", "m.txt", ("gold",)),
        ("gold,\n1,\n2,\n", "m.csv", ("gold",)),
        ("gold;\n1,0;\n2,0;\n", "m.csv", ("gold",)),
        ("Prices\n\ngold\n1\n2\n", "m.csv", ("gold",)),
    ],
)
def test_names(saved, text, name, columns):
    matrix, _ = read_matrix(saved(text, name))
    assert matrix.columns == columns
    assert matrix.values.ravel().tolist() == [1, 2]


@pytest.mark.parametrize(
    "cells",
    [
        ("2021-01-31", "2021-02-28"),
        ("31.01.2021", "28.02.2021"),
        ("1/31/2021", "2/28/2021"),
        ("31 Jan 2021", "1 Feb"),
        ("2021Q1", "2021 Q2"),
        ("2021-01", "2021-02"),
        ("2021-01-31 09:30:00", "09:30"),
        ("s1", "s2"),
        ("E1", "D2"),
        ("3M Co Ltd", "IBM"),
        ("INF", "AAPL"),
    ],
)
def test_labels_are_set_aside_with_a_note(saved, cells):
    matrix, notes = read_matrix(saved(f"when,a\n{cells[0]},1\n{cells[1]},2\n"))
    assert matrix.columns == ("a",)
    assert tuple(matrix.labels["when"]) == cells
    assert "'when'" in notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        ("USD 12", "USD 3.5"),
        ("12 EUR", "3 EUR"),
        ("R$ 12", "R$ 3"),
        ("1.5k", "2M"),
        ("12 kg", "3 kg"),
        ("12.5kWh", "3.25kWh"),
        ("5bp", "7bp"),
        ("<0.1", ">2"),
        ("1,23,456", "12,34,567"),
        ("1_000", "2_000"),
        ("1,234", "5,678"),
        ("1/2", "3/4"),
        ("1 1/2", "10/16 "),
        ("'1.5", "'2"),
        ("=1.5", "=2"),
        ("[1.5]", "[2.5]"),
        ("np.float64(1.5)", "np.float64(2.0)"),
        ("1.2x10^3", "2x10^2"),
        ("10²", "10³"),
        ("\u0661\u0662", "\u0663"),
        ("7203", "IBM"),
    ],
)
def test_numbers_in_other_spellings_never_become_labels(refusal, cells):
    assert "column 'b'" in refusal(f"a\tb\n1\t{cells[0]}\n2\t{cells[1]}\n")


@pytest.mark.parametrize(
    "cell", ["O.5", "l.O", "1O", "-o.25", "O", "l", "q0.5", "0.q5", "1q", "1w2", "O5", "5O%", "0-5"]
)
@pytest.mark.parametrize("layout", ["a,b,c\n1,{},2\n", "b a\n{} 1\n", "b\n{}\n"])
def test_a_slip_in_the_only_row_is_no_label(refusal, layout, cell):
    assert f":2: error: column 'b' holds '{cell}'" in refusal(layout.format(cell))


def test_a_column_of_mistyped_decimals_is_no_label(refusal):
    assert ":2: error: column 'b' holds 'O.5'" in refusal("a,b\n1,O.5\n2,O.25\n")


@pytest.mark.parametrize(
    "cells",
    ["budget", "A", "r1", "2021Q1", "2021-01", "9:30", "oil", "Io", "O1 O2", "1a 2c", "v1.1 v1.2"],
)
def test_codes_are_no_slips(saved, cells):
    matrix, _ = read_matrix(saved("a,b\n" + "".join(f"1,{cell}\n" for cell in cells.split())))
    assert matrix.columns == ("a",)


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "cell", ["", "#N/A", "NaN", "inf", "-1e999", "1.2.3", "1e", "1%2", "x", "1\0"]
)
@pytest.mark.parametrize("row", [0, 2])
def test_a_bad_cell_is_located(refusal, separator, cell, row):
    rows = [["1", "2", "3"], ["4", "5", "6"], ["7", "8", "9"]]
    rows[row][1] = cell
    text = "Title\n\na,b,c\n\n" + "\n".join(map(",".join, rows))
    assert f"matrix_a.txt:{5 + row}: error: column 'b'" in refusal(text.replace(",", separator))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a b c\n1 2 3\n4 5\n", 3, "short: it has 2 of 3 fields, and none for column 'c'"),
        ("a,b,c\n1,2\n4,5,6\n", 2, "none for column 'c'"),
        ("a,b,c\n1,2\n4,5\n", 2, "none for column 'c'"),
        ("a b\n1\n2\n", 2, "none for column 'b'"),
        ("a,b\n1\n2\n", 2, "none for column 'b'"),
        ("a,b,note\n1,2,x\n3,4\n", 3, "none for column 'note'"),
        ("a,b\n1,2\n3,4,5\n", 3, "long"),
        ("a,b\n1,2,3\n4,5,6\n", 2, "long"),
        ("name,a\nx,1,2\ny,3,4\n", 2, "long"),
        ("x1 x2\nfoo bar\n1 2\n", 2, "'x1' holds 'foo'"),
        ("a\n1,5\n2,5\n", 2, "long"),
        ("a,b\n1,2\n3,\n", 3, "'b' is empty"),
        ("a\tb\tc\n1\t\t2 345\n", 2, "'b'"),
        ("a,b\n#N/A,#N/A\n1,2\n", 2, "'a' holds '#N/A'"),
        ("a,b\nfoo,bar\n1,2\n", 2, "'a' holds 'foo'"),
        ("a b\ncm kg\n1 2\n", 2, "The header is line 1"),
        ("a\noops\n1\n", 2, "'oops'"),
        ("a,b\n1,2\na,b\n3,4\n", 3, "'a' holds 'a'"),
        ("a,b,c\n1,2\n\nd,e,f\n3,4,5\n6,7,8\n", 2, "short"),
        ("1,2\n3,4\n", 1, "no header"),
        ("Title\n0.5 2\n3 4\n", 2, ""),
        ("2021-01-31,0.5,2\n2021-02-28,3,4\n", 1, "no header"),
        ("a,b\n", 1, "no rows"),
        ("a,A\n1,2\n", 1, "two columns are named 'a'"),
        ("a,,b\n1,2,3\n", 1, "column 2 has no name"),
        ("a,b,c\n1,,2\n3,,4\n", 2, "'b' is empty"),
        ("a,b\n1,#N/A\n3,#DIV/0!\n", 3, "'b' holds '#DIV/0!'"),
        ("a,b\n1,NULL\n3,-\n", 3, "'b' holds '-'"),
        ("a,b\n1,inf\n3,inf\n", 2, "'b'"),
        ("a,b\nx,y\nz,w\n", 1, "no column of numbers"),
        ("a,scenario_benchmark\n1,x\n2,y\n", 2, "'scenario_benchmark' holds 'x'"),
        ("a,scenario_probabilty\n1,1\n", 1, "'scenario_probability'"),
        ("a,scenario_probability\n1,2\n2,-1\n", 3, "negative"),
        ("a,scenario_probability\n1,0\n2,0\n", 1, "0 in every row"),
        ("a;b\n0,5;1.234\n", 2, "'1.234', which is ambiguous"),
        ("a\tb\n0.5\t1,234\n", 2, "'1,234', which is ambiguous"),
        ("a;b\n0,5;1,5\n2.5;3\n", 3, "another decimal mark"),
        ('n,a\n"x,1\ny,2\n"z,3\n', 2, "quote"),
        ('a,n\n1,"x\n2,y\n3,z\n', 2, "quote"),
        ("date,a\n2021-01,1\n2021-02,2\nTotal,3.1\n", 4, "totals"),
        ("name,a\nx,1\ny,2\nAverage,1.5\n", 4, "totals or averages"),
        ("name,a,b\nx,1,2\ny,2,5\n,3,7\n", 4, "totals"),
        ("a,b\n1,2\n2,5\nTotal,7\n", 4, "'Total'"),
        ("a\x1b[0m,b\n1,2\n", 1, "control character"),
    ],
)
def test_refusals(refusal, text, line, words):
    message = refusal(text)
    assert f"matrix_a.txt:{line}: error" in message
    assert words in message


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-32"])
def test_other_encodings_are_named_as_the_cause(refusal, encoding):
    assert "not UTF-8" in refusal("name,a\nZürich,1\n".encode(encoding))


def test_empty_missing_and_endless_files(refusal, tmp_path, monkeypatch):
    assert "empty" in refusal("")
    assert "empty" in refusal("\ufeff \r\n\r\n")
    with pytest.raises(InputError, match="no such file"):
        read_matrix(tmp_path / "absent.csv")
    assert "limit of 131,072 characters" in refusal("a,b\n1," + "x" * 200_000)
    monkeypatch.setattr(delimited, "MAX_LINE", 1000)
    assert "limit of 1,000 characters" in refusal("a," * 1000)


@pytest.mark.parametrize(
    ("text", "row", "noted"),
    [
        ("a;b\n1,234;2\n", [1.234, 2], False),
        ("a;b\n1.234;2\n", [1.234, 2], True),
        ("a;b\n1.234;5.678,5\n", [1234, 5678.5], False),
        ("a\tb\n1,234\t0,5\n", [1.234, 0.5], False),
        ("a\tb\n1,234\t1,000,000\n", [1234, 1e6], False),
        ('a,b\n"1,234",0.5\n', [1234, 0.5], False),
    ],
)
def test_evidence_settles_a_doubtful_mark(saved, text, row, noted):
    matrix, notes = read_matrix(saved(text))
    assert matrix.values.tolist() == [row]
    assert bool(notes) == noted


def test_special_columns_and_notes(saved):
    text = "My title\nScenario Probability,a,id,scenario_benchmark\n1,5,x,7\n3,6,y,8\n0,7,z,9\n"
    matrix, notes = read_matrix(saved(text, "Matrix_B.CSV"))
    assert (matrix.name, matrix.columns) == ("matrix_b", ("a",))
    assert matrix.values.tolist() == [[5], [6], [7]]
    assert matrix.benchmark.tolist() == [7, 8, 9]
    assert matrix.probability.tolist() == [0.25, 0.75, 0]
    title, aside, rescaled = notes
    assert "'My title'" in title and "'id'" in aside and "sums to 4" in rescaled


def test_a_row_named_total_that_is_no_total_is_data(saved):
    matrix, _ = read_matrix(saved("name,a\nShell,1\nBP,2\nTotal,7\n"))
    assert matrix.row_count == 3


def test_declared_labels_stay_as_written(saved):
    matrix, notes = read_matrix(saved("a,Desk\n1,007\n2,7\n3, 7\n4,NA\n"), labels=["DESK"])
    assert (matrix.columns, notes) == (("a",), [])
    assert matrix.labels["desk"].tolist() == ["007", "7", "7", "NA"]
    for gap in ("", "#N/A"):
        with pytest.raises(InputError, match=r":3: error: column 'desk'"):
            path = saved(f"desk,a\nx,1\n{gap},2\n")
            check("minimize\n avg(takein(1, 2, matrix_a, group = desk))", path.parent)


class TestManyBlocks:
    @pytest.fixture(autouse=True)
    def small_blocks(self, monkeypatch):
        monkeypatch.setattr(delimited, "BLOCK_SIZE", 2000)

    def test_floats_are_exact_however_rows_vary_in_length(self, saved):
        rng = np.random.default_rng(0)
        values = rng.normal(size=(3000, 3)) * 10.0 ** rng.integers(-300, 300, (3000, 3))
        values[500:] = np.where(rng.random((2500, 3)) < 0.95, 0, values[500:])
        rows = (f"{b!r} {a!r} r{i} {c!r}\n" for i, (a, b, c) in enumerate(values.tolist()))
        matrix, _ = read_matrix(saved("scenario_benchmark a row c\n" + "".join(rows)))
        assert np.array_equal(matrix.values, values[:, [0, 2]])
        assert np.array_equal(matrix.benchmark, values[:, 1])
        assert matrix.labels["row"].tolist() == [f"r{i}" for i in range(3000)]

    @pytest.mark.parametrize("separator", [";", "\t"])
    def test_a_decimal_comma_may_come_late(self, saved, separator):
        text = "a;b\n" + "1;2\n" * 2000 + "0,5;2\n"
        matrix, _ = read_matrix(saved(text.replace(";", separator)))
        assert matrix.values[[0, -1]].tolist() == [[1, 2], [0.5, 2]]

    def test_quoted_line_breaks_may_straddle_blocks(self, saved):
        rows = "".join(f'{i},"one\ntwo\nthree"\n' for i in range(900))
        matrix, _ = read_matrix(saved("a,note\n" + rows))
        assert matrix.values.ravel().tolist() == list(range(900))

    @pytest.mark.parametrize(
        ("last", "words"),
        [(b"1,x", "'b' holds 'x'"), (b"1", "short"), (b"1,2,3", "long"), (b"1,\xe9", "UTF-8")],
    )
    def test_late_faults_keep_their_line(self, refusal, last, words):
        message = refusal(b"a,b\n" + b"1,2\n\n" * 1500 + last)
        assert ":3002: error" in message and words in message

    def test_a_late_number_among_words_is_refused(self, refusal):
        assert ":2: error: column 'b'" in refusal("a,b\n" + "1,x\n" * 2000 + "1,2\n")
