"""Quadratic and conic programs on Clarabel."""

from dataclasses import dataclass
from typing import Any

import clarabel
import numpy as np

from psgrun.solve import tolerances as tol
from psgrun.solve.backends.standard_form import StandardForm
from psgrun.solve.conic.answer import Answer, Limits, Stop
from psgrun.solve.conic.cones import Cone, ConeKind
from psgrun.solve.conic.program import ConicProgram

_CLARABEL_STOPS = {
    "Solved": Stop.SOLVED,
    "AlmostSolved": Stop.SOLVED,  # the recheck decides what it is worth
    "PrimalInfeasible": Stop.INFEASIBLE,
    "AlmostPrimalInfeasible": Stop.INFEASIBLE,
    "DualInfeasible": Stop.UNBOUNDED,
    "AlmostDualInfeasible": Stop.UNBOUNDED,
    "MaxTime": Stop.LIMIT,
}


def _clarabel_cone(cone: Cone) -> Any:
    if cone.kind is ConeKind.SECOND_ORDER:
        return clarabel.SecondOrderConeT(len(cone.columns))
    if cone.kind is ConeKind.POWER:
        return clarabel.PowerConeT(cone.exponent)
    return clarabel.ExponentialConeT()


@dataclass(frozen=True)
class Clarabel:
    tolerance: float = tol.TIGHT
    refines: bool = True  # its linear solves, which costs a third of the time
    cautious: bool = False  # shorter steps and the other scaling, for when the usual way fails

    def solve(self, form: ConicProgram, limits: Limits) -> Answer:
        data, settings = StandardForm(form), clarabel.DefaultSettings()
        settings.verbose, settings.max_threads, settings.time_limit = False, 1, limits.seconds
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = self.tolerance
        settings.iterative_refinement_enable = self.refines
        settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = settings.reduced_tol_feas = (
            tol.ALMOST
        )
        settings.equilibrate_enable = self.cautious == form.is_scaled
        settings.max_step_fraction = 0.9 if self.cautious else 0.99
        cones = [clarabel.ZeroConeT(data.zeros), clarabel.NonnegativeConeT(data.signed)]
        cones += map(_clarabel_cone, data.cones)
        parts = data.hessian, data.cost, data.matrix, data.right, cones, settings
        found = clarabel.DefaultSolver(*parts).solve()
        stop = _CLARABEL_STOPS.get(str(found.status), Stop.FAILED)
        if str(found.status).startswith("Almost") and not limits.seconds:  # so it says at its limit
            stop = Stop.LIMIT
        bound = min(found.obj_val, found.obj_val_dual) if stop is Stop.SOLVED else -np.inf
        return data.answer(stop, "Clarabel", found.x, found.z, bound)
