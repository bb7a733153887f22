"""Weights by rank with many variables: a smooth guess, and then a band of levels."""

import logging
import re

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from tables import INVESTED, is_tied, matrix, returns, solve

import psgrun
from psgrun.data.fold import Fold
from psgrun.data.objects import Matrix
from psgrun.functions.families.mixtures import _POSITIVE_TAILS
from psgrun.functions.families.weighted_tails import _gini_weights
from psgrun.functions.kernels import Spectrum
from psgrun.solve.convex import warm_start
from psgrun.solve.model.affine import AffineRows, Listed
from psgrun.solve.model.call_scaling import WarmStart
from psgrun.solve.model.composite import Design, Hinge
from psgrun.solve.model.rounded_ranks import RoundedRanks
from psgrun.solve.model.tail_sums import TailSums

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:cvxpy")

LIMITED = "maximize\n avg_g(matrix_r)\nConstraint: <= {}\n {}\n" + INVESTED
STATEMENTS = {
    "Gini": f"minimize\n gini_dev(matrix_r)\n{INVESTED}",
    "second-order CVaR": f"minimize\n cvar2_risk(0.7, matrix_r)\n{INVESTED}",
    "sparse": f"minimize\n cvar2_dev(0.5, matrix_sparse)\n{INVESTED}",
    "fit": "minimize\n cvar2_err(0.75, matrix_fit)\n",
    "Gini limit": LIMITED.format(1.2, "gini_dev(matrix_r)"),
    "error limit": LIMITED.format(2.0, "cvar2_err(0.5, matrix_r)"),
}
SPECTRA = {"Gini": Spectrum(_gini_weights), "positive tails": _POSITIVE_TAILS}


def data(seed, rows=60, columns=14):
    rng = np.random.default_rng(seed)
    values, gains = rng.normal(size=(rows, columns)), 100 * returns(rng, rows, columns)
    values[:, 0] = 1
    return {
        "matrix_r": matrix(gains),
        "matrix_fit": matrix(values, values[:, :3].sum(axis=1) + rng.standard_t(3, rows)),
        "matrix_ones": matrix(np.ones(columns)),
        "matrix_sparse": (matrix(gains)[0], sparse.csr_array(gains * (values > 0.5))),
    }


@pytest.mark.parametrize("name", [*STATEMENTS][:-1])  # on the last, Clarabel is inaccurate
def test_few_programs_reach_the_textbook_optimum(name, caplog):
    with caplog.at_level(logging.DEBUG, "psgrun"):
        result = solve(STATEMENTS[name], **data(1))
    (model,) = psgrun.to_cvxpy(STATEMENTS[name], data(1)).values()
    assert result.status == "optimal"
    optimum = model.problem.solve(cp.HIGHS if model.problem.is_lp() else cp.CLARABEL)
    assert result.objective == pytest.approx(optimum, rel=1e-6)
    assert len(re.findall(r" on \d+ rows", caplog.text)) < 25


@pytest.mark.parametrize("guess", [WarmStart(np.eye(14)[-1], 0.0), None], ids=["bad", "none"])
@pytest.mark.parametrize("name", STATEMENTS)
def test_only_the_time_depends_on_the_guess(name, guess, monkeypatch):
    """Without one, tangents of the whole function are used."""
    usual = solve(STATEMENTS[name], **data(2))
    monkeypatch.setattr(warm_start, "smooth_guess", lambda _: guess)
    assert solve(STATEMENTS[name], **data(2)).objective == pytest.approx(usual.objective, rel=1e-7)


def test_the_intercept_of_a_fit_is_no_tie_where_the_tail_ends_between_two_rows():
    assert not is_tied(solve("minimize\n cvar2_err(0.5, matrix_fit)\n", **data(6, 80, 20)))


def test_twin_columns_share_their_weight():
    gains = returns(np.random.default_rng(3), 200, 20)
    twins = matrix(np.hstack([gains, gains]))
    result = solve(STATEMENTS["Gini"], matrix_r=twins, matrix_ones=matrix(np.ones(40)))
    assert is_tied(result)
    assert result.coordinates[:20] == pytest.approx(result.coordinates[20:], abs=1e-9)


def test_a_perfect_fit_ties_all_rows():
    values = np.random.default_rng(4).normal(size=(300, 15))
    result = solve(STATEMENTS["fit"], matrix_fit=matrix(values, values @ np.arange(15)))
    assert result.status == "optimal"
    assert result.coordinates == pytest.approx(np.arange(15), abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", SPECTRA)
def test_no_order_overstates_a_level_and_the_true_one_gives_the_value(name, seed):
    rng, spectrum, levels = np.random.default_rng(seed), SPECTRA[name], np.arange(30)
    loss = Listed(AffineRows(rng.normal(size=(30, 4)), rng.normal(size=30) - 0.4))
    sums, (guess, other, x) = TailSums(loss, spectrum, 30), rng.normal(size=(3, 4))
    first, wrong, true = (sums.top(sums.base(point))[1] for point in (guess, other, x))
    z, linear = sums.base(x), sums.total(sums.weights, first)
    excess = [sums.at(z, levels, piece) - sums.at(z, levels, first) for piece in (wrong, true)]
    rows = sums.rows(levels, true)
    assert rows.slopes @ x + rows.constant == pytest.approx(excess[1], abs=1e-12)
    assert np.all(excess[0] <= excess[1] + 1e-12)
    value = linear.slopes @ x + linear.constant + sums.weights @ excess[1]
    assert value == pytest.approx(spectrum.weights(z, np.full(30, 1 / 30)) @ z)


@pytest.mark.parametrize("name", SPECTRA)
def test_the_rounding_has_the_slopes_of_its_values_and_vanishes_with_the_width(name):
    rng, p = np.random.default_rng(0), np.full(50, 1 / 50)
    fold = Fold.whole(Matrix("m", ("a", "b", "c"), rng.normal(size=(50, 3)), np.full(50, -0.8)))
    hinge = Hinge(1.0, (Design(fold, np.arange(3), 3, p),), p, spectrum=SPECTRA[name])

    def at(x, width=0.3):
        term = RoundedRanks(0, hinge, width)
        term.move_to(term.losses(x))
        return term

    x, steps = rng.normal(size=3), 1e-6 * np.eye(3)
    slopes = [(at(x + step).value - at(x - step).value) / 2e-6 for step in steps]
    assert at(x).gradient() == pytest.approx(slopes, abs=1e-7)
    assert at(x, 1e-7).value == pytest.approx(SPECTRA[name].weights(at(x).z, p) @ at(x).z)
    if name == "Gini":
        bends = [(at(x + step).gradient() - at(x - step).gradient()) / 2e-6 for step in steps]
        assert at(x).hessian(np.arange(3)) == pytest.approx(np.array(bends), abs=1e-6)
