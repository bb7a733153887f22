import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import data, folds, grid, wait_until
from threadpoolctl import threadpool_info, threadpool_limits

import psgrun
from psgrun.common.errors import Span
from psgrun.language.syntax import Sense
from psgrun.problem import Box, Earlier, Problem
from psgrun.result import Result, Status
from psgrun.schedule import job, sharing
from psgrun.schedule.dispatch import Worker, WorkerLostError, dispatch
from psgrun.schedule.sharing import pack, unpack
from psgrun.schedule.task_queue import TaskQueue


def problem(number, needs=(), line=1):
    box = Box(*(Earlier(f"p{need}") for need in needs))
    return Problem(f"p{number}", Sense.MINIMIZE, ("x",), Span("file", line), box=box)


def answer(given):
    """A point that depends on every point that the job was given."""
    value = 1 + sum(point.values[0] for point in given.points.values())
    return Result(given.problem.name, Status.OPTIMAL, 0.0, None, ("x",), np.array([value]))


class Scripted(Worker):
    remote = True

    def __init__(self, deadly=()):
        self.deadly = set(deadly)

    def solve(self, jobs):
        if self.deadly & {given.problem.name for given in jobs}:
            raise WorkerLostError(solving=True)
        return [answer(given) for given in jobs[:3]]


class WorkerPool:
    def __init__(self, size, deadly=()):
        self.size, self.deadly = size, deadly

    def recruit(self, queue, active):
        return [Scripted(self.deadly) for _ in range(self.size - len(active))]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.lists(st.integers(0, 99), max_size=2), min_size=1, max_size=40), st.integers(1, 4)
)
def test_every_problem_is_solved_once_after_those_it_needs(links, workers):
    needs = [sorted({link % k for link in some}) if k else [] for k, some in enumerate(links)]
    expected, recorded = [], []
    for earlier in needs:
        expected.append(1 + sum(expected[k] for k in earlier))
    problems = [problem(k, earlier) for k, earlier in enumerate(needs)]
    queue = TaskQueue(problems, record=lambda problem, *_: recorded.append(problem.name))
    assert [result.coordinates[0] for result in dispatch(queue, WorkerPool(workers))] == expected
    assert sorted(recorded) == sorted(problem.name for problem in problems)


def test_only_problems_known_to_be_quick_travel_together():
    queue = TaskQueue([problem(k, line=1 if k < 5 else 2) for k in range(100)])
    take = partial(queue.take, workers=2, batched=True)
    first = take()
    queue.finish(first, [replace(answer(first[0]), seconds=0.001)])
    assert [len(first), len(take()), len(take())] == [1, 4, 1]


def test_an_interrupted_run_starts_no_further_problem(monkeypatch):
    begun, inside, interrupted, solve = [], threading.Event(), threading.Event(), job.solve_problem

    def held(problem, points):
        begun.append(problem.name)
        inside.set()
        interrupted.wait()
        return solve(problem, points)

    def press(*_):
        inside.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(job, "solve_problem", held)
    monkeypatch.setattr("psgrun.schedule.dispatch._idle", idle := [])
    with pytest.raises(KeyboardInterrupt):
        psgrun.run(folds(), data(), jobs=1, progress=press)
    interrupted.set()
    wait_until(lambda: idle)
    assert begun == ["problem_fit_1"]


def test_a_problem_that_kills_its_worker_fails_alone():
    results = dispatch(TaskQueue([problem(k) for k in range(60)]), WorkerPool(2, deadly=["p20"]))
    assert [result.name for result in results if result.status != "optimal"] == ["p20"]
    assert "died" in results[20].notes[-1]


def test_an_exception_in_one_problem_leaves_the_others_solved(monkeypatch):
    solve = job.solve_problem

    def faulty(problem, points):
        return 1 / 0 if problem.name == "problem_fit_1_2" else solve(problem, points)

    monkeypatch.setattr(job, "solve_problem", faulty)
    study = psgrun.run(grid(), data(), jobs=1)
    unsolved = {result.name: result.status for result in study if not result.status.succeeded}
    assert unsolved == {"problem_fit_1_2": "failed", "problem_score_1_2": "not_run"}
    assert "ZeroDivisionError" in study["problem_fit_1_2"].notes[-1]


def test_solving_has_one_blas_thread_and_gives_the_others_back(monkeypatch):
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, solve = [], job.solve_problem
    monkeypatch.setattr(job, "solve_problem", lambda *a: seen.append(min(counts())) or solve(*a))
    with threadpool_limits(2):
        before = counts()
        psgrun.run(folds(), data(), jobs=1)
        assert (seen, counts()) == ([1, 1, 1], before)


def test_a_users_threads_may_each_call_run():
    expected = psgrun.run(folds(), data()).summary()
    found = []
    work = lambda: found.append(psgrun.run(folds(), data()).summary())  # noqa: E731
    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [table.equals(expected) for table in found] == [True] * 3


def test_parcels_share_one_matrix_and_one_order():
    statement = folds(split="CrossValidation(3, matrix_r, shuffle = 1)")
    problems = psgrun.check(statement, data(20_000)).problems
    parts = []
    for one in problems:
        parcel, shared = pack([job.Job(one, {})])
        assert len(parcel) < 5_000
        ((copy, _),) = unpack(parcel, shared.__getitem__)
        parts.append(copy.objective[0].call.arguments[0].source)
        assert copy.objective[0].call.function is one.objective[0].call.function
    assert len({(id(part.matrix), id(part.order)) for part in parts}) == 1


@pytest.mark.parametrize("layout", ["C", "F"])
def test_mapped_arrays_keep_their_layout_and_are_not_copied(tmp_path, layout):
    arrays = [np.arange(150_003.0 * k).reshape(-1, 3).copy(layout) for k in (1, 2)]
    sharing.save(arrays, tmp_path / "arrays")
    assert sharing.load(tmp_path / "arrays") is sharing.load(tmp_path / "arrays")
    for array, loaded in zip(arrays, sharing.load(tmp_path / "arrays"), strict=True):
        assert type(loaded) is np.ndarray and np.array_equal(loaded, array)
        assert loaded.strides == array.strides
        assert loaded.flags.aligned and not loaded.flags.writeable
