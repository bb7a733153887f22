import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from psgrun.data.names import RESERVED, clean_name, column_name
from psgrun.data.objects import Matrix
from psgrun.data.writing import matrix_text, point_text, vector_text
from psgrun.readers.matrices import read_matrix
from psgrun.readers.points import read_point, read_vector

ODD = ["s&p 500", "na", "nan", "1", "007", "1.50", "1,5", "1 2", 'a"b', '"', "a;b", "é", "#n/a"]
ODD += ["value", "true", "total", "-", "inf", "=a1", "a|b", "3m", "%", "kg", "unnamed"]
names = st.one_of(
    st.sampled_from(ODD),
    st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=6).map(clean_name),
).filter(bool)
repeatable = settings(derandomize=True, deadline=None, database=None, max_examples=200)


@pytest.mark.parametrize(
    "text",
    [
        "component_name value\nA 0.25\nb -1e20\nc Infinity\n",
        "\ufeffComponent Name;Value;\r\na;0,25;\r\n\r\nb;-inf;\r\nc;1E+30;\r\n",
        "Upper bounds\nvalue,component_name,why\n25%,a,\n\u22121e20,b,\ninf,c,free\n",
        "asset,weight\na,0.25\nb,-inf\nc,inf\n",
        ",0\na,0.25\nb,-inf\nc,inf\n",
        ",component_name,value\n0,a,0.25\n1,b,-inf\n2,c,inf\n",
    ],
)
def test_forms_of_a_point(saved, text):
    point = read_point(saved(text, "Point_A.txt"))
    assert (point.name, point.components) == ("point_a", ("a", "b", "c"))
    assert point.values.tolist() == [0.25, -np.inf, np.inf]


@pytest.mark.parametrize(
    "text",
    [
        "id value\n2 0.5\n1 1e20\n",
        "value\n0.5\ninf\n",
        "ID;Limit\n1;0,5\n2;inf\n",
        ",0\n0,.5\n1,inf",
    ],
)
def test_forms_of_a_vector(saved, text):
    assert read_vector(saved(text)).values.tolist() == [0.5, np.inf]


@pytest.mark.parametrize(
    ("reader", "text", "words"),
    [
        (read_point, "component_name value\na 1\nA 2\n", ":3: error: component 'a' is given twice"),
        (
            read_point,
            "component_name,value\na,1\nb,\n",
            ":3: error: column 'value' of 'b' is empty",
        ),
        (read_point, "component_name value\na nan\n", "'nan', not a number"),
        (read_point, "component_name,value\n,1\n", "'component_name' is empty"),
        (read_point, "a 1\nb 2\n", "no header"),
        (read_point, "a 1\n", "no header"),
        (read_point, "a b\n0.3 0.7\n", "header is 'component_name value'"),
        (read_vector, "1 0.5\n2 0.7\n", "no header"),
        (read_vector, "0.5 1\n0.7 2\n", "no header"),
        (read_vector, "low high\n1 2\n", "header is 'id value'"),
        (read_vector, "id value\n", "no values"),
        (read_vector, "id value\n1 2\n2 x\n", ":3: error: column 'value'"),
        (read_vector, "id value\n1 2\n2 3\nTotal 5\n", "totals"),
    ],
)
def test_refusals(refusal, reader, text, words):
    assert words in refusal(text, reader=reader)


def test_plain_names_give_psgs_layout():
    assert point_text(["x1", "bond(x)"], [0.1, -np.inf]) == (
        "component_name\tvalue\nx1\t0.1\nbond(x)\t-inf\n"
    )
    assert vector_text(np.array([2.5, 1e-30])) == "id\tvalue\n1\t2.5\n2\t1e-30\n"
    matrix = Matrix("matrix_a", ("a", "b"), np.array([[1, 0.5]]), benchmark=np.array([3.0]))
    assert matrix_text(matrix) == "a\tb\tscenario_benchmark\n1.0\t0.5\t3.0\n"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")

    def write(text, name="object.txt"):
        (folder / name).write_text(text, encoding="utf-8")
        return folder / name

    return write


@repeatable
@given(st.dictionaries(names, st.floats(allow_nan=False), max_size=5))
def test_points_and_vectors_come_back_bit_for_bit(written, entries):
    values = np.array(list(entries.values()))
    point = read_point(written(point_text(entries, values)), literal=True)
    assert point.components == tuple(entries)
    assert point.values.tobytes() == values.tobytes()
    if entries:
        vector = read_vector(written(vector_text(values)), literal=True)
        assert vector.values.tobytes() == values.tobytes()


@repeatable
@given(
    st.lists(
        names.filter(lambda n: column_name(n) not in {"", *RESERVED}), unique=True, max_size=4
    ),
    st.sampled_from(["matrix_a", "pmatrix_a"]),
    st.integers(0, 1000),
)
def test_matrices_come_back_bit_for_bit(written, columns, name, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(3, len(columns))) * (rng.random((3, len(columns))) < 0.5) + 0.0
    benchmark = rng.normal(size=3) if seed % 2 or not columns else None
    probability = rng.dirichlet(np.ones(3)) if seed % 3 == 0 else None
    given = Matrix(name, tuple(columns), values, benchmark, probability)
    matrix, _ = read_matrix(written(matrix_text(given), f"{name}.txt"))
    assert matrix.columns == given.columns
    assert np.array_equal(sparse.csr_array(matrix.values).toarray(), values)
    assert np.array_equal(matrix.benchmark, benchmark)
    assert np.array_equal(matrix.probability, probability)
