"""A local maximum of the likelihood: Baum-Welch from fixed starts, the best of which goes on.

Pairs of steps are extrapolated (SQUAREM; Varadhan and Roland, 2008).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy  # loads `ndimage`, which is slow to import, at its first use

from psgrun.common.arrays import Floats
from psgrun.functions.markov.emissions import Emissions
from psgrun.functions.markov.recursions import Scaled, Tree

_WORK = 100_000  # observations times starts; short sequences have more maxima, and get more starts
_MOST_STARTS = 16
_MOST_ROUNDS = 400
_HOPELESS = 0.1  # per observation of a long sequence: a start so far behind is given up
_CONVERGED = 1e-11  # a step's gain per observation
_LEAST = 1e-100  # a probability that the scaled products can still bear


class Fit(NamedTuple):
    likelihood: float
    first: int  # the likelihood is linear in the start, so the best start is one state
    table: Floats  # a row per state: its moves, then its emissions' parameters
    following: Floats  # the table after one more step
    has_converged: bool = False


def fit(emissions: Emissions, states: int) -> Fit:
    fits = [_step(emissions, table) for table in _starts(emissions, states)]
    least = max(one.likelihood for one in fits) - _HOPELESS * max(len(emissions.observed), 5000)
    fits = [one for one in fits if one.likelihood >= least]
    for _ in range(_MOST_ROUNDS):  # after each, the worse half drops out
        fits = sorted((_round(emissions, one) for one in fits), key=lambda one: -one.likelihood)
        del fits[(len(fits) + 1) // 2 :]
        if len(fits) == 1 and fits[0].has_converged:
            break
    return fits[0]


def _starts(emissions: Emissions, states: int) -> Iterator[Floats]:
    """Each guesses the states: by a feature's rank, alone or averaged over time, or by lot."""
    count, rng = len(emissions.observed), np.random.default_rng(0)
    features = list(emissions.features())
    guesses = [scipy.ndimage.uniform_filter1d(one, width) for one in features for width in (1, 9)]
    for _ in range(min(_WORK // (count * states), _MOST_STARTS) - len(guesses)):
        centre = emissions.observed[rng.integers(count)]
        guesses.append(
            scipy.ndimage.uniform_filter1d(abs(emissions.observed - centre), rng.integers(1, 6))
        )
    for number, guess in enumerate(guesses):
        shares = np.ones(states) if number < 2 * len(features) else rng.uniform(0.1, 1, states)
        edges = np.quantile(guess, np.cumsum(shares)[:-1] / shares.sum())
        weights = (np.searchsorted(edges, guess) == np.arange(states)[:, None]) + 0.01
        weights *= rng.uniform(0.9, 1.1, weights.shape)  # states that start alike would stay so
        yield _table(emissions, weights[:, :-1] @ weights[:, 1:].T, weights)


def _table(emissions: Emissions, moves: Floats, weights: Floats) -> Floats:
    moves, weights = ((part + _LEAST) for part in (moves, weights))
    moves, weights = (part / part.sum(axis=1, keepdims=True) for part in (moves, weights))
    return np.hstack([moves, emissions.fitted(weights)])


def _step(emissions: Emissions, table: Floats) -> Fit:
    states, product = len(table), Scaled()
    moves, logs = table[:, :states], emissions.logs(table[:, states:])
    tops = logs.max(axis=0)
    chances = np.exp(logs - tops) + _LEAST
    steps = moves[:, :, None] * chances
    steps[..., 0] = np.diag(chances[:, 0])
    tree = Tree.of(steps, product)
    by_start = tree.whole.sum(axis=1)
    first = int(by_start.argmax())
    likelihood = tops.sum() + np.log(np.concatenate([by_start[[first]], *product.sums])).sum()
    before, after = tree.before(np.eye(states)[first]), chances * tree.after(np.ones(states))
    weights = (moves.T @ before) * after
    weights[:, 0] = before[:, 0]
    totals = weights.sum(axis=0)
    counts = moves * ((before / totals)[:, 1:] @ after[:, 1:].T)
    return Fit(float(likelihood), first, table, _table(emissions, counts, weights / totals))


def _round(emissions: Emissions, start: Fit) -> Fit:
    """Two steps, or a jump along their parabola where that is no worse than the first."""
    if start.has_converged:
        return start
    second = _step(emissions, start.following)
    if second.likelihood - start.likelihood <= _CONVERGED * len(emissions.observed):
        return second._replace(has_converged=True)
    way = second.table - start.table
    turn = second.following - second.table - way
    is_signed, units = np.zeros(way.shape, bool), np.ones(way.shape)
    if not emissions.are_probabilities:  # a mean and a deviation
        is_signed[:, -2], units[:, -2:] = True, start.table[:, -1:]
    reach = np.linalg.norm(way / units) / (np.linalg.norm(turn / units) or np.inf)
    while reach > 1.1:
        table = start.table + 2 * reach * way + reach**2 * turn
        if ((table > 0) | is_signed).all():
            jumped = _step(emissions, _step(emissions, table).following)
            if jumped.likelihood >= second.likelihood:
                return jumped
            break
        reach = (reach + 1) / 2
    return _step(emissions, second.following)
