import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from studies import cli, contents, data, folds, grid, saved, started

import psgrun
from psgrun.cli import printing

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path()


def test_run_prints_the_comparison_and_then_the_problems(here):
    done = cli("run", saved(here, grid()))
    assert (done.exit_code, done.stderr) == (0, f"Results are in {Path('results/study')}\n")
    comparison, problems = done.stdout.split("\n\n")
    title, heading, *settings, _ = comparison.splitlines()
    assert title == "Held-out cvar_risk(#level,matrix_r)"
    assert re.search("pooled .* in-sample", heading)
    assert [line.split()[0] for line in settings] == ["0.7", "0.9"]
    summary = pd.read_csv("results/study/summary.csv")
    _, _, *rows = map(str.split, problems.splitlines())
    assert [row[0] for row in rows] == summary["problem"].tolist()
    assert [float(row[4]) for row in rows] == pytest.approx(summary["objective"].tolist())


def test_quiet_prints_only_what_failed(here):
    assert cli("run", saved(here, folds()), "--quiet").output == ""
    done = cli("run", saved(here, folds(5).replace(">= 0", "<= 0.2")), "--quiet")
    assert (done.exit_code, done.stdout) == (1, "")
    assert done.stderr.startswith("Conflict: ") and "budget" in done.stderr
    assert "5 problems: 5 infeasible" in done.stderr


def test_a_note_of_many_folds_is_shown_once(here):
    text = "for {#a; #b} = CrossValidation(6, matrix_r)\ncalculate\nValue:\n avg(#b)"
    notes = [line for line in cli("run", saved(here, text)).stderr.splitlines() if "Note" in line]
    assert notes and len(notes) == len(set(notes)) < 6
    assert any(note.endswith("[problem_1 and 5 more]") for note in notes)


def test_a_batch_is_checked_before_anything_is_written(here):
    good = saved(here, folds(), name="good.txt")
    bad = saved(here, folds().replace("cvar_risk(", "cvar_rsk("), name="bad.txt")
    done = cli("run", good, bad, "absent.txt")
    assert done.exit_code == 2
    assert "bad.txt:3:3: error" in done.stderr and "absent.txt" in done.stderr
    assert not Path("results").exists()
    with pytest.raises(psgrun.InputError) as raised:
        psgrun.run(bad)
    assert done.stderr.startswith(str(raised.value))


def test_a_batch_gives_each_file_its_own_folder(here):
    files = [saved(here, folds(count), name=f"{count}.txt") for count in (2, 3)]
    assert "must contain {name}" in cli("run", *files, "--out", "all").stderr
    assert "both write into" in cli("run", files[0], saved(here / "b", "", name="2.txt")).stderr
    saved(here / "out_3", "mine", {}, name="summary.csv")
    assert cli("run", *files, "--out", "out_{name}").exit_code == 2
    assert not Path("out_2").exists()
    assert cli("run", *files, "--out", "new/{name}").exit_code == 0
    assert [len(list(here.glob(f"new/{count}/solution_*"))) for count in (2, 3)] == [2, 3]


def test_check_solves_and_writes_nothing(here):
    statement = saved(here / "statement", folds(), {})
    saved(here / "data", "")
    assert cli("check", statement).exit_code == 2
    assert cli("check", statement, "--syntax-only").exit_code == 0
    assert cli("check", statement, "--data", "data").stdout == f"{statement}: ok, 3 problems\n"
    assert sorted(os.listdir()) == ["data", "statement"]


def test_functions_lists_and_describes():
    assert "cvar_risk" in cli("functions").stdout
    assert "cvar_risk" in cli("functions", "CVaR_Risk").stdout
    unknown = cli("functions", "cvar_rsk")
    assert unknown.exit_code == 2 and "cvar_risk" in unknown.stderr


def test_an_unexpected_exception_is_called_a_bug(here, monkeypatch):
    monkeypatch.setattr("psgrun.study.dispatch", lambda *_: 1 / 0)
    done = cli("run", saved(here, folds()))
    assert done.exit_code == 70 and "bug in psgrun" in done.stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "psgrun", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in ("run", "verify", "regress", "predict"))
    assert not re.search(r"\| +(numpy|pandas|lark|rich|joblib|jinja2)\b", done.stderr)


def test_a_closed_pipe_stops_nothing_and_a_small_run_stays_light(here):
    files = [saved(here, folds(), name=f"{name}.txt") for name in "ab"]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    with started("run", *files, "--jobs", 1, env=environment) as process:
        process.stdout.close()
        said = process.stderr.read()
        assert process.wait() == 0 and "Broken" not in said
    assert "study.json" in contents("results/b")
    assert not re.search(r"\| +(matplotlib|rich|joblib|jinja2|distributed)\b", said)


def test_a_terminal_gets_a_progress_bar(monkeypatch, capsys):
    monkeypatch.setattr(printing, "_BAR_AFTER_SECONDS", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with printing.progress_bar("[i]study.txt", quiet=False) as show:
        show(2, 5)
    printed = capsys.readouterr()
    assert printed.out == "" and "[i]study.txt" in printed.err and "2/5" in printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"jobs": 0}, "jobs is a whole number"),
        ({"resume": True}, "resume needs out"),
        ({"cluster": ""}, "address"),
        ({"statement": "study.txt"}, r"pass Path\('study.txt'\)"),
        ({"statement": None}, "a list of lines or a Path"),
    ],
)
def test_python_options_are_checked(arguments, message):
    with pytest.raises(psgrun.InputError, match=message):
        psgrun.run(**{"statement": folds(), "data": data()} | arguments)


def blocks(page):
    """A page's fenced blocks: (language, title, text)."""
    text = (DOCS / page).read_text("utf-8")
    return re.findall(r'^```(\w+)(?: title="(.*)")?\n((?s:.*?))^```', text, re.MULTILINE)


def test_the_python_pages_example_runs_and_writes_nothing(capsys):
    exec(blocks("python.md")[0][2], {})
    assert capsys.readouterr().out.count(" optimal ") == 5
    assert not os.listdir()


def test_the_tutorials_commands_print_what_it_shows():
    printed = ""
    for language, title, text in blocks("tutorial.md"):
        if title:
            Path(title).write_text(text)
        elif language == "sh":
            for program, *arguments in map(str.split, text.splitlines()):
                if program == "python":
                    exec(Path(*arguments).read_text(), {})
                else:
                    done = cli(*arguments)
                    assert done.exit_code == 0, done.output
                    printed = done.output
        else:
            assert " ".join(text.split()) in " ".join(printed.split())
    assert "Validation curve" in Path("results/levels/report.html").read_text("utf-8")
