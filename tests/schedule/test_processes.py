"""Real worker processes, and real signals."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest
from studies import (
    ENDLESS,
    cli,
    contents,
    data,
    folds,
    grid,
    saved,
    split_matrix,
    started,
    wait_until,
)

import psgrun
from psgrun.schedule import local, processes

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these send POSIX signals")

FOLLOWER = "Problem: after, calculate\nPoint: point_problem_endless\n avg(matrix_split)\n"


@pytest.fixture
def endless(tmp_path, monkeypatch):
    """The arguments of a run whose three folds finish, and whose next problem does not."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    given = data() | {"matrix_split": split_matrix()}
    return "run", saved(tmp_path, folds() + ENDLESS + FOLLOWER, given), "--out", tmp_path / "out"


def busy_family(process, tmp_path):
    """The run's own child processes, once the folds are done and the solver is well under way."""
    wait_until(lambda: len(list(tmp_path.glob("out/solution_*"))) == 3)
    parent = psutil.Process(process.pid)
    family = [parent, *parent.children(recursive=True)]
    before = sum(member.cpu_times().user for member in family)
    wait_until(lambda: sum(member.cpu_times().user for member in family) > before + 1)
    return family[1:]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_files_do_not_depend_on_jobs_or_hash_seed(tmp_path):
    text = grid() + folds(split="CrossValidation(3, matrix_r, shuffle = 5)")
    statement = saved(tmp_path, text, data(50_000))
    psgrun.run(statement, out=tmp_path / "one", jobs=1)
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    with started("run", statement, "--out", tmp_path / "two", "--jobs", 2, env=environment) as run:
        assert run.communicate()[1] == f"Results are in {tmp_path / 'two'}\n"
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_by_default_workers_join_only_long_work(monkeypatch):
    hired = []
    monkeypatch.setattr(processes.Processes, "hire", lambda pool, count: hired.append(count) or [])
    monkeypatch.setattr(processes.loky, "cpu_count", lambda: 4)
    monkeypatch.setattr("psgrun.schedule.dispatch.WATCH_SECONDS", 0.001)
    monkeypatch.setattr(local, "START_SECONDS", 1000)
    psgrun.run(folds(30), data())
    assert not hired
    monkeypatch.setattr(local, "START_SECONDS", 1e-5)
    psgrun.run(folds(30), data())
    assert max(hired) == 3


def test_where_workers_cannot_start_the_caller_solves(monkeypatch):
    monkeypatch.setattr(processes.loky.backend, "get_context", None)
    study = psgrun.run(folds(), data(), jobs=2)
    assert np.array_equal(study.points(), psgrun.run(folds(), data(), jobs=1).points())


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_inside_a_solver_keeps_finished_folds(endless, tmp_path, jobs):
    with started(*endless, "--jobs", jobs) as process:
        children = busy_family(process, tmp_path)
        assert bool(children) == (jobs > 1)
        assert "another run is writing" in cli(*endless).stderr
        os.killpg(process.pid, signal.SIGINT)
        _, said = process.communicate(timeout=30)
    assert process.returncode == 130
    assert said == "interrupted (finished problems are kept, and --resume continues)\n"
    wait_until(lambda: not any(map(is_alive, children)), 30)
    assert not os.listdir(tmp_path / "temporary")
    assert "has not ended" in cli("verify", tmp_path / "out").stderr
    assert psgrun.run(saved(tmp_path, folds()), out=tmp_path / "out", resume=True).resumed == 3


def test_a_dead_worker_leaves_the_others_solved(endless, tmp_path):
    with started(*endless, "--jobs", 2) as process:
        for child in busy_family(process, tmp_path):
            if "popen_loky" in " ".join(child.cmdline()):
                child.kill()
        printed, said = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "5 problems: 3 optimal, 1 failed, 1 not_run" in printed
    assert "died" in said and "Traceback" not in said


def test_no_worker_outlives_a_killed_run(endless, tmp_path):
    with started(*endless, "--jobs", 2, stderr=subprocess.DEVNULL) as process:
        children = busy_family(process, tmp_path)
        process.kill()
        wait_until(lambda: not any(map(is_alive, children)), 30)
    assert children and not os.listdir(tmp_path / "temporary")


def test_resume_after_kill_ends_like_an_unbroken_run(tmp_path):
    statement, out = saved(tmp_path, grid(count=60)), tmp_path / "out"
    with started("run", statement, "--out", out, "--jobs", 1) as process:
        wait_until((out / "solution_problem_score_1_2.txt").exists)
        process.kill()
    assert not (out / "study.json").exists()
    assert psgrun.run(statement, out=out, jobs=1, resume=True).resumed >= 4
    psgrun.run(statement, out=tmp_path / "clean", jobs=1)
    assert contents(out) == contents(tmp_path / "clean")


def test_workers_leave_the_warning_filters_alone_and_hold_accelerate_to_one_thread(monkeypatch):
    seen, close = [], processes.Processes.close

    def closing(pool):
        seen.extend(psutil.Process(process.pid).environ() for process, _ in pool._started)
        with monkeypatch.context() as patch:
            patch.delattr("warnings.catch_warnings")
            close(pool)

    monkeypatch.setattr(processes.Processes, "close", closing)
    assert psgrun.run(folds(), data(), jobs=2).succeeded
    assert {environment["VECLIB_MAXIMUM_THREADS"] for environment in seen} == {"1"}
