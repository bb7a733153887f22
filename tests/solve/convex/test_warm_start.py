"""Folds share passes over the matrix, and none can tell whether it did."""

import numpy as np
import pytest
from tables import INVESTED, matrix, returns

import psgrun
from psgrun.functions import rows
from psgrun.solve.convex import warm_start
from psgrun.solve.model.call_scaling import WarmStart

FOLDS = "for {fit; test} = CrossValidation(4, matrix_r)\n"


@pytest.fixture
def data():
    values = returns(np.random.default_rng(2), 20_000, 5)
    return {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(5))}


def test_no_point_takes_two_passes(data, monkeypatch):
    points, product = [], rows.product

    def spy(fold, x):
        points.extend([tuple(x.round(9))] * (fold.row_count > 1))
        return product(fold, x)

    monkeypatch.setattr(rows, "product", spy)
    study = psgrun.run(f"{FOLDS}minimize\n cvar_risk(0.9, fit)\n{INVESTED}", data, jobs=1)
    assert study.succeeded
    assert len(set(points)) == len(points) > 4


@pytest.mark.parametrize("options", ["", ", shuffle=1"])
@pytest.mark.parametrize("call", ["cvar_risk(0.9, fit)", "cvar_dev_g(0.8, fit)", "max_risk(fit)"])
def test_a_fold_alone_has_the_same_bytes(data, call, options):
    head = FOLDS.replace(")", f"{options})")
    plan = psgrun.check(f"{head}minimize\n {call}\n{INVESTED}", data)
    for problem, result in zip(plan.problems, psgrun.run(plan, jobs=1), strict=True):
        (alone,) = psgrun.run(problem.text, data)
        assert alone.coordinates.tobytes() == result.coordinates.tobytes()
        assert (alone.status, alone.objective) == ("optimal", result.objective)


def test_many_small_folds_share_a_guess_that_changes_no_answer(monkeypatch):
    values = returns(np.random.default_rng(3), 240, 5)
    values[7] *= 1e4  # the fold that leaves it out starts far from its optimum
    data = {"matrix_r": matrix(values), "matrix_ones": matrix(np.ones(5))}
    statement = f"{FOLDS.replace('4', '20')}minimize\n cvar_risk(0.9, fit)\n{INVESTED}"
    plan = psgrun.check(statement, data)
    shared = psgrun.run(plan, jobs=1)
    assert len(guesses_of(plan)) == 1
    (alone,) = psgrun.run(plan.problems[0].text, data)
    assert alone.coordinates.tobytes() == shared[0].coordinates.tobytes()
    monkeypatch.setattr(warm_start, "_FEWEST_SHARED_ROWS", 1000)
    for ours, theirs in zip(shared, psgrun.run(statement, data, jobs=1), strict=True):
        assert ours.status == "optimal"
        assert ours.coordinates == pytest.approx(theirs.coordinates, abs=1e-9)


def test_each_setting_has_its_own_guess(data):
    bodies = [f"cvar_risk({a}, {b})" for a in (0.9, 0.8) for b in ("fit", "G(fit)", "abs(fit)")]
    bodies += [f"{bodies[0]}\nConstraint: <= {bound}\n max_risk(fit)" for bound in (1, 2)]
    problems = (f"minimize\n {body}\n{INVESTED}" for body in bodies)
    plan = psgrun.check(FOLDS + "".join(problems), data)
    assert psgrun.run(plan, jobs=1).succeeded
    assert len(guesses_of(plan)) == len(bodies)


def guesses_of(plan):
    kept = plan.store.matrix("matrix_r").memo.values()
    return [one for one in kept if isinstance(one, tuple) and isinstance(one[0], WarmStart)]
