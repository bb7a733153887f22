"""Positions within a count's threshold go on their target, or are told of."""

import numpy as np
import pytest
from tables import INVESTED, matrix, returns, solve

VALUES = returns(np.random.default_rng(0), 60, 8)
DATA = {"matrix_r": matrix(VALUES), "matrix_ones": matrix(np.ones(8))}
CVAR = "minimize\n cvar_risk(0.8, matrix_r)"


def limited(objective, threshold):
    return solve(
        f"{objective}\nConstraint: <= 2\n cardn({threshold}, matrix_ones)\n{INVESTED}", **DATA
    )


@pytest.mark.parametrize(
    "objective",
    [
        CVAR,
        "minimize\n st_dev(matrix_r)",
        "minimize\n bpoe(0.02, matrix_r)",
        "maximize\n ratio(avg_g(matrix_r), cvar_dev(0.8, matrix_r))",
    ],
)
def test_cheap_dust_goes_and_leaves_the_point_of_the_threshold_0(objective):
    tiny, none = limited(objective, 5e-8), limited(objective, 0)
    assert (tiny.status, tiny.notes, (tiny.point != 0).sum()) == ("optimal", (), 2)
    assert (none.status, (none.point != 0).sum()) == ("optimal", 2)
    assert tiny.objective == pytest.approx(none.objective, rel=1e-9)


def test_dust_that_matters_stays_and_a_note_gives_its_number_and_total():
    result = limited(CVAR, 0.01)
    dust = result.point[(result.point > 0) & (result.point <= 0.01)]
    assert result.objective < limited(CVAR, 0).objective * (1 - 1e-6)
    assert len(dust) > 1 and f"{len(dust)} positions" in result.notes[0]
    assert f"by {dust.sum():.6g} in total" in result.notes[0]


def test_only_the_cheap_part_goes():
    statement = "maximize\n linear(matrix_v)\nConstraint: <= 1\n cardn(0.01, matrix_ones)\n"
    data = {"matrix_v": matrix([2, 1, 1e-5, 2e-5]), "matrix_ones": matrix(np.ones(4))}
    result = solve(statement + "Box: >= 0, <= 1", **data)
    assert (result.status, result.point.tolist()) == ("optimal", [1, 0.01, 0, 0])
    assert result.gap == pytest.approx(3e-7, rel=0.01)
    assert result.notes[0].startswith("1 position lies off target")


@pytest.mark.parametrize("threshold", [0, 1e-8])
def test_positions_that_are_not_traded_stay_exactly_as_they_were(threshold):
    held = np.arange(1, 9) / 36
    statement = f"{CVAR}\nConstraint: <= 3\n cardn({threshold}, matrix_trades)\n{INVESTED}"
    result = solve(statement, matrix_trades=matrix([np.ones(8), np.ones(8), held]), **DATA)
    assert (result.status, (result.point != held).sum()) == ("optimal", 3)


def test_the_threshold_0_counts_the_least_difference():
    statement = "calculate\n cardn(0, matrix_trades)\nPoint: point_x"
    point = {"x1": 0.3, "x2": float(np.nextafter(0.3, 1)), "x3": -1e-300}
    trades = matrix([[1, 1, 1], [1, 1, 1], [0.3, 0.3, 0]])
    assert solve(statement, matrix_trades=trades, point_x=point).objective == 2
