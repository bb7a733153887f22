"""The rows of a problem's fold, which give its held-out record whether or not a call names them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from psgrun.checking.matrices import Matrices
from psgrun.checking.operands import one_matrix
from psgrun.checking.points import Points
from psgrun.common.errors import InputError, Span
from psgrun.data.fold import Fold
from psgrun.data.objects import Point
from psgrun.functions.scenarios import Pairs, RowMaximum, Scenarios, fold_of
from psgrun.language.parser import parse_definition
from psgrun.language.syntax import Line, Step
from psgrun.problem import Problem, SplitRows

_SELECTION = re.compile(r"\b(?:rows|cutout|takein)\(")


class SplitBinder:
    def __init__(self, matrices: Matrices, points: Points) -> None:
        self._matrices, self._points = matrices, points

    def rows_of(self, problem: Problem) -> SplitRows | None:
        step = next((step for step in reversed(problem.steps) if step.fold is not None), None)
        if step is None:
            return None
        fit = self.fold(step.fit, problem.span)
        if step.is_final:
            return SplitRows(step, fit)
        held_out = self.fold(step.held_out, problem.span)
        start = None
        if step.trading and step.trading.start and step.fold == 1:
            start = self._points.named(step.trading.start, Span(problem.span.file, step.cycle))
            if isinstance(start, Point) and not np.isfinite(start.values).all():
                raise InputError(f"{start.name} is infinite", Span(problem.span.file, step.cycle))
        return SplitRows(step, fit, held_out, self._scenarios(problem, step, held_out), start)

    def fold(self, label: str, span: Span) -> Fold:
        if known := self._matrices.by_label.get(label):
            return known
        line = Line(span.file, span.line, f"rows={label}", f"rows={label}")
        return self._matrices.fold(line, one_matrix(line, parse_definition(line)[1]))

    def _scenarios(self, problem: Problem, step: Step, held_out: Fold) -> Any:
        """The held-out rows as the problem reads its own, as with an intercept or in a spline."""
        sources = list(_sources(problem))
        if any(isinstance(source, Fold) and source.label == step.fit for source in sources[:1]):
            return held_out
        for part in (step.fit, step.held_out):
            found = [s for s in sources if part in dict(fold_of(s).lineage)]
            # A portfolio that is also measured against an index still has its own gains.
            found.sort(key=lambda source: fold_of(source).label != part)
            for source in found:
                before, _, after = fold_of(source).label.rpartition(part)
                if not _SELECTION.search(before):
                    with suppress(InputError):  # an operation may need more rows than are held out
                        rows = self.fold(before + step.held_out + after, problem.span)
                        return rows if isinstance(source, Fold) else replace(source, data=rows)
        return None if set(held_out.columns).isdisjoint(problem.variables) else held_out


def _sources(problem: Problem) -> Iterator[Any]:
    for leaf in (leaf for call in problem.calls for leaf in call.leaves):
        for one in leaf.arguments:
            if isinstance(one, Scenarios) and not isinstance(one.source, Pairs | RowMaximum):
                yield one.source
