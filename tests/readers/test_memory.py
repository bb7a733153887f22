from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from statements import check
from tables import in_full

from psgrun.common.errors import InputError
from psgrun.readers.store import Store

NAMES = ["A", "b", "Scenario_Benchmark"]
CELLS = np.array([[1.0, 0, 7], [0, 2, 8]])
FRAME = pd.DataFrame(CELLS, columns=NAMES)


def matrix_of(given, **options):
    return Store({"Matrix_A": given}, **options).matrix("matrix_a")


MATRICES = {
    "frame": FRAME,
    "integers": FRAME.astype(int),
    "float32": FRAME.astype("float32"),
    "nullable": FRAME.astype("Int64"),
    "objects": FRAME.astype(object),
    "text": FRAME.astype(str),
    "decimals": FRAME.map(Decimal),
    "categories": FRAME.astype("category"),
    "dummies": FRAME.assign(A=[True, False]),
    "percent": FRAME.assign(A=["100%", "0 %"]),
    "sparse frame": FRAME.astype(pd.SparseDtype(float, 0)),
    "special in the middle": FRAME.iloc[:, [0, 2, 1]],
    "index": FRAME.set_axis(pd.Index([3.5, 4.5], name="c")),
    "labels": FRAME.assign(id=[1, 2], name=["x", None], day=pd.date_range("2021", periods=2)),
    "zoned dates": FRAME.assign(day=pd.date_range("2021", periods=2, tz="UTC")),
    "periods": FRAME.assign(day=pd.period_range("2021", periods=2, freq="M")),
    "pair": (NAMES, CELLS),
    "lists": [NAMES, CELLS.tolist()],
    "lists with words": ([*NAMES, "name"], [[1, 0, 7, "x"], [0, 2, 8, "y"]]),
    "index of names": (FRAME.columns, np.asfortranarray(CELLS)),
    "strided": (NAMES, np.repeat(CELLS, 2, axis=0)[::2]),
    "big-endian": (NAMES, CELLS.astype(">f8")),
    "csc": (NAMES, sparse.csc_matrix(CELLS)),
    "coo with repeats": (
        NAMES,
        sparse.coo_array(([1, 2, 7, 4, 4], ([0, 1, 0, 1, 1], [0, 1, 2, 2, 2]))),
    ),
}


@pytest.mark.parametrize("form", MATRICES)
def test_forms_of_a_matrix(form):
    matrix = matrix_of(MATRICES[form])
    values = matrix.values
    assert isinstance(values, sparse.csr_array) or values.flags.forc
    assert values.dtype == np.float64
    assert matrix.columns == ("a", "b")
    assert sparse.csr_array(values).toarray().tolist() == [[1, 0], [0, 2]]
    assert matrix.benchmark.tolist() == [7, 8]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (FRAME.assign(b=[1, np.nan]), "row 2: column 'b' holds 'nan'"),
        (FRAME.assign(b=[np.inf, 1], id=["x", "y"]), "row 1: column 'b' holds 'inf'"),
        (FRAME.assign(b=pd.array([1, None], "Int64")), "row 2: column 'b'"),
        (FRAME.assign(b=[1, "x"]), "row 2: column 'b' holds 'x'"),
        (FRAME.assign(b=[None, None]), "row 1: column 'b' is empty"),
        (FRAME.assign(b=["USD 1", "USD 2"]), "column 'b'"),
        (FRAME.assign(b=[1j, 2]), "column 'b'"),
        (FRAME.assign(Scenario_Benchmark=[1, np.nan]), "row 2: column 'scenario_benchmark'"),
        (FRAME.assign(scenario_probability=[-1, 2]), "negative"),
        (FRAME.assign(a=1), "two columns are named 'a'"),
        (FRAME[:0], "no rows"),
        (pd.concat({"x": FRAME, "y": FRAME}, axis=1), "several levels"),
        ((NAMES[:2], CELLS), "2 column names for an array of shape (2, 3)"),
        ((NAMES, [[1, 2, 3], [1]]), "one length"),
        ((NAMES, np.ma.masked_equal(CELLS, 2)), "row 2: column 'b' is empty"),
        ((NAMES, sparse.csr_array([[1, 0, 0], [0, np.nan, 0]])), "row 2: column 'b'"),
        (CELLS, "not ndarray"),
        ([[1, 2], [3, 4]], "not list"),
        (None, "not NoneType"),
    ],
)
def test_bad_matrices(given, words):
    with pytest.raises(InputError) as caught:
        in_full(matrix_of(given), [])
    assert str(caught.value).startswith("matrix_a: error") and words in str(caught.value)


