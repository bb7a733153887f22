"""Whether the installed solvers can take some problems, found before any is solved."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import cvxpy as cp
import numpy as np

from psgrun.common.errors import InputError, did_you_mean
from psgrun.common.wording import shown
from psgrun.data.objects import Point
from psgrun.evaluation.origins import with_origins
from psgrun.evaluation.values import optimized_calls
from psgrun.functions.record import leaves_of
from psgrun.functions.scenarios import folds_in
from psgrun.problem import Problem
from psgrun.solve.backends import scip
from psgrun.solve.backends.table import solvers_for
from psgrun.solve.backends.via_cvxpy import ViaCvxpy
from psgrun.solve.chain import sample_relaxation
from psgrun.solve.conic.answer import Limits
from psgrun.solve.conic.program import ConicProgram, ProgramBuilder
from psgrun.solve.convex.newton import curvature
from psgrun.solve.convex.outer_approximation import for_branching
from psgrun.solve.task import task_of


def with_solver(problems: Sequence[Problem], solver: str | None) -> tuple[Problem, ...]:
    """The problems, set to use that solver or else the usual ones. Raises InputError."""
    name = (solver or "").strip().upper()
    if solver is not None and name not in (installed := cp.installed_solvers()):
        hint = f"{did_you_mean(name, installed)} Installed: {', '.join(sorted(installed))}."
        raise InputError(f"the solver {shown(solver)} is not installed", hint=hint.strip())
    if name:  # a solver without its licence says so on any program
        trial = ProgramBuilder()
        trial.add_columns(1, 0.0, 1.0)
        ViaCvxpy(name).solve(trial.form(), Limits(np.inf))
    variants = [one for problem in problems for one in problem.variants]
    doubtful = variants if name else [problem for problem in variants if problem.box.types]
    if doubtful and (name or not scip.is_installed()):
        for problem in {_kind(problem): problem for problem in reversed(doubtful)}.values():
            _check(problem, name)
    return tuple(problem.for_solver(name) for problem in problems)


def _kind(problem: Problem) -> Hashable:
    """Problems that differ only in their rows, such as folds, need the same of a solver."""
    calls = tuple(
        (
            call.function,
            repr(call.parameter),
            *(f.matrix for f in folds_in(call)),
        )
        for call in leaves_of(optimized_calls(problem))
    )
    return problem.span.line, problem.box.types, calls


def _check(problem: Problem, name: str) -> None:
    if not optimized_calls(problem) or problem.settings.selection:
        return
    unknown = {earlier: Point(earlier, (), np.zeros(0)) for earlier in problem.needs}
    task = task_of(with_origins(problem, unknown), unknown)
    searches = bool(name) and task.is_discrete
    with np.errstate(all="ignore"):
        relaxation = sample_relaxation(task)
        form = relaxation.form()
        steps = relaxation.form(*curvature(relaxation.sums))
    forms = [replace(steps, integer=np.zeros_like(form.integer))]
    if searches or task.integer.any():
        forms.append(for_branching(replace(form, integer=np.ones_like(form.integer))))
    for form in reversed(forms):
        suitable = solvers_for(form, name)
        if not suitable and not name:
            raise InputError(f"{problem.name}: {scip.MISSING}", replace(problem.span, text=""))
        if name and (not suitable or suitable[0][0] != name):
            message = f"{name} cannot take {problem.name}, which needs a solver for {_class(form)}"
            raise InputError(message, problem.span, "choose another solver, or none")


def _class(form: ConicProgram) -> str:
    kinds = sorted({cone.kind.name.lower().replace("_", "-") for cone in form.cones})
    shape = f"{' and '.join(kinds)} cone" if kinds else "linear" if form.is_linear else "quadratic"
    return f"{'mixed-integer ' * bool(form.integer.any())}{shape} programs"
