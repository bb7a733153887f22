import numpy as np
import pytest

from psgrun.solve.conic.program import Linear, ProgramBuilder, summed


def test_a_sum_has_each_column_once_and_in_order():
    rng = np.random.default_rng(0)
    for _ in range(200):
        places = [rng.permutation(6)[: rng.integers(4)] for _ in range(rng.integers(2, 5))]
        values = [Linear(own, rng.normal(size=len(own)), rng.normal()) for own in places]
        found, w = summed(values), rng.normal(size=6)
        assert found.columns.tolist() == sorted(set(np.concatenate(places).tolist()))
        expected = sum(value.slopes @ w[value.columns] + value.constant for value in values)
        assert found.slopes @ w[found.columns] + found.constant == pytest.approx(expected)


@pytest.mark.parametrize("rows", [0, 7, 3000])
@pytest.mark.parametrize("share", [0.5, 1])
def test_a_form_has_the_rows_that_were_added(rows, share):
    rng, builder = np.random.default_rng(rows), ProgramBuilder()
    entries = rng.normal(size=(5, rows)).T * (rng.random((rows, 5)) < share)
    builder.add_rows([(builder.add_columns(6)[:5], entries)], 0.0, 1.0)
    form, weights = builder.form(), rng.normal(size=rows)
    assert (form.matrix.toarray()[:, :5] == entries).all()
    assert form.matrix.nnz == np.count_nonzero(entries)
    assert form.summed_rows(weights) == pytest.approx([*weights @ entries, 0])
