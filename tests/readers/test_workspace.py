"""R workspaces, as R itself wrote them: see fixtures/workspaces.R."""

import shutil
import sys
from pathlib import Path

import pytest
from studies import cli

import psgrun

pytest.importorskip("rdata")
FIXTURES = Path(__file__).parent / "fixtures"
HEDGE = Path(__file__).parents[3] / "shared" / "reference" / "files" / "psg-cdo-hedge.RData"


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(FIXTURES / "case.RData", "case.RData"))


def test_every_kind_of_object_is_read(case):
    (result,) = psgrun.run(case)
    # A is capped at 0.3, and the worst of the four rows then loses 0.7 * 0.02 - 0.3 * 0.03.
    assert result.point.to_dict() == pytest.approx({"A": 0.3, "b": 0.7})
    assert list(result.functions.values()) == pytest.approx([0.005, 1, 0.01, -0.003])


def test_a_workspace_is_an_input_like_any_other(case):
    for arguments in (["check", case], ["check", "--syntax-only", case], ["run", case]):
        assert cli(*arguments).exit_code == 0
    assert psgrun.run(case, out="results/case", resume=True).resumed == 1
    assert psgrun.verify("results/case").ok
    Path("moved").mkdir()
    case.rename("moved/case.RData")
    assert "missing" in psgrun.verify("results/case").differences[0]
    assert psgrun.verify("results/case", "moved").ok
    assert psgrun.verify("results/case", "moved/case.RData").ok


def test_a_statement_takes_its_data_from_a_workspace(case):
    Path("own.txt").write_text("calculate\n cvar_risk(parameter_alpha, matrix_r)\nPoint: point_x\n")
    Path("point_x.csv").write_text("component_name,value\na,1\n")
    assert cli("run", "own.txt", "--data", case).exit_code == 0
    assert "=  1.000000000000E-02" in Path("results/own/solution_problem_1.txt").read_text()
    found = psgrun.verify("results/own")
    assert (found.ok, found.notes) == (True, ())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an R workspace"),
        (b"minimize\n variable(x)\n", "not an R workspace"),
        ((FIXTURES / "case.RData").read_bytes()[:400], "damaged"),
        ((FIXTURES / "unrelated.RData").read_bytes(), "has no problem.list"),
    ],
    ids=["empty", "text", "cut", "unrelated"],
)
def test_a_bad_workspace_is_named(case, content, cause):
    case.write_bytes(content)
    done = cli("run", case)
    assert (done.exit_code, done.stderr.startswith("case.RData: error:")) == (2, True)
    assert cause in done.stderr


def test_a_matrix_without_column_names_is_refused(case):
    with pytest.raises(
        psgrun.InputError, match="matrix_bare is not a matrix of numbers with names"
    ):
        psgrun.run("minimize\n avg(matrix_bare)", case)


def test_without_the_extra_the_message_names_it(case, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(psgrun.InputError, match=r"psgrun\[rdata\]"):
        psgrun.check(case)


@pytest.mark.skipif(not HEDGE.exists(), reason="PSG's case study is not at hand")
def test_psgs_hedging_case_runs_untouched():
    (result,) = psgrun.run(HEDGE)
    assert result.status.succeeded
    assert result.objective < 1.85e-6  # PSG's
    assert (result.point > 0.001).sum() <= 50
