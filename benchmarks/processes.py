"""Whole commands with their time and peak memory, and the peers' own environments."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
# skfolio brings another build of cvxpy, so no peer shares psgrun's environment.
_PACKAGES = {"skfolio": "skfolio", "cvqp": "cvqp", "scikit-learn": "scikit-learn"}
# A small process starts each command, since a child's peak memory counts its parent's.
_MEASURED = (
    "import os, subprocess, sys, time; started = time.perf_counter();"
    "_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0);"
    "print(time.perf_counter() - started, usage.ru_maxrss, file=open(sys.argv[1], 'w'));"
    "sys.exit(os.waitstatus_to_exitcode(status))"
)


@dataclass(frozen=True)
class Command:
    seconds: float
    megabytes: float
    output: str


def measured(*arguments: object) -> Command:
    with tempfile.TemporaryDirectory() as folder:
        figures = Path(folder, "figures")
        command = [sys.executable, "-S", "-c", _MEASURED, figures, *map(str, arguments)]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, arguments))} failed:\n{done.stderr[-2000:]}")
        seconds, peak = map(float, figures.read_text().split())
    return Command(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), done.stdout)


def quickest(*arguments: object) -> Command:
    """Short commands are run again, since their noise is as large as their differences."""
    runs, started = [measured(*arguments)], time.perf_counter()
    while len(runs) < 5 and runs[0].seconds < 3 and time.perf_counter() - started < 3:
        runs.append(measured(*arguments))
    return min(runs, key=lambda run: run.seconds)


@cache
def interpreter(peer: str) -> str | None:
    """The program that runs a peer, or None if it cannot be had here."""
    if peer == "quantreg":
        check = ["Rscript", "-e", "library(quantreg)"]
        works = (
            shutil.which("Rscript") and not subprocess.run(check, capture_output=True).returncode
        )
        return "Rscript" if works else None
    if peer not in _PACKAGES:
        return sys.executable
    folder = ROOT / "benchmarks" / ".peers" / peer
    python = os.fspath(folder / "bin" / "python")
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", _PACKAGES[peer], "pandas"]
        if subprocess.run(install, capture_output=True).returncode:
            return None
        (folder / "installed").touch()
    return python