@pytest.mark.parametrize("rows", [10, 50_000])
def test_a_frames_numbers_are_not_copied(rows):
    frame = pd.DataFrame(np.ones((rows, 3)), columns=NAMES)
    for given in (frame, frame.assign(date="x")):
        assert np.shares_memory(matrix_of(given).values, frame["A"].to_numpy())


def test_the_callers_objects_are_left_alone():
    dense = np.array([[1e200, 2], [3, 4]])
    view = matrix_of((["a", "b"], dense)).values
    assert np.shares_memory(view, dense) and dense.flags.writeable and not view.flags.writeable
    assert matrix_of((["a", "scenario_probability"], dense)).probability.tolist() == [1 / 3, 2 / 3]
    assert dense.tolist() == [[1e200, 2], [3, 4]]
    unsorted = sparse.csr_array(([0.0, 5], [1, 0], [0, 2]))
    matrix_of((["a", "b"], unsorted))
    assert (unsorted.indices.tolist(), unsorted.data.tolist()) == ([1, 0], [0, 5])
    bounds = np.array([1e30])
    assert Store({"vector_a": bounds}).vector("vector_a").values[0] == np.inf
    assert bounds[0] == 1e30


def test_a_group_may_be_a_column_of_numbers_or_the_index():
    matrix = matrix_of(FRAME, labels={"MATRIX_A": ["B"]})
    assert (matrix.columns, matrix.labels["b"].tolist()) == (("a",), [0, 2])
    indexed = FRAME.set_axis(pd.Index(["x", "y"], name="Desk"))
    assert matrix_of(indexed, labels={"matrix_a": ["desk"]}).labels["desk"].tolist() == ["x", "y"]
    for gaps in ([1, np.nan], ["x", None], pd.Series(["x", np.nan], dtype=object)):
        with pytest.raises(InputError, match="row 2: column 'desk'"):
            check(
                "minimize\n avg(takein(1, 2, matrix_a, group = desk))",
                {"matrix_a": FRAME.assign(desk=gaps)},
            )


def test_one_row_may_be_flat():
    assert matrix_of((["a", "b"], np.ones(2))).values.shape == (1, 2)


@pytest.mark.parametrize(
    "given",
    [
        {"A": 1, 7: -np.inf},
        {"A": True, "7": Decimal("-1e20")},
        pd.Series([1, -1e20], ["A", 7]),
        pd.DataFrame({"component_name": ["a", "7"], "value": [1, -np.inf]}),
    ],
)
def test_forms_of_a_point(given):
    point = Store({"point_a": given}).point("POINT_A")
    assert (point.components, point.values.tolist()) == (("a", "7"), [1, -np.inf])


@pytest.mark.parametrize(
    "given", [[1, 2], (1, "2"), range(1, 3), np.array([[1], [2]]), pd.Series([1, 2], [9, 8])]
)
def test_forms_of_a_vector(given):
    assert Store({"vector_a": given}).vector("vector_a").values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("kind", "given", "words"),
    [
        ("point", {"a": 1, "A": 2}, "given twice"),
        ("point", {"a": np.nan}, "of 'a'"),
        ("point", {"a": [1, 2]}, "of 'a'"),
        ("point", [1, 2], "a Series, a dict or a"),
        ("vector", [1, None], "row 2"),
        ("vector", [], "no values"),
        ("vector", "12", "not str"),
        ("vector", {1, 2}, "not set"),
        ("vector", np.ones((2, 2)), "shape"),
    ],
)
def test_bad_points_and_vectors(kind, given, words):
    with pytest.raises(InputError, match=words):
        getattr(Store({f"{kind}_a": given}), kind)(f"{kind}_a")
