"""A rounded hinge has the slopes and curvatures of its value, and tends to the hinge."""

import numpy as np
import pytest
from scipy import sparse

from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.solve.model.composite import Design, Hinge
from psgrun.solve.model.rounded_hinge import RoundedHinge

ROWS, COUNT = 200, 6
FORMS = [(1, 0.0, True), (1, 0.2, True), (2, 0.0, False), (3, 0.0, True), (3, 0.2, True)]


def rounded(pieces, tail, has_kink, width, stored=np.asarray, centred=False):
    """Each piece lacks one of the variables, and leaves out some rows of its matrix."""
    rng = np.random.default_rng(pieces)
    p, designs = rng.dirichlet(np.ones(ROWS)), []
    for _ in range(pieces):
        values = rng.normal(1, 1, (ROWS + 9, COUNT - 1)) * (rng.random((ROWS + 9, COUNT - 1)) < 0.6)
        matrix = Matrix("m", tuple("abcde"), stored(values), rng.normal(size=ROWS + 9))
        fold, places = Fold(matrix, ((0, 50), (59, ROWS + 9)), ""), rng.permutation(COUNT)[1:]
        designs.append(Design(fold, places, COUNT, p, -0.7, 0.1, centred))
    return RoundedHinge(1, Hinge(2.0, tuple(designs), p, tail, has_kink), width)


def expanded(term, x):
    term.move_to(term.losses(x))
    return term.value, term.gradient()


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_slopes_and_curvatures_are_those_of_the_value(form, centred, stored):
    term, rng = rounded(*form, 0.3, stored, centred), np.random.default_rng(0)
    x, way = rng.normal(size=COUNT), 1e-6 * rng.normal(size=COUNT)
    ahead, behind, (_, slopes) = (expanded(term, x + k * way) for k in (1, -1, 0))
    hessian = term.hessian(np.arange(COUNT))
    assert (ahead[0] - behind[0]) / 2 == pytest.approx(slopes @ way, rel=1e-4)
    assert (ahead[1] - behind[1]) / 2 == pytest.approx(hessian @ way, rel=1e-3, abs=1e-11)
    assert term.hessian(np.array([4, 1])) == pytest.approx(hessian[np.ix_([4, 1], [4, 1])])


@pytest.mark.parametrize("form", FORMS)
def test_levelling_gives_the_value_without_rounding(form):
    wide, narrow = rounded(*form, 2.0), rounded(*form, 1e-9)
    before, true = (expanded(term, np.ones(COUNT))[0] for term in (wide, narrow))
    wide.level()
    assert before > true + 0.01 and wide.value == pytest.approx(true)


@pytest.mark.parametrize("width", [1e-6, 0.01, 1.0, 1e3])
@pytest.mark.parametrize("tail", [1e-3, 0.3, 0.99])
def test_the_shares_fill_the_tail_even_among_equal_losses(tail, width):
    term = rounded(1, tail, True, width)
    z = np.random.default_rng(0).integers(0, 9, (1, ROWS)) * 1.0
    term.move_to(z)
    value = term.value
    term.move_to(z + 1)
    assert term.value - value == pytest.approx(2 * tail, rel=1e-6)
    assert term._chain()[0].sum() == pytest.approx(tail, rel=1e-6)


def test_narrowing_ends_when_the_bent_rows_keep_their_shares():
    term = rounded(1, 0.0, True, 1.0)
    z = np.linspace(-0.9, 0.9, ROWS)[None]
    for size, goes_on in ((1, True), (0.9, True), (0.3, True), (0.1, False)):
        term.move_to(size * z)
        assert term.narrow(3.0) is goes_on
