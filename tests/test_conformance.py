"""PSG's own answers, compared with what psgrun writes to its files."""

import json
import re
from pathlib import Path

import pytest

import psgrun

FOLDER = Path(__file__).parent / "conformance"
CASES = [
    case
    for name in ("statements.json", "functions.json")
    for case in json.loads((FOLDER / name).read_text(encoding="utf-8"))
]


def run(case, folder):
    statement = folder / "statement.txt"
    statement.write_bytes(case["statement"].encode())
    return psgrun.run(statement, FOLDER / "data" / case["data"], folder / "out", jobs=1)


@pytest.mark.parametrize("case", [c for c in CASES if "error" in c], ids=lambda case: case["id"])
def test_refusal_names_the_cause(case, tmp_path):
    with pytest.raises(psgrun.InputError) as refusal:
        run(case, tmp_path)
    assert case["error"].lower() in str(refusal.value).lower()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("case", [c for c in CASES if "expect" in c], ids=lambda case: case["id"])
def test_files_hold_the_expected_answers(case, tmp_path):
    def close(expected):
        return pytest.approx(expected, rel=case["tol"], abs=case["tol"])

    study = run(case, tmp_path)
    assert [result.name for result in study] == [each["problem"] for each in case["expect"]]
    for expected in case["expect"]:
        name = expected["problem"]
        report = (tmp_path / "out" / f"solution_{name}.txt").read_text()
        assert f"Problem: {name}, solution_status = {expected['status']}\n" in report
        if "objective" in expected:
            objective = re.search(r"^Objective: \S+ = +(\S+)", report, re.MULTILINE)[1]
            assert float(objective) == close(expected["objective"])
        if "functions" in expected:
            values = re.findall(r"^Function: .* = +(\S+)$", report, re.MULTILINE)
            for value, wanted in zip(values, expected["functions"], strict=True):
                assert wanted is None or float(value) == close(wanted)
        if "point" in expected:
            lines = (tmp_path / "out" / f"point_{name}.txt").read_text().splitlines()[1:]
            point = {line.split()[0]: float(line.split()[1]) for line in lines}
            assert point == close(expected["point"])
        for vector, wanted in expected.get("vectors", {}).items():
            lines = (tmp_path / "out" / f"{vector}_{name}.txt").read_text().splitlines()[1:]
            assert [float(line.split()[1]) for line in lines] == close(wanted)
