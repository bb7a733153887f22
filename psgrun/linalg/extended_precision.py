"""Sums and matrix products to about 40 digits, in float64 alone.

A wide array is the unevaluated sum of its words, which lie along the first axis, largest first.
Products cut their operands into slices so short that BLAS multiplies them without rounding
(Ozaki's scheme). Sums use the same cut (Rump's extraction).
"""

import numpy as np

from psgrun.common.arrays import Floats

_KEPT_BITS = 140  # of a product's operands, below the largest entry of each row
_SLICE_CELLS = 1 << 19  # wider products are taken in strips, to bound their memory


def total(terms: Floats) -> Floats:
    """The sum along the first axis, in three words."""
    headroom = len(terms).bit_length() + 1
    pivot = np.ldexp(1.0, np.frexp(np.abs(terms).max(axis=0))[1] + headroom)
    first = (terms + pivot) - pivot
    rest = terms - first
    pivot *= 2.0 ** (headroom - 53)
    second = (rest + pivot) - pivot
    rest -= second
    high, low = _two_sum(first.sum(axis=0), second.sum(axis=0))
    return np.array([high, *_two_sum(low, rest.sum(axis=0))])


def power_of_two(sizes: Floats) -> Floats:
    """Units near `sizes` that change no digit of what is divided by them."""
    return np.ldexp(0.5, np.frexp(sizes)[1])


def rounded(words: Floats) -> Floats:
    return words[0] + (words[1] + words[2])


def times(left: Floats, right: Floats) -> Floats:
    """The exact elementwise product of two plain arrays, in two words (Dekker)."""
    high = left * right
    (left_1, left_2), (right_1, right_2) = _halves(left), _halves(right)
    low = ((left_1 * right_1 - high) + left_1 * right_2 + left_2 * right_1) + left_2 * right_2
    return np.array([high, low])


def inner(left: Floats, right: Floats) -> Floats:
    """`left @ right.T` for wide matrices, in three words."""
    bits = (53 - left.shape[2].bit_length()) // 2
    left_slices = _slices(left, bits)
    right_slices = left_slices if right is left else _slices(right, bits)
    (depth, height, length), (right_depth, width, _) = left_slices.shape, right_slices.shape
    right_flat = right_slices.reshape(right_depth * width, length)
    step = max(_SLICE_CELLS // max(depth * right_depth * width, 1), 16)
    strips = []
    for start in range(0, height, step):
        strip = left_slices[:, start : start + step]
        count = strip.shape[1]
        products = strip.reshape(depth * count, length) @ right_flat.T
        terms = products.reshape(depth, count, right_depth, width).transpose(0, 2, 1, 3)
        strips.append(total(terms.reshape(depth * right_depth, count, width)))
    return strips[0] if len(strips) == 1 else np.concatenate(strips, axis=1)


def rounded_inner(left: Floats, right: Floats) -> Floats:
    """`left @ right.T` for wide matrices, in one word. Up to 12 digits may cancel at no cost."""
    bits = (52 - left.shape[2].bit_length()) // 2
    (left_1, left_2, left_3), (right_1, right_2, right_3) = (
        [*(found := _slices(words, bits, 3)), *np.zeros((3 - len(found), *found.shape[1:]))]
        for words in (left, right)
    )
    exact = left_1 @ right_1.T + (left_1 @ right_2.T + left_2 @ right_1.T)
    return exact + (left_1 @ right_3.T + left_2 @ (right_2 + right_3).T + left_3 @ right[0].T)


def _slices(words: Floats, bits: int, most: int = 0) -> Floats:
    """Matrices that add up to `words`. Along a row, each holds short multiples of one unit.

    The last of `most` slices is not short: it takes all that is left.
    """
    rest = words.copy(order="C")
    largest = np.abs(rest[0]).max(axis=1, keepdims=True, initial=0.0)
    pivot = np.ldexp(1.5, np.frexp(largest)[1] + (52 - bits))
    slices = np.empty((most or -(-_KEPT_BITS // bits), *rest.shape[1:]))
    for index, piece in enumerate(slices):
        if index + 1 == most:
            rest.sum(axis=0, out=piece)
            break
        np.add(rest[0], pivot, out=piece)
        piece -= pivot
        rest[0] -= piece
        for word in range(len(rest) - 1):
            rest[word], rest[word + 1] = _two_sum(rest[word], rest[word + 1])
        if not (rest != 0).any():
            return slices[: index + 1]
        pivot *= 2.0**-bits
    return slices


def _two_sum(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    high = left + right
    part = high - left
    return high, (left - (high - part)) + (right - part)


def _halves(values: Floats) -> tuple[Floats, Floats]:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high
