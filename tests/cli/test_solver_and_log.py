"""`--solver` and `--verbose`, and their counterparts in Python."""

import json
import logging
import re

import pytest
from studies import cli, data, folds, saved

import psgrun
from psgrun.schedule import job


def test_a_chosen_solver_is_recorded_and_resumed_only_by_itself(tmp_path):
    statement, out = saved(tmp_path, folds()), tmp_path / "out"
    assert cli("run", statement, "--out", out, "--solver", "clarabel").exit_code == 0
    assert cli("verify", out).exit_code == 0
    assert "scs" in json.loads((out / "study.json").read_text())["versions"]
    assert psgrun.run(statement, out=out, resume=True, solver="CLARABEL").resumed == 3
    study = psgrun.run(statement, out=out, resume=True, solver="scipy")
    assert (study.resumed, study[0].solver, study[0].status) == (0, "SCIPY", "optimal")


@pytest.mark.parametrize(
    ("solver", "words"), [("nobody", "not installed"), ("scipy", "cannot take")]
)
def test_an_unfit_solver_is_refused_before_any_file_is_solved(tmp_path, solver, words):
    curved = folds().replace("cvar_risk(0.8, #train)", "st_risk(#train)")
    files = saved(tmp_path, folds()), saved(tmp_path, curved, name="curved.txt")
    for command in (("run", "--out", tmp_path / "out" / "{name}"), ("check",)):
        done = cli(*command, *files, "--solver", solver)
        assert done.exit_code == 2 and words in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_solver_is_given_by_name():
    with pytest.raises(psgrun.InputError, match="solver is a name"):
        psgrun.run(folds(), data(), solver=3)


@pytest.mark.parametrize("jobs", [1, 2])
def test_verbose_names_the_problem_of_each_line(tmp_path, jobs):
    run = "run", saved(tmp_path, folds()), "--out", tmp_path / "out"
    *lines, last = cli(*run, "--jobs", jobs, "--verbose").stderr.splitlines()
    assert all(re.match(r"[\d:.]+ problem_fit_\d: (?!problem)", line) for line in lines)
    for words in ("strategy", "columns", "verdict", "optimal in"):
        assert any("problem_fit_2" in line and words in line for line in lines)
    assert cli(*run).stderr == f"{last}\n"


def test_the_log_has_the_traceback_of_a_failed_problem(monkeypatch, caplog):
    monkeypatch.setattr(job, "solve_problem", lambda *_: 1 / 0)
    psgrun.run(folds(), data(), jobs=1)
    assert not caplog.records
    with caplog.at_level(logging.DEBUG, "psgrun"):
        psgrun.run(folds(), data(), jobs=1)
    assert "problem_fit_1: unexpected error\nTraceback" in caplog.text
