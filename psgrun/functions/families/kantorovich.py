"""The Kantorovich distance from fixed atoms to n free ones."""

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.common.errors import InputError
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.families.distances import atoms_of, check_atoms
from psgrun.functions.families.shares import shares_at
from psgrun.functions.record import (
    Call,
    Curvature,
    Function,
    Magnitude,
    OwnModel,
    Parameter,
    Slot,
)

_MOST_ENTRIES = 100_000_000  # free atoms times fixed ones


def _variables(call: Call) -> tuple[str, ...]:
    numbers = range(1, int(call.parameter) + 1)
    return tuple(f"{stem}_{k}" for stem in ("position", "probability") for k in numbers)


def _probabilities(call: Call, at: Evaluator) -> Floats:
    return shares_at(at, _variables(call)[int(call.parameter) :])


def _area(call: Call, at: Evaluator) -> float:
    y, q = atoms_of(*call.arguments)
    positions = np.append(at.of(_variables(call)[: int(call.parameter)]), y)
    order = np.argsort(positions)
    heights = np.cumsum(np.append(_probabilities(call, at), -q)[order])
    return float(np.abs(heights[:-1]) @ np.diff(positions[order]))


class _Medians:
    """Weighted k-medians on a line, where each cluster is a run of the sorted atoms."""

    def __init__(self, y: Floats, q: Floats) -> None:
        self.y = y - np.median(y)
        self.mass, self.moment = (np.append(0, np.cumsum(part)) for part in (q, q * self.y))

    def median(self, start: Indices, stop: Indices) -> Indices:
        half = (self.mass[start] + self.mass[stop]) / 2
        return np.clip(np.searchsorted(self.mass, half) - 1, start, stop - 1)

    def cost(self, start: Indices, stop: Indices) -> Floats:
        middle = self.median(start, stop)
        moment, mass = (s[start] + s[stop] - 2 * s[middle] for s in (self.moment, self.mass))
        return moment - self.y[middle] * mass

    def edges(self, count: int) -> Indices:
        """Where the best runs start, and the last one stops. There are more atoms than runs."""
        stops = np.arange(len(self.mass))
        costs, starts = np.append(np.inf, self.cost(0 * stops[1:], stops[1:])), []
        for _ in range(count - 1):
            costs, best = self._with_one_more(costs)
            starts.append(best.astype(np.int32))
        edges = [len(self.y)]
        for best in reversed(starts):
            edges.append(int(best[edges[-1]]))
        return np.array([0, *reversed(edges)])

    def _with_one_more(self, costs: Floats) -> tuple[Floats, Indices]:
        """For each stop, the least cost and the start of the last run.

        That start never falls as the stop rises, so two known ones enclose those between them.
        """
        last = len(self.y)
        least, best = np.full(last + 1, np.inf), np.zeros(last + 1, int)
        for step in 2 ** np.arange(last.bit_length())[::-1]:
            stops = np.arange(step, last + 1, 2 * step)
            high = np.where(stops + step > last, last, best[np.minimum(stops + step, last)])
            low = best[stops - step]
            counts = np.maximum(np.minimum(high, stops - 1) - low, 0) + 1
            firsts = np.cumsum(counts) - counts
            tried = np.arange(counts.sum()) + np.repeat(low - firsts, counts)
            totals = costs[tried] + self.cost(tried, np.repeat(stops, counts))
            least[stops] = np.minimum.reduceat(totals, firsts)
            winners = np.where(totals == np.repeat(least[stops], counts), tried, last)
            best[stops] = np.minimum.reduceat(winners, firsts)
        return least, best


def _fit(call: Call) -> Floats:
    count, (given, shares) = int(call.parameter), atoms_of(*call.arguments)
    y, places = np.unique(given[shares > 0], return_inverse=True)
    q = np.bincount(places, shares[shares > 0]).astype(float)
    if count >= len(y):
        return np.append(np.pad(y, (0, count - len(y)), "edge"), np.pad(q, (0, count - len(y))))
    medians = _Medians(y, q)
    edges = medians.edges(count)
    return np.append(y[medians.median(edges[:-1], edges[1:])], np.add.reduceat(q, edges[:-1]))


def _check(call: Call) -> tuple[str, ...]:
    if call.parameter * len(call.arguments[0].values) > _MOST_ENTRIES:
        message = f"in {call.name}, n times the number of atoms may be {_MOST_ENTRIES:,} at most"
        raise InputError(message, call.span)
    return check_atoms(call, *call.arguments)


FUNCTIONS = (
    Function(
        "kantor",
        Parameter("n", 1, 100_000, is_whole=True),
        (Slot.VECTOR, Slot.VECTOR),
        "the area between the CDF of the atoms y with probabilities q, "
        "and that of the variables position_i with probability_i",
        _area,
        lambda call: (Magnitude((), np.zeros(0), float(np.ptp(call.arguments[0].values))),),
        Curvature.CONVEX,
        check=_check,
        own=OwnModel(
            *(_variables, _fit, "dynamic programming", True),
            *("sum(p_i)=1", lambda call, at: abs(float(_probabilities(call, at).sum()) - 1)),
        ),
    ),
)
