"""Reruns, resuming, and that no input or file of the user's is ever lost."""

import errno
import json
import os

import pandas as pd
import pytest
from studies import ASSETS, contents, data, folds, grid, returns, saved

import psgrun
from psgrun import InputError
from psgrun.output.folder.lock import locked
from psgrun.schedule import job

POINT = "component_name\tvalue\nbond\t1\ngold\t0\ntech\t0\n"
FROM_START = "Problem: a, calculate\nPoint: point_start\nValue:\n avg(matrix_r)\n"


@pytest.fixture
def solved(monkeypatch):
    """The names of the problems that get solved."""
    names, solve = [], job.solve_problem

    def spy(problem, points):
        names.append(problem.name.removeprefix("problem_"))
        return solve(problem, points)

    monkeypatch.setattr(job, "solve_problem", spy)
    return names


def run(statement, out, **options):
    return psgrun.run(statement, out=out, jobs=1, **options)


def test_a_rerun_leaves_no_stale_fold_and_keeps_the_users_files(tmp_path):
    out = tmp_path / "out"
    run(saved(tmp_path, folds(5)), out)
    mine = {"notes.txt": b"mine", "point_problem_fit_9.txt": b"mine", "problem_fit_5.txt": b"edit"}
    for name, content in mine.items():
        (out / name).write_bytes(content)
    statement = saved(tmp_path, folds(3))
    run(statement, out)
    run(statement, tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh") | mine


def test_a_problem_that_now_fails_loses_its_old_point(tmp_path):
    run(saved(tmp_path, folds()), tmp_path / "out")
    run(saved(tmp_path, folds().replace(">= 0", ">= 1")), tmp_path / "out")
    assert not list((tmp_path / "out").glob("point_*"))


@pytest.mark.parametrize("name", ["summary.csv", "held_out.csv"])
def test_an_edited_result_is_set_aside(tmp_path, name):
    statement, out = saved(tmp_path, folds()), tmp_path / "out"
    run(statement, out)
    clean = contents(out)
    for edit in ("first", "second"):
        (out / name).write_text(edit)
        assert f"{name}.kept" in run(statement, out).notes[0]
    assert contents(out) == clean | {f"{name}.kept": b"first", f"{name}.kept2": b"second"}


def test_the_held_out_record_is_the_same_in_pieces_of_any_size(tmp_path, monkeypatch):
    statement = saved(tmp_path, folds())
    study = run(statement, tmp_path / "whole")
    monkeypatch.setattr("psgrun.output.record._CELLS_AT_ONCE", 6)
    run(statement, tmp_path / "pieces")
    assert contents(tmp_path / "pieces") == contents(tmp_path / "whole")
    assert (tmp_path / "pieces/held_out.csv").read_text() == study.held_out().to_csv()
    assert psgrun.verify(tmp_path / "pieces").ok


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    statement, out = saved(tmp_path, folds()), tmp_path / "out"
    run(statement, out)
    outside = tmp_path / "outside.txt"
    outside.write_bytes((out / "point_problem_fit_1.txt").read_bytes())
    manifest = out / "study.json"
    manifest.write_text(manifest.read_text().replace("point_problem_fit_1.txt", "../outside.txt"))
    run(statement, out)
    assert outside.exists()


def test_results_may_go_beside_the_inputs(tmp_path):
    statement = saved(tmp_path, folds())
    inputs = contents(tmp_path)
    for _ in range(2):
        assert run(statement, tmp_path).succeeded
    assert inputs.items() <= contents(tmp_path).items()
    assert psgrun.verify(tmp_path).ok


def test_a_statement_with_a_folds_name_is_spared(tmp_path):
    statement = saved(tmp_path, folds(), name="Problem_Fit_2.txt")
    study = run(statement, tmp_path)
    assert statement.read_text() == folds()
    assert "problem_fit_2.txt" not in os.listdir(tmp_path)
    assert study.succeeded and "problem_fit_2.txt is an input" in study.notes[0]


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("resume", [False, True])
def test_an_input_reached_through_a_link_is_never_replaced(tmp_path, link, resume):
    statement, out = saved(tmp_path / "in", FROM_START), tmp_path / "out"
    out.mkdir()
    (out / "point_problem_a.txt").write_text(POINT)
    link(out / "point_problem_a.txt", tmp_path / "in" / "point_start.txt")
    with pytest.raises(InputError, match=r"point_problem_a\.txt is an input"):
        run(statement, out, resume=resume)
    assert contents(out) == {"point_problem_a.txt": POINT.encode()}


@pytest.mark.parametrize(
    "name", ["point_problem_a.txt", "Point_Problem_A.TXT", "point_problem_a.csv"]
)
def test_an_input_with_a_results_name_is_refused(tmp_path, name):
    statement = saved(tmp_path, FROM_START.replace("point_start", "point_problem_a"))
    (tmp_path / name).write_text(POINT)
    before = contents(tmp_path)
    with pytest.raises(InputError):
        run(statement, tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["summary.csv", "study.json", "solution_problem_fit_1.txt"])
def test_a_users_file_in_the_way_stops_the_run(tmp_path, name):
    statement = saved(tmp_path, folds())
    (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        run(statement, tmp_path)
    assert contents(tmp_path) == before


def test_a_folds_own_file_cannot_replace_its_study(tmp_path):
    out = tmp_path / "out"
    run(saved(tmp_path, grid()), out)
    before = contents(out)
    with pytest.raises(InputError, match="part of the study"):
        psgrun.run(out / "problem_score_1_1.txt", tmp_path, out)
    assert contents(out) == before


def test_an_earlier_result_that_is_now_an_input_stays(tmp_path):
    run(saved(tmp_path, folds()), tmp_path)
    run(saved(tmp_path, FROM_START.replace("start", "problem_fit_2"), name="next.txt"), tmp_path)
    assert [p.name for p in tmp_path.glob("point_problem_fit*")] == ["point_problem_fit_2.txt"]


def test_a_second_run_into_one_folder_is_refused(tmp_path):
    statement = saved(tmp_path, folds())
    with locked(tmp_path / "out"), pytest.raises(InputError, match="another run is writing"):
        run(statement, tmp_path / "out")
    assert run(statement, tmp_path / "out").succeeded


@pytest.mark.parametrize("out", ["study.txt", "study.txt/below"])
def test_a_file_is_no_folder(tmp_path, out, solved):
    with pytest.raises(InputError, match="cannot write"):
        run(saved(tmp_path, folds()), tmp_path / out)
    assert not solved


def test_resume_solves_only_what_changed(tmp_path, solved):
    out = tmp_path / "out"
    first = run(saved(tmp_path, grid()), out)
    solved.clear()
    again = run(tmp_path / "study.txt", out, resume=True)
    assert (solved, again.resumed) == ([], 12)
    pd.testing.assert_frame_equal(again.summary(), first.summary(), check_exact=True)
    assert again[0].constraints["budget"].dual == first[0].constraints["budget"].dual

    (out / "point_problem_fit_1_2.txt").write_text("damaged")
    statement = saved(tmp_path, "% a comment\n" + grid((0.7, 0.6)))
    run(statement, out, resume=True)
    assert solved == ["fit_1_2", *(f"{kind}_2_{k}" for k in "123" for kind in ("fit", "score"))]
    run(statement, tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_resume_follows_inputs_and_upstream_points(tmp_path, solved):
    statement = """Problem: fit
      cvar_risk(vector_level, matrix_r)
    Box: >= point_floor, <= 1
    Problem: score, calculate
    Point: point_problem_fit
      avg(matrix_other)
    Problem: apart
      avg(matrix_other)
    Box: == 1
    """
    given = {"matrix_r": returns(), "matrix_other": returns(seed=1), "vector_level": [0.8]}
    given["point_floor"] = dict.fromkeys(ASSETS, 0.1)
    changes = [
        ({}, ["fit", "score", "apart"]),
        ({"point_floor": dict.fromkeys(ASSETS, 0.2)}, ["fit", "score"]),
        ({"matrix_other": returns(seed=2)}, ["score", "apart"]),
        ({"matrix_unused": returns()}, []),
    ]
    for change, expected in changes:
        solved.clear()
        given |= change
        psgrun.run(statement, given, tmp_path, jobs=1, resume=True)
        assert solved == expected


def test_resume_restores_vectors(tmp_path):
    statement = folds().replace("Value:", "Constraint: rows, <= 1\n linearmulti(#train)\nValue:")
    first, again = (psgrun.run(statement, data(), tmp_path, resume=True) for _ in range(2))
    assert again.resumed == 3
    for part in ("value", "slack", "dual"):
        before, after = (getattr(s[1].constraints["rows"], part) for s in (first, again))
        assert before.tolist() == after.tolist()


def test_resume_after_a_full_disk_at_any_file(tmp_path, monkeypatch):
    statement = saved(tmp_path, folds(2))
    run(statement, tmp_path / "clean")
    clean, replace = contents(tmp_path / "clean"), os.replace
    for room in range(len(clean) + 1):
        left = iter(range(room))

        def until_full(source, target, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            replace(source, target)

        out = tmp_path / f"out{room}"
        with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
            patch.setattr(os, "replace", until_full)
            run(statement, out)
        assert {n: c for n, c in contents(out).items() if n[0] != "."}.items() <= clean.items()
        run(statement, out, resume=True)
        assert contents(out) == clean


def test_a_later_format_is_left_alone(tmp_path):
    statement, out = saved(tmp_path, folds()), tmp_path / "out"
    run(statement, out)
    manifest = json.loads((out / "study.json").read_text())
    (out / "study.json").write_text(json.dumps(manifest | {"format_version": 3}))
    for attempt in (lambda: run(statement, out, resume=True), lambda: psgrun.verify(out)):
        with pytest.raises(InputError, match="format version 3"):
            attempt()
