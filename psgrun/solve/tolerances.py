"""Every threshold on which a point or a status depends, with its unit and its reason.

A scaled unit is the size that a variable or a row is expected to have, so none of these depends
on the user's units. Budgets of work, and sizes that only choose the quicker way, are counts, and
stand beside the loops that spend them.
"""

from psgrun.evaluation.recheck import TOLERANCE

# Small: each is the error of some step, and anything below it counts as 0.
PROMISE = TOLERANCE  # relative: feasibility and the gap, as users are told. Scaled: one point
DUST = 1e-6  # relative: what the objective may give up to put positions exactly on their targets
INTERIOR = 1e-8  # scaled: what an interior point leaves of a 0
SOLVER = 1e-9  # scaled: how far a solver may miss a row or a bound; nearer than this is on it
CONVERGED = 1e-10  # scaled or relative: a loop that gains less is done, and a smaller dual is 0
TIGHT = 1e-11  # scaled: the least excess that is more than rounding, and all that solvers reach
ROUNDING = 1e-12  # relative: the error of a linear solve, or of a sum over many rows
NOISE = 1e-13  # relative to a vector's largest entry: what that one's rounding leaves in others
EPSILON = 1e-15  # relative: the error of a few operations
DECREMENT = 1e-16  # scaled: Newton's last gain. It is a square, so the point is INTERIOR away

# Coarse: for what only guides a solve, and is checked afterwards.
NOTICEABLE = 1e-3  # relative: a variable that moves so much of the largest move takes part in it
ROUGH = 1e-5  # scaled: enough for a warm start
ALMOST = 1e-6  # scaled: a stalled solver's point is still worth polishing

# Large, in scaled units.
LARGE = 100.0  # beyond it a number costs solvers digits, since their tolerances are absolute
ELASTIC_COST = 1e3  # of breaking a limit that may give way, against the objective
OFF_SCALE = 1e4  # a solution so much larger or smaller than expected is solved for again
HIDDEN = 1e5  # a cost so much smaller than the others is too near the solver's tolerance
FAR = 1e6  # a bound or a multiplier beyond it is most likely none at all
EXTREME = 1e7  # people write 1e-12 for "not quite 0" and 1e12 for "no limit", which are no sizes
RADII = (1e1, 1e4, 1e8)  # of the boxes for an unbounded relaxation; beyond the last, so is the task
RUN_AWAY = 1e40  # a logarithm flattens, so each rescaling ends further out and none finds a ray
