"""A fit with named columns, as text for people and as JSON for programs."""

import math
from collections.abc import Sequence

from psgrun.common.wording import counted
from psgrun.regression.models import LinearFit, Model
from psgrun.regression.storage import json_text, plain_fields

_TESTS = {  # by heading: the field, and the digits shown
    "standard error": ("standard_errors", 6),
    "t statistic": ("t_statistics", 4),
    "p-value": ("p_values", 3),
}
_ERRORS = {
    "root mean square": "rms_error",
    "mean absolute": "mean_abs_error",
    "mean relative": "mean_rel_error",
}


def as_json(model: Model) -> str:
    tests = ("t_statistics", "p_values") if isinstance(model, LinearFit) else ()
    record = plain_fields(model, *tests)
    record["coefficients"] = dict(zip(model.names or (), record["coefficients"], strict=True))
    return json_text(record)


def as_table(model: Model) -> str:
    names = [*(model.names or ()), *["(intercept)"] * model.has_intercept]
    estimates = [*model.coefficients, model.intercept][: len(names)]
    terms = [["column", *names], ["coefficient", *(f"{value:.12g}" for value in estimates)]]
    errors = [["error", *_ERRORS], ["in sample", *_errors(model, "")]]
    rows = counted(len(model.residuals), "row")
    if isinstance(model, LinearFit):
        title = f"{rows}, rank {model.rank}, degrees of freedom {model.degrees_of_freedom:,}"
        for heading, (field, digits) in _TESTS.items():
            if (values := getattr(model, field)) is not None:
                terms.append([heading, *(_number(value, digits) for value in values)])
        errors.append(["leave-one-out", *_errors(model, "loo_")])
    else:
        title = f"{rows}, kept {len(model.columns)} of {counted(model.width, 'column')}"
    title += f", R squared {_number(model.r_squared)}"
    return f"{title}\n\n{_aligned(terms)}\n{_aligned(errors)}"


def _errors(model: Model, prefix: str) -> list[str]:
    return [_number(getattr(model, prefix + field)) for field in _ERRORS.values()]


def _number(value: float | None, digits: int = 6) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.{digits}g}"


def _aligned(columns: Sequence[Sequence[str]]) -> str:
    padded = [
        [(cell.rjust if place else cell.ljust)(width) for cell in column]
        for place, column in enumerate(columns)
        for width in [max(map(len, column))]
    ]
    return "".join("  ".join(row) + "\n" for row in zip(*padded, strict=True))
