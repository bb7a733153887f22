"""Check that a run of PSG's example wrote each fold's three files, with the right objective."""

import csv
import math
import re
import sys
from pathlib import Path

out, expected = map(Path, sys.argv[1:])
folds = list(csv.DictReader(expected.read_text().splitlines()))
assert len(folds) == 3
for fold in folds:
    name = fold["problem"]
    assert "cutout(" in (out / f"{name}.txt").read_text(), name
    assert "x1" in (out / f"point_{name}.txt").read_text(), name
    solution = (out / f"solution_{name}.txt").read_text()
    assert "solution_status = optimal" in solution, solution
    (objective,) = re.findall(r"(?m)^Objective: \w+ = +(\S+)", solution)
    assert math.isclose(float(objective), float(fold["objective"]), rel_tol=1e-9), solution
print("Every fold has its files and the right objective.")
