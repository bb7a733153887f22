"""Quadratic forms."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from psgrun.common.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.primitives import Expression, Primitives
from psgrun.functions.record import Call, Curvature, Function, Magnitude, Slot, UndefinedError
from psgrun.functions.tables import require_rows

_ROUNDING = 1e-10  # eigenvalues this close to 0, relative to the largest, count as 0


@dataclass(frozen=True, eq=False)
class Square:
    """A symmetric matrix, analysed with unit diagonal so that the units do not matter."""

    values: Floats

    @cached_property
    def sizes(self) -> Floats:
        return np.sqrt(np.abs(np.diag(self.values)))

    @cached_property
    def _spectra(self) -> list[tuple[Any, Floats, Floats]]:
        """For each block of columns that share entries: its columns, eigenvalues and vectors."""
        linked = self.values != 0
        labels = (
            np.zeros(len(linked), int)
            if linked.all()
            else connected_components(sparse.csr_array(linked))[1]
        )
        order, found = np.argsort(labels, kind="stable"), []
        for block in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            sizes = self.sizes[block]
            if len(block) > 1 and sizes.all():
                eigenvalues, vectors = np.linalg.eigh(
                    self.values[np.ix_(block, block)] / np.outer(sizes, sizes)
                )
                kept = np.abs(eigenvalues) > _ROUNDING * np.abs(eigenvalues).max()
                found.append((block, eigenvalues[kept], vectors[:, kept].T * sizes))
        return found

    @cached_property
    def curvature(self) -> Curvature:
        signs = np.concatenate([np.diag(self.values), *(found[1] for found in self._spectra)])
        if self.values[self.sizes == 0].any():
            return Curvature.NEITHER
        if (signs >= 0).all():
            return Curvature.CONVEX
        return Curvature.CONCAVE if (signs <= 0).all() else Curvature.NEITHER

    @cached_property
    def least_eigenvalue(self) -> float:
        return float(np.linalg.eigvalsh(self.values)[0])

    @cached_property
    def root(self) -> Any:
        """A triangle R with R'R = the matrix, or its negative."""
        root = np.diag(self.sizes)
        for block, eigenvalues, vectors in self._spectra:
            root[block] = 0
            triangle = np.linalg.qr(np.sqrt(np.abs(eigenvalues))[:, None] * vectors, mode="r")
            root[np.ix_(block[: len(triangle)], block)] = triangle
        return root[root.any(axis=1)]


def form(fold: Fold) -> tuple[Square, Square]:
    """The symmetric part of Q, over (x, 1) and over x alone."""
    key = ("quadratic form", fold.label)
    if key not in fold.matrix.memo:
        count = len(fold.columns)
        given = np.zeros((count + 1, count + 1))
        given[: fold.row_count] = np.column_stack([fold.dense(), fold.benchmark()])
        whole = (given + given.T) / 2
        fold.matrix.memo[key] = Square(whole), Square(whole[:count, :count])
    return fold.matrix.memo[key]


def most_rows(fold: Fold) -> int:
    return len(fold.columns) + (fold.matrix.benchmark is not None)


def _check(call: Call) -> tuple[str, ...]:
    require_rows(call, call.arguments[0], 1, most_rows(call.arguments[0]))
    return ()


def _quadratic(call: Call, at: Evaluator) -> float:
    y = np.append(at.of(call.arguments[0].columns), 1)
    return float(y @ form(call.arguments[0])[0].values @ y)


def _root(call: Call, at: Evaluator) -> float:
    square = _quadratic(call, at)
    if square < -_ROUNDING * at.variables.magnitude(call, np.abs(at.x)) ** 2:
        raise UndefinedError(f"the quadratic form is negative, {square:g}")
    return math.sqrt(max(square, 0))


def _quadratic_model(call: Call, model: Primitives) -> Expression:
    fold = call.arguments[0]
    whole, block = form(fold)
    last = whole.values[-1] / model.unit
    squares = cp.sum_squares(model.affine(fold.columns, block.root / math.sqrt(model.unit), 0.0))
    sign = 1 if block.curvature is Curvature.CONVEX else -1
    return sign * squares + model.affine(fold.columns, 2 * last[:-1], last[-1])


def _root_model(call: Call, model: Primitives) -> Expression:
    root = form(call.arguments[0])[0].root / model.unit
    return cp.norm(model.affine(call.arguments[0].columns, root[:, :-1], root[:, -1]))


def _quadratic_extents(call: Call) -> tuple[Magnitude, ...]:
    fold = call.arguments[0]
    whole, block = form(fold)
    last = whole.values[-1]
    linear = Magnitude(fold.columns, 2 * np.abs(last[:-1]), constant=last[-1])
    return Magnitude(fold.columns, block.sizes, degree=2), linear


def _root_extents(call: Call) -> tuple[Magnitude, ...]:
    sizes = form(call.arguments[0])[0].sizes
    return (Magnitude(call.arguments[0].columns, sizes[:-1], sizes[-1]),)


def _quadratic_bends(call: Call) -> tuple[Curvature, str]:
    block = form(call.arguments[0])[1]
    return block.curvature, _why_not_convex(call, block)


def _why_not_convex(call: Call, square: Square) -> str:
    if square.curvature is Curvature.CONVEX:
        return ""
    least = f"its least eigenvalue is {square.least_eigenvalue:.3g}"
    return f"{call.arguments[0].label} is not positive semidefinite: {least}"


def _root_bends(call: Call) -> tuple[Curvature, str]:
    why = _why_not_convex(call, form(call.arguments[0])[0])
    return Curvature.NEITHER if why else Curvature.CONVEX, why


FUNCTIONS = (
    Function(
        "quadratic",
        None,
        (Slot.MATRIX,),
        "y' A y, where y is x, or (x, 1) if the matrix has a benchmark; missing rows are 0",
        _quadratic,
        _quadratic_extents,
        Curvature.CONVEX,
        model=_quadratic_model,
        bends=_quadratic_bends,
        check=_check,
    ),
    Function(
        "sqrt_quadratic",
        None,
        (Slot.MATRIX,),
        "the square root of quadratic(A)",
        _root,
        _root_extents,
        Curvature.CONVEX,
        model=_root_model,
        bends=_root_bends,
        check=_check,
    ),
)
