"""Run the workloads beside their peers, and print a Markdown table of the ratios."""

import argparse
import compileall
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import scale_out
from benchmarks.contender import objects
from benchmarks.peers import variants
from benchmarks.processes import ROOT, Command, interpreter, measured, quickest
from benchmarks.workloads import BY_NAME, DIRECT, Workload

PSGRUN = (sys.executable, "-m", "psgrun")
HEADER = (
    "| workload | psgrun | beside | its time | times faster | target | answers differ by "
    "| whole command | times faster | peak MB (allowed) |\n" + "|---" * 10 + "|"
)


@dataclass(frozen=True)
class Timing:
    seconds: float  # in memory, without imports
    answers: list[float]
    command: Command  # from files, with everything


def time_psgrun(workload: Workload, folder: Path, seed: int) -> Timing:
    data, table = workload.data(seed), folder / "matrix_d.txt"
    for name, frame in objects(data).items():
        frame.to_csv(folder / f"{name}.txt", sep="\t", index=False, float_format="%.8g")
    if workload.kind in DIRECT:
        options = ["--select"] if workload.kind == "selection" else ["--no-intercept"]
        command = quickest(*PSGRUN, "regress", table, *options)
    else:
        (folder / "problem.txt").write_text(workload.statement(data))
        command = quickest(
            *PSGRUN, "run", folder / "problem.txt", "--out", folder / "out", "--quiet"
        )
    inner = measured(
        sys.executable, "-m", "benchmarks.contender", workload.name, "psgrun", 0, table, "repeat"
    )
    return Timing(**json.loads(inner.output), command=command)


def time_peer(workload: Workload, peer: str, table: Path, own: Timing) -> Timing:
    """The peer's fastest variant among those that agree with psgrun's answers."""

    def run(variant: int) -> Timing:
        start = [
            interpreter(peer),
            "-m",
            "benchmarks.contender",
            workload.name,
            peer,
            variant,
            table,
        ]
        once, repeat = "once", "repeat"
        if peer == "quantreg":
            level, factor = (0.5, 2) if workload.kind == "absolute error" else (workload.level, 1)
            start = [
                "Rscript",
                ROOT / "benchmarks/quantreg.R",
                table,
                workload.folds,
                level,
                factor,
            ]
            once, repeat = "1", "3"
        command = quickest(*start, once)
        found = json.loads(command.output)
        if found["seconds"] < 3:
            found = json.loads(measured(*start, repeat).output)
        return Timing(**found, command=command)

    timings = map(run, range(variants(peer, workload)))
    return min(
        timings, key=lambda timing: (not agreement(workload, own, timing)[1], timing.seconds)
    )


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def agreement(workload: Workload, own: Timing, other: Timing) -> tuple[str, bool]:
    if not own.answers:
        return "", True
    if workload.kind in ("minimum VaR", "10 assets at most"):  # the peer stops at its time limit
        return f"{own.answers[0]:.6g} against {other.answers[0]:.6g}", True
    if np.isinf(other.answers).any():
        return "no answer in that time", True
    difference = np.max(np.abs(np.divide(own.answers, other.answers) - 1))
    agree = bool(difference <= workload.tolerance)
    return f"{difference:.0e}{'' if agree else ' (TOO MUCH)'}", agree


def report(workload: Workload, seed: int, known: dict[str, Timing], with_peers: bool) -> bool:
    """Print the workload's rows. False if a peer's answers differ."""
    all_agree, rows = True, []
    with tempfile.TemporaryDirectory() as name:
        own = known[workload.name] = time_psgrun(workload, Path(name), seed)
        for peer, target in workload.targets.items():
            if peer in known:
                other, differ, peer = known[peer], "", f"psgrun: {BY_NAME[peer].title}"
            elif with_peers and peer not in BY_NAME and interpreter(peer):
                other = time_peer(workload, peer, Path(name, "matrix_d.txt"), own)
                differ, agree = agreement(workload, own, other)
                all_agree &= agree
            else:
                continue
            ratio, whole = other.seconds / own.seconds, other.command.seconds / own.command.seconds
            verdict = "" if target is None else f"{target:g}" + " **missed**" * (ratio < target)
            rows.append(
                (peer, shown(other.seconds), f"{ratio:.3g}", verdict, differ, f"{whole:.3g}")
            )
    memory = f"{own.command.megabytes:.0f} ({250 + 24e-6 * workload.rows * workload.columns:.0f})"
    for *middle, whole in rows or [("",) * 6]:
        cells = (
            workload.title,
            shown(own.seconds),
            *middle,
            shown(own.command.seconds),
            whole,
            memory,
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    return all_agree


def main() -> int:
    names = [*BY_NAME, "help", "dask"]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", default=names, help=f"default all: {' '.join(names)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-peers", action="store_true", help="time psgrun alone")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    compileall.compile_dir(ROOT / "psgrun", quiet=1)  # as installing does, and did for the peers
    print(HEADER)
    known: dict[str, Timing] = {}
    chosen = [BY_NAME[name] for name in options.names if name in BY_NAME]
    agreements = [report(w, options.seed, known, not options.no_peers) for w in chosen]
    if "help" in options.names:
        own, other = quickest(*PSGRUN, "--help"), quickest(sys.executable, "-c", "import cvxpy")
        share = own.seconds / other.seconds
        print(f"\n`--help`: {shown(own.seconds)}, {share:.2f} of the time to import cvxpy.")
    if "dask" in options.names:
        one, two = scale_out.seconds_by_workers(options.seed).values()
        print(f"\nDask, {scale_out.TITLE}: {shown(one)} on one worker, {shown(two)} on two.")
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
