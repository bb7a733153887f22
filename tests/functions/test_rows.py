import numpy as np
import pytest
from scipy import sparse

from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.functions import rows

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_kept_losses_are_those_of_their_own_fold_and_point(layout):
    rng = np.random.default_rng(0)
    values, benchmark, points = rng.normal(size=(9, 3)), rng.normal(size=9), rng.normal(size=(2, 3))
    matrix, runs = Matrix("m", ("a", "b", "c"), layout(values), benchmark), ((0, 2), (4, 9))
    folds = [Fold.whole(matrix), Fold(matrix, runs[1:], "f"), Fold(matrix, runs, "f")]
    folds.append(Fold(matrix, runs, "f", rng.permutation(9)))
    for _ in range(100):
        fold, x = folds[rng.integers(4)], points[rng.integers(2)]
        assert rows.losses(fold, x) == pytest.approx((benchmark - values @ x)[fold.indices()])
    with pytest.raises(ValueError, match="read-only"):
        rows.losses(fold, x)[0] = 0


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_are_taken_from_any_layout(layout):
    values, index = np.arange(20.0).reshape(5, 4), np.array([3, 0, 3])
    for columns in (slice(None), slice(1, 3)):
        found = rows.taken(layout(values)[:, columns], index)
        assert (rows.dense(found) == values[index, columns]).all()
