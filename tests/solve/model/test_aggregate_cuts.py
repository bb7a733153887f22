"""Many terms on one loss, known by cuts, give the answers of the textbook model."""

import logging
import re

import cvxpy as cp
import numpy as np
import pytest
import textbook
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import INVESTED, is_tied, matrix, returns, solve

from psgrun.functions import rows as fold_rows

# By the call: its model, from the losses, their probabilities, a level, and further constraints.
TERMS = {
    "pm_pen({w}, M)": lambda z, p, a, _: p @ cp.pos(z - (4 * a - 2)),
    "pm_dev_g({w}, M)": lambda z, p, a, _: p @ cp.pos(p @ z - z - (4 * a - 2)),
    "cvar_risk({a}, M)": lambda z, p, a, _: textbook.cvar(z, p, a),
    "cvar_dev({a}, abs(M))": lambda z, p, a, _: textbook.cvar(cp.abs(z - p @ z), p, a),
    "kb_err({a}, M)": lambda z, p, a, _: p @ cp.pos(z) - (1 - a) * p @ z,
    "max_cvar_risk({a}, M, G(M))": lambda z, p, a, _: cp.maximum(
        textbook.cvar(z, p, a), textbook.cvar(-z, p, a)
    ),
    "cdar_dev({a}, M)": lambda z, p, a, more: textbook.cvar(
        textbook.drawdowns(z, more), textbook.even(z), a
    ),
}
REGIONS = {
    "long": (INVESTED, lambda x: [cp.sum(x) == 1, x >= 0]),
    "budget": ("Constraint: == 1\n linear(matrix_ones)\n", lambda x: [cp.sum(x) == 1]),
    "free": ("", lambda _: []),
    "integer": ("Box: >= -3, <= 3, types = 2\n", lambda x: [x >= -3, x <= 3]),
}


def compare(seed, calls, counts, region, rows=250):
    """`counts` has the numbers of terms in the objective and in each constraint."""
    rng = np.random.default_rng(seed)
    width = int(rng.integers(2, 9))
    values = (100 * returns(rng, rows, width)).round(rng.choice([0, 6]))
    p = rng.exponential(size=rows) * (rng.random(rows) > 0.05) if rng.integers(2) else np.ones(rows)
    benchmark, p = rng.normal(size=rows).round(1) * rng.integers(2), p / p.sum()
    data = {"matrix_s": matrix(values, benchmark, p), "matrix_ones": matrix(np.ones(width))}
    x, more = cp.Variable(width, integer=region == "integer"), []
    z, sections = cp.Variable(rows), []
    for count in counts:
        chosen = [(rng.choice(calls), round(rng.uniform(0.05, 0.98), 3)) for _ in range(count)]
        text = "".join(f" 0.5 * {c.format(a=a, w=4 * a - 2)}\n" for c, a in chosen)
        model = sum(0.5 * TERMS[c](z, p, a, more) for c, a in chosen)
        sections.append((text.replace("M", "matrix_s"), model))
    gains = rng.normal(size=width) * rng.choice([0.1, 1])
    statement = f"minimize\n linear(matrix_c)\n{sections[0][0]}"
    even = dict.fromkeys(data["matrix_ones"][0], 1 / width)
    for text, model in sections[1:]:
        shown = solve(f"calculate\nPoint: point_even\n{text}", point_even=even, **data).functions
        at_even = 0.5 * sum(shown.values())
        limit = at_even + abs(at_even) * float(rng.choice([-0.05, 0.01, 0.1, 1]))
        statement += f"Constraint: <= {limit!r}\n{text}"
        more.append(model <= limit)
    more += [z == benchmark - values @ x, *REGIONS[region][1](x)]
    result = solve(statement + REGIONS[region][0], matrix_c=matrix(gains), **data)
    status, value = textbook.optimum(gains @ x + sections[0][1], more)
    assert result.status == status, statement
    if status == "optimal":
        assert result.objective == pytest.approx(value, rel=1e-7, abs=1e-7), statement


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 10**6),
    st.lists(st.sampled_from(list(TERMS)), min_size=1, max_size=2),
    st.sampled_from([(0, 1, 1, 1, 1), (1, 2, 1), (0, 3), (12,)]),
    st.sampled_from(list(REGIONS)),
)
def test_many_terms_match_the_textbook(seed, calls, counts, region):
    compare(seed, calls, counts, region, rows=120)


def dominance(values, count):
    """Each partial moment at most that of equal weights."""
    even = -values.mean(axis=1)
    kinks = np.quantile(even, (np.arange(count) + 0.5) / count).tolist()
    limits = [(kink, float(np.maximum(even - kink, 0).mean())) for kink in kinks]
    lines = (f"Constraint: <= {most!r}\n pm_pen({kink!r}, matrix_r)\n" for kink, most in limits)
    return f"maximize\n avg_g(matrix_r)\n{''.join(lines)}{INVESTED}", limits


def solved(statement, values):
    return solve(statement, matrix_r=matrix(values), matrix_ones=matrix(np.ones(values.shape[1])))


def test_points_and_duals_match_the_textbook_in_any_units():
    values = 100 * returns(np.random.default_rng(4), 600, 12)
    limits = dominance(values, 6)[1]
    x = cp.Variable(12, nonneg=True)
    rows = [cp.sum(cp.pos(-values @ x - kink)) / 600 <= most for kink, most in limits]
    textbook.optimum(-values.mean(axis=0) @ x, [*rows, cp.sum(x) == 1])
    for unit in (1, 1e-6):
        result = solved(dominance(unit * values, 6)[0], unit * values)
        assert result.point.to_numpy() == pytest.approx(x.value, abs=1e-8)
        duals = [value.dual for value in result.constraints.values()][:6]
        assert duals == pytest.approx([row.dual_value for row in rows], abs=1e-7)


def test_twin_assets_share_their_weight():
    values = returns(np.random.default_rng(5), 3000, 6)
    statement, _ = dominance(values, 20)
    alone = solved(statement, values).point.to_numpy().copy()
    twin = int(alone.argmax())
    result = solved(statement, np.column_stack([values, values[:, twin]]))
    alone[twin] /= 2
    assert is_tied(result)
    assert result.point.to_numpy() == pytest.approx([*alone, alone[twin]], abs=1e-8)


def test_the_passes_and_the_program_do_not_grow_with_the_limits(monkeypatch, caplog):
    values, passes = returns(np.random.default_rng(6), 5000, 10), []
    product = fold_rows.product
    monkeypatch.setattr(fold_rows, "product", lambda *given: passes.append(1) or product(*given))
    with caplog.at_level(logging.DEBUG, "psgrun.solve.backends.session"):
        assert solved(dominance(values, 200)[0], values).status == "optimal"
    assert len(passes) < 100
    assert max(map(int, re.findall(r"on (\d+) rows", caplog.text))) < 1000
