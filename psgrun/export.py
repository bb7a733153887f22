"""A statement's problems as plain cvxpy, to extend, to audit, or to solve in another way."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from psgrun.common.errors import InputError, Span
from psgrun.data.names import as_given
from psgrun.evaluation.origins import with_origins
from psgrun.functions.primitives import Expression
from psgrun.functions.record import Call, Term
from psgrun.language.syntax import Sense
from psgrun.plan import Data, Plan, Statement, check
from psgrun.problem import Problem
from psgrun.solve.model.textbook import NEEDS_SEARCH, NoModelError, Textbook
from psgrun.solve.task import task_of


@dataclass(frozen=True, eq=False)
class CvxpyModel:
    problem: cp.Problem
    x: cp.Variable
    variables: tuple[Any, ...]  # the names of the entries of x


def to_cvxpy(statement: Statement | Plan, data: Data = None) -> dict[str, CvxpyModel]:
    """By problem's name, the textbook model on all rows, in the statement's units and sense.

    The arguments are those of `run`. A problem that has no such model raises InputError.
    """
    plan = statement if isinstance(statement, Plan) else check(statement, data)
    return {problem.name: _model_of(problem) for problem in plan.problems}


def _model_of(problem: Problem) -> CvxpyModel:
    if problem.tuning:
        raise _refusal(problem, "it is tuned, and Tune: is a choice among several models")
    for earlier in problem.needs:
        raise _refusal(problem, f"it needs the point of {earlier}, an earlier problem")
    if problem.sense is Sense.CALCULATE:
        raise _refusal(problem, "a calculate problem optimizes nothing")
    if problem.settings.selection:
        raise _refusal(problem, "'Solver: predictive' is a search among the variables")
    problem = with_origins(problem, {})
    task = task_of(problem, {})
    integer = (np.flatnonzero(task.integer),) if task.integer.any() else False
    x = cp.Variable(len(problem.variables), name="x", integer=integer)
    model = Textbook(x, task.variables)

    def total(terms: Sequence[Term]) -> Expression:
        parts = [t.coefficient * _value(problem, t.call, model) for t in terms if t.coefficient]
        return sum(parts[1:], parts[0]) if parts else 0 * cp.sum(x)

    sense = cp.Maximize if problem.sense is Sense.MAXIMIZE else cp.Minimize
    objective = sense(total(problem.objective))
    limits = [
        limit
        for constraint in problem.constraints
        if constraint.is_bounded
        for limit in _between(constraint.lower, total(constraint.terms), constraint.upper)
    ]
    limits += _between(task.lower, x, task.upper)
    return CvxpyModel(
        cp.Problem(objective, limits + model.constraints), x, tuple(as_given(problem.spelled))
    )


def _value(problem: Problem, call: Call, model: Textbook) -> Expression:
    function = call.function
    try:
        if function.vector:
            return model.rows(call.arguments[0])
        if function.discrete or function.own:
            raise NoModelError(NEEDS_SEARCH)
        if function.model is None:
            raise NoModelError("is not convex, and is solved through its level sets")
        return function.model(call, model)
    except NoModelError as error:
        raise _refusal(problem, f"{call.label} {error}", call.span) from None


def _between(lower: Any, value: Expression, upper: Any) -> Iterator[Any]:
    """Constraints for the bounds that are finite, which may differ from row to row."""
    lower, upper = np.broadcast_arrays(lower, upper, np.empty(value.shape))[:2]
    fixed = lower == upper
    for rows, relation, bound in (
        (fixed, operator.eq, lower),
        (~fixed & (lower > -np.inf), operator.ge, lower),
        (~fixed & (upper < np.inf), operator.le, upper),
    ):
        if rows.all():
            yield relation(value, bound)
        elif rows.any():
            yield relation(value[rows] if value.ndim else value, bound[rows])


def _refusal(problem: Problem, reason: str, span: Span | None = None) -> InputError:
    return InputError(f"{problem.name} has no cvxpy model: {reason}", span or problem.span)
