import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from studies import ASSETS, cli, data, folds, returns, saved

import psgrun
from psgrun.audit.pack.objects import write_given
from psgrun.data.dates import times_of
from psgrun.readers.store import Store

FIXTURES = Path(__file__).parents[1] / "fixtures"


def unpacked(archive, place):
    shutil.unpack_archive(archive, place, "zip")
    (top,) = Path(place).iterdir()
    found = psgrun.verify(top)
    assert (found.differences, found.notes) == ((), ())
    return top


def members(archive):
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def with_dates(folder):
    """Inputs whose reading leaves a note that names the file."""
    given = data()
    given["matrix_r"].insert(0, "date", pd.date_range("2020-01-01", periods=60))
    return saved(folder, folds(), given, name="levels.txt")


def test_a_pack_is_whole_and_names_nothing_outside_it(tmp_path):
    home = tmp_path / "secret place"
    assert "secret place" in psgrun.run(with_dates(home), out=home / "out").notes[0]
    (home / "out" / "diary.txt").write_text("mine")
    done = cli("pack", home / "out")
    assert (done.exit_code, done.stdout) == (0, f"{home / 'out.zip'}\n")
    archive = shutil.move(home / "out.zip", tmp_path)
    assert not (home / "out" / "report.html").exists()
    shutil.rmtree(home)
    packed = members(archive)
    assert {"levels/report.html", "levels/inputs/levels.txt", "levels/summary.csv"} < set(packed)
    for name, content in packed.items():
        assert "diary" not in name and b"secret" not in content and b"psgrun-" not in content
    top = unpacked(archive, tmp_path / "elsewhere")
    assert json.loads((top / "study.json").read_text())["notes"][0].startswith("matrix_r.txt: ")
    assert psgrun.run(top / "inputs" / "levels.txt").succeeded


def test_the_bytes_depend_on_neither_the_run_nor_its_place(tmp_path):
    packs = []
    for name in ("one", "two/deeper"):
        out = tmp_path / name / f"out{len(packs)}"
        psgrun.run(with_dates(tmp_path / name), out=out)
        solution = out / "solution_problem_fit_1.txt"
        text = solution.read_text().replace("solving_time = ", f"solving_time = {len(name)}")
        solution.write_text(text)
        packs.append(psgrun.pack(out).read_bytes())
    assert packs[0] == packs[1]


def test_inputs_in_memory_keep_their_dates_labels_and_gaps(tmp_path):
    days = pd.bdate_range("2020-01-01", periods=60, tz="Asia/Tokyo")
    prices = (1 + returns()).cumprod().set_axis(days).set_axis(["Bond", "S&P 500", "Tech"], axis=1)
    prices.iloc[:25, 2] = np.nan
    given = {
        "Matrix_Prices": prices[::-1],
        "matrix_kinds": pd.DataFrame({"kind": ["safe", "risky", "risky"]}, prices.columns),
        "vector_cap": pd.Series({"risky": 0.3, "safe": np.inf}),
        "point_top": {"Bond": 0.9, "S&P 500": 1, "Tech": 1},
        "matrix_unused": returns(),
    }
    statement = """matrix_r = listed(returns(matrix_prices))
    for {#past; #next; #k} = WalkForward(20, 10, matrix_r)
    Problem: fit_#k, minimize
      cvar_risk(0.8, #past)
    Constraint: == 1
      linear(ones(matrix_r))
    Constraint: caps, <= vector_cap
      linearmulti(groups(kind, matrix_kinds))
    Value:
      L(#next)
    Box: >= 0, <= point_top
    """
    study = psgrun.run(statement, given, tmp_path / "out")
    with pytest.raises(psgrun.InputError, match="given in memory"):
        psgrun.pack(tmp_path / "out")
    with pytest.raises(psgrun.InputError, match="has changed"):
        psgrun.pack(tmp_path / "out", given | {"Matrix_Prices": prices * 2})
    top = unpacked(psgrun.pack(tmp_path / "out", given), tmp_path / "there")
    assert not list(top.rglob("*unused*"))
    again = psgrun.run(top / "inputs" / "study.txt")
    pd.testing.assert_frame_equal(again.points(), study.points())


