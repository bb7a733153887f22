"""A chosen solver gets the programs, or is refused before anything is solved."""

import json

import cvxpy as cp
import numpy as np
import pytest
from tables import INVESTED, is_tied, matrix, returns

import psgrun
from psgrun.solve.backends import scip

RETURNS = returns(np.random.default_rng(5), 600, 4)
DATA = {
    "matrix_r": matrix(RETURNS),
    "matrix_twins": matrix(RETURNS[:, [0, 0, 1, 2]]),
    "matrix_ones": matrix(np.ones(4)),
}
OBJECTIVES = {
    "linear": "cvar_risk(0.9, matrix_r)",
    "tied": "cvar_risk(0.9, matrix_twins)",
    "quadratic": "variance(matrix_r)",
    "smooth": "-exp_eut(20, matrix_r)",
    "second-order": "st_risk(matrix_r)",
}
TAKEN = {
    "CLARABEL": OBJECTIVES,
    "SCS": OBJECTIVES,
    "HIGHS": ["linear", "tied", "quadratic", "smooth"],
    "OSQP": ["quadratic", "smooth"],
    "SCIPY": ["linear", "tied"],
    "SCIP": ["linear", "tied", "second-order"],
}


def run(kind, solver, box="", **options):
    statement = f"minimize\n {OBJECTIVES.get(kind, kind)}\n{INVESTED.strip()}{box}"
    return psgrun.run(statement, DATA, jobs=1, solver=solver, **options)[0]


@pytest.mark.parametrize(
    ("solver", "kind"),
    [(s, kind) for s in TAKEN if s in cp.installed_solvers() for kind in TAKEN[s]],
)
def test_the_answer_does_not_depend_on_the_solver(solver, kind, capfd):
    usual, chosen = run(kind, None), run(kind, solver.lower())
    assert (chosen.status, chosen.solver.upper()) == ("optimal", solver)
    assert is_tied(chosen) == is_tied(usual) == (kind == "tied")
    assert chosen.point.to_numpy() == pytest.approx(usual.point.to_numpy(), abs=1e-8)
    duals = [result.constraints["budget"].dual for result in (chosen, usual)]
    assert duals[0] == pytest.approx(duals[1], rel=1e-6)
    assert capfd.readouterr() == ("", "")


def test_the_manifest_records_the_solver_and_resume_heeds_it(tmp_path):
    for solver in ("SCIPY", "SCS"):
        assert run("linear", solver, out=tmp_path, resume=solver == "SCS").solver == solver
        (entry,) = json.loads((tmp_path / "study.json").read_text())["problems"]
        assert entry["solver"] == solver


@pytest.mark.parametrize(
    ("kind", "solver", "box", "cause"),
    [
        ("linear", "clarbel", "", "did you mean 'CLARABEL'"),
        ("linear", "CLARABEL", ", types = 2", "mixed-integer linear programs"),
        ("var_risk(0.9, matrix_r)", "SCS", "", "mixed-integer linear programs"),
        ("quadratic", "HIGHS", ", types = 2", "mixed-integer quadratic programs"),
        ("second-order", "OSQP", "", "second-order cone programs"),
        ("smooth", "SCIPY", "", "quadratic programs"),
        ("quadratic", None, ", types = 2", "psgrun[scip]"),
    ],
)
def test_refusals_come_before_any_file(kind, solver, box, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(scip, "is_installed", lambda: False)
    with pytest.raises(psgrun.InputError) as refusal:
        run(kind, solver, box, out=tmp_path / "out")
    assert cause in str(refusal.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kind", ["linear", "smooth"])
def test_integers_with_linear_or_smooth_parts_need_no_scip(kind, monkeypatch):
    monkeypatch.setattr(scip, "is_installed", lambda: False)
    assert run(kind, None, ", types = 2").status == "optimal"


def test_a_solver_without_its_licence_is_refused(monkeypatch):
    def unlicensed(*_, **__):
        raise RuntimeError("License cannot be located")

    monkeypatch.setattr("scipy.optimize.linprog", unlicensed)
    with pytest.raises(psgrun.InputError, match="SCIPY will not run: License"):
        run("linear", "SCIPY")
