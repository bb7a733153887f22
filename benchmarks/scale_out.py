"""One Dask worker against two, on a cluster on the loopback address."""

import time

import numpy as np

from benchmarks import generate
from benchmarks.contender import objects
from benchmarks.workloads import INVESTED

TITLE = "minimum CVaR, 20,000 x 100, 200 folds"


def seconds_by_workers(seed: int) -> dict[int, float]:
    from distributed import LocalCluster

    import psgrun

    data = objects(generate.returns(np.random.default_rng(seed), 20_000, 100, ""))
    cycle = (
        "for {{#fit}} = CrossValidation({}, matrix_d)\nminimize\n cvar_risk(0.95, #fit)\n"
        + INVESTED
    )
    seconds, answers = {}, []
    for workers in (1, 2):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=workers, silence_logs=50, **options) as cluster:
            psgrun.run(cycle.format(4), data, cluster=cluster.scheduler_address)  # workers import
            started = time.perf_counter()
            study = psgrun.run(cycle.format(200), data, cluster=cluster.scheduler_address)
            seconds[workers] = time.perf_counter() - started
        answers.append([result.objective for result in study])
    assert answers[0] == answers[1]
    return seconds
