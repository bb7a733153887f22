"""The few operations from which every function's cvxpy model is made.

A model never holds a matrix. It asks for primitives, gets a small cvxpy variable for each, and
combines those. The solving layer ties each variable to the data, which is where screening and
compression happen, and compiles each shape of model only once.

Every convex primitive is an upper bound that the optimum makes tight, so a model may use it only
with a positive sign (a negative one in a concave function).
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from psgrun.common.arrays import Floats
from psgrun.functions.kernels import Kernel, Spectrum, Taylor
from psgrun.functions.scenarios import Scenarios

Expression = Any  # cvxpy ships no usable types


class Loss(Protocol):
    """A loss Z per scenario. What it gives is in units of `Primitives.size`, unless stated."""

    @property
    def probability(self) -> Floats: ...

    def mean(self) -> Expression: ...

    def threshold(self, level: float) -> Expression:
        """A free variable that is expected to end near this quantile."""

    def hinge(self, threshold: Expression | float = 0.0) -> Expression:
        """E (Z - threshold)+, for a variable from `threshold` or a number in the user's units."""

    def maximum(self, possible_only: bool = False) -> Expression:
        """The largest Z, over all rows or over those of positive probability."""

    def weighted(self, spectrum: Spectrum) -> Expression: ...

    def squared_hinge(self, threshold: float) -> Expression:
        """E ((Z - threshold)+)^2."""

    def smooth(self, kernel: Kernel, unit: float) -> Expression:
        """The kernel's value at Z / unit. Unless Z is affine, the kernel must rise with it."""

    def quantile(self, level: float) -> Expression:
        """VaR, with the sorted losses joined by straight lines. Not convex."""


class MatrixLoss(Loss, Protocol):
    """The loss of one matrix, or of pairs of rows."""

    def centred(self, like: Any) -> "MatrixLoss":
        """Less its mean under the probabilities of `like`."""

    def negated(self) -> "MatrixLoss": ...

    def absolute(self) -> "MatrixLoss": ...

    def factor(self) -> Expression:
        """A short vector whose squared length is E Z^2."""


class Primitives(Protocol):
    @property
    def size(self) -> float:
        """How large the call's losses, or other inner values, are."""

    @property
    def unit(self) -> float:
        """How large the call's value is. A model gives the value divided by this."""

    def sizes(self, columns: Sequence[str]) -> Floats:
        """How large these variables are."""

    def loss(self, scenarios: Scenarios) -> MatrixLoss:
        """L, or its negative for `G(..)`. `abs` comes later, since centring precedes it."""

    def scores(self, scenarios: Scenarios) -> tuple[MatrixLoss, Floats]:
        """The loss without its benchmark, -A x, and the benchmark apart."""

    def largest(self, losses: Sequence[Loss]) -> Loss:
        """The largest loss of each row, with the first one's probabilities."""

    def drawdowns(self, losses: Sequence[Loss], is_smooth: bool) -> Loss:
        """Those of all paths, pooled with equal weights. `is_smooth`: a kernel will be applied."""

    def affine(self, columns: Sequence[str], slopes: Any, constant: Floats | float) -> Expression:
        """`slopes @ x + constant`: a vector if `slopes` is a matrix, dense or sparse."""

    def distance(self, columns: Sequence[str], weights: Floats, centres: Floats) -> Expression:
        """`weights . |x - centres|`, for weights of 0 or more."""

    def convex(self, columns: Sequence[str], expand: Callable[[Floats], Taylor]) -> Expression:
        """A convex function of all the call's variables, known by its value, slopes and Hessian.

        `expand` works in the user's units, and the result is in those of `unit`.
        """

    def count(self) -> Expression:
        """The total cost of the call's switches. Not convex."""

    def require(self, constraint: Any) -> None:
        """Add a cvxpy constraint on variables that the model was given."""
