"""Which bounds hold a solution in place."""

import numpy as np

from psgrun.solve.conic.active import Active
from psgrun.solve.conic.answer import Answer, Stop
from psgrun.solve.conic.program import ProgramBuilder


def test_a_dual_within_the_rounding_of_its_own_sum_holds_nothing():
    """Both columns have the same small dual, but the first one's is left from 1,000 large terms."""
    program, signs = ProgramBuilder(), np.tile([1.0, -1.0], 500)
    columns = program.add_columns(2, 0.0)
    program.add_rows([(columns, np.column_stack([signs, 0 * signs]))], -np.inf, 0.0)
    duals = np.full(1000, 1e7), np.full(2, -3e-6)
    answer = Answer(Stop.SOLVED, "", np.zeros(2), 0.0, *duals, is_vertex=True)
    assert Active.of(program.form(), answer).columns.tolist() == [0, -1]
