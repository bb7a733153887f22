import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from studies import cli, data, folds, grid, returns, saved

import psgrun
from psgrun.output.folder.layout import digest
from psgrun.schedule import job

FIXTURE = Path(__file__).parents[1] / "fixtures" / "study_format_1"


@pytest.fixture
def out(tmp_path):
    psgrun.run(saved(tmp_path / "work" / "in", grid()), out=tmp_path / "work" / "out")
    return tmp_path / "work" / "out"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_verify_uses_no_solver(out, monkeypatch):
    monkeypatch.setattr("cvxpy.Problem.__init__", None)
    monkeypatch.setattr("highspy.Highs.run", None)
    done = cli("verify", out)
    assert (done.exit_code, done.stderr) == (0, "")
    assert "verified 12 problems" in done.stdout


def test_a_study_moves_with_its_data_or_apart(out, tmp_path):
    moved = out.parent.rename(tmp_path / "moved")
    assert psgrun.verify(moved / "out").ok
    (moved / "in").rename(tmp_path / "elsewhere")
    lost = cli("verify", moved / "out")
    assert lost.exit_code == 1 and "matrix_r.txt: this input is missing" in lost.stderr
    assert cli("verify", moved / "out", "--data", tmp_path / "elsewhere").exit_code == 0


@pytest.mark.parametrize(
    "name",
    [
        "../in/matrix_r.txt",
        "point_problem_fit_1_2.txt",
        "point_dual_constraints_problem_fit_1_2.txt",
        "solution_problem_score_2_1.txt",
        "problem_fit_2_2.txt",
        "summary.csv",
        "points.csv",
    ],
)
def test_any_changed_or_missing_file_is_named(out, name):
    for damage in (lambda path: edit(path, "1", "2"), Path.unlink):
        damage(out / name)
        (difference,) = psgrun.verify(out).differences
        assert Path(name).name in difference


@pytest.mark.parametrize(
    "name", ["point_problem_fit_1_2.txt", "solution_problem_score_2_1.txt", "summary.csv"]
)
def test_a_change_is_found_though_its_hash_was_mended(out, name):
    before = digest(name, (out / name).read_bytes())
    edit(out / name, *(("E-02", "E-03") if name.startswith("solution") else ("0.", "1.")))
    edit(out / "study.json", before, digest(name, (out / name).read_bytes()))
    assert any(name in difference for difference in psgrun.verify(out).differences)


def lying(monkeypatch, change):
    solve = job.solve_problem
    monkeypatch.setattr(job, "solve_problem", lambda *given: change(solve(*given)))


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize(("error", "passes"), [(1e-13, True), (1e-6, False)])
def test_values_are_recomputed_up_to_rounding(tmp_path, monkeypatch, unit, error, passes):
    def shifted(result):
        return replace(result, lines=tuple((name, v * (1 + error)) for name, v in result.lines))

    lying(monkeypatch, shifted)
    given = data() | {"matrix_r": returns() * unit}
    psgrun.run(folds(), given, tmp_path, jobs=1)
    differences = psgrun.verify(tmp_path, given).differences
    assert any("cvar_risk_out" in difference for difference in differences) != passes
    assert bool(differences) != passes


def test_a_value_that_is_all_rounding_passes(tmp_path, monkeypatch):
    lying(monkeypatch, lambda r: replace(r, lines=((r.lines[0][0], -3e-17),)))
    given = {"matrix_a": (["x", "y"], np.array([[0.3, -0.1]])), "point_p": {"x": 1, "y": 3}}
    psgrun.run("calculate\nPoint: point_p\n linear(matrix_a)", given, tmp_path)
    assert psgrun.verify(tmp_path, given).ok


def test_an_unearned_status_is_found(tmp_path, monkeypatch):
    lying(monkeypatch, lambda result: replace(result, status=psgrun.Status.CALCULATED))
    psgrun.run("calculate\nValue:\n avg(matrix_r)\nBox: >= 1", data(), tmp_path)
    (difference,) = psgrun.verify(tmp_path, data()).differences
    assert "says calculated" in difference and "infeasible" in difference


def test_data_from_memory_must_be_given_again(tmp_path):
    psgrun.run(folds(), data(), tmp_path)
    assert psgrun.verify(tmp_path, data()).ok
    assert not psgrun.verify(tmp_path, data() | {"matrix_r": returns(seed=1)})
    with pytest.raises(psgrun.InputError, match="given in memory"):
        psgrun.verify(tmp_path)


def test_the_statement_is_the_manifests_copy(out):
    edit(out.parent / "in" / "study.txt", "0.7", "0.6")
    found = psgrun.verify(out)
    assert found.ok and "study.txt has changed" in found.notes[0]
    edit(out / "study.json", "Box: >= 0", "Box: >= -1")
    assert "study.json" in psgrun.verify(out).differences[0]


def test_a_folder_without_a_study_is_bad_input(tmp_path):
    for command in ("verify", "report"):
        done = cli(command, tmp_path)
        assert done.exit_code == 2 and "holds no study" in done.stderr


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(
    derandomize=True,
    max_examples=80,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.randoms(), st.sampled_from([None, "x", 7, [], [1], {}, {"a": 1}, "gone"]))
def test_a_damaged_manifest_never_crashes(tmp_path, random, damage):
    statement, out = tmp_path / "study.txt", tmp_path / "out"
    if not statement.exists():
        psgrun.run(saved(tmp_path, folds(2)), out=tmp_path / "clean")
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(tmp_path / "clean", out)
    manifest = json.loads((out / "study.json").read_text())
    node, key = random.choice(list(places(manifest)))
    node[key] = damage
    if damage == "gone":
        del node[key]
    (out / "study.json").write_text(json.dumps(manifest))
    assert cli("verify", out).exit_code in (0, 1, 2)
    assert cli("run", statement, "--out", out, "--resume").exit_code in (0, 2)


def test_a_folder_of_format_1_still_opens(tmp_path):
    """The fixture is never made again: later releases must open what this one wrote."""
    copy = shutil.copytree(FIXTURE, tmp_path / "study")
    assert psgrun.verify(copy / "out").differences == ()
    page = psgrun.report(copy / "out").read_text("utf-8")
    assert "Validation curve" in page and "tail mean" in page
    psgrun.run(copy / "study.txt", out=copy / "out", resume=True)
    assert psgrun.verify(copy / "out").ok
    assert not list((copy / "out").glob("*.kept*"))
