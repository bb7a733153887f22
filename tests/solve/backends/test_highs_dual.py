"""An instance of HiGHS that has solved other programs answers just as a new one does."""

import numpy as np

from psgrun.solve.backends import highs_dual
from psgrun.solve.conic.answer import Limits, Stop
from psgrun.solve.conic.program import Linear, ProgramBuilder


def band(rng):
    """Whole numbers make ties, which HiGHS breaks at random. Some programs have no optimum."""
    rows, count = rng.integers(5, 80), rng.integers(2, 9)
    builder = ProgramBuilder()
    columns = builder.add_columns(count, rng.choice([0, -np.inf]), rng.choice([0.2, np.inf]))
    builder.minimize(Linear(columns, rng.integers(-9, 10, count) * 1.0))
    excess = builder.add_excess(np.full(rows, rng.choice([0.1, 1])))
    entries = rng.integers(-2, 3, (rows, count)) * 1.0
    builder.add_rows([(columns, entries), (excess[:, None], -np.ones((rows, 1)))], -np.inf, 0.0)
    builder.add_row(Linear(columns, np.ones(count)), 1.0, 1.0)
    return builder.form()


def answer_to(form):
    answer = highs_dual.SimplexOnDual().solve(form, Limits(np.inf))
    return answer.stop, *(None if a is None else a.tobytes() for a in (answer.w, answer.row_duals))


def test_earlier_programs_leave_no_trace():
    rng = np.random.default_rng(1)
    forms, fresh = [band(rng) for _ in range(150)], []
    for form in forms:
        highs_dual._spare.clear()
        fresh.append(answer_to(form))
    (instance,) = highs_dual._spare
    assert [answer_to(form) for form in forms] == fresh
    assert highs_dual._spare == [instance]
    assert {stop for stop, *_ in fresh} == {Stop.SOLVED, Stop.INFEASIBLE, Stop.UNBOUNDED}
