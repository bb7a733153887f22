"""Slips that the data give away: each is refused or noted, and its way out is accepted."""

import numpy as np
import pytest
from labelled import LEAST_CVAR, NAMES, gains, prices, solved
from statements import check, refusal

BUDGET = LEAST_CVAR.format("matrix_r").replace("ones(matrix_r)", "matrix_b")


def with_budget(*names, entries=None, table=None):
    row = names, entries or [1] * len(names)
    return {"matrix_r": gains() if table is None else table, "matrix_b": row}


def notes(text, **data):
    return " ".join(check(text, data)[0].notes)


def test_a_budget_names_no_variable_without_data():
    data = with_budget("Equity", "Bond", "FB", table=gains().rename(columns={"Gold": "META"}))
    assert (
        "names 'FB'" in refusal(BUDGET, data).message and "'META'" in refusal(BUDGET, data).message
    )
    data = with_budget(*NAMES, "oil")
    for other_use in ("polynom_abs(matrix_b)", "linearmulti(matrix_g)"):
        groups = {"matrix_g": (["oil"], [1])}
        assert "'oil'" in refusal(f"{BUDGET}Value: {other_use}", data | groups).message
    assert solved(f"{BUDGET}Value: variable(oil)", **data).point["oil"] == pytest.approx(1)
    assert solved(BUDGET, **with_budget(*NAMES, "Cash")).point["Cash"] == pytest.approx(1)


def test_a_budget_lacks_no_free_variable():
    assert "lacks 'Gold'" in refusal(BUDGET, with_budget("Equity", "Bond")).message
    assert check(BUDGET, with_budget(*NAMES, entries=[1, 1, 0]))
    assert check(BUDGET, with_budget(*NAMES, table=gains().assign(t=1)))
    capped = BUDGET.replace("Box", "Constraint: <= 1\n variable(gold)\nBox")
    assert check(capped, with_budget("Equity", "Bond"))


def test_logistic_labels_lie_from_0_to_1():
    table = gains().assign(y=[1, -1] * 12)
    text = "maximize\n logexp_sum(benchmark(y, matrix_r))"
    assert "row 2: logexp_sum needs labels from 0 to 1" in str(refusal(text, {"matrix_r": table}))
    assert check(text, {"matrix_r": table.assign(y=[1, 0.5, 0] * 8)})


@pytest.mark.parametrize(
    "objective",
    [
        "minimize\n kb_err(0.5, matrix_r)",
        "minimize\n meansquare_err(matrix_r)\n polynom_abs(ones(matrix_r))\nBox: >= 0",
        "maximize\n logexp_sum(matrix_r)",
    ],
)
def test_a_fit_needs_a_benchmark(objective):
    assert "benchmark(y, matrix_r)" in refusal(objective, {"matrix_r": gains()}).hint


@pytest.mark.parametrize(
    "rest", ["Box: >= 0.1", "Constraint: == 1\n linear(ones(matrix_r))", "-avg_g(matrix_r)"]
)
def test_unless_something_rules_out_zero(rest):
    assert solved(f"minimize\n meansquare_err(matrix_r)\n{rest}", matrix_r=gains()).point.any()


def test_a_difference_of_losses_on_the_same_dates():
    text = "minimize\n meansquare(L(matrix_r) - L(matrix_i))"
    index = gains().Gold.rename("scenario_benchmark")[::-1]
    error = refusal(text, {"matrix_r": gains(), "matrix_i": index})
    assert "benchmark(matrix_i, matrix_r)" in error.hint
    assert check(text, {"matrix_r": gains()[:12], "matrix_i": index[:12]})
    assert check(text.replace("matrix_i", "matrix_r"), {"matrix_r": gains()})


def test_prices_in_a_risk_function_get_a_note():
    text = LEAST_CVAR.format("matrix_r")
    assert "returns(matrix_r)" in notes(text, matrix_r=prices()[::-1])
    for table in (gains(), 1 + gains(), prices().reset_index(drop=True)):
        assert not notes(text, matrix_r=table)


@pytest.mark.parametrize(
    ("call", "noted"),
    [
        ("cvar_risk(0.05", True),
        ("var_risk(0.05", True),
        ("cvar_dev(0.5", False),
        ("kb_err(0.05", False),
    ],
)
def test_a_low_level_gets_a_note(call, noted):
    text = f"calculate\nValue: {call}, matrix_r)"
    assert ("the level is 0.95" in notes(text, matrix_r=gains())) == noted


def test_a_points_unused_entry_gets_a_note():
    text = "calculate\nPoint: point_w\n avg(matrix_r)"
    result = solved(text, matrix_r=gains(), point_w={"equity": 0.5, "fb": 0.5, "oil": 0})
    assert any("not 0 in 'fb', which" in note for note in result.notes)


@pytest.mark.parametrize("option", ["", ", shuffle = 3"])
def test_a_column_constant_in_the_training_rows_only_gets_a_note(option):
    table = gains().assign(always=1.0, rare=np.arange(24) == 13)
    text = f"for {{#a}} = CrossValidation(4, matrix_r{option})\nminimize\n st_dev(#a)"
    found = [note for problem in check(text, {"matrix_r": table}) for note in problem.notes]
    assert len(found) == 1 and found[0].endswith(": 'rare'")


def test_a_count_takes_a_benchmark_of_zeros():
    text, names = "calculate\nValue: cardn(0.1, matrix_c)", ["a", "scenario_benchmark"]
    assert check(text, {"matrix_c": (names, [1, 0])})
    assert "no meaning" in refusal(text, {"matrix_c": (names, [1, 2])}).message
