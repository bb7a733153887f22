"""A fit with named columns, as text for people and as JSON for programs."""

from collections.abc import Sequence

from psgrun.common.wording import counted
from psgrun.regression.models import LinearFit, Model
from psgrun.regression.storage import json_text, plain_fields

_ERRORS = {
    "root mean square": "rms_error",
    "mean absolute": "mean_abs_error",
    "mean relative": "mean_rel_error",
}


def as_json(model: Model) -> str:
    record = plain_fields(model)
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
        if model.standard_errors is not None:
            terms.append(["standard error", *map(_number, model.standard_errors)])
        errors.append(["leave-one-out", *_errors(model, "loo_")])
    else:
        title = f"{rows}, kept {len(model.columns)} of {counted(model.width, 'column')}"
    return f"{title}\n\n{_aligned(terms)}\n{_aligned(errors)}"


def _errors(model: Model, prefix: str) -> list[str]:
    return [_number(getattr(model, prefix + field)) for field in _ERRORS.values()]


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.6g}"


def _aligned(columns: Sequence[Sequence[str]]) -> str:
    padded = [
        [(cell.rjust if place else cell.ljust)(width) for cell in column]
        for place, column in enumerate(columns)
        for width in [max(map(len, column))]
    ]
    return "".join("  ".join(row) + "\n" for row in zip(*padded, strict=True))
