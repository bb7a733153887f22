import hashlib
from pathlib import Path

import numpy as np
import pytest

from psgrun.common.errors import InputError, Span
from psgrun.data.objects import Matrix
from psgrun.readers.matrices import compare_columns
from psgrun.readers.store import Store

SPAN = Span("problem.txt", 3, 7)
NIST = Path(__file__).parents[3] / "shared" / "reference" / "nist"


def test_data_comes_before_the_statements_folder(tmp_path, saved):
    (tmp_path / "data").mkdir()
    first = saved("id,a\n1,1\n", "data/MATRIX_A.CSV")
    saved("a\n2\n", "matrix_a.txt")
    second = saved("id value\n1 3\n", "vector_b.tsv")
    store = Store(str(tmp_path / "data"), tmp_path)
    assert store.has("Vector_B") and not store.has("point_c")
    assert store.matrix("matrix_a").values.tolist() == [[1]]
    assert store.matrix("Matrix_A") is store.matrix("matrix_a")
    assert store.vector("vector_b").values.tolist() == [3]
    assert store.inputs == {"matrix_a": first, "vector_b": second}
    assert len(store.notes) == 1
    assert store.digest("matrix_a") == hashlib.sha256(first.read_bytes()).hexdigest()

    store = Store({"matrix_a": (["a"], [[5]])}, tmp_path)
    assert store.matrix("matrix_a").values.tolist() == [[5]]
    assert store.has("vector_b") and store.inputs == {"matrix_a": None}


def test_two_candidates_are_an_error_only_for_their_own_name(tmp_path, saved):
    for name in ("matrix_a.txt", "Matrix_A.csv", "matrix_b.txt", "matrix_b.bak"):
        saved("a\n1\n", name)
    (tmp_path / "matrix_b.csv").mkdir()
    store = Store(tmp_path)
    assert store.matrix("matrix_b").row_count == 1
    with pytest.raises(InputError, match=r"problem.txt:3:7.*'Matrix_A.csv', 'matrix_a.txt'"):
        store.matrix("matrix_a", SPAN)


@pytest.mark.parametrize(
    ("file", "hint"),
    [
        ("matrix_return.txt", "did you mean 'matrix_return'?"),
        ("matrix_returns.xls", "'matrix_returns.xls' is not read"),
        ("matrix_returns.txt.txt", "'matrix_returns.txt.txt' is not read"),
        ("returns.csv", "must be named 'matrix_returns'"),
    ],
)
def test_a_missing_object_gets_a_hint(tmp_path, saved, file, hint):
    saved("", file)
    with pytest.raises(InputError, match="cannot find 'matrix_returns'") as caught:
        Store(tmp_path).matrix("matrix_returns", SPAN)
    assert caught.value.span == SPAN and hint in caught.value.hint


def test_bad_data_arguments(tmp_path):
    for data, words in [
        (tmp_path / "absent", "does not exist"),
        ([1], "not list"),
        ({"matrix_a": 1, "MATRIX_A": 2}, "two objects"),
    ]:
        with pytest.raises(InputError, match=words):
            Store(data)


def test_a_digest_follows_the_contents_and_not_their_layout():
    def digest(names, cells):
        return Store({"matrix_a": (names, cells)}).digest("matrix_a")

    cells = np.arange(6.0).reshape(3, 2)
    assert digest(["a", "b"], cells) == digest(["A", "B"], np.asfortranarray(cells))
    names = (["a", "b"], ["b", "a"], ["a", "id"], ["a", "scenario_benchmark"])
    assert len({digest(n, c) for n in names for c in (cells, cells + np.array([0, 1]))}) == 8


def test_nist_files_are_read_exactly():
    if not NIST.is_dir():
        pytest.skip("NIST's files are not here")
    for path in NIST.glob("matrix_*.txt"):
        matrix = Store(NIST).matrix(path.stem)
        rows = [list(map(float, line.split())) for line in path.read_text().splitlines()[1:]]
        assert np.column_stack([matrix.values, matrix.benchmark]).tolist() == rows


def named(name, *columns, labels=()):
    return Matrix(name, columns, np.ones((1, len(columns))), labels=dict.fromkeys(labels))


def test_a_label_that_is_a_variable_elsewhere_is_refused():
    with pytest.raises(InputError, match=r"'gold' of matrix_a .* variable in matrix_b"):
        compare_columns([named("matrix_b", "gold"), named("matrix_a", "oil", labels=["gold"])])


@pytest.mark.parametrize(
    ("one", "two", "noted"),
    [
        ("bonds", "bond", True),
        ("stocks", "stokcs", True),
        ("silver", "silvar", True),
        ("equities", "equity", True),
        ("s&p 500", "sp500", True),
        ("zürich", "zurich", True),
        ("x1", "x2", False),
        ("asset1", "asset11", False),
        ("x_1_11", "x_11_1", False),
        ("u", "v", False),
        ("oil", "gold", False),
    ],
)
def test_near_misses_are_noted(one, two, noted):
    notes = compare_columns([named("matrix_a", "cash", one), named("matrix_b", "cash", two)])
    assert len(notes) == noted
    assert all(f"'{one}'" in note and f"'{two}'" in note for note in notes)
