"""Standard linear, quadratic and integer programs, beside the solver alone.

The folder holds an .npz file per program: minimize `offset + cost . x + x' P x / 2` subject to
`row_lower <= A x <= row_upper`, `lower <= x <= upper` and `integer`. A and P are triplets from 0
(`a_row`, `a_col`, `a_value`; `p_...`), and `optimum` is NaN for an infeasible program.
"""

import argparse
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

import clarabel
import highspy
import numpy as np
from scipy import sparse

import psgrun
from benchmarks.yardsticks import timed

ALLOWANCE = 0.02  # seconds, for reading and checking


def load(path: Path) -> dict[str, Any]:
    program = dict(np.load(path))
    rows, count = len(program["row_lower"]), len(program["cost"])
    for name, shape in (("a", (rows, count)), ("p", (count, count))):
        values, *places = (program.get(f"{name}_{part}", []) for part in ("value", "row", "col"))
        program[name] = sparse.csr_array((values, np.array(places, int)), shape)
    return program


def statement_and_data(program: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    names = [f"x{number}" for number in range(len(program["cost"]))]
    data = {
        "matrix_c": ([*names, "scenario_benchmark"], np.append(program["cost"], program["offset"])),
        "matrix_a": (names, program["a"]),
        "vector_lower": program["row_lower"],
        "vector_upper": program["row_upper"],
        "point_lower": dict(zip(names, program["lower"].tolist(), strict=True)),
        "point_upper": dict(zip(names, program["upper"].tolist(), strict=True)),
    }
    square = types = ""
    if program["p"].nnz:
        data["matrix_p"], square = (names, program["p"]), " 0.5 * quadratic(matrix_p)\n"
    if program["integer"].any():
        data["point_types"] = dict(zip(names, (2.0 * program["integer"]).tolist(), strict=True))
        types = ", types = point_types"
    return (
        f"minimize\n linear(matrix_c)\n{square}"
        "Constraint: rows, >= vector_lower, <= vector_upper\n linearmulti(matrix_a)\n"
        f"Box: >= point_lower, <= point_upper{types}\n"
    ), data


def solver_alone(program: dict[str, Any]) -> None:
    """HiGHS, or Clarabel for a quadratic program, with their default settings."""
    a, cost = program["a"], program["cost"]
    if program["p"].nnz:
        rows = sparse.vstack([a, sparse.eye_array(len(cost))], format="csr")
        lower, upper = (np.append(program[f"row_{s}"], program[s]) for s in ("lower", "upper"))
        equal = lower == upper
        under, over = np.isfinite(upper) & ~equal, np.isfinite(lower) & ~equal
        matrix = sparse.vstack([rows[equal], rows[under], -rows[over]], format="csc")
        right = np.concatenate([upper[equal], upper[under], -lower[over]])
        cones = [
            clarabel.ZeroConeT(equal.sum()),
            clarabel.NonnegativeConeT(under.sum() + over.sum()),
        ]
        settings = clarabel.DefaultSettings()
        settings.verbose = False
        square = sparse.triu(program["p"], format="csc")
        clarabel.DefaultSolver(square, cost, matrix, right, cones, settings).solve()
        return
    highs = highspy.Highs()
    highs.silent()
    highs.addCols(len(cost), cost, program["lower"], program["upper"], 0, [], [], [])
    bounds = program["row_lower"], program["row_upper"]
    highs.addRows(a.shape[0], *bounds, a.nnz, a.indptr[:-1], a.indices, a.data)
    integer = np.flatnonzero(program["integer"])
    highs.changeColsIntegrality(len(integer), integer, np.ones(len(integer), np.uint8))
    highs.run()


def is_right(result: Any, optimum: float) -> bool:
    if np.isnan(optimum):
        return result.status == "infeasible" and bool(result.conflicts)
    allowed = 1e-6 * max(abs(optimum), 1)
    return result.status == "optimal" and abs(result.objective - optimum) <= allowed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="*", help="of the names, such as 'netlib-*'")
    options, sets = parser.parse_args(), defaultdict(list)
    for path in sorted(options.folder.glob(f"{options.pattern}.npz")):
        program = load(path)
        alone, _ = timed(solver_alone, program, seconds=0.1)
        ours, (result,) = timed(psgrun.run, *statement_and_data(program), seconds=0.1)
        right, ratio = is_right(result, program["optimum"]), (ours - ALLOWANCE) / alone
        sets[path.stem.split("-")[0]].append((right, ratio, ours / alone))
        verdict = "right" if right else f"WRONG ({result.status}, {result.objective})"
        print(
            f"{path.stem}: {verdict}, {ours:.3f} s against {alone:.3f} s, {ratio:.1f}", flush=True
        )
    print(
        "\n| set | right | time over the solver's, median / worst | less 20 ms |\n|---|---|---|---|"
    )
    for name, rows in sets.items():
        right, *ratios = zip(*rows, strict=True)
        spans = (f"{max(statistics.median(r), 0):.1f} / {max(*r, 0):.1f}" for r in ratios[::-1])
        print(f"| {name} | {sum(right)} of {len(right)} | {' | '.join(spans)} |")


if __name__ == "__main__":
    main()
