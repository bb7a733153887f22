"""A real Dask cluster on the loopback address."""

import socket
import subprocess
from contextlib import ExitStack

import pytest
from studies import cli, contents, data, folds, grid, saved, started, wait_until

import psgrun
from psgrun.schedule import cluster

distributed = pytest.importorskip("distributed")


class Cluster:
    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        self.local = stack.enter_context(
            distributed.LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
            )
        )
        self.address = self.local.scheduler_address

    def add_workers(self, count, *options):
        wanted = len(self.local.scheduler.workers) + count
        options += ("--host", "127.0.0.1", "--nthreads", 2, "--no-nanny", "--no-dashboard")
        options += ("--dashboard-address", "127.0.0.1:0", "--local-directory", self.folder)
        how = {"module": "dask", "stderr": subprocess.DEVNULL, "cwd": self.folder}
        workers = [
            self.stack.enter_context(started("worker", self.address, *options, **how))
            for _ in range(count)
        ]
        wait_until(lambda: len(self.local.scheduler.workers) == wanted)
        return workers


@pytest.fixture
def dask(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("workers"))


def before_result(monkeypatch, number, action):
    """Act in mid-run: just before the run records its result of this number."""
    from psgrun.output.folder.writer import Folder

    record, counter = Folder.record, iter(range(1, 10**6))

    def recording(*arguments):
        if next(counter) == number:
            action()
        record(*arguments)

    monkeypatch.setattr(Folder, "record", recording)


def test_a_cluster_writes_the_same_files_whatever_is_lost(dask, tmp_path, monkeypatch):
    text = grid(count=10) + folds(split="CrossValidation(3, matrix_r, shuffle = 5)")
    statement = saved(tmp_path, text, data(5_000))
    psgrun.run(statement, out=tmp_path / "local", jobs=1)
    expected = contents(tmp_path / "local")
    first, _ = dask.add_workers(2)

    sent, send = [], cluster._DaskWorker._send
    monkeypatch.setattr(cluster._DaskWorker, "_send", lambda *a: sent.append(a) or send(*a))
    assert (
        cli("run", statement, "--out", tmp_path / "whole", "--cluster", dask.address).exit_code == 0
    )
    assert contents(tmp_path / "whole") == expected
    assert 3 <= len(sent) == len(set(sent)) <= 6  # two matrices and an order, once to each worker
    wait_until(lambda: not dask.local.scheduler.tasks)

    with monkeypatch.context() as patch:
        before_result(patch, 6, first.kill)
        psgrun.run(statement, out=tmp_path / "killed", cluster=dask.address)
    assert first.poll() is not None
    assert contents(tmp_path / "killed") == expected

    with (
        monkeypatch.context() as patch,
        pytest.raises(psgrun.InputError, match=r"--resume|no worker"),
    ):
        before_result(patch, 6, dask.local.close)
        psgrun.run(statement, out=tmp_path / "lost", cluster=dask.address)
    assert psgrun.run(statement, out=tmp_path / "lost", resume=True).resumed >= 6
    assert contents(tmp_path / "lost") == expected


def test_a_worker_with_another_version_is_refused(dask, tmp_path):
    preload = tmp_path / "older.py"
    preload.write_text("import psgrun\npsgrun.__version__ = '0.0.1'\n")
    dask.add_workers(1, "--preload", preload)
    done = cli(
        "run", saved(tmp_path, folds()), "--out", tmp_path / "out", "--cluster", dask.address
    )
    assert done.exit_code == 2
    assert f"has psgrun 0.0.1, but this is psgrun {psgrun.__version__}" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_worker_logs_to_the_caller_and_must_have_the_chosen_solver(dask, tmp_path):
    preload = tmp_path / "fewer.py"
    preload.write_text("import cvxpy\ncvxpy.installed_solvers = lambda: ['CLARABEL']\n")
    dask.add_workers(1, "--preload", preload)
    run = "run", saved(tmp_path, folds()), "--out", tmp_path / "out", "--cluster", dask.address
    refused = cli(*run, "--solver", "scs")
    assert refused.exit_code == 2 and "has no solver SCS" in refused.stderr
    assert not (tmp_path / "out").exists()
    said = cli(*run, "--solver", "clarabel", "--verbose").stderr
    assert "problem_fit_3: CLARABEL on " in said.replace("Clarabel", "CLARABEL")


def test_a_cluster_without_workers_is_an_error(dask, monkeypatch):
    monkeypatch.setattr(cluster, "EMPTY_SECONDS", 0.2)
    with pytest.raises(psgrun.InputError, match="no worker"):
        psgrun.run(folds(), data(), cluster=dask.address)


@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_scheduler_is_an_error(tmp_path, monkeypatch, listening):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        done = cli("run", saved(tmp_path, folds()), "--out", tmp_path / "out", "--cluster", address)
    assert done.exit_code == 2
    assert done.stderr.startswith(f"error: cannot reach a Dask scheduler at {address}")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:87b6", "127.0.0.1", "tpc://127.0.0.1:8786"])
def test_a_malformed_address_is_refused_without_a_client(monkeypatch, address):
    monkeypatch.delattr(distributed, "Client")
    with pytest.raises(psgrun.InputError, match="is not a Dask scheduler's address"):
        psgrun.run(folds(), data(), cluster=address)


def test_a_tuned_walk_gives_the_same_files_on_a_cluster(dask, tmp_path):
    text = """
for {#past; #next; #k} = WalkForward(30, 15, matrix_r, cost = 0.001, final = 1)
Problem: fit_#k, minimize
  cvar_risk(#level, #past) + 0.01*turnover(previous, matrix_one)
Constraint: == 1
  linear(matrix_one)
Tune: {#level} = Grid(0.5, 0.9, 3)
Score: CrossValidation(3, #past, shuffle = 1)
  st_dev(#past)
Box: >= 0
"""
    dask.add_workers(1)
    assert psgrun.run(text, data(), tmp_path / "there", cluster=dask.address).succeeded
    psgrun.run(text, data(), tmp_path / "here", jobs=1)
    assert contents(tmp_path / "there") == contents(tmp_path / "here")
