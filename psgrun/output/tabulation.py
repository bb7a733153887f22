"""A finished run's tables and records. Each is worked out when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from psgrun.common.blas_threads import one_thread
from psgrun.output.findings import Findings, findings_of
from psgrun.output.passes import Passes, passes_of
from psgrun.output.record import HeldOutRecord, record_of
from psgrun.output.rows import Row, rows_of
from psgrun.problem import Problem
from psgrun.result import Result


class Tabulation:
    def __init__(self, problems: Sequence[Problem], results: Sequence[Result]) -> None:
        self._problems = [p.as_chosen(r.chosen) for p, r in zip(problems, results, strict=True)]
        self.results = results

    @cached_property
    def rows(self) -> list[Row]:
        return rows_of(self._problems, self.results)

    @cached_property
    def findings(self) -> Findings:
        with one_thread():  # the last digits of a product depend on the number of threads
            return findings_of(self._problems, self.results, self.rows, self._passes)

    @cached_property
    def record(self) -> HeldOutRecord:
        with one_thread():
            return record_of(self._passes)

    @cached_property
    def _passes(self) -> list[Passes]:
        return passes_of(self._problems, self.results, self.rows)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled study holds its results and tables, and none of the data."""
        return {name: getattr(self, name) for name in ("results", "rows", "findings", "record")}
