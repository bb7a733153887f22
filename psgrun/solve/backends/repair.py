"""An exactly feasible point beside an interior one that could not be polished.

On a degenerate program the exact duals may be out of reach. The simplex method still finds the
least moves that meet every row, and the first solver's duals and bound then serve.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from psgrun.solve import tolerances as tol
from psgrun.solve.backends.highs import Simplex
from psgrun.solve.conic.active import Active
from psgrun.solve.conic.answer import Answer, Limits, Stop
from psgrun.solve.conic.program import ConicProgram


def repaired(form: ConicProgram, answer: Answer, limits: Limits) -> Answer:
    w, sides = np.clip(answer.w, form.lower, form.upper), Active.of(form, answer).columns
    zoom = tol.ALMOST * max(np.abs(w).max(), 1.0)
    near = form.shifted(w).shrunk(zoom)
    none = np.zeros(2 * len(w))
    moves = ConicProgram(  # up, then down; one towards a bound that holds is welcome
        np.where(np.append(sides > 0, sides < 0), -1.0, 1.0) + (np.append(sides < 0, sides > 0)),
        *(none, np.append(near.upper, -near.lower), none > 0, none > 0, none),
        *(sparse.hstack([near.matrix, -near.matrix], format="csr"), near.row_lower, near.row_upper),
    )
    found = Simplex(presolve=False).solve(moves, limits)
    if found.stop is not Stop.SOLVED:
        return answer
    up, down = np.split(found.w, 2)
    w = np.where(down - up == -near.lower, form.lower, w + zoom * (up - down))
    return replace(answer, w=np.where(up - down == near.upper, form.upper, w))
