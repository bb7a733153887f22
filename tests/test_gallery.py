"""The commands in each gallery entry's README give the answers that were found without psgrun."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from studies import cli

GALLERY = Path(__file__).parents[1] / "problems"
ENTRIES = sorted(path.name for path in GALLERY.glob("[a-z]*") if path.is_dir())


def commands(readme):
    (block,) = re.findall(r"```sh\n(.*?)```", readme, re.DOTALL)
    return [shlex.split(line) for line in block.splitlines()]


def succeed(*arguments):
    done = cli(*arguments)
    assert done.exit_code == 0, done.output
    return done.stdout


def check_study(folder, expected_file):
    expected = pd.read_csv(expected_file, index_col="problem")
    summary, points = (
        pd.read_csv(folder / name, index_col="problem") for name in ("summary.csv", "points.csv")
    )
    found = summary.join(points)[expected.columns]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-8, atol=1e-10)


def check_table(found_file, expected_file):
    expected = pd.read_csv(expected_file)
    found = pd.read_csv(found_file).iloc[:, : expected.shape[1]].set_axis(expected.columns, axis=1)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-8, atol=1e-10)


def check_regression(output, expected_file):
    found = json.loads(output)
    for field, value in json.loads(expected_file.read_text()).items():
        assert found[field] == pytest.approx(value, rel=1e-9), field


@pytest.mark.parametrize("name", ENTRIES)
def test_entry_gives_its_expected_answer(name, tmp_path, monkeypatch):
    entry = shutil.copytree(GALLERY / name, tmp_path / "problems" / name)
    monkeypatch.chdir(tmp_path)
    readme = (entry / "README.md").read_text(encoding="utf-8")
    outputs = {}
    for program, verb, *arguments in commands(readme):
        assert program == "psgrun"
        succeed(verb, *arguments)
        if verb == "regress":
            outputs[verb] = succeed(verb, *arguments, "--json")

    (folder,) = Path("results").iterdir()
    check_study(folder, entry / "expected.csv")
    for expected in entry.glob("expected_*.csv"):
        check_table(folder / expected.name.removeprefix("expected_"), expected)
    if outputs or (entry / "expected_regress.json").exists():
        check_regression(outputs["regress"], entry / "expected_regress.json")
    for mentioned in re.findall(r"`(results/[^`]+)`", readme):
        assert Path(mentioned).exists()
    succeed("verify", folder)


def test_index_lists_every_entry():
    index = (GALLERY / "README.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"(?m)^\| \[\w+\]\((\w+)/\)", index)) == ENTRIES
