"""Binds `spline_sum`: settles each factor's knots, and passes them on to later problems."""

import re
from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from psgrun.checking.matrices import Matrices
from psgrun.checking.operands import Operand
from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError, Span
from psgrun.data.fold import Fold
from psgrun.data.knots import even_knots, given_knots, padded, read_shapes, rows_per_piece
from psgrun.data.missing import require_values
from psgrun.data.objects import Matrix, Point
from psgrun.data.spline import Factor, Spline
from psgrun.language.limits import SPLINE_VARIABLES
from psgrun.language.syntax import Line
from psgrun.problem import Earlier

# Saved with every problem that has a spline: per factor, its number of pieces and then its knots.
RECORD = "matrix_spline_pieces"
_ENDINGS = {"cutout": "_in", "rows": "_in", "takein": "_out"}
_WORST_ROUNDING = 1e-7


class Knots:
    """What the problems of a statement hand on."""

    def __init__(self, matrices: Matrices) -> None:
        self.matrices = matrices
        self.used: MutableMapping[str, dict[str, Floats]] = {}  # by problem, then by factor
        # The latest of a name, and its problem.
        self.generated: MutableMapping[str, tuple[Matrix, str]] = {}
        self.undecided: set[str] = set()  # problems whose knots depend on what `Tune:` chooses

    def apart(self) -> "Knots":
        """For a problem that takes what earlier ones hand on, and itself hands nothing on."""
        other = copy(self)
        other.used, other.generated = ChainMap({}, self.used), ChainMap({}, self.generated)
        return other

    def settle(self, name: str, candidates: Sequence[Sequence[Matrix]]) -> None:
        """`candidates` holds the matrices that each candidate of a tuned problem has made."""
        if len({made[-1].values.tobytes() if made else b"" for made in candidates}) > 1:
            self.undecided.add(name)

    def for_problem(self, name: str, point: Point | Earlier | None) -> "ProblemKnots":
        """`point` holds the coefficients, if the problem does not choose them."""
        return ProblemKnots(self, name, point)


