"""A tuned problem: score each candidate on the inner folds, and solve with the best."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from psgrun.data.objects import Point
from psgrun.data.timeline import Timeline
from psgrun.evaluation.box import Points
from psgrun.evaluation.origins import with_origins
from psgrun.evaluation.pooling import Window, can_pool, chained, common_places, pooled, timeline_of
from psgrun.evaluation.values import optimized_calls, variables_for
from psgrun.functions.evaluator import Evaluator, factored_matrices
from psgrun.functions.record import Call, UndefinedError
from psgrun.language.syntax import Sense
from psgrun.problem import Candidate, InnerFold, Problem
from psgrun.result import Result, Status, Trial, best_trial
from psgrun.solve.driver import solve_problem
from psgrun.solve.tuning.paths import path_points

# Candidates with one optimum differ by the solvers' rounding, which must not decide among them.
_EQUAL_SCORES = 1e-9


def solve_tuned(problem: Problem, points: Points) -> Result:
    started, tuning = time.monotonic(), problem.tuning
    assert tuning is not None
    if any(name not in points for name in problem.needs):
        return solve_problem(problem, points)  # which says so
    candidates, maximize = tuning.candidates, tuning.sense is Sense.MAXIMIZE
    with np.errstate(all="ignore"):
        windows = _windows(candidates, points, problem.settings.solver)
        timeline = timeline_of(windows)
        common, notes = common_places(windows, timeline)
        trials = []
        for candidate, own in zip(candidates, windows, strict=True):
            failed = sum(window.point is None for window in own)
            score = None if failed else _score(candidate.folds, own, points, timeline, common)
            items = dict(zip(tuning.names, candidate.items, strict=True))
            trials.append(Trial(items, score, failed))
    trials = _levelled(trials, maximize)
    best = best_trial(trials, maximize)
    if out := sum(trial.score is None for trial in trials):
        notes.append(_out_note(problem, trials, out, points))
    if best is None:
        result = Result(problem.name, Status.FAILED, notes=(*problem.notes, *notes))
    else:
        winner = candidates[best]
        result = solve_problem(winner.problem.for_solver(problem.settings.solver), points)
        notes = list(dict.fromkeys([*result.notes, *notes, *winner.notes]))
        result = replace(result, chosen=trials[best].items, notes=tuple(notes))
    return replace(result, trials=tuple(trials), seconds=time.monotonic() - started)


def _windows(candidates: Sequence[Candidate], points: Points, solver: str) -> list[list[Window]]:
    """Each candidate's folds at their points. Fold by fold, since that is what candidates share."""
    found: list[list[Point | None]] = [[] for _ in candidates]
    for place in range(max(len(one.folds) for one in candidates)):
        owners = [k for k, one in enumerate(candidates) if place < len(one.folds)]
        problems = [candidates[k].folds[place].problem.for_solver(solver) for k in owners]
        for owner, problem, x in zip(owners, problems, path_points(problems, points), strict=True):
            found[owner].append(None if x is None else Point(problem.name, problem.variables, x))
    windows = []
    for one, own in zip(candidates, found, strict=True):
        folds = list(zip((fold.held_out for fold in one.folds), own, strict=True))
        factored = factored_matrices(optimized_calls(one.folds[0].problem))
        plain = [Window(*fold, factored=factored) for fold in folds]
        windows.append(chained(folds, one.cost) if one.cost else plain)
    return windows


def _score(
    folds: Sequence[InnerFold],
    windows: Sequence[Window],
    points: Points,
    timeline: Timeline,
    common: np.ndarray | None,
) -> float | None:
    """None if a term has no value."""
    total = 0.0
    for terms in zip(*(fold.score for fold in folds), strict=True):
        calls = [term.call for term in terms]
        if can_pool(calls, windows):
            value = pooled(calls, windows, timeline, common)
        else:
            value = _mean(calls, folds, windows, points)
        if value is None:
            return None
        total += terms[0].coefficient * value
    return total if np.isfinite(total) else None


def _mean(
    calls: Sequence[Call], folds: Sequence[InnerFold], windows: Sequence[Window], points: Points
) -> float | None:
    values = []
    for call, fold, window in zip(calls, folds, windows, strict=True):
        assert window.point is not None
        problem = with_origins(replace(fold.problem, values=(call,)), points)
        at = Evaluator(variables_for(problem), window.point.values)
        try:
            values.append(at.value(problem.values[0]))
        except UndefinedError:
            return None
    return float(np.mean(values))


def _levelled(trials: list[Trial], maximize: bool) -> list[Trial]:
    """The scores that equal the best but for rounding become the best, so the table shows a tie."""
    place = best_trial(trials, maximize)
    best = None if place is None else trials[place].score
    if best is None:
        return trials
    return [
        replace(trial, score=best)
        if trial.score is not None and abs(trial.score - best) <= _EQUAL_SCORES * abs(best)
        else trial
        for trial in trials
    ]


def _out_note(problem: Problem, trials: Sequence[Trial], out: int, points: Points) -> str:
    """With the cause for the first such candidate, whose folds are solved again to find it."""
    assert problem.tuning is not None
    place = next(place for place, trial in enumerate(trials) if trial.score is None)
    cause = "its score has no value"
    folds = problem.tuning.candidates[place].folds if trials[place].failed else ()
    for number, fold in enumerate(folds, 1):
        result = solve_problem(fold.problem.for_solver(problem.settings.solver), points)
        if not result.status.succeeded:
            cause = f"inner fold {number} is {result.status}"
            cause += "".join(f" ({reason})" for reason in result.conflicts[:1])
            break
    items = ", ".join(f"{name} = {item}" for name, item in trials[place].items.items())
    share = "every candidate is" if out == len(trials) else f"{out} of {len(trials)} candidates are"
    return f"{share} out; for {items}, {cause}"
