"""All functions by name, and the rule that reads a name with a suffix."""

import copyreg

from psgrun.common.errors import InputError, Span, did_you_mean
from psgrun.functions.families import (
    components,
    counts,
    drawdown,
    linear,
    mixtures,
    moments,
    normal,
    quadratic,
    quantiles,
    several,
    shares,
    tails,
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
    "Norms and components": components.FUNCTIONS,
    "Entropy and shares": shares.FUNCTIONS,
    "Normal losses": normal.FUNCTIONS,
    "Cardinality, fixed charge and buy-in": counts.FUNCTIONS,
}
CATALOGUE = {function.name: function for members in FAMILIES.values() for function in members}

# PSG's other built-ins. Were they unknown, the suffix rule would read some as other functions.
UNSUPPORTED: dict[str, tuple[str, ...]] = {
    "two-stage problems": ("recourse",),
    "other scenario arguments": ("lmax", "ltranche"),
    "more measures of a normal loss": tuple(
        pattern.format(kind)
        for pattern in (
            "meanabs_pen_{}",
            *(f"{stem}_pen_{{}}" for stem in ("pm", "pm2", "prmulti")),
            *(f"{stem}_{{}}_dev" for stem in ("pm", "pm2", "prmulti")),
        )
        for kind in ("ni", "nd")
    ),
    "normal mixtures": (
        *(f"avg_{stem}_ni" for stem in ("cvar_risk", "var_risk", "pm_pen", "pr_pen")),
        *(f"avg_{stem}_ni_dev" for stem in ("cvar", "var", "pm", "pr")),
        "wcvar_ni",
    ),
    "Kolmogorov-Smirnov distances": ("ksm_max", "ksm_avg", "ksm_cvar", "ksm_max_ni", "ksm_cvar_ni"),
    "the Kantorovich distance": ("kantor",),
    "hidden Markov likelihoods": ("hmm_discrete", "hmm_normal"),
}
_RESERVED = {
    name + ending: family
    for family, names in UNSUPPORTED.items()
    for name in names
    for ending in ("", "_g")
}
_MOST_WORDS = max(name.count("_") for name in (*CATALOGUE, *_RESERVED)) + 1


def record(name: str) -> Function:
    return CATALOGUE[name]


copyreg.pickle(Function, lambda function: (record, (function.name,)))  # it holds lambdas


def find(name: str, span: Span | None = None) -> Function:
    """The function that a name stands for: the longest built-in, before an optional `_label`."""
    words = name.split("_")
    for count in range(min(len(words), _MOST_WORDS), 0, -1):
        stem, label = "_".join(words[:count]), words[count:]
        if stem in _RESERVED:
            message = f"'{stem}' is a PSG function that is not supported ({_RESERVED[stem]})"
            raise InputError(message, span, "its name is reserved")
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
