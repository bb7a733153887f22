"""Quadratic forms."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from psgrun.common.arrays import Floats
from psgrun.data.fold import Fold
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.primitives import Expression, Primitives
from psgrun.functions.record import Call, Curvature, Function, Magnitude, Slot, UndefinedError
from psgrun.functions.rows import dense
from psgrun.functions.tables import require_rows

_ROUNDING = 1e-10  # eigenvalues this close to 0, relative to the largest, count as 0


@dataclass(frozen=True, eq=False)
class Square:
    """A symmetric matrix, analysed with unit diagonal so that the units do not matter."""

    entries: Any  # dense or sparse

    @cached_property
    def values(self) -> Floats:
        return dense(self.entries)

    @cached_property
    def sizes(self) -> Floats:
        return np.sqrt(np.abs(self.entries.diagonal()))

    @cached_property
    def _spectra(self) -> list[tuple[Any, Floats, Floats]]:
        """For each block of columns that share entries: its columns, eigenvalues and vectors."""
        labels, found = np.zeros(len(self.sizes), int), []
        if sparse.issparse(self.entries) or not self.entries.all():
            labels = sparse.csgraph.connected_components(sparse.csr_array(self.entries != 0))[1]
        for label in np.flatnonzero(np.bincount(labels) > 1):
            block = np.flatnonzero(labels == label)
            if (sizes := self.sizes[block]).all():
                square = dense(self.entries[block][:, block]) / np.outer(sizes, sizes)
                eigenvalues, vectors = np.linalg.eigh(square)
                kept = np.abs(eigenvalues) > _ROUNDING * np.abs(eigenvalues).max()
                found.append((block, eigenvalues[kept], vectors[:, kept].T * sizes))
        return found

    @cached_property
    def curvature(self) -> Curvature:
        signs = np.concatenate([self.entries.diagonal(), *(found[1] for found in self._spectra)])
        if abs(self.entries[self.sizes == 0]).sum():
            return Curvature.NEITHER
        if (signs >= 0).all():
            return Curvature.CONVEX
        return Curvature.CONCAVE if (signs <= 0).all() else Curvature.NEITHER

    @cached_property
    def least_eigenvalue(self) -> float:
        return float(np.linalg.eigvalsh(self.values)[0])

    @cached_property
    def factor(self) -> sparse.csr_array:
        """R with R'R = the matrix, or its negative: a triangle for each block."""
        alone, parts = self.sizes.copy(), []
        for block, eigenvalues, vectors in self._spectra:
            alone[block] = 0
            own = sparse.csr_array(
                np.linalg.qr(np.sqrt(np.abs(eigenvalues))[:, None] * vectors, "r")
            )
            entries = own.data, block[own.indices], own.indptr
            parts.append(sparse.csr_array(entries, (own.shape[0], len(alone))))
        return sparse.vstack([*parts, sparse.diags_array(alone, format="csr")[alone > 0]], "csr")

    @cached_property
    def root(self) -> Floats:
        return self.factor.toarray()


def form(fold: Fold) -> tuple[Square, Square]:
    """The symmetric part of Q, over (x, 1) and over x alone."""
    key = ("quadratic form", fold.label)
    if key not in fold.matrix.memo:
        count = len(fold.columns)
        given, shape = fold.pick(fold.matrix.values), (count + 1, count + 1)
        if sparse.issparse(given):
            given = sparse.hstack([given, sparse.csr_array(fold.benchmark()[:, None])], "csr")
            given.resize(shape)
        else:
            given = np.pad(
                np.column_stack([given, fold.benchmark()]), ((0, count + 1 - len(given)), (0, 0))
            )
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
    return float(y @ form(call.arguments[0])[0].entries @ y)


def _root(call: Call, at: Evaluator) -> float:
    square = _quadratic(call, at)
    if square < -_ROUNDING * at.variables.magnitude(call, np.abs(at.x)) ** 2:
        raise UndefinedError(f"the quadratic form is negative, {square:g}")
    return math.sqrt(max(square, 0))


def _quadratic_model(call: Call, model: Primitives) -> Expression:
    fold = call.arguments[0]
    whole, block = form(fold)
    last = dense(whole.entries[[-1]])[0] / model.unit
    root = block.factor if sparse.issparse(block.entries) else block.root
    squares = cp.sum_squares(model.affine(fold.columns, root / math.sqrt(model.unit), 0.0))
    sign = 1 if block.curvature is Curvature.CONVEX else -1
    return sign * squares + model.affine(fold.columns, 2 * last[:-1], last[-1])


def _root_model(call: Call, model: Primitives) -> Expression:
    root = form(call.arguments[0])[0].root / model.unit
    return cp.norm(model.affine(call.arguments[0].columns, root[:, :-1], root[:, -1]))


def _quadratic_extents(call: Call) -> tuple[Magnitude, ...]:
    fold = call.arguments[0]
    whole, block = form(fold)
    last = dense(whole.entries[[-1]])[0]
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
