from psgrun.readers.matrices import read_matrix


def test_a_first_row_that_ends_in_quoted_text_is_data(tmp_path):
    (tmp_path / "matrix_a.csv").write_text('a,b,remark\n1,2,"x, y"\n3,4,\n5,6,z\n7,8,\n')
    matrix, _ = read_matrix(tmp_path / "matrix_a.csv")
    assert (matrix.columns, matrix.values[:, 0].tolist()) == (("a", "b"), [1, 3, 5, 7])
