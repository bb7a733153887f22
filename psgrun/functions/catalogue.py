"""All functions by name, and the rule that reads a name with a suffix."""

import copyreg

from psgrun.common.errors import InputError, Span, did_you_mean
from psgrun.functions.families import (
    components,
    counts,
    distances,
    drawdown,
    hidden_markov,
    kantorovich,
    linear,
    mixtures,
    moments,
    normal,
    normal_mixtures,
    of_calls,
    quadratic,
    quantiles,
    several,
    shares,
    tails,
    turnover,
    utilities,
    weighted_tails,
)
from psgrun.functions.record import Function

FAMILIES: dict[str, tuple[Function, ...]] = {
    "Linear functions and vectors": linear.FUNCTIONS,
    "CVaR, maximum and bPOE": tails.FUNCTIONS,
    "Moments and regression errors": moments.FUNCTIONS,
    "Mixtures of CVaRs": mixtures.FUNCTIONS,
    "Entropic VaR and Gini's mean difference": weighted_tails.FUNCTIONS,
    "VaR and probability": quantiles.FUNCTIONS,
    "Several matrices": several.FUNCTIONS,
    "Drawdown": drawdown.FUNCTIONS,
    "Utilities and likelihood": utilities.FUNCTIONS,
    "Quadratic forms": quadratic.FUNCTIONS,
    "Norms and components": (*components.FUNCTIONS, turnover.TURNOVER),
    "Entropy and shares": shares.FUNCTIONS,
    "Normal losses": (*normal.FUNCTIONS, *normal_mixtures.OF_ONE),
    "Several normal losses": normal_mixtures.FUNCTIONS,
    "Distances between distributions": (*distances.FUNCTIONS, *kantorovich.FUNCTIONS),
    "Hidden Markov models": hidden_markov.FUNCTIONS,
    "Cardinality, fixed charge and buy-in": counts.FUNCTIONS,
    "Functions of calls": of_calls.FUNCTIONS,
}
CATALOGUE = {function.name: function for members in FAMILIES.values() for function in members}

_MOST_WORDS = max(name.count("_") for name in CATALOGUE) + 1


def record(name: str) -> Function:
    return CATALOGUE[name]


copyreg.pickle(Function, lambda function: (record, (function.name,)))  # it holds lambdas


def find(name: str, span: Span | None = None) -> Function:
    """The function that a name stands for: the longest built-in, before an optional `_label`."""
    words = name.split("_")
    for count in range(min(len(words), _MOST_WORDS), 0, -1):
        stem, label = "_".join(words[:count]), words[count:]
        if stem in CATALOGUE and label[:1] in (["g"], ["dev"]):
            message = f"unknown function '{name}': {stem} has no _{label[0]} form"
            raise InputError(
                message, span, "a label may not be g or dev, nor start with g_ or dev_"
            )
        if stem in CATALOGUE:
            return CATALOGUE[stem]
    stems = ("_".join(words[:count]) for count in range(min(len(words), _MOST_WORDS), 0, -1))
    if longer := [known for known in CATALOGUE if known.startswith(f"{name}_")]:
        raise InputError(f"unknown function '{name}'", span, f"did you mean '{longer[0]}'?")
    hints = (did_you_mean(stem, CATALOGUE) for stem in stems)
    raise InputError(f"unknown function '{name}'", span, next(filter(None, hints), ""))
