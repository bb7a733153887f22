"""The list of functions and the reference page, written from the catalogue's records.

`python -m psgrun.functions.reference > docs/functions.md` renews the page.
"""

from psgrun.data.operations import OPERATIONS, RECORDS
from psgrun.data.operations.record import Operation
from psgrun.functions.catalogue import FAMILIES, find
from psgrun.functions.derive import MOST_LISTED_PAIRS
from psgrun.functions.families.of_calls import RATIO
from psgrun.functions.record import Curvature, Function

_SOURCE_ARGUMENTS = {"lmax": ["M", "..."], "ltranche": ["M", "v"], "recourse": ["A", "K", "K"]}
_INTRODUCTION = f"""\
# Functions

`psgrun functions` lists these, and `psgrun functions NAME` shows one.

## Notation

| symbol | meaning |
|---|---|
| `M` | scenarios: a matrix or fold, `L(M)`, `G(M)` (gains), `abs(M)`, \
[`spline_sum(..)`](splines.md), or `L(a) - L(b)` or `L(a) + L(b)` over all pairs of rows; also \
`lmax(..)`, `ltranche(..)` and [`recourse(..)`](two-stage.md) |
| `A`, `K` | a small matrix. The columns of `A` are variables, and those of `K` are not |
| `v` | a vector. In a distance they are the atoms y, their probabilities q, then w and p |
| `P` | a point: data, or an earlier problem's |
| `f` | a call, such as `st_dev(M)` |
| L | the loss of a row: its `scenario_benchmark` b less its entries times x |
| E | the mean under `scenario_probability`, with no correction such as J - 1 |
| z+ | max(z, 0) |
| a_i | the entry of variable x_i in a matrix of one row |
| m, s | mean and standard deviation of a normal loss. The first matrix has one row (a, b). \
The second has one row of variances (`ni`), or is a covariance matrix over (x, -1) (`nd`). Several \
losses have a row each in both, or a covariance each |

Z is made from L in this order: `G(..)`, centring, `abs(..)`, then the sign of a `_g` name.
A name may end in a label, as in `cvar_risk_out`.

## Where a function may stand

Every function can be reported under `Value:` and in a `calculate` problem.

| use | in an objective or constraint |
|---|---|
| linear | anywhere |
| convex | minimized, or bounded from above. A negative coefficient swaps the sides |
| concave | maximized, or bounded from below |
| alone | like a convex one, as the only term of its section |
| search | like a convex one, by a [heuristic and a mixed-integer model](searches.md) |
| ratio | alone in its section: [concave over convex, or the reverse](risk-and-return.md) |
| fitted | only as the whole objective, by [a method of its own](distributions.md) |
| reported | nowhere, since it is not convex |
| vector | only under `Value:`; `linearmulti` also as the only term of a constraint |

`abs(..)`, `lmax(..)` and `recourse(..)` can be optimized inside the measures that rise with every
loss: mean, CVaR, EVaR, maximum, partial moments, utilities, bPOE, VaR and probability. `abs(..)`
takes no `_g`. In `lmax(..)`, `_g` and `_dev` act on each matrix before the maximum, and the
probabilities are the first matrix's. `ltranche(..)` is only reported.

Values over pairs of rows come from sorting, and so do searches for VaR and probabilities.
Optimizing any other function, `abs(..)`, `cvar2`, EVaR, Gini's mean difference, norms and utilities
list the pairs, up to {MOST_LISTED_PAIRS:,} of them.

## Where PSG's definitions differ from the textbook's

psgrun follows PSG.

- **VaR and probability are interpolated.** The points (cumulative probability, sorted loss) are
  joined by straight lines. VaR is that line's height at the level, and `pr_pen` is 1 less the
  level at which it reaches w. Tied rows stay in file order. A loss within 1e-9 of w, relative to
  the terms that it is summed from, counts as equal to w.
- **Drawdown skips the first row**: D_1 = 0 and D_j = (D_(j-1) + Z_j)+. All rows weigh the same,
  whatever `scenario_probability` says, and `_dev` does not mean centred there.
- `linear` and `linearmulti` add the benchmark, `quadratic` has no factor 1/2, and `pow_eut`
  multiplies by r.
- A row of probability 0 counts in `max_risk` and nowhere else.
- In cardinality, fixed charge and buy-in, a position up to w / u is free: see
  [dust](searches.md#dust). A position within 1e-7 of a threshold, relatively, counts as on it,
  but w = 0 allows no difference at all.
"""


def _signature(function: Function) -> str:
    arguments = [function.parameter.name] if function.parameter else []
    words = [slot.value for slot in function.slots] + ["..."] * function.variadic
    required = len(words) - function.optional
    arguments += _SOURCE_ARGUMENTS.get(function.name, words[:required])
    optional = "".join(f"[, {word}]" for word in words[required:])
    return f"{function.name}({', '.join(arguments)}{optional})"


def _use(function: Function) -> str:
    if function.vector:
        return "vector"
    if function is RATIO or function.own:
        return "fitted" if function.own else "ratio"
    if function.curvature is Curvature.NEITHER:
        return "reported"
    special = ["search"] * function.discrete + ["alone"] * (function.model is None)
    return ", ".join(special) or function.curvature.value


def _range(function: Function) -> str:
    parameter = function.parameter
    return str(parameter) if parameter and str(parameter) != parameter.name else ""


def listing() -> str:
    sections = [
        "\n".join([title, *(f"  {_signature(f):<40} {f.formula}" for f in members)])
        for title, members in FAMILIES.items()
    ]
    operations = (f"  {record.usage:<40} {record.result}" for record in RECORDS)
    return "\n\n".join([*sections, "\n".join(["Matrix operations", *operations])])


def describe(name: str) -> str:
    if records := OPERATIONS.get(name.lower()):
        return "\n".join(map(_description, records))
    function = find(name.lower())
    lines = {"value": function.formula, "range": _range(function), "use": _use(function)}
    return "\n".join([_signature(function), *(f"  {k}: {v}" for k, v in lines.items() if v)])


def _description(record: Operation) -> str:
    options = [f"  options: {', '.join(record.options)}"] if record.options else []
    return "\n".join([record.usage, f"  result: {record.result}", *options])


def page() -> str:
    lines = [_INTRODUCTION]
    for title, members in FAMILIES.items():
        lines += [f"## {title}\n", "| call | value | range | use |", "|---|---|---|---|"]
        lines += [f"| `{_signature(f)}` | {f.formula} | {_range(f)} | {_use(f)} |" for f in members]
        lines.append("")
    lines += [
        "## Matrix operations\n",
        "Each stands wherever a matrix may. [Labelled data](labelled-data.md) and",
        "[splits](splits.md) have the details.\n",
        "| operation | result |",
        "|---|---|",
        *(f"| `{record.usage}` | {record.result} |" for record in RECORDS),
        "",
        "## Not supported\n",
        "PSG's external functions, and its input of moments in place of scenarios, have no",
        "counterpart: `st_pen` and `meansquare` always read their matrix as scenarios.",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
