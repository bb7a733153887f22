"""Run a statement: check it, solve its problems, write their files, and return the Study."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import pandas as pd

from psgrun.common.blas_threads import one_thread
from psgrun.common.errors import InputError
from psgrun.data.names import as_given
from psgrun.output.findings import Findings
from psgrun.output.performance import performance_table
from psgrun.output.record import HeldOutRecord
from psgrun.output.rows import Row
from psgrun.output.scores import scores_table
from psgrun.output.summary import points_table, summary_table
from psgrun.output.tabulation import Tabulation
from psgrun.plan import Data, Location, Plan, Statement, check
from psgrun.problem import Problem
from psgrun.result import Result
from psgrun.schedule.dispatch import Progress, WorkerPool, dispatch
from psgrun.schedule.local import LocalPool
from psgrun.schedule.task_queue import TaskQueue
from psgrun.solve.solvability import with_solver

if TYPE_CHECKING:
    from psgrun.output.folder.writer import Folder


def run(
    statement: Statement | Plan,
    data: Data = None,
    out: Location | None = None,
    jobs: int | None = None,
    *,
    resume: bool = False,
    cluster: str | None = None,
    solver: str | None = None,
    progress: Progress | None = None,
    protect: Iterable[Path] = (),
) -> "Study":
    """Solve every problem of a statement. Bad input raises InputError before any is solved.

    statement: its text or lines, the Path of its file or R workspace, or what `check` returned.
    data: a folder, an R workspace, or a mapping from name to matrix, point, vector or parameter.
    out: the folder for the result files. With None, nothing is written.
    jobs: how many problems to solve at once. By default all cores, once that saves time.
    resume: keep the problems that an earlier run into `out` finished, if they are unchanged.
    cluster: the address of a Dask scheduler, whose workers then do the solving.
    solver: cvxpy's name of an installed solver, such as "MOSEK", which then takes every program.
    progress: called now and then with the numbers of problems finished and in all.
    protect: further files to treat as inputs, which are never overwritten or removed.
    """
    _check_options(out, jobs, resume, cluster, solver)
    plan = statement if isinstance(statement, Plan) else check(statement, data)
    plan = for_solver(plan, solver)
    # Each problem asks for one thread too, which costs nothing while this holds.
    with one_thread(), closing(_pool(jobs, cluster, plan)) as pool:
        if out is None:
            results = dispatch(TaskQueue(plan.problems), pool, progress)
            return Study(plan.problems, results, plan.notes)

        from psgrun.output.folder.writer import open_folder

        with open_folder(plan, Path(out), resume, protect) as folder:
            queue = TaskQueue(plan.problems, folder.recall, folder.record)
            study = Study(plan.problems, dispatch(queue, pool, progress), plan.notes)
            study._write(folder)
            study.resumed = len(study) - queue.solved
            return study


def for_solver(plan: Plan, solver: str | None) -> Plan:
    """The plan with its solver chosen. What cannot be solved that way raises InputError."""
    if solver in plan.suits:
        return plan
    return replace(plan, problems=with_solver(plan.problems, solver), suits=(solver,))


def _check_options(out: Any, jobs: Any, resume: bool, cluster: Any, solver: Any) -> None:
    if jobs is not None and (not isinstance(jobs, Integral) or int(jobs) < 1):
        raise InputError(f"jobs is a whole number from 1, or None for all cores, not {jobs!r}")
    if resume and out is None:
        raise InputError("resume needs out, the folder of the run to continue")
    if cluster is not None and not (isinstance(cluster, str) and cluster.strip()):
        raise InputError(f"cluster is a Dask scheduler's address, not {cluster!r}")
    if solver is not None and not isinstance(solver, str):
        raise InputError(f"solver is a name such as 'HIGHS', or None, not {solver!r}")


def _pool(jobs: int | None, cluster: str | None, plan: Plan) -> WorkerPool:
    if cluster is None:
        return LocalPool(jobs)
    from psgrun.schedule.cluster import ClusterPool

    return ClusterPool(cluster, next((p.settings.solver for p in plan.problems), ""))


class Study(Sequence[Result]):
    """The results in the statement's order. Index it by position or by a problem's name."""

    def __init__(
        self, problems: Sequence[Problem], results: Sequence[Result], notes: tuple[str, ...]
    ) -> None:
        self._notes = notes
        self.resumed = 0  # how many results an earlier run supplied
        # Whoever reads only a result's notes should still learn what became of the data.
        self._results = tuple(replace(r, notes=r.notes + notes) if notes else r for r in results)
        self._tabulation = Tabulation(problems, self._results)

    @property
    def notes(self) -> tuple[str, ...]:
        """On the data, the folder, and the rows on which the models are compared."""
        return self._notes + self.findings.notes

    @property
    def succeeded(self) -> bool:
        """Whether every problem is optimal, feasible or calculated."""
        return all(result.status.succeeded for result in self)

    def summary(self) -> pd.DataFrame:
        """A row per problem: its status, objective, cycle names' values and functions."""
        return summary_table(self.rows).frame()

    def points(self) -> pd.DataFrame:
        """A row per problem that has a point, and a column per variable."""
        table = points_table(self)
        return table.frame().set_axis(as_given(table.header), axis=1)

    def cross_validation(self) -> pd.DataFrame:
        """Per function and setting, the pooled held-out value, and the means over the folds."""
        return scores_table(self.findings.scores).frame()

    def held_out(self) -> pd.DataFrame:
        """Each held-out row's gain at the point of its fold: a column per model and setting."""
        return self.record.frame()

    def performance(self) -> pd.DataFrame:
        """A row per walk-forward portfolio: its return, risk and turnover out of sample."""
        return performance_table(self.findings.performance).frame()

    @property
    def rows(self) -> list[Row]:
        return self._tabulation.rows

    @property
    def findings(self) -> Findings:
        return self._tabulation.findings

    @property
    def record(self) -> HeldOutRecord:
        return self._tabulation.record

    def _write(self, folder: "Folder") -> None:
        folder.finish(self._tabulation)
        self._notes += tuple(dict.fromkeys(folder.notes))

    @cached_property
    def _by_name(self) -> dict[str, Result]:
        return {result.name: result for result in self}

    @overload
    def __getitem__(self, key: int | str) -> Result: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[Result]: ...
    def __getitem__(self, key: int | str | slice) -> Result | Sequence[Result]:
        return self._by_name[key.lower()] if isinstance(key, str) else self._results[key]

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        from psgrun.output.overview import overview
        from psgrun.output.terminal import as_text

        return as_text(overview(self.findings, self))

    def _repr_html_(self) -> str:
        from psgrun.audit.report.page import notebook_html
        from psgrun.output.overview import overview

        return notebook_html(overview(self.findings, self))
