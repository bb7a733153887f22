"""A function's cvxpy model, compiled once per shape and copied into each program that needs it.

This is the only module that reads cvxpy's internals.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats, Indices
from psgrun.solve.conic.cones import Cone, ConeKind
from psgrun.solve.conic.program import Linear, OwnColumn, ProgramBuilder, fixed, summed

_MOST_TEMPLATES = 256
_MOST_CACHED_ENTRIES = 20_000


def _remembered(operator: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    known = lru_cache(_MOST_TEMPLATES)(operator)

    def apply(self: Any, other: Any) -> Any:
        parts = getattr(other, "args", ())
        is_tiny = isinstance(other, float | _Port) or (parts and all(map(_is_number, parts)))
        return (known if is_tiny else operator)(self, other)

    return apply


def _is_number(node: Any) -> bool:
    return isinstance(node, _Port | cp.Constant) and not node.shape


class _Port(cp.Variable):
    """cvxpy takes as long over `a + b / c` as HiGHS over a small program, so that is done once."""

    __add__ = _remembered(cp.Variable.__add__)
    __truediv__ = _remembered(cp.Variable.__truediv__)


@lru_cache(_MOST_TEMPLATES)
def port(number: int, shape: tuple[int, ...]) -> Any:
    """The variable for a model's placeholder. Models are compiled apart, and so can share them."""
    return _Port(shape)


@dataclass(frozen=True, eq=False)
class Placeholder:
    """A variable of the model that stands for a primitive.

    `bind` adds the primitive to the program and returns its value. It is told the port's cost
    if the port does nothing but add to the objective.
    """

    variable: Any
    bind: Callable[[float | None], Linear]


@dataclass(frozen=True, eq=False)
class _Template:
    """The model is `sign` times the least `offset + cost . v + v' hessian v / 2`.

    That is subject to `right - matrix v` lying in the cones: first zeros, then non-negative.
    """

    sign: int
    cost: Floats
    offset: float
    places: list[slice | None]  # of each port in v
    coupled: Any  # per entry of v: whether it has a place in the matrix or hessian
    matrix: Any = None  # over the tied entries alone, like `hessian`
    right: Any = None
    hessian: Any = None
    dims: Any = None


_templates: dict[Hashable, _Template] = {}


def add_model(
    program: ProgramBuilder,
    expression: Any,
    constraints: Sequence[Any],
    placeholders: Sequence[Placeholder],
    weight: float,
    in_objective: bool,
) -> Linear:
    """Add `weight * expression`, and return its linear part; an objective keeps the rest."""
    template = _template(
        expression,
        constraints,
        [placeholder.variable for placeholder in placeholders],
        in_objective,
    )
    weight *= template.sign
    cost, coupled = weight * template.cost, template.coupled
    columns, factors = np.full(len(cost), -1), np.ones(len(cost))
    parts = [fixed(weight * template.offset)]
    for placeholder, place in zip(placeholders, template.places, strict=True):
        if place is None:
            continue
        if coupled[place.start]:
            value = placeholder.bind(None)
            if template.hessian is None and _is_diagonal(value, columns):
                columns[place], factors[place] = value.columns, value.slopes.diagonal()
            else:
                columns[place] = _columns_for(program, value)
        else:
            value = placeholder.bind(float(cost[place.start]) if in_objective else None)
            parts.append(value.weighted(cost[place]))
    if template.matrix is not None:
        inner = coupled & (columns < 0)
        columns[inner] = program.add_columns(int(inner.sum()))
        parts.append(Linear(columns[coupled], (factors * cost)[coupled]))
        if (factors != 1).any():
            template = replace(template, matrix=template.matrix * factors[coupled])
        _add_cones(program, template, columns[coupled], weight)
    return summed(parts)


def _is_diagonal(value: Linear, taken: Indices) -> bool:
    """Whether each of its values is a multiple of a column that the model does not have yet."""
    slopes, count = value.slopes, len(value.columns)
    if not sparse.issparse(slopes) or slopes.shape != (count, count) or np.any(value.constant):
        return False
    is_filled = slopes.nnz == np.count_nonzero(slopes.diagonal()) == count
    return is_filled and not np.isin(value.columns, taken).any()


