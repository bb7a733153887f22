"""The checked rows that a fit is made on."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats, Indices
from psgrun.common.errors import InputError


@dataclass(frozen=True, eq=False)
class Observations:
    values: Any  # finite float64: a contiguous array or a csr_array
    target: Floats
    weights: Floats | None = None
    names: tuple[str, ...] | None = None  # of the columns of `values`
    set_aside: tuple[int, ...] = ()  # the user's columns that are not among `values`
    notes: tuple[str, ...] = ()
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # as in Model
    first: int = 0  # the number that notes give to the first row
    rows: Indices | None = None  # the user's rows that these are, if some were left out

    @property
    def width(self) -> int:
        """The number of columns as the user gave them."""
        return int(self.values.shape[1]) + len(self.set_aside)

    def places(self) -> np.ndarray:
        """Where each column of `values` stands among the user's."""
        everything = np.arange(self.width)
        return np.delete(everything, self.set_aside) if self.set_aside else everything

    def require_rows(self, least: int, purpose: str) -> int:
        count = len(self.target if self.weights is None else self.weights.nonzero()[0])
        if count < least:
            which = " of positive weight" * (count < len(self.target))
            raise InputError(f"too few rows: {purpose} needs {least} rows{which}, and has {count}")
        return count


def is_pandas(given: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(given, pandas.DataFrame | pandas.Series)


def as_frame(given: Any, name: str) -> Any:
    """A table or column of polars or Arrow as one of pandas. Arrays do not wait for pandas."""
    if not hasattr(type(given), "to_pandas"):
        return given
    from psgrun.readers.frames import as_pandas

    return as_pandas(given, name)
