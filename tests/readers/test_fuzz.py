import contextlib
import io
from fractions import Fraction

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psgrun.common.errors import InputError
from psgrun.readers.matrices import read_matrix
from psgrun.readers.numbers import Spelling
from psgrun.readers.points import read_point, read_vector

repeatable = settings(derandomize=True, deadline=None, database=None, max_examples=300)
CELLS = ["1", "2", "0", "-2.5", "1,5", "1.234", "1e400", "9" * 400, "5%", "(", "$", "inf", "", " "]
CELLS += ["a", "b c", "id", "date", "value", "component_name", "scenario_probability", "Total"]
CELLS += ["scenario_benchmark", "#N/A", "True", '"', '"a\n1"', "\0", "é", "\ufeff", "\u2028", "\f"]
SEPARATORS = ["\t", ",", ";", " ", ", "]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def read_every_way(path):
    for name in ("matrix_a", "pmatrix_a"):
        with contextlib.suppress(InputError):
            matrix, _ = read_matrix(path, name, labels=["a"])
            assert matrix.row_count and matrix.values.shape[1] == len(matrix.columns)
            assert np.isfinite(abs(matrix.values).sum())
    for reader in (read_point, read_vector):
        with contextlib.suppress(InputError):
            assert not np.isnan(reader(path).values).any()


rows = st.integers(1, 4).flatmap(
    lambda width: st.lists(
        st.lists(st.sampled_from(CELLS), min_size=width, max_size=width + 1), max_size=6
    )
)
tables = st.builds(
    lambda rows, separator, end: end.join(map(separator.join, rows)).encode(),
    rows,
    st.sampled_from(SEPARATORS),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
soup = st.lists(st.sampled_from([*CELLS, *SEPARATORS, "\n", "\n"])).map("".join).map(str.encode)


@repeatable
@given(st.one_of(tables, tables, soup, st.binary()))
def test_any_text_gives_a_result_or_an_input_error(folder, content):
    (folder / "any.txt").write_bytes(content)
    read_every_way(folder / "any.txt")


def test_any_damaged_workbook_gives_a_result_or_an_input_error(folder):
    book, whole = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "value"], [1, 2.5], [2, 3]):
        book.active.append(row)
    book.save(whole)
    rng = np.random.default_rng(0)
    for _ in range(100):
        content = np.frombuffer(whole.getvalue(), np.uint8).copy()
        content[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        (folder / "any.xlsx").write_bytes(content.tobytes())
        read_every_way(folder / "any.xlsx")


@repeatable
@given(
    st.lists(
        st.lists(st.floats(-1e9, 1e9) | st.integers(-9, 9), min_size=3, max_size=3), min_size=1
    ),
    st.sampled_from([*SEPARATORS, " ; "]),
    st.sampled_from(["", "Returns\n", "Net returns, 2020 to 2021\n\n", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.tuples(*[st.booleans()] * 4),
)
def test_forms_combine(folder, values, separator, title, end, switches):
    quoted, dated, trailing, minus = switches
    table = [["a", "b", "c"], *([repr(value) for value in row] for row in values)]
    if dated:
        table = [["day", *table[0]], *(["2021-01-31", *row] for row in table[1:])]
    if quoted:
        table = [[f'"{cell}"' for cell in row] for row in table]
    text = "".join(separator.join(row) + separator * trailing + end for row in table)
    text = text.replace(".", ",") if ";" in separator else text
    text = text.replace("-", "\u2212") if minus else text
    (folder / "forms.csv").write_bytes((title + text).encode())
    matrix, _ = read_matrix(folder / "forms.csv")
    assert (matrix.columns, matrix.values.tolist()) == (("a", "b", "c"), values)


@repeatable
@given(st.decimals(-1000, 1000, places=6))
def test_a_percentage_is_rounded_once(percent):
    assert Spelling().number(f"{percent} %") == float(Fraction(percent) / 100)


@repeatable
@given(st.lists(st.text("0123-+.,%eEd \u2212$(", max_size=5), min_size=1), st.sampled_from(".,"))
def test_a_column_reads_as_its_cells_do(cells, mark):
    spelling = Spelling(mark)
    for part in (cells, cells[:1]):
        np.testing.assert_array_equal(spelling.numbers(part), list(map(spelling.number, part)))