DAYS = pd.date_range("2020-01-30", periods=4)
INDEXES = [
    None,
    DAYS,
    DAYS + pd.Timedelta("90min"),
    (DAYS + pd.Timedelta("90min")).tz_localize("America/St_Johns"),
    pd.period_range("2020-01", periods=4, freq="M"),
    pd.Index([20200130, 20200131, 20200203, 20200204]),
    pd.Index([7, 5, 9, 1]),
    pd.Index(["a b", 'c"', "NA", "d,e"], name="firm"),
    pd.MultiIndex.from_arrays([DAYS, list("wxyz")]),
]
EXTRAS = {
    "Sector": ["x y", "", "=z", None],
    "id": [4, 3, 2, 1],
    "flag": [True, False, True, True],
    "count": pd.array([1, None, 3, 4], "Int64"),
    "2021": np.float32([0.1, 0.2, 0.3, 1.234]),
    "When": DAYS[::-1].to_numpy(),
    "Stamp": (DAYS + pd.Timedelta("90min")).tz_localize("Asia/Tokyo").array,
    "scenario_benchmark": [1.5, np.nan, 0, 2],
    "scenario_probability": [1, 2, 3, 4],
}


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(INDEXES),
    st.sets(st.sampled_from(sorted(EXTRAS))),
    st.lists(st.floats(allow_infinity=False) | st.just(1.234), min_size=3, max_size=3),
)
def test_a_written_frame_reads_as_it_did_in_memory(tmp_path, index, extras, numbers):
    frame = pd.DataFrame({"A;b": [*numbers, 1.0]} | {name: EXTRAS[name] for name in sorted(extras)})
    frame = frame if index is None else frame.set_axis(index)
    before = Store({"matrix_a": frame}).matrix("matrix_a")
    write_given(frame, before, tmp_path / "matrix_a.txt")
    after = Store(tmp_path).matrix("matrix_a")

    def substance(matrix):
        arrays = [matrix.values, matrix.benchmark, matrix.probability]
        arrays += [matrix.missing and matrix.missing.flags, matrix.labels.get("sector")]
        arrays += [matrix.dates.labels.astype("M8[s]") if matrix.dates else matrix.row_names]
        arrays += [times_of(matrix.dates)[0].astype("M8[s]")] if matrix.dates else []
        return [*map(matrix.spelled, matrix.columns), *(np.asarray(a).tolist() for a in arrays)]

    assert substance(after) == substance(before)


@pytest.mark.parametrize("name", ["matrix_r", "pmatrix_r"])
def test_a_sparse_matrix_in_memory(tmp_path, name):
    given = data() | {name: (ASSETS, sparse.csr_array(returns().clip(upper=0)))}
    psgrun.run(folds().replace("matrix_r", name), given, tmp_path / "out")
    unpacked(psgrun.pack(tmp_path / "out", given), tmp_path / "there")


@pytest.mark.parametrize("name", ["study_format_1", "labels_format_1", "study_format_2"])
def test_folders_of_earlier_formats(tmp_path, name):
    unpacked(psgrun.pack(FIXTURES / name / "out", out=tmp_path / "p.zip"), tmp_path / "there")


def test_data_that_have_moved(tmp_path):
    psgrun.run(saved(tmp_path / "old", folds()), out=tmp_path / "out")
    (tmp_path / "old").rename(tmp_path / "new")
    assert "this input is missing" in cli("pack", tmp_path / "out").stderr
    cli("pack", tmp_path / "out", "--data", tmp_path / "new", "--out", tmp_path / "p.zip")
    unpacked(tmp_path / "p.zip", tmp_path / "there")


def test_only_an_untouched_pack_is_replaced(tmp_path):
    psgrun.run(statement := saved(tmp_path, folds()), out=tmp_path / "out")
    archive = psgrun.pack(tmp_path / "out")
    assert psgrun.pack(tmp_path / "out") == archive
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("letter.txt", "Dear reader")
    for target in (archive, statement, tmp_path / "out"):
        done = cli("pack", tmp_path / "out", "--out", target)
        assert done.exit_code == 2 and "is not a pack as psgrun wrote it" in done.stderr
    assert "letter.txt" in members(archive) and statement.read_text() == folds()
    assert "cannot write" in cli("pack", tmp_path / "out", "--out", tmp_path / "no/p.zip").stderr


def test_a_study_that_does_not_verify_is_refused(tmp_path):
    psgrun.run(saved(tmp_path, folds()), out=tmp_path / "out")
    (tmp_path / "out" / "point_problem_fit_2.txt").write_text("changed")
    with pytest.raises(psgrun.InputError, match=r"point_problem_fit_2\.txt: has changed"):
        psgrun.pack(tmp_path / "out")
    assert not list(tmp_path.glob("*.zip"))


@pytest.mark.parametrize("role", ["statement", "data", "overridden", "both"])
def test_a_workspace_is_packed_once(tmp_path, role):
    pytest.importorskip("rdata")
    case = Path(shutil.copy(FIXTURES.parent / "readers/fixtures/case.RData", tmp_path))
    plan = psgrun.check(case)
    statement, given = (plan.text, case) if role == "data" else (case, None)
    if role == "overridden":
        name, matrix = next(one for one in plan.store.objects.items() if one[0][0] == "m")
        given = {name: (matrix.columns, 2 * matrix.values)}
    elif role == "both":
        (tmp_path / "other").mkdir()
        given = Path(shutil.copy(case, tmp_path / "other"))
    psgrun.run(statement, given, tmp_path / "out")
    archive = psgrun.pack(tmp_path / "out", given if role == "overridden" else None)
    case.unlink()
    assert len(list(unpacked(archive, tmp_path / "there").rglob("*.RData"))) == 1
    assert not any(tmp_path.name.encode() in content for content in members(archive).values())
