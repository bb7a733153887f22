"""The rows of [1 | A | b], read a chunk at a time, and three ways to summarise them."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import lapack

from psgrun.common.arrays import Floats, Indices, Runs
from psgrun.linalg import extended_precision

Chunk = slice | Indices

_SAMPLE = 15  # rows that choose the reference row and the units
_CHUNK_CELLS = 1 << 16  # a chunk stays in the processor's cache
_PLAIN_EXPONENT = 60  # columns within 2 ** +-60 keep their own units


class Rows:
    """[A | b] is read in `unit`s, powers of two that keep squares far from overflow."""

    def __init__(
        self, values: Any, benchmark: Floats | None, weights: Floats | None, order: Indices | None
    ) -> None:
        self.values, self.benchmark, self.order = values, benchmark, order
        self.count, self.width = values.shape[0], values.shape[1] + 2
        self.chunk_rows = max(_CHUNK_CELLS // self.width, 512)
        self.weights: Floats | None = None  # where they differ
        places = (np.arange(_SAMPLE) + 0.5) / _SAMPLE
        sample = (places * self.count).astype(int)
        if weights is not None and weights.min() < weights.max():
            self.weights = weights / extended_precision.power_of_two(weights.max())
            running = np.cumsum(self.weights)
            sample = np.searchsorted(running, places * running[-1])
        self.unit, self._rescaled = np.ones(self.width - 1), False
        sampled = np.sort(self.read(sample)[:, 1:], axis=0)
        exponent = np.frexp(np.maximum(-sampled[0], sampled[-1]))[1] - 1
        if np.abs(exponent).max() > _PLAIN_EXPONENT:
            self.unit, self._rescaled = np.ldexp(1.0, exponent), True
        # A median is near most rows, and makes a constant column exactly zero.
        self.reference = sampled[_SAMPLE // 2] / self.unit

    def chunks(self, runs: Runs) -> Iterator[Chunk]:
        if len(runs) > 1:
            places = np.concatenate([np.arange(*run) for run in runs])
            chosen = places if self.order is None else self.order[places]
            for start in range(0, len(chosen), self.chunk_rows):
                yield chosen[start : start + self.chunk_rows]
            return
        first, last = runs[0]
        for start in range(first, last, self.chunk_rows):
            chunk = slice(start, min(start + self.chunk_rows, last))
            yield chunk if self.order is None else self.order[chunk]

    def read(self, chunk: Chunk, shift: Floats | None = None) -> Floats:
        """A new array [1 | A | b], less `shift` in all but the first column."""
        values = self.values[chunk]
        if not isinstance(values, np.ndarray):
            values = values.toarray()
        by_column = values.strides[0] < values.strides[1]
        table = np.empty((len(values), self.width), order="F" if by_column else "C")
        table[:, 0] = 1.0
        table[:, 1:-1] = values
        table[:, -1] = 0.0 if self.benchmark is None else self.benchmark[chunk]
        if self._rescaled:
            table[:, 1:] /= self.unit
        if shift is not None:
            table -= np.concatenate(([0.0], shift))
        return table

    def weighted(self, chunk: Chunk, shift: Floats) -> Floats:
        table = self.read(chunk, shift)
        if self.weights is not None:
            table *= np.sqrt(self.weights[chunk])[:, None]
        return table

    def heaviest(self, runs: Runs) -> Floats:
        """[A | b] at the first row of greatest weight."""
        row = runs[0][0] if self.order is None else self.order[runs[0][0]]
        if self.weights is not None:
            for chunk in self.chunks(runs):
                rows = np.arange(chunk.start, chunk.stop) if isinstance(chunk, slice) else chunk
                best = rows[self.weights[chunk].argmax()]
                row = best if self.weights[best] > self.weights[row] else row
        return self.read(slice(row, row + 1))[0, 1:]

    def gram(self, runs: Runs) -> Floats:
        """The weighted products of the columns, about the reference row."""
        tables = (self.weighted(chunk, self.reference) for chunk in self.chunks(runs))
        return add(table.T @ table for table in tables)

    def triangle(self, runs: Runs, shift: Floats | None = None) -> Floats:
        """The R of a QR factorisation of the weighted rows, about `shift` or the reference row."""
        shift = self.reference if shift is None else shift
        return stack(self.weighted(chunk, shift) for chunk in self.chunks(runs))

    def wide_gram(self, runs: Runs, columns: Indices | slice = slice(None)) -> Floats:
        """The weighted products of the unshifted columns, to about 40 digits."""
        return add_wide(self._wide_gram(chunk, columns) for chunk in self.chunks(runs))

    def _wide_gram(self, chunk: Chunk, columns: Indices | slice) -> Floats:
        table = self.read(chunk).T[columns]
        words = table[None]
        if self.weights is None:
            return extended_precision.inner(words, words)
        weights = self.weights[chunk]
        table *= weights > 0
        return extended_precision.inner(extended_precision.times(table, weights), words)


def add(grams: Iterable[Floats]) -> Floats:
    return reduce(np.add, grams)


def add_wide(grams: Iterable[Floats]) -> Floats:
    held: list[Floats] = []
    for gram in grams:
        held.append(gram)
        if len(held) * gram.size > 4 * _CHUNK_CELLS and len(held) > 1:
            held = [extended_precision.total(np.concatenate(held))]
    return held[0] if len(held) == 1 else extended_precision.total(np.concatenate(held))


def stack(tables: Iterable[Floats]) -> Floats:
    """The triangular factor of tables set one above the other."""
    held: list[Floats] = []
    for table in tables:
        if sum(map(len, held)) >= max(4 * table.shape[1], 512):
            held = [upper(np.concatenate(held))]
        held.append(table)
    return upper(np.concatenate(held))


def upper(table: Floats) -> Floats:
    """The R of a QR factorisation."""
    size = min(table.shape)
    factor = lapack.dgeqrt(min(size, 16), table)[0][:size]
    return np.where(np.arange(size)[:, None] > np.arange(table.shape[1]), 0.0, factor)
