"""Time one contender on one workload, in a process of its own, and print the result as JSON.

Arguments: workload, contender, variant, table file, and `once` or `repeat`.
"""

import json
import statistics
import sys
import time
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.generate import Data
from benchmarks.peers import Job, job_of
from benchmarks.workloads import BY_NAME, Workload

_REPEAT_SECONDS = 2.0


def objects(data: Data) -> dict[str, pd.DataFrame]:
    """The data objects that the statements name."""
    count = data.values.shape[1]
    names = [f"x{number}" for number in range(1, count + 1)]
    table = pd.DataFrame(data.values, columns=names)
    for name, column in (("benchmark", data.target), ("probability", data.probability)):
        if column is not None:
            table[f"scenario_{name}"] = column
    small = {"matrix_ones": np.ones((1, count)), "matrix_eye": np.eye(count)}
    return {
        "matrix_d": table,
        **{name: pd.DataFrame(v, columns=names) for name, v in small.items()},
    }


def _psgrun(workload: Workload, data: Data) -> Job:
    import psgrun

    run, fit, select = psgrun.run, psgrun.linear_regression, psgrun.predictive_least_squares
    if workload.kind == "leave-one-out":
        return lambda: [fit(data.values, data.target, intercept=False).loo_rms_error]
    if workload.kind == "selection":

        def selection() -> list[float]:
            select(data.values, data.target)
            return []  # selections are compared by their test errors, in regression_quality.py

        return selection
    statement, given = workload.statement(data), objects(data)

    def job() -> list[Any]:
        study = run(statement, given)
        if workload.kind == "least squares":
            return [[*result.functions.values()][-1] for result in study]
        return [result.objective for result in study]

    return job


def main(name: str, contender: str, variant: str, path: str, mode: str) -> None:
    workload, table = BY_NAME[name], pd.read_csv(path, sep="\t")
    special = [
        table.pop(c).to_numpy() if c in table else None
        for c in ("scenario_benchmark", "scenario_probability")
    ]
    data = Data(np.ascontiguousarray(table.to_numpy(float)), *special)
    del table
    job = (
        _psgrun(workload, data)
        if contender == "psgrun"
        else job_of(contender, workload, data, int(variant))
    )
    times: list[float] = []
    while not times or (
        mode == "repeat" and (sum(times) < _REPEAT_SECONDS or len(times) < 3) and times[0] < 3
    ):
        started = time.perf_counter()
        answers = job()
        times.append(time.perf_counter() - started)
    print(json.dumps({"seconds": statistics.median(times), "answers": [float(a) for a in answers]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
