"""Values against definitions written out the slow way."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import matrix, solve

SAMPLES = st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 4)), min_size=1, max_size=9).filter(
    lambda rows: any(weight for _, weight in rows)
)
quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def losses(values, weights=None):
    return matrix(np.zeros((len(values), 1)), np.array(values, float), weights)


def value(call, **data):
    (found,) = solve(f"calculate\nValue:\n {call}\n", **data).functions.values()
    return found


def test_cvar_splits_a_scenario_at_the_level():
    assert value("cvar_risk(0.75, matrix_z)", matrix_z=losses([0, 1, 2, 3, 4])) == pytest.approx(
        3.8
    )


def test_a_tail_thinner_than_one_scenario_is_the_worst_loss():
    result = solve("calculate\nValue:\n cvar_risk(0.9, matrix_z)", matrix_z=losses([0, 1, 2, 3, 4]))
    assert list(result.functions.values()) == [4]
    assert any("thinner than one scenario" in note for note in result.notes)


@quick
@given(SAMPLES, st.sampled_from([0.05, 0.25, 0.5, 0.77, 0.95]), st.sampled_from([-2.5, 0, 1, 3.25]))
def test_tail_measures_follow_their_definitions(rows, level, w):
    data = {"matrix_z": losses(*zip(*rows, strict=True))}
    z, p = np.array([row for row in sorted(rows, key=lambda row: row[0]) if row[1]], float).T
    p /= p.sum()
    cvar = min(c + p @ np.maximum(z - c, 0) / (1 - level) for c in z)
    assert value(f"cvar_risk({level}, matrix_z)", **data) == pytest.approx(cvar)
    assert value(f"var_risk({level}, matrix_z)", **data) == pytest.approx(
        np.interp(level, p.cumsum(), z)
    )
    ratios = [p @ np.maximum(z - c, 0) / (w - c) for c in z if c < w]
    bpoe = 0 if w >= z[-1] else min([1, *ratios])
    assert value(f"bpoe({w}, matrix_z)", **data) == pytest.approx(bpoe)
    k = np.searchsorted(z, w, side="right")
    exceeds = (
        1
        if k == 0
        else 0
        if k == len(z)
        else p[k:].sum() - p[k] * (w - z[k - 1]) / (z[k] - z[k - 1])
    )
    assert value(f"pr_pen({w}, matrix_z)", **data) == pytest.approx(exceeds)


@quick
@given(
    SAMPLES,
    SAMPLES,
    st.sampled_from("+-"),
    st.sampled_from(
        [
            *(
                "avg(",
                "cvar_risk(0.6, ",
                "cvar_dev_g(0.9, ",
                "max_risk(",
                "pm2_pen(0.5, ",
                "st_dev(",
            ),
            *(
                "meanabs_dev(",
                "pr_pen(0, ",
                "pr_pen_g(1.5, ",
                "var_risk(0.37, ",
                "bpoe(2, ",
                "kb_err(0.3, ",
            ),
        ]
    ),
)
def test_a_loss_difference_equals_the_matrix_of_all_pairs(first, second, sign, call):
    pairs = [(a + int(f"{sign}1") * b, p * q) for a, p in first for b, q in second]
    a, b, both = (losses(*zip(*rows, strict=True)) for rows in (first, second, pairs))
    sorted_way = value(f"{call}L(matrix_a) {sign} L(matrix_b))", matrix_a=a, matrix_b=b)
    assert sorted_way == pytest.approx(value(f"{call}matrix_z)", matrix_z=both), abs=1e-9)


def test_ten_billion_pairs_are_evaluated_without_listing_them():
    a, b = np.arange(100_000.0), np.arange(100_000.0) + 0.5
    found = value("pm_pen(0, L(matrix_a) - L(matrix_b))", matrix_a=losses(a), matrix_b=losses(b))
    gaps = np.arange(1, 100_000)
    assert found == pytest.approx((gaps - 0.5) @ (100_000 - gaps) / 1e10, rel=1e-10)


def test_a_function_outside_its_domain_fails_with_the_reason():
    result = solve("calculate\nValue:\n log_eut(matrix_z)", matrix_z=losses([-1, 2]))
    assert (result.status, result.point) == ("failed", None)
    assert any("row 2 has -2" in note for note in result.notes)