class ProblemKnots:
    def __init__(self, shared: Knots, name: str, point: Point | Earlier | None) -> None:
        self._shared = shared
        self._store = shared.matrices.store
        self._name = name
        self._point = point
        self._origin = ""  # the problem that the point came from, or may have
        if isinstance(point, Earlier):
            self._origin = point.problem
        elif point:
            self._origin = point.name.removeprefix("point_")
        self._factors: dict[str, Factor] = {}
        self._fitted: list[Spline] = []
        self._made: dict[str, Matrix] = {}
        self._saved_names: dict[str, str] = {}
        self.optimized = False  # whether the terms now being bound shape the coefficients
        self.splines_made = 0
        self.notes: list[str] = []

    def spline(self, line: Line, operand: Operand, by_class: bool) -> Spline:
        self.splines_made += 1
        span = line.span(operand.node)
        table, source, *rest = operand.operands
        data = self._fold(line, source)
        shapes = read_shapes(self._fold(line, table), data, span)
        SPLINE_VARIABLES.check(sum(s.pieces * (s.degree + 1) for s in shapes.values()), span)
        pieces = {name: shape.pieces for name, shape in shapes.items()}

        known = self._known_knots(pieces, span)
        if rest:
            knots = given_knots(self._knots_matrix(line, rest[0]), pieces, span)
            if any(not np.array_equal(knots[name], known[name]) for name in known):
                self.notes.append(
                    f"{operand.label} has other knots than its coefficients were fitted on"
                )
        else:
            missing = {name: count for name, count in pieces.items() if name not in known}
            knots = known | even_knots(data, missing, by_class, span)
            if missing:
                self._keep_generated(source, data, knots)
                self._note_new_knots(operand, missing)

        factors = []
        for name, shape in shapes.items():
            first = self._factors.get(name)
            if first and np.array_equal(first.knots, knots[name]):
                factors.append(replace(first, shape=shape))
            else:
                x = data.column(name)
                factors.append(Factor(name, shape, tuple(knots[name].tolist()), x.min(), x.max()))
                self._factors.setdefault(name, factors[-1])
        spline = Spline(data, tuple(factors), operand.label)
        if self.optimized:
            self._check_fitted(spline, span)
        return spline

    def with_saved_names(self, text: str) -> str:
        """The problem's text, naming the files of knots that it could not find when run alone."""
        if not self._saved_names:
            return text
        return re.sub(r"\w+", lambda word: self._saved_names.get(word[0], word[0]), text)

    def finish(self) -> tuple[Matrix, ...]:
        """Hand the knots on. Returns the matrices to save."""
        if not self._factors:
            return ()
        used = {name: np.array(factor.knots) for name, factor in self._factors.items()}
        self._shared.used[self._name] = used
        record = padded(RECORD, {name: np.r_[len(k) + 1, k] for name, k in used.items()})
        return (*self._made.values(), record)

    def _fold(self, line: Line, operand: Operand) -> Fold:
        """Knots rest on every cell, so none may be missing."""
        fold = self._shared.matrices.fold(line, operand)
        require_values(fold, unlisted_too=True)
        return fold

    def _known_knots(self, pieces: dict[str, int], span: Span) -> dict[str, Floats]:
        """The knots that the coefficients belong to, for the factors that have any."""
        known = self._inherited(span) | {n: np.array(f.knots) for n, f in self._factors.items()}
        return {
            n: known[n] for n, count in pieces.items() if n in known and len(known[n]) == count - 1
        }

    def _inherited(self, span: Span) -> dict[str, Floats]:
        if isinstance(self._point, Earlier):
            if self._origin in self._shared.undecided:
                message = f"the knots of {self._origin} are not known until it has been tuned"
                raise InputError(message, span, "put this call under that problem's Value:")
            return self._shared.used.get(self._origin, {})
        saved = f"{RECORD}_{self._origin}"
        if not (self._point and self._store.has(saved)):
            return {}
        matrix = self._store.matrix(saved, span)
        require_values(Fold.whole(matrix))
        columns = zip(matrix.columns, Fold.whole(matrix).dense().T, strict=True)
        found = {name: column[1 : max(int(column[0]), 1)] for name, column in columns}
        if any((np.diff(knots) < 0).any() for knots in found.values()):
            raise InputError(f"{saved} is damaged: its knots do not rise", span)
        return found

    def _knots_matrix(self, line: Line, operand: Operand) -> Fold:
        name = operand.label
        if name in self._shared.generated:
            matrix, problem = self._shared.generated[name]
            if problem not in (self._name, self._origin):
                self._saved_names[name] = f"{name}_{problem}"
            return Fold.whole(matrix)
        if isinstance(self._point, Point) and self._store.has(f"{name}_{self._origin}"):
            operand = replace(operand, label=f"{name}_{self._origin}")
        return self._fold(line, operand)

    def _keep_generated(self, source: Operand, data: Fold, knots: dict[str, Floats]) -> None:
        stem, ending = source.root.removeprefix("p"), _ENDINGS.get(source.operation, "")
        ordered = {name: knots[name] for name in data.columns}
        counts = {name: rows_per_piece(data.column(name), k) for name, k in ordered.items()}
        for kind, columns in (("knots", ordered), ("quant", counts)):
            name = f"{stem}_{kind}{ending}"
            if name not in self._made:
                self._made[name] = padded(name, columns)
                self._shared.generated[name] = self._made[name], self._name

    def _note_new_knots(self, operand: Operand, missing: dict[str, int]) -> None:
        if any(count > 1 and self._has_coefficients(name) for name, count in missing.items()):
            self.notes.append(
                f"{operand.label} makes its own knots, since those that its coefficients were"
                " fitted on are not known; give them as its third argument"
            )

    def _has_coefficients(self, factor: str) -> bool:
        if isinstance(self._point, Point):
            own = re.compile(rf"{re.escape(factor)}_[0-9]+_[0-9]+")
            if any(map(own.fullmatch, self._point.components)):
                return True
        return factor in self._factors or factor in self._shared.used.get(self._origin, ())

    def _check_fitted(self, spline: Spline, span: Span) -> None:
        for other in self._fitted:
            if other.factors != spline.factors and set(other.columns) & set(spline.columns):
                message = (
                    f"{spline.label} shares variables with {other.label},"
                    " but has other knots, factors or parameters"
                )
                raise InputError(message, span)
        self._fitted.append(spline)
        for factor in spline.factors:
            if factor.rounding() > _WORST_ROUNDING:
                self.notes.append(
                    f"'{factor.name}' is far from 0 for its spread, so the coefficients of its"
                    " powers lose digits; subtract a typical value from that column"
                )
