"""The forward and backward recursions as a tree of matrix products, so that no loop runs over time.

Time is the last axis of every array, and a vector is a matrix of one row or one column.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from psgrun.common.arrays import Floats, Indices

Product = Callable[[Floats, Floats], Floats]


def log_product(left: Floats, right: Floats, add: np.ufunc = np.logaddexp) -> Floats:
    """Of matrices that hold logarithms."""
    total = left[:, :1] + right[0]
    for state in range(1, len(right)):
        total = add(total, left[:, state, None] + right[state])
    return total


def _best_product(left: Floats, right: Floats) -> Floats:
    return log_product(left, right, np.maximum)


class Scaled:
    """The plain product, which is far quicker. Each result is divided by its sum."""

    def __init__(self) -> None:
        self.sums: list[Floats] = []

    def __call__(self, left: Floats, right: Floats) -> Floats:
        product = np.einsum("ikt,kjt->ijt", left, right)
        self.sums.append(product.sum(axis=(0, 1)))
        product /= self.sums[-1]
        return product


class Tree(NamedTuple):
    """The steps, then the products of their pairs, and so on up to the product of all."""

    levels: list[Floats]
    product: Product

    @classmethod
    def of(cls, steps: Floats, product: Product) -> "Tree":
        levels = [steps]
        while (count := steps.shape[2]) > 1:
            pairs = product(steps[..., : count - 1 : 2], steps[..., 1::2])
            steps = np.dstack([pairs, steps[..., -1:]]) if count % 2 else pairs
            levels.append(steps)
        return cls(levels, product)

    @property
    def whole(self) -> Floats:
        return self.levels[-1][..., 0]

    def before(self, start: Floats) -> Floats:
        """For each step, `start` times all the steps before it."""
        known = start[None, :, None]
        for steps in self.levels[-2::-1]:
            half = steps.shape[2] // 2
            coarse, known = known, np.empty((1, *steps.shape[1:]))
            known[..., ::2] = coarse
            known[..., 1::2] = self.product(coarse[..., :half], steps[..., : 2 * half : 2])
        return known[0]

    def after(self, end: Floats) -> Floats:
        """For each step, all the steps after it times `end`."""
        known = end[:, None, None]
        for steps in self.levels[-2::-1]:
            half = steps.shape[2] // 2
            coarse, known = known, np.empty((len(steps), 1, steps.shape[2]))
            known[..., 1::2], known[..., -1] = coarse[..., :half], coarse[..., -1]
            known[..., : 2 * half : 2] = self.product(steps[..., 1::2], coarse[..., :half])
        return known[:, 0]


class Chain(NamedTuple):
    """Logarithms, in which no sequence is too unlikely."""

    start: Floats
    moves: Floats  # from the state of the row to that of the column
    emissions: Floats  # of each observation in each state

    def _tree(self, product: Product) -> Tree:
        steps = self.moves[:, :, None] + self.emissions
        steps[..., 0] = self.start + self.emissions[:, 0]  # the same from every state
        return Tree.of(steps, product)

    def _forward(self, tree: Tree) -> Floats:
        first = np.where(np.arange(len(self.start)), -np.inf, 0)
        return np.column_stack([tree.before(first)[:, 1:], tree.whole[0]])

    def likelihood(self) -> float:
        return float(np.logaddexp.reduce(self._tree(log_product).whole[0]))

    def posteriors(self) -> Floats:
        """The probability of each state at each time, given all observations."""
        tree = self._tree(log_product)
        joint = self._forward(tree) + tree.after(np.zeros(len(self.start)))
        return np.exp(joint - np.logaddexp.reduce(joint))

    def likeliest_states(self) -> Indices:
        """Viterbi's path."""
        best = self._forward(self._tree(_best_product))
        origins = (best[:, None, :-1] + self.moves[:, :, None]).argmax(axis=0).tolist()
        path = [int(best[:, -1].argmax())]
        for time in reversed(range(best.shape[1] - 1)):
            path.append(origins[path[-1]][time])
        return np.array(path[::-1])