def _columns_for(program: ProgramBuilder, value: Linear) -> Indices:
    if isinstance(value, OwnColumn):
        return value.columns
    slopes = value.slopes[None] if value.slopes.ndim == 1 else value.slopes
    columns = program.add_columns(slopes.shape[0])
    own = columns[:, None], -np.ones((len(columns), 1))
    program.add_rows([(value.columns, slopes), own], -value.constant, -value.constant)
    return columns


def _add_cones(program: ProgramBuilder, template: _Template, columns: Any, weight: float) -> None:
    dims, right = template.dims, template.right
    if template.hessian is not None:
        rows, places = template.hessian.coords
        program.squares.append((columns[rows], columns[places], weight * template.hessian.data))
    if not len(right):
        return
    linear = dims.zero + dims.nonneg
    members = program.add_columns(len(right) - linear)
    parts = [(columns, template.matrix)]
    if len(members):
        parts.append((members, sparse.eye_array(len(right), len(members), k=-linear)))
    lower = right.copy()
    lower[dims.zero : linear] = -np.inf
    program.add_rows(parts, lower, right)
    shapes = [(ConeKind.SECOND_ORDER, size, 0.0) for size in dims.soc]
    shapes += [(ConeKind.EXPONENTIAL, 3, 0.0)] * dims.exp
    shapes += [(ConeKind.POWER, 3, float(exponent)) for exponent in dims.p3d]
    for kind, size, exponent in shapes:
        program.cones.append(Cone(kind, members[:size], exponent))
        members = members[size:]


def _template(
    expression: Any, constraints: Sequence[Any], variables: list[Any], quadratic: bool
) -> _Template:
    numbers = {id(variable): number for number, variable in enumerate(variables)}
    if id(expression) in numbers:
        places = [slice(0, 1) if variable is expression else None for variable in variables]
        return _Template(1, np.ones(1), 0.0, places, np.zeros(1, bool))
    key = (quadratic, len(variables), *(_shape(e, numbers) for e in (expression, *constraints)))
    template = _templates.get(key)
    if template is None:
        template = _compile(expression, constraints, variables, quadratic)
        if len(_templates) >= _MOST_TEMPLATES:
            _templates.clear()
        if len(template.cost) <= _MOST_CACHED_ENTRIES:
            _templates[key] = template
    return template


def _shape(node: Any, numbers: dict[int, int]) -> Any:
    """What tells this expression from any other, but for the identity of its variables."""
    if id(node) in numbers:
        return numbers[id(node)], node.shape
    if isinstance(node, cp.Constant):
        value = node.value.toarray() if sparse.issparse(node.value) else node.value
        return node.shape, np.asarray(value, float).tobytes()
    data = () if isinstance(node, cp.Constraint) else node.get_data() or ()
    details = (
        _shape(item, numbers) if isinstance(item, cp.Constant) else repr(item) for item in data
    )
    return type(node), *details, *(_shape(argument, numbers) for argument in node.args)


def _compile(
    expression: Any, constraints: Sequence[Any], variables: list[Any], quadratic: bool
) -> _Template:
    sign = 1 if expression.is_convex() else -1
    problem = cp.Problem(cp.Minimize(sign * expression), list(constraints))
    data, _, inverse = problem.get_problem_data(
        cp.CLARABEL, solver_opts={"use_quad_obj": quadratic}
    )
    starts = data["param_prob"].var_id_to_col
    places = [
        slice(starts[v.id], starts[v.id] + v.size) if v.id in starts else None for v in variables
    ]
    matrix = sparse.csc_array(data["A"])
    hessian = sparse.csc_array(data["P"]) if "P" in data and data["P"].nnz else None
    used = np.diff(matrix.indptr) > 0
    if hessian is not None:
        used |= np.diff(hessian.indptr) > 0
    coupled = np.ones(len(used), bool)
    for place in filter(None, places):
        coupled[place] = used[place].any()
    offset = float(inverse[-1]["offset"])
    if not coupled.any():
        return _Template(sign, data["c"], offset, places, coupled)
    hessian = None if hessian is None else hessian[coupled][:, coupled].tocoo()
    parts = matrix[:, coupled].tocoo(), data["b"], hessian, data["dims"]
    return _Template(sign, data["c"], offset, places, coupled, *parts)
