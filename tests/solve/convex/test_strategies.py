"""Each fallback is forced, and must then be the one that earns the status."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from tables import INVESTED, matrix, returns, solve

from psgrun.solve.backends import session
from psgrun.solve.conic.answer import Answer, Stop
from psgrun.solve.convex import newton, strategies
from psgrun.solve.model.call_model import Formulation
from psgrun.solve.scaling.scale import scale_for

RETURNS = returns(np.random.default_rng(8), 300, 3)
DATA = {
    "matrix_r": matrix(RETURNS),
    "matrix_ones": matrix(np.ones(3)),
}
CVAR = f"minimize\n cvar_risk(0.9, matrix_r)\n{INVESTED}"
PROGRAM = f"minimize\n variable(x1) - variable(x2)\n{INVESTED}"


def spoil(monkeypatch, change, count=1, only_scaled=False):
    """The solver's first answers are changed. Returns the list of all programs that it gets."""
    honest, forms = session._ask, []

    def ask(solver, form, *rest):
        forms.append(form)
        answer = honest(solver, form, *rest)
        return change(answer) if len(forms) <= count and form.is_scaled >= only_scaled else answer

    monkeypatch.setattr(session, "_ask", ask)
    return forms


def fail(answer):
    return Answer(Stop.FAILED, answer.solver)


def first_scale(monkeypatch, sizes, columns):
    made = []

    def wrong(task, given=None):
        made.append(scale := scale_for(task, given))
        changed = replace(scale, sizes=scale.sizes * sizes, columns=scale.columns * columns)
        return changed if len(made) == 1 else scale

    monkeypatch.setattr(strategies, "scale_for", wrong)


def no_convergence(*_):
    raise newton.NoConvergenceError


FORCED = {
    "the scale of the solution": (CVAR, lambda m: first_scale(m, 1e6, 1e6)),
    "the far bounds too": (
        CVAR.replace("Box", "Constraint: <= 1e12\n variable(x1)\nBox"),
        lambda m: spoil(m, lambda a: replace(a, w=a.w * 2)),
    ),
    "from the last vertex": (CVAR, lambda m: spoil(m, lambda a: replace(a, bound=a.bound - 1))),
    "larger costs": (
        CVAR,
        lambda m: m.setattr(strategies, "Formulation", partial(Formulation, boost=1e-12)),
    ),
    "the expected scale": (PROGRAM, lambda m: spoil(m, lambda a: replace(a, bound=a.bound - 1))),
    "as stated": (CVAR, lambda m: spoil(m, fail, 99, only_scaled=True)),
    "the constraints alone": (
        CVAR.replace("Box", "Constraint: <= 1e-9\n pm2_pen(0, matrix_r)\nBox"),
        lambda m: m.setattr(newton.Newton, "step", give_up_with_an_objective(newton.Newton.step)),
    ),
    "the scale of a feasible point": (
        CVAR,
        lambda m: (first_scale(m, 2.0, 2.0), spoil(m, fail)),
    ),
    "a cone per row": (
        f"minimize\n pm2_pen(0, matrix_r)\n{INVESTED}",
        lambda m: (
            m.setattr(strategies, "solve_on_working_set", lambda *_: None),
            m.setattr(newton.Newton, "step", no_convergence),
        ),
    ),
    "the next solver": (
        "minimize\n max_risk(abs(matrix_r))\nBox: >= 1",
        lambda m: spoil(m, fail),
    ),
}


def give_up_with_an_objective(step):
    seen = []

    def first_one_fails(self, *arguments):
        seen.append(self)
        return no_convergence() if self is seen[0] else step(self, *arguments)

    return first_one_fails


@pytest.mark.parametrize("name", [strategy.name for strategy in strategies.STRATEGIES])
def test_a_forced_strategy_gives_the_usual_answer(name, monkeypatch, caplog):
    statement, force = FORCED[name]
    usual = solve(statement, **DATA)
    force(monkeypatch)
    monkeypatch.setattr("psgrun.solve.diagnosis.iis.explain", lambda *_: ((), ()))
    with caplog.at_level(logging.DEBUG, "psgrun"):
        forced = solve(statement, **DATA)
    assert [m for m in caplog.messages if "strategy: " in m][-1].endswith(name)
    assert forced.status == usual.status != "failed"
    assert (forced.objective or 0) == pytest.approx(usual.objective or 0, rel=1e-7)


def test_with_every_solver_failing_the_work_is_small(monkeypatch):
    forms = spoil(monkeypatch, fail, 1000)
    result = solve(CVAR, **DATA)
    assert (result.status, result.point) == ("failed", None)
    assert len(forms) <= 16


def test_a_fallback_works_on_splines(monkeypatch):
    statement = (
        "minimize\n meanabs_err(spline_sum(matrix_p, matrix_d))\n variable(y)\n"
        "Constraint: >= 1\n variable(y)"
    )
    data = {"matrix_p": matrix([[1], [2], [1]]), "matrix_d": matrix(RETURNS[:, :1], RETURNS[:, 1])}
    usual = solve(statement, **data)
    spoil(monkeypatch, fail, 2)
    forced = solve(statement, **data)
    assert (forced.status, forced.objective) == ("optimal", pytest.approx(usual.objective))
