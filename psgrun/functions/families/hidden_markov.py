"""Log-likelihoods of hidden Markov models, whose parameters are the variables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError
from psgrun.functions.evaluator import Evaluator
from psgrun.functions.families.shares import shares_at
from psgrun.functions.markov import baum_welch
from psgrun.functions.markov.emissions import Emissions, Normals, Symbols
from psgrun.functions.markov.recursions import Chain
from psgrun.functions.record import (
    Call,
    Curvature,
    Function,
    Magnitude,
    OwnModel,
    Parameter,
    Slot,
    UndefinedError,
)
from psgrun.functions.tables import require_entries

_MOST_ENTRIES = 20_000_000  # observations times the square of the number of states


@dataclass(frozen=True)
class _Model:
    kind: Callable[[Floats], Emissions]

    def record(self, name: str, emits: str) -> Function:
        return Function(
            name,
            Parameter("n", 1, 100, is_whole=True),
            (Slot.VECTOR,),
            "log-likelihood of the sequence v under n states, which start with p_i, "
            f"move with a_ij, and emit {emits}",
            self.value,
            lambda call: (Magnitude((), np.zeros(0), degree=0),),
            Curvature.CONCAVE,
            check=_check,
            own=OwnModel(
                *(self.variables, self.fit, "Baum-Welch", False),
                *("sum_of_probabilities_for_states", self.sum_error, self.vectors),
            ),
        )

    def _emissions(self, call: Call) -> Emissions:
        return self.kind(call.arguments[0].values)

    def variables(self, call: Call) -> tuple[str, ...]:
        states, emissions = range(1, int(call.parameter) + 1), self._emissions(call)
        return (
            *(f"p{i}" for i in states),
            *(f"a{i}_{j}" for i in states for j in states),
            *(name for i in states for name in emissions.names(i)),
        )

    def fit(self, call: Call) -> Floats:
        states = int(call.parameter)
        best = baum_welch.fit(self._emissions(call), states)
        moves, table = np.hsplit(best.table, [states])
        return np.concatenate([np.eye(states)[best.first], moves.ravel(), table.ravel()])

    def _tables(self, call: Call, at: Evaluator) -> list[Floats]:
        """The start, the moves and the emissions' parameters."""
        states, names = int(call.parameter), self.variables(call)
        count = states + states * states
        shares_at(at, names if self._emissions(call).are_probabilities else names[:count])
        start, moves, table = np.split(at.of(names), [states, count])
        return [start[None], moves.reshape(states, -1), table.reshape(states, -1)]

    def _chain(self, call: Call, at: Evaluator) -> Chain:
        start, moves, table = self._tables(call, at)
        return Chain(np.log(start[0]), np.log(moves), self._emissions(call).logs(table))

    def value(self, call: Call, at: Evaluator) -> float:
        if (likelihood := self._chain(call, at).likelihood()) == -np.inf:
            raise UndefinedError(f"{call.arguments[0].name} has the probability 0")
        return likelihood

    def sum_error(self, call: Call, at: Evaluator) -> float:
        tables = self._tables(call, at)[: 2 + self._emissions(call).are_probabilities]
        return max(float(np.abs(table.sum(axis=1) - 1).max()) for table in tables)

    def vectors(self, call: Call, at: Evaluator) -> dict[str, Floats]:
        chain = self._chain(call, at)
        found = {f"probabilities_gamma_{i}": row for i, row in enumerate(chain.posteriors(), 1)}
        return {"viterbi_states": chain.likeliest_states() + 1.0, **found}


def _check(call: Call) -> tuple[str, ...]:
    count = len(require_entries(call, call.arguments[0]))
    if count * call.parameter**2 > _MOST_ENTRIES:
        message = (
            f"{call.name} has {count:,} observations and {call.parameter:g} states, but "
            f"observations times states squared may be {_MOST_ENTRIES:,} at most"
        )
        raise InputError(message, call.span)
    return ()


FUNCTIONS = (
    _Model(Normals).record("hmm_normal", "normal values with mean mu_i and deviation si_i"),
    _Model(Symbols).record("hmm_discrete", "the k-th smallest value of v with b_ik"),
)
