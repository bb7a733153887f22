"""What a fit returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.common.errors import InputError
from psgrun.common.wording import counted
from psgrun.regression import storage
from psgrun.regression.inputs import matrix_of
from psgrun.regression.observations import as_frame, is_pandas
from psgrun.regression.significance import two_sided_p


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """b is predicted by `intercept + A[:, columns] @ coefficients`."""

    columns: Indices
    names: tuple[str, ...] | None  # of `columns`, if A had names
    coefficients: Floats
    intercept: float  # 0 if none was fitted
    has_intercept: bool
    width: int  # of A as it was given
    set_aside: Indices  # the columns of A that are no predictors, such as labels
    # By column of text: its levels, of which all but the first have a variable, after A's own.
    # None in a model of format 1, for which new rows are read as they were then.
    levels: dict[str, tuple[str, ...]] | None
    rank: int  # counts the intercept
    residuals: Floats
    rms_error: float
    mean_abs_error: float
    mean_rel_error: float | None  # None if b is 0 throughout
    r_squared: float | None  # None if b leaves nothing to explain
    notes: tuple[str, ...]

    def predict(self, A: Any) -> Floats:
        """A DataFrame's columns are matched by name. An array has all columns of the fitted A."""
        if is_pandas(A := as_frame(A, "A")):
            from psgrun.regression.frames import frame_columns

            values = frame_columns(A, self.names, self.levels)
            return self.combine(values, slice(None) if self.names is not None else None)
        return self.combine(matrix_of(A, self.width))

    def combine(self, values: Any, columns: Indices | slice | None = None) -> Floats:
        """Predictions from checked values. A row's does not depend on the other rows."""
        columns = self._places(values.shape[1]) if columns is None else columns
        predictions = np.empty(values.shape[0])
        step = max((1 << 16) // max(values.shape[1], 1), 64)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(predictions), step):
                part = values[start : start + step][:, columns]
                part = part if isinstance(part, np.ndarray) else part.toarray()
                terms = np.multiply(part, self.coefficients, order="C")
                predictions[start : start + step] = terms.sum(axis=1) + self.intercept
        if not np.isfinite(predictions).all():
            raise InputError("a prediction is too large for a floating-point number")
        return predictions

    def _places(self, width: int) -> Indices:
        if width == self.width:
            return self.columns
        if width == (predictors := self.width - len(self.set_aside)):
            return self.columns - np.searchsorted(self.set_aside, self.columns)
        raise InputError(
            f"the model was fitted on {counted(predictors, 'column')}, but is given {width}"
        )

    def save(self, path: str | Path) -> None:
        """Write JSON from which `load_model` restores every field bit for bit."""
        storage.save(self, Path(path))


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearFit(Model):
    """A fit on all columns. Fields that need a degree of freedom are None without one."""

    standard_errors: Floats | None  # of the coefficients, then of the intercept if it was fitted
    covariance: Floats | None  # in the same order
    degrees_of_freedom: int
    dependent_columns: Indices
    loo_residuals: Floats | None  # NaN at defective rows
    loo_rms_error: float | None
    loo_mean_abs_error: float | None
    loo_mean_rel_error: float | None
    defective_rows: Indices

    @property
    def t_statistics(self) -> Floats | None:
        """Each estimate over its standard error; NaN where both are 0."""
        if self.standard_errors is None:
            return None
        estimates = np.append(self.coefficients, self.intercept)[: len(self.standard_errors)]
        with np.errstate(divide="ignore", invalid="ignore"):
            return estimates / self.standard_errors

    @property
    def p_values(self) -> Floats | None:
        """Two-sided, from Student's t with the fit's degrees of freedom."""
        t = self.t_statistics
        return None if t is None else two_sided_p(t, self.degrees_of_freedom)


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection(Model):
    """A fit on chosen columns. Leave-one-out and standard errors would flatter it: it has none."""

    numtrials: int
    tolerance: float
    samplesize: float
    seed: int


def load_model(path: str | Path) -> Model:
    """The model that `save` wrote."""
    return storage.load(Path(path), (LinearFit, Selection))
