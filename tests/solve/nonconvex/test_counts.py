"""Several counts on the same positions: points, proofs by enumeration, and conflicts."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from tables import INVESTED, matrix, returns, solve

import psgrun

TRACKING = Path(__file__).parents[4] / "shared" / "cases" / "tracking-with-costs" / "job.txt"
LEAST_CVAR = "minimize\n cvar_risk(0.9, matrix_r)\n"
REBALANCING = """minimize
 max_risk(matrix_r)
Constraint: names, <= 4
 cardn_pos(0, matrix_ones)
Constraint: levels, <= 0
 buyin_pos(0, matrix_levels)
Constraint: cap, <= {}
 0.01 * polynom_abs(matrix_held)
 2 * cardn(0, matrix_trades)
Box: >= 0
"""


def least_cvar(values, chosen, lower=0):
    data = {"matrix_r": matrix(values[:, chosen]), "matrix_ones": matrix(np.ones(len(chosen)))}
    return solve(LEAST_CVAR + INVESTED.replace(">= 0", f">= {lower}"), **data).objective


def subsets(count, sizes):
    return [list(chosen) for size in sizes for chosen in combinations(range(count), size)]


@pytest.mark.parametrize("solver", [None, "HIGHS"])
def test_a_few_positions_on_many_rows_are_proved(solver):
    values = returns(np.random.default_rng(0), 4000, 6)
    statement = f"{LEAST_CVAR}Constraint: <= 3\n cardn(0, matrix_ones)\n{INVESTED}"
    data = {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(6))}
    (result,) = psgrun.run(statement, data, jobs=1, solver=solver)
    best = min(least_cvar(values, chosen) for chosen in subsets(6, [3]))
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))
    assert (result.point != 0).sum() == 3


@pytest.mark.parametrize("rows", [30, 600])
@pytest.mark.parametrize("is_limit", [False, True])
def test_a_prohibitive_charge_hides_no_other(rows, is_limit):
    values, charges = returns(np.random.default_rng(1), rows, 4), np.array([3, 1e14, 2, 4]) / 1e3
    totals = {
        least_cvar(values, chosen, 0.2) + charges[chosen].sum() * (not is_limit)
        for chosen in subsets(4, range(1, 5))
        if not is_limit or charges[chosen].sum() <= 0.0055
    }
    statement = (
        f"{LEAST_CVAR}{'Constraint: <= 0.0055' * is_limit}\n fxchg_pos(0, matrix_c)\n"
        f"Constraint: <= 0\n buyin_pos(0, matrix_l)\n{INVESTED}"
    )
    rest = {"matrix_c": charges, "matrix_l": np.full(4, 0.2), "matrix_ones": np.ones(4)}
    result = solve(statement, matrix_r=matrix(values), **{k: matrix(v) for k, v in rest.items()})
    assert (result.status, result.objective) == ("optimal", pytest.approx(min(totals)))


def rebalancing(cap, count=40):
    """Six positions of 100 to 600, of which two must go. Only the cap bounds any from above."""
    values, ones = returns(np.random.default_rng(2), 60, count), np.ones(count)
    held = np.pad(100.0 * np.arange(1, 7), (0, count - 6))
    return solve(
        REBALANCING.format(cap) + "Solver: stages = 2",
        matrix_r=matrix(values, values.mean(axis=1) * held.sum()),
        matrix_ones=matrix(ones),
        matrix_levels=matrix(150 * ones),
        matrix_held=matrix([ones, held]),
        matrix_trades=matrix([ones, ones, held]),
    )


def test_a_cap_that_leaves_one_way_to_trade():
    result = rebalancing(7)
    assert result.status == "optimal"
    assert result.point.tolist() == [0, 0, 300, 400, 500, 600] + [0] * 34


def test_a_cap_that_cannot_be_met_is_named_with_what_it_lacks():
    result = rebalancing(6.5)
    assert result.status == "infeasible"
    assert result.conflicts[0].endswith("names (<= 4); cap (<= 6.5)")


@pytest.mark.skipif(not TRACKING.exists(), reason="its data are not part of the project")
def test_index_tracking_with_costs():
    (result,) = psgrun.run(TRACKING, jobs=1)
    assert result.status.succeeded and result.objective <= 0.0051
