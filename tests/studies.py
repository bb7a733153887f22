"""Small studies, and ways to run them, for the tests of running, scheduling and output."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from psgrun.cli import main

ASSETS = ["bond", "gold", "tech"]

FIT = """\
Problem: fit_{tag}, minimize
  cvar_risk({level}, #train)
Constraint: budget, == 1
  linear(matrix_one)
Value:
  cvar_risk_out({level}, #test)
Box: >= 0
"""


def folds(count=3, split=None):
    header = f"for {{#train; #test; #k}} = {split or f'CrossValidation({count}, matrix_r)'}\n"
    return header + FIT.format(tag="#k", level=0.8) + "end for\n"


def grid(levels=(0.7, 0.9), count=3):
    """Folds inside a cycle over levels, with the held-out values from a calculate problem."""
    settings = ", ".join(f"{{{level}; {n}}}" for n, level in enumerate(levels, 1))
    return f"""\
for {{#level; #n}} = {settings}
for {{#train; #test; #k}} = CrossValidation({count}, matrix_r)
Problem: fit_#n_#k, minimize
  cvar_risk(#level, #train)
Constraint: budget, == 1
  linear(matrix_one)
Box: >= 0
Problem: score_#n_#k, calculate
Point: point_problem_fit_#n_#k
Value:
  cvar_risk(#level, #test)
end for
end for
"""


# Market split: small, and hours of work for branch and bound.
ENDLESS = """\
Problem: endless, minimize
  meanabs_err(matrix_split)
Box: types = 1
Solver: timelimit = 600
"""


def returns(rows=60, seed=0):
    values = np.random.default_rng(seed).standard_t(4, (rows, 3)) * [0.01, 0.02, 0.03] + 0.002
    return pd.DataFrame(values, columns=ASSETS)


def data(rows=60):
    return {"matrix_r": returns(rows), "matrix_one": pd.DataFrame(1.0, [0], ASSETS)}


def split_matrix():
    weights = np.random.default_rng(0).integers(0, 100, (7, 60))
    return pd.DataFrame(weights).add_prefix("x").assign(scenario_benchmark=weights.sum(axis=1) // 2)


def saved(folder, text, objects=None, name="study.txt"):
    """Write a statement and its data into a folder, and return the statement's path."""
    folder.mkdir(parents=True, exist_ok=True)
    for key, frame in (data() if objects is None else objects).items():
        frame.to_csv(folder / f"{key}.txt", sep="\t", index=False)
    (folder / name).write_text(text)
    return folder / name


def contents(folder):
    """Every file's bytes, without the Timing lines."""
    return {
        path.name: re.sub(rb"(?m)^Timing:.*\n", b"", path.read_bytes())
        for path in Path(folder).iterdir()
        if path.is_file()
    }


def cvar(losses, level):
    """By its definition as a minimum, which some loss attains."""
    losses = np.asarray(losses)
    return min(t + np.maximum(losses - t, 0).mean() / (1 - level) for t in losses)


def cli(*arguments):
    """Run a command in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@contextmanager
def started(*arguments, module="psgrun", **options):
    """A command in a process group of its own, as a terminal would start it."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
