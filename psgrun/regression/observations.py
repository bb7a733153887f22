"""The checked rows that a fit is made on."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from psgrun.common.arrays import Floats
from psgrun.common.errors import InputError


@dataclass(frozen=True, eq=False)
class Observations:
    values: Any  # finite float64: a contiguous array or a csr_array
    target: Floats
    weights: Floats | None = None
    names: tuple[str, ...] | None = None  # of the columns of `values`
    set_aside: tuple[int, ...] = ()  # the user's columns that are not among `values`
    notes: tuple[str, ...] = ()
    first: int = 0  # the number that notes give to the first row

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
